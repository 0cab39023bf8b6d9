"""What the `centre` commands do. Whatever changes the fleet goes into the audit trail."""

import asyncio
import gc
import logging
import shlex
import sys
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path

from sqlalchemy import Connection

from vedette.cli.printing import print_json, print_views
from vedette.cli.service import run_until_stopped, start_logging
from vedette.cli.state import audit
from vedette.errors import VedetteError
from vedette.files import check_output
from vedette.fleet.centre import management, overview
from vedette.fleet.centre.broker import Broker
from vedette.fleet.centre.home import (
    Home,
    current_member,
    default_path,
    first_settings,
    origin_named,
    revoke,
)
from vedette.fleet.certificates import Certificate
from vedette.fleet.connection import LinkError
from vedette.knowledge.attacks import find_attackers, find_attacks
from vedette.knowledge.members import MemberRole, find_members, put_member
from vedette.records.wording import counted
from vedette.risk import RiskModel

log = logging.getLogger("vedette")


def create(
    state: Path | None, given: list[str], listen: str | None, database: str | None, *, cluster: bool
) -> None:
    settings = first_settings(given, listen, cluster=cluster)
    home = Home.create(state or default_path(), settings, database, time.time_ns())
    with closing(home.database()) as opened:
        broker = Broker(home, opened)
        broker.configure(time.time_ns())
    option = f" --state {shlex.quote(str(state))}" if state else ""
    _say(f"Made a centre in {home.folder.path}. Back it up, and keep it secret.")
    if cluster:
        _say(f"Copy {broker.path} to each NATS server, and include its nats.conf.")
    _say(f"Start it:        vedette centre{option}")
    _say(f"Enrol a sensor:  vedette centre enrol SITE/NAME -o FILE{option}")


class Administrator:
    def __init__(self, state: Path | None, config: Path | None) -> None:
        self._home = Home.open(state, config)
        self._database, self._now = self._home.database(), time.time_ns()

    def close(self) -> None:
        self._database.close()

    def run(self) -> None:
        from vedette.fleet.centre.announcer import announcing
        from vedette.fleet.centre.worker import Worker

        RiskModel(self._home.settings)  # judgements that contradict each other are refused now
        start_logging()
        gc.freeze()
        with announcing(self._home.settings) as announcer:
            worker = Worker(self._home, self._database, announcer)
            run_until_stopped(worker.run)
        reports = counted(worker.reports, "report")
        log.info("stopped after storing %s in %s", counted(worker.events, "event"), reports)

    def enrol(self, name: str, output: Path, role: str, *, force: bool) -> None:
        origin = origin_named(name)
        if output.exists() and output.resolve().is_relative_to(self._home.folder.path):
            raise VedetteError(f"{output} is in the centre's own folder, and is left as it is")
        check_output(output, force=force)
        with self._doing("enrol", name) as connection:
            enrolment = self._home.enrol(
                connection, origin, MemberRole(role), self._now, again=force
            )
            enrolment.write(output)
        self._tell_broker()
        _say(f"Enrolled {name}. {output} holds its private key: move it to the sensor, and run")
        _say(f"  vedette watch INTERFACE --fleet {shlex.quote(output.name)}")

    def revoke(self, name: str) -> None:
        with self._doing("revoke", name) as connection:
            revoke(connection, origin_named(name), self._now)
        self._tell_broker()
        _say(f"Revoked {name}.")

    def renew(self, name: str) -> None:
        with self._doing("renew", name) as connection:
            member = current_member(connection, origin_named(name))
            if Certificate.of(member.certificate).expires <= self._now:
                raise VedetteError(
                    f"the certificate of {name} has expired, so it cannot connect to take a new "
                    "one: enrol it again, with --force"
                )
            management.renew(connection, self._home, member, self._now)
        _say(f"Renewed the certificate of {name}. The running centre hands it over.")

    def assign(self, name: str, role: str) -> None:
        with self._doing("role", f"{name} {role}") as connection:
            member = current_member(connection, origin_named(name))
            put_member(connection, replace(member, role=MemberRole(role)), self._now)
        _say(f"{name} is a {role}.")

    def publish(self, model: Path, site: str | None) -> None:
        from vedette.fleet.centre.publishing import publish

        with self._database.transaction() as connection:
            sites = sorted({origin.site for origin in find_members(connection)})
        if site is not None and site not in sites:
            raise VedetteError(f"no sensor is enrolled at {site!r}")
        try:
            release = asyncio.run(publish(self._home, model, site, self._now))
        except LinkError as error:
            raise VedetteError(f"{error}; publish while the centre is running") from error
        what = f"{release.name} ({release.digest[:12]}) to {site or 'every site'}"
        with self._database.transaction(write=True) as connection:
            audit(connection, "publish", what)
        _say(f"Published {what}. `vedette centre status` shows who runs it.")

    def retrain(self) -> None:
        with self._doing("retrain", "") as connection:
            management.call_round(connection, self._now)
        _say("Called a round of retraining. The centre logs each sensor that learns something.")

    def show_status(self, *, in_json: bool) -> bool:
        """Say whether every sensor is healthy."""
        with self._database.transaction() as connection:
            fleet = overview.survey(connection, self._now)
        if in_json:
            print_json(overview.as_json(fleet))
        else:
            print_views(*overview.status_views(fleet))
        return all(one.state in ("healthy", "revoked") for one in fleet.sensors)

    def show_attacks(self, limit: int, *, in_json: bool) -> None:
        with self._database.transaction() as connection:
            found = find_attacks(connection, limit)
        if in_json:
            print_json([{"id": id, "incidents": parts} for id, parts in found.items()])
        elif found:
            print_views(overview.attack_list(found))
        else:
            _say("No attack has been seen by more than one sensor.")

    def show_attackers(self, *, in_json: bool) -> None:
        with self._database.transaction() as connection:
            found = find_attackers(connection, self._now)[::-1]
        if in_json:
            print_json(found)
        elif found:
            print_views(overview.attacker_list(found, self._now))
        else:
            _say("No proven attacker is known.")

    @contextmanager
    def _doing(self, action: str, subject: str) -> Iterator[Connection]:
        with self._database.transaction(write=True) as connection:
            yield connection
            audit(connection, action, subject)

    def _tell_broker(self) -> None:
        broker = Broker(self._home, self._database)
        broker.configure(self._now)
        if not self._home.settings.centre.listen:
            _say(f"Copy {broker.path}/accounts.conf to each NATS server, and reload them.")


def _say(text: str) -> None:
    print(text, file=sys.stderr)
