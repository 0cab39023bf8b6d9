"""Status: which sensors can be heard. One that cannot is unknown, never safe."""

from collections.abc import Iterator
from dataclasses import dataclass

from sqlalchemy import Connection

from vedette.fleet.centre.home import name_of
from vedette.fleet.certificates import Certificate
from vedette.fleet.reports import BEAT_SECONDS
from vedette.knowledge.history import statuses
from vedette.knowledge.members import Member, Roster, find_vitals
from vedette.knowledge.schema import Origin
from vedette.records.health import Fault, Status, Vitals
from vedette.records.packets import SECOND
from vedette.records.wording import duration_text, time_text

SILENCE = 4 * BEAT_SECONDS * SECOND

_MOST_SKEW = 60 * SECOND


@dataclass(frozen=True, slots=True)
class Condition:
    member: Member
    state: str  # "healthy", "faulty", "unknown" or "revoked"
    heard: int | None  # by the centre's clock
    status: Status | None
    vitals: Vitals | None
    faults: tuple[Fault, ...]

    @property
    def audible(self) -> bool:
        return self.state in ("healthy", "faulty")


@dataclass(frozen=True, slots=True)
class Alert:
    origin: Origin
    fault: Fault
    over: bool = False

    @property
    def message(self) -> str:
        return f"{name_of(self.origin)}: {'over: ' * self.over}{self.fault.message}"


def conditions(connection: Connection, roster: Roster, now: int) -> list[Condition]:
    said, machines = statuses(connection), find_vitals(connection)
    found = []
    for origin, member in roster.members.items():
        heard, vitals = machines.get(origin, (None, None))
        if heard is not None and heard < member.enrolled:  # that was its namesake
            heard = vitals = None
        status = said.get(origin) if heard else None
        faults = () if member.revoked else tuple(_faults(member, status, heard or 0, now))
        state = "faulty" if faults else "healthy"
        if any(fault.kind in ("unheard", "absent") for fault in faults):
            state = "unknown"
        state = "revoked" if member.revoked else state
        found.append(Condition(member, state, heard, status, vitals, faults))
    return found


class Lookout:
    """Raises an alert when a fault begins, and another when it is over."""

    def __init__(self, now: int) -> None:
        self.blind = True  # a sensor fell silent in the middle of an attack
        self._since = now
        self._raised: dict[tuple[Origin, str, str], Fault] = {}

    def check(self, fleet: list[Condition], now: int) -> list[Alert]:
        self.blind = any(
            one.state == "unknown" and one.status and one.status.open_incidents for one in fleet
        )
        if now - self._since < SILENCE:  # sensors need time to find a centre that was away
            return []
        before, unknown = self._raised, {one.member.origin for one in fleet if not one.audible}
        self._raised = {key: f for key, f in before.items() if key[0] in unknown}  # not yet over
        for one in fleet:
            origin = one.member.origin
            for fault in one.faults:
                if fault.kind != "absent":
                    self._raised[origin, fault.kind, fault.subject] = fault
        return [
            *(Alert(key[0], fault) for key, fault in self._raised.items() if key not in before),
            *(Alert(key[0], f, over=True) for key, f in before.items() if key not in self._raised),
        ]


def _faults(member: Member, status: Status | None, heard: int, now: int) -> Iterator[Fault]:
    if status is None:
        yield Fault("absent", "", "it has never been heard from")
    elif status.stopped or now - heard > SILENCE:
        how = "was stopped at" if status.stopped else "has been silent since"
        yield Fault("unheard", "", f"it {how} {time_text(heard)} UTC, so its risk is unknown")
    else:
        yield from (fault for fault in status.faults if fault.kind not in ("unheard", "absent"))
        if abs(skew := status.time - heard) > _MOST_SKEW:
            way = "ahead" if skew > 0 else "behind"
            yield Fault("clock", "", f"its clock is {duration_text(abs(skew))} {way}")
    if warning := Certificate.of(member.certificate).warning("this sensor", now):
        yield Fault("certificate", "", warning)
