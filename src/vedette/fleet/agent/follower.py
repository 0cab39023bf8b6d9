"""What a sensor does with the centre's notices."""

import logging
import secrets
import shutil
from contextlib import suppress
from pathlib import Path

from sqlalchemy import Connection, insert

from vedette.detect.model import load_model
from vedette.errors import VedetteError
from vedette.fleet import subjects as s
from vedette.fleet.agent.attackers import KnownAttackers
from vedette.fleet.agent.reporter import Reporter
from vedette.fleet.codec import MessageError, decode
from vedette.fleet.enrolment import Enrolment
from vedette.fleet.notices import (
    Defence,
    Opened,
    Orders,
    Release,
    Renewal,
    Silences,
    Stance,
    Training,
    Verdicts,
    unseal,
)
from vedette.fleet.releases import unpack
from vedette.fleet.reports import Report
from vedette.fleet.verdicts import copy_silences, copy_verdicts, difference
from vedette.knowledge.audit import Deed, record_deed
from vedette.knowledge.memos import find_memo, keep_memo
from vedette.knowledge.schema import orders
from vedette.knowledge.versions import (
    Version,
    find_versions,
    next_number,
    record_version,
    roll_back,
    version_folder,
)
from vedette.records.responses import Order
from vedette.respond.policy import Posture
from vedette.sensor.live import Sensor

# For each stance: the stretch of a block, and how far confidence goes towards its lowest.
_TIGHTNESS = {Stance.NORMAL: (1, 0.0), Stance.RAISED: (2, 0.5), Stance.HIGH: (4, 1.0)}
_KINDS: dict[str, type] = {
    "defence": Defence,
    "training": Training,
    "model": Release,
    "silences": Silences,
    "verdicts": Verdicts,
    "orders": Orders,
    "certificate": Renewal,
}
_INSTALLED = "model installed"

log = logging.getLogger(__name__)


