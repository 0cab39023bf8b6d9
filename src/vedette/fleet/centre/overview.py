"""The fleet at a glance. Where a sensor cannot be heard, a risk is only a lower bound."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from rich.console import RenderableType
from rich.table import Table
from rich.text import Text
from sqlalchemy import Connection

from vedette.fleet.centre.home import name_of
from vedette.fleet.centre.management import current_defence
from vedette.fleet.centre.status import Condition, conditions
from vedette.fleet.certificates import Certificate
from vedette.fleet.notices import Stance
from vedette.knowledge.attacks import KnownAttacker
from vedette.knowledge.incidents import StoredIncident
from vedette.knowledge.members import Roster
from vedette.knowledge.schema import ANY
from vedette.knowledge.standings import find_standings
from vedette.outputs.listings import ends_of, grid
from vedette.records.wording import counted, duration_text, time_text
from vedette.risk import Level
from vedette.risk.scores import band_of

_STYLES = {"healthy": "green", "faulty": "yellow", "unknown": "bold red", "revoked": "dim"}


@dataclass(frozen=True, slots=True)
class Area:
    """A site, or the whole fleet."""

    at_least: float
    sensors: int
    unknown: int

    @property
    def risk(self) -> float | None:
        return None if self.unknown or not self.sensors else self.at_least

    def __str__(self) -> str:
        figure = f"{self.at_least:.2f} {band_of(self.at_least)}"
        if self.risk is None:
            return "unknown" + f", at least {figure}" * (self.at_least > 0)
        return figure


@dataclass(frozen=True, slots=True)
class Fleet:
    whole: Area
    defence: Stance
    sites: dict[str, Area]
    sensors: list[Condition]


def survey(connection: Connection, now: int) -> Fleet:
    roster = Roster()
    roster.refresh(connection)
    sensors = conditions(connection, roster, now)
    standings = find_standings(connection, level=Level.NETWORK)
    risks = {origin.site: score.value for origin, score in standings if origin.sensor == ANY}
    members = Counter(one.member.origin.site for one in sensors if one.state != "revoked")
    unknown = Counter(one.member.origin.site for one in sensors if one.state == "unknown")
    sites = {
        site: Area(risks.get(site, 0), count, unknown[site]) for site, count in members.items()
    }
    defence = current_defence(connection)
    return Fleet(
        Area(risks.get(ANY, 0), members.total(), unknown.total()),
        defence.stance if defence.expires > now else Stance.NORMAL,
        dict(sorted(sites.items(), key=lambda site: (not site[1].unknown, -site[1].at_least))),
        sensors,
    )


def as_json(fleet: Fleet) -> dict[str, Any]:
    def area(one: Area) -> dict[str, Any]:
        return {"risk": one.risk, "risk_at_least": one.at_least, "unknown_sensors": one.unknown}

    sensors = [
        {
            "site": one.member.origin.site,
            "sensor": one.member.origin.sensor,
            "role": one.member.role,
            "certificate_expires": Certificate.of(one.member.certificate).expires,
            **{name: getattr(one, name) for name in Condition.__slots__ if name != "member"},
        }
        for one in fleet.sensors
    ]
    sites = {name: area(one) for name, one in fleet.sites.items()}
    return {**area(fleet.whole), "defence": fleet.defence, "sites": sites, "sensors": sensors}


def status_views(fleet: Fleet) -> list[RenderableType]:
    if not fleet.sensors:
        return [Text("No sensor is enrolled: run `vedette centre enrol SITE/NAME -o FILE`.")]
    states = Counter(one.state for one in fleet.sensors)
    tally = ", ".join(f"{count:,} {state}" for state, count in states.most_common())
    head = [("Risk", str(fleet.whole)), ("Defence", fleet.defence.value), ("Sensors", tally)]
    sites = [(name, f"{one.sensors:,}", str(one)) for name, one in fleet.sites.items()]
    columns = ("Sensor", "State", "Packets/s", "Lost", "CPU", "Memory", "Swap", "Processes", "")
    faults = [(name_of(one.member.origin), f.message) for one in fleet.sensors for f in one.faults]
    return [
        grid(head),
        *([grid(sites, "Site", "Sensors", "Risk")] if sites else []),
        grid(map(_sensor_row, fleet.sensors), *columns),
        *([grid(faults, "Sensor", "Fault")] if faults else []),
    ]


def attack_list(attacks: Mapping[str, list[StoredIncident]]) -> Table:
    rows = []
    for id, parts in attacks.items():
        worst = max(parts, key=lambda part: part.incident.packets).incident
        start, end = parts[0].incident.start, max(part.incident.end for part in parts)
        seen = sorted({name_of(part.origin) for part in parts})
        lasted = "open" if any(part.open for part in parts) else duration_text(end - start)
        sensors = ", ".join(seen[:4]) + f" +{len(seen) - 4:,}" * (len(seen) > 4)
        rows.append(
            (id, time_text(start), lasted, worst.subtype, " -> ".join(ends_of(worst)), sensors)
        )
    return grid(rows, "Attack", "Start (UTC)", "Lasted", "Kind", "From -> to", "Seen by")


def attacker_list(attackers: Iterable[KnownAttacker], now: int) -> Table:
    rows = [
        (a.address, a.subtype, a.incident, duration_text(a.expires - now), name_of(a.origin))
        for a in attackers
    ]
    return grid(rows, "Attacker", "Kind", "Incident", "Left", "Proven at")


def _sensor_row(one: Condition) -> list[str | Text]:
    row: list[str | Text] = [name_of(one.member.origin), Text(one.state, _STYLES[one.state])]
    notes = ["guest"] * (one.member.role == "guest")
    if not (one.audible and one.status and one.vitals):
        return [*row, *[""] * 6, "".join(notes)]
    status, vitals = one.status, one.vitals
    notes += [f"{status.open_incidents:,} open"] * bool(status.open_incidents)
    notes += [f"{counted(vitals.spooled, 'report')} spooled"] * (vitals.spooled > 10)
    notes += [f"model {vitals.model}"] * bool(vitals.model)
    return [
        *row,
        f"{status.packet_rate:,.0f}",
        f"{sum(link.dropped for link in status.links):,}",
        *(f"{share:.0%}" for share in (vitals.cpu, vitals.memory, vitals.swap)),
        f"{vitals.processes:,}",
        ", ".join(notes),
    ]
