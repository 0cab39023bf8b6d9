"""Sensors, and whether their silence can be trusted."""

from collections import Counter
from dataclasses import dataclass
from enum import StrEnum

from fastapi import Response
from sqlalchemy import Connection

from vedette.console.access import VIEWER, routers
from vedette.console.desk import Visiting
from vedette.console.views.common import ROWS, PageNumber
from vedette.knowledge.activity import Heartbeat, heartbeats
from vedette.knowledge.schema import Origin
from vedette.records.health import Status
from vedette.records.packets import SECOND

pages, api = routers("Sensors")

SILENT_AFTER = 25 * SECOND  # two stored heartbeats missed


class Condition(StrEnum):
    """The most worrying first."""

    SILENT = "silent"
    FAULTY = "faulty"
    STOPPED = "stopped"
    HEALTHY = "healthy"


@dataclass(frozen=True, slots=True)
class SensorHealth:
    site: str
    sensor: str
    condition: Condition
    heard: int
    status: Status

    @property
    def watching(self) -> bool:
        return self.condition in (Condition.FAULTY, Condition.HEALTHY)


def read_sensors(connection: Connection, now: int, origin: Origin | None = None) -> list[SensorHealth]:
    found = [
        SensorHealth(beat.origin.site, beat.origin.sensor, _condition(beat, now), beat.heard, beat.status)
        for beat in heartbeats(connection, origin)
    ]
    ranks = list(Condition)
    return sorted(found, key=lambda sensor: ranks.index(sensor.condition))


def is_watching(connection: Connection, origin: Origin, now: int) -> bool:
    return any(sensor.watching for sensor in read_sensors(connection, now, origin))


@api.get("/sensors", openapi_extra=VIEWER)
def list_sensors(visit: Visiting) -> list[SensorHealth]:
    """Every sensor's latest heartbeat, the most worrying first."""
    with visit.reading() as connection:
        return read_sensors(connection, visit.now)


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
