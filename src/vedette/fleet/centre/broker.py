"""The broker's configuration, and the `nats-server` that the centre runs for itself.

That server belongs to the folder, not to a worker. It outlives one that is killed, any worker
starts it when it is missing, and the last to leave stops it. It holds a lock for as long as it
lives, so the process number in that file is never a stale one.
"""

import fcntl
import json
import os
import re
import shutil
import signal
import subprocess
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from vedette.errors import VedetteError
from vedette.files import write_private
from vedette.fleet import subjects as s
from vedette.fleet.centre.home import Home
from vedette.fleet.certificates import Certificate, key_text, new_key
from vedette.knowledge.database import Database
from vedette.knowledge.members import Member, Roster
from vedette.records.wording import printable

_COMPLAINT = re.compile(r"\[(?:ERR|FTL)\] (.*)")
_TOLD_AT_ONCE = 5


class Broker:
    def __init__(self, home: Home, database: Database) -> None:
        self.path = home.folder.path / "broker"
        self._home, self._database, self._roster = home, database, Roster()
        self._configured: object = None
        self._child: subprocess.Popen[bytes] | None = None
        self._log = self.path / "nats.log"
        self._read = self._log.stat().st_size if self._log.exists() else 0

    def configure(self, now: int) -> bool:
        """Bring the files in line with the members, and say whether they changed."""
        self.path.mkdir(mode=0o700, exist_ok=True)
        with _locked(self.path / "editing", fcntl.LOCK_EX):
            changed = self._renew(now) | self._write("nats.conf", _conf(self._server()))
            with self._database.transaction() as connection:
                self._roster.refresh(connection)
            if self._roster.members is not self._configured:
                centre = Certificate.of(self._home.credentials(now).certificate).identity
                accounts = _accounts(centre, self._roster.current())
                changed |= self._write("accounts.conf", _conf({"accounts": accounts}))
                self._configured = self._roster.members
            if changed:
                self._signal(signal.SIGHUP)
        return changed

    @contextmanager
    def shared(self) -> Iterator[None]:
        """Be one of the server's keepers."""
        _program()
        self.path.mkdir(mode=0o700, exist_ok=True)
        try:
            with _locked(self.path / "keepers", fcntl.LOCK_SH):
                yield
        finally:
            last = fcntl.LOCK_EX | fcntl.LOCK_NB
            with suppress(BlockingIOError), _locked(self.path / "keepers", last):
                deadline = time.monotonic() + 10
                self._signal(signal.SIGINT)
                while self._signal(0) and time.monotonic() < deadline:
                    time.sleep(0.02)

    def revive(self) -> bool:
        """Start the server unless it runs, and say whether that was needed."""
        if self._child:
            self._child.poll()
        alone = fcntl.LOCK_EX | fcntl.LOCK_NB
        with (
            _locked(self.path / "editing", fcntl.LOCK_EX),
            suppress(BlockingIOError),
            _locked(self.path / "pid", alone) as lock,
            self._log.open("ab") as output,
        ):
            self._child = subprocess.Popen(
                [_program(), "--config", "nats.conf"],
                cwd=self.path,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                pass_fds=[lock],
                start_new_session=True,
            )
            os.ftruncate(lock, 0)
            os.write(lock, b"%d" % self._child.pid)
            return True
        return False

    @property
    def gave_up(self) -> bool:
        """Whether the server that this worker started found that it could not run."""
        return bool(self._child and (self._child.poll() or 0) > 0)

    def complaints(self) -> list[str]:
        """What the server has refused or failed at since the last call."""
        with suppress(FileNotFoundError), self._log.open("rb") as file:
            size = os.fstat(file.fileno()).st_size
            file.seek(max(self._read if self._read <= size else 0, size - (1 << 20)))
            text, self._read = file.read().decode(errors="replace"), file.tell()
            found = [printable(line[:300]) for line in _COMPLAINT.findall(text)]
            more = len(found) - _TOLD_AT_ONCE
            return found[:_TOLD_AT_ONCE] + [f"and {more:,} more, in {self._log}"] * (more > 0)
        return []

    def _signal(self, number: int) -> bool:
        try:
            with _locked(self.path / "pid", fcntl.LOCK_SH | fcntl.LOCK_NB):
                return False
        except BlockingIOError:
            with suppress(ProcessLookupError, ValueError):
                os.kill(int((self.path / "pid").read_text()), number)
            return True

    def _renew(self, now: int) -> bool:
        home, path = self._home, self.path / "broker.pem"
        changed = self._write("authority.pem", home.authority.certificate.text)
        with suppress(FileNotFoundError, ValueError):
            if not Certificate.of(path.read_text()).due(now):
                return changed
        key, days = new_key(), home.settings.centre.certificate_days
        certificate = home.authority.certify(key.public_key(), "broker", now, days, broker=True)
        return self._write(path.name, certificate.text + key_text(key))

    def _write(self, name: str, text: str) -> bool:
        path = self.path / name
        if path.exists() and path.read_text() == text:
            return False
        write_private(path, text)
        return True

    def _server(self) -> dict[str, Any]:
        tls = {"cert_file": "broker.pem", "key_file": "broker.pem", "ca_file": "authority.pem"}
        shared = {"tls": {**tls, "verify_and_map": True, "timeout": 10}, "include": "accounts.conf"}
        if not (listen := self._home.settings.centre.listen):
            return shared
        logging = {"log_file": self._log.name, "logfile_size_limit": 20 << 20}
        return {"listen": listen, "jetstream": {"store_dir": "store"}, **logging, **shared}