class Follower:
    """The last notice on each subject is kept, so that what is new in the next can be told."""

    def __init__(
        self, sensor: Sensor, reporter: Reporter, enrolment: Enrolment, path: Path
    ) -> None:
        self.enrolment, self.attackers = enrolment, KnownAttackers(sensor.origin)
        self.stance, self.training = Stance.NORMAL, Training(1)
        self._installed = ""  # the release last taken: its digest and time
        everyone, site, own = s.audiences_of(sensor.origin)
        topics = {
            everyone: ("defence", "training", "model"),
            site: ("model", "silences"),
            own: ("verdicts", "orders", "certificate"),
        }
        self.subjects = [s.post(who, topic) for who, some in topics.items() for topic in some]
        self._sensor, self._reporter, self._path = sensor, reporter, path
        self._defence = Defence(1, Stance.NORMAL, 0)
        self._release: Release | None = None
        self._posture: object = None

    @property
    def wanted(self) -> Release | None:
        """The latest model that has yet to be taken."""
        release, willing = self._release, self._sensor.settings.fleet.follow_models
        return release if release and willing and _mark(release) != self._installed else None

    def recall(self) -> None:
        with self._sensor.database.transaction() as connection:
            self._installed = (
                find_memo(connection, self._sensor.origin, _INSTALLED) or b""
            ).decode()
            for subject in self.subjects:
                if last := self._last(connection, subject):
                    self._take_in(_read(subject, last))

    def follow(self, subject: str, sealed: bytes, now: int) -> None:
        """A notice that is not later than the last on its subject changes nothing."""
        opened = unseal(self.enrolment.signer, subject, sealed)
        notice = _read(subject, opened)
        with self._sensor.database.transaction(write=True) as connection:
            last = self._last(connection, subject)
            if last and last.serial >= opened.serial:
                return
            self._store(connection, last and _read(subject, last), notice, now)
            keep_memo(connection, self._sensor.origin, subject, sealed, now)
        self._reporter.committed()
        self._take_in(notice)
        self.keep_posture(now)

    def keep_posture(self, now: int) -> None:
        own, usual = self._sensor.settings.fleet, self._sensor.settings.response.min_confidence
        stands = own.follow_defence and self._defence.expires > now
        stance = self._defence.stance if stands else Stance.NORMAL
        stretch, share = _TIGHTNESS[stance]
        lowest = usual if own.lowest_confidence is None else own.lowest_confidence
        posture = Posture(stretch, usual + share * (lowest - usual), self.attackers)
        if not own.follow_defence:
            posture = Posture()
        if posture != self._posture:
            self._posture = posture
            self._sensor.respond(lambda responder, _: setattr(responder.policy, "posture", posture))
        if stance is not self.stance:
            self.stance = stance
            log.info("the fleet's defence is %s", stance)

    def install(self, release: Release, archive: bytes, now: int) -> None:
        """It becomes the active version, which the sensor then loads as it would any other."""
        sensor, origin = self._sensor, self._sensor.origin
        scratch = version_folder(sensor.folder, 0).with_name(f".{secrets.token_hex(4)}")
        scratch.mkdir(mode=0o700, parents=True)
        try:
            unpack(release, archive, scratch)
            with sensor.database.transaction(write=True) as connection:
                known = [version for _, version in find_versions(connection, origin)]
                parent = next((version.number for version in known if version.active), 0)
                number = next_number(sensor.folder, known)
                summary = f"{release.name} ({release.digest[:12]}), from the centre"
                version = Version(number, parent, "", summary, "", "centre", {}, True, now)
                record_version(connection, origin, version)
                keep_memo(connection, origin, _INSTALLED, _mark(release).encode(), now)
                self._reporter.add_versions(connection, now)
                scratch.rename(version_folder(sensor.folder, number))
        finally:
            shutil.rmtree(scratch, ignore_errors=True)
        self._installed = _mark(release)
        self._reporter.committed()

    def _last(self, connection: Connection, subject: str) -> Opened | None:
        with suppress(MessageError):  # there is none, or it was another centre's
            memo = find_memo(connection, self._sensor.origin, subject)
            return unseal(self.enrolment.signer, subject, memo or b"")
        return None

    def _store(self, connection: Connection, old: object, new: object, now: int) -> None:
        origin = self._sensor.origin
        if isinstance(new, Silences):
            copy_silences(connection, old.active if isinstance(old, Silences) else (), new.active)
        elif isinstance(new, Verdicts):
            changes = difference(old.latest if isinstance(old, Verdicts) else (), new.latest)
            copy_verdicts(connection, origin, *changes)
        elif isinstance(new, Orders):
            taken = set(old.pending if isinstance(old, Orders) else ())
            for order, _ in (one for one in new.pending if one not in taken):
                if order.action == "rollback":
                    self._roll_back(connection, order, now)
                else:
                    values = {name: getattr(order, name) for name in ("action", "subject", "actor")}
                    connection.execute(insert(orders), origin.row(now, **values))
            received = tuple((order.key, given) for order, given in new.pending)
            self._reporter.add(connection, Report(1, received=received), now)

    def _roll_back(self, connection: Connection, order: Order, now: int) -> None:
        """Either way the centre is then told which version is in use."""
        sensor, number, allowed = self._sensor, int(order.subject), True
        try:
            if not sensor.settings.fleet.follow_models:
                raise VedetteError("fleet.follow_models is off")
            if number:
                load_model(version_folder(sensor.folder, number))
            roll_back(connection, sensor.origin, number)
        except VedetteError as error:
            allowed = False
            log.warning("refused the centre's order to use model version %d: %s", number, error)
        deed = Deed(now, order.actor, "centre", "rollback", f"version {number}", allowed)
        record_deed(connection, deed)
        self._reporter.add_versions(connection, now)

    def _take_in(self, notice: object) -> None:
        if isinstance(notice, Defence):
            self._defence = notice
        elif isinstance(notice, Training):
            self.training = notice
        elif isinstance(notice, Release):
            self._release = max(notice, self._release or notice, key=lambda one: one.time)
        elif isinstance(notice, Renewal):
            renewed = self.enrolment.renewed(notice.certificate)
            if renewed is not self.enrolment:
                self.enrolment = renewed
                log.info("using a renewed certificate")
                with suppress(OSError):  # the file may be read-only; the memo then serves
                    renewed.write(self._path)


def _read(subject: str, opened: Opened) -> object:
    return decode(_KINDS[subject.rpartition(".")[2]], opened.body)


def _mark(release: Release) -> str:
    return f"{release.digest} {release.time}"
