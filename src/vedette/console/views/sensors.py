"""Sensors, and whether their silence can be trusted."""

from collections import Counter
from dataclasses import dataclass, replace
from enum import StrEnum

from fastapi import Response
from sqlalchemy import Connection

from vedette.console.access import VIEWER, routers
from vedette.console.desk import Visiting
from vedette.console.views.common import ROWS, PageNumber
from vedette.knowledge.activity import Heartbeat, enrolments, heartbeats
from vedette.knowledge.members import find_vitals
from vedette.knowledge.schema import Origin
from vedette.records.health import Status, Vitals
from vedette.records.packets import SECOND

pages, api = routers("Sensors")

SILENT_AFTER = 25 * SECOND  # two stored heartbeats missed


class Condition(StrEnum):
    """The most worrying first."""

    SILENT = "silent"
    FAULTY = "faulty"
    STOPPED = "stopped"
    HEALTHY = "healthy"


_WATCHING = (Condition.FAULTY, Condition.HEALTHY)


@dataclass(frozen=True, slots=True)
class SensorHealth:
    site: str
    sensor: str
    condition: Condition
    heard: int | None  # None, like the status, if it is enrolled but has never reported
    status: Status | None
    vitals: Vitals | None = None  # of its machine, in a fleet

    @property
    def watching(self) -> bool:
        return self.condition in _WATCHING


def read_sensors(connection: Connection, now: int) -> list[SensorHealth]:
    """Those that a centre has revoked are left out, and those that it still awaits are silent."""
    beats = {beat.origin: beat for beat in heartbeats(connection)}
    revoked = enrolments(connection)
    found = [
        SensorHealth(origin.site, origin.sensor, _condition(beat, now), beat.heard, beat.status)
        if (beat := beats.get(origin))
        else SensorHealth(origin.site, origin.sensor, Condition.SILENT, None, None)
        for origin in beats.keys() | revoked.keys()
        if not revoked.get(origin)
    ]
    ranks = list(Condition)
    return sorted(found, key=lambda one: (ranks.index(one.condition), one.site, one.sensor))


def is_watching(connection: Connection, origin: Origin, now: int) -> bool:
    return any(_condition(beat, now) in _WATCHING for beat in heartbeats(connection, origin))


@api.get("/sensors", openapi_extra=VIEWER)
def list_sensors(visit: Visiting) -> list[SensorHealth]:
    """Every sensor's latest heartbeat, the most worrying first."""
    with visit.reading() as connection:
        sensors, vitals = read_sensors(connection, visit.now), find_vitals(connection)
    machines = {(origin.site, origin.sensor): one for origin, (_, one) in vitals.items()}
    return [replace(one, vitals=machines.get((one.site, one.sensor))) for one in sensors]


@pages.get("/sensors", openapi_extra=VIEWER)
def sensors_page(visit: Visiting, page: PageNumber = 1) -> Response:
    sensors = list_sensors(visit)
    return visit.page(
        "sensors.html",
        sensors=sensors[(page - 1) * ROWS : page * ROWS],
        conditions=Counter(sensor.condition for sensor in sensors),
        page=page,
        more=len(sensors) > page * ROWS,
    )


def _condition(beat: Heartbeat, now: int) -> Condition:
    if beat.status.stopped:
        return Condition.STOPPED
    if abs(now - beat.heard) > SILENT_AFTER:
        return Condition.SILENT
    return Condition.FAULTY if beat.status.faults else Condition.HEALTHY