def _accounts(centre: str, members: Iterable[Member]) -> dict[str, Any]:
    """Sensors' account has no JetStream: it sees only what the centre's account exports."""
    services = [f"{s.REPORT}.>", f"{s.FETCH}.>"]
    return {
        "VEDETTE_CENTRE": {
            "jetstream": "enabled",
            "users": [{"user": centre}],
            "exports": [
                *({"service": name, "accounts": ["VEDETTE_SENSORS"]} for name in services),
                {"stream": f"{s.POST}.>", "accounts": ["VEDETTE_SENSORS"]},
            ],
            "imports": [{"stream": {"account": "VEDETTE_SENSORS", "subject": f"{s.BEAT}.>"}}],
        },
        "VEDETTE_SENSORS": {
            "users": [_user(member) for member in members],
            "exports": [{"stream": f"{s.BEAT}.>", "accounts": ["VEDETTE_CENTRE"]}],
            "imports": [
                {"service": {"account": "VEDETTE_CENTRE", "subject": services[0]}},
                {
                    "service": {"account": "VEDETTE_CENTRE", "subject": services[1]},
                    "to": f"{s.GET}.>",
                },
                {"stream": {"account": "VEDETTE_CENTRE", "subject": f"{s.POST}.>"}},
            ],
        },
    }


def _user(member: Member) -> dict[str, Any]:
    origin = member.origin
    posts = [s.post(audience, ">") for audience in s.audiences_of(origin)]
    kept = [f"{s.GET}.{subject}" for subject in (*posts, f"{s.SHELF}.{s.EVERYONE}.>")]
    return {
        "user": member.identity,
        "permissions": {
            "publish": {"allow": [s.sent_by(s.REPORT, origin), s.sent_by(s.BEAT, origin), *kept]},
            "subscribe": {"allow": [f"{s.inbox_of(origin)}.>", *posts]},
        },
    }


def _conf(settings: dict[str, Any]) -> str:
    lines = ["# Written by the centre, which will write it again."]
    for key, value in settings.items():
        lines.append(f"{key}{'' if key == 'include' else ':'} {json.dumps(value, indent=1)}")
    return "\n".join(lines) + "\n"


def _program() -> str:
    found = shutil.which("nats-server", path=f"{os.environ.get('PATH', '')}:/usr/sbin")
    if not found:
        raise VedetteError("the centre needs nats-server: run `apt install nats-server`")
    return found


@contextmanager
def _locked(path: Path, kind: int) -> Iterator[int]:
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
    try:
        fcntl.flock(descriptor, kind)
        yield descriptor
    finally:
        os.close(descriptor)
