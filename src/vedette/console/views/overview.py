"""Am I under attack, and where?"""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Literal

from fastapi import Response
from sqlalchemy import Connection

from vedette.console.access import VIEWER, routers
from vedette.console.desk import Visit, Visiting
from vedette.console.views.common import axis_over, entries_of, traffic_plot
from vedette.console.views.risk import Ranked, network_scores
from vedette.console.views.sensors import SILENT_AFTER, Condition, SensorHealth, read_sensors
from vedette.knowledge import activity
from vedette.knowledge.incidents import Query, StoredIncident
from vedette.knowledge.search import (
    Judged,
    Search,
    Sort,
    count_open,
    sample_incidents,
    search_incidents,
)
from vedette.knowledge.standings import find_standings
from vedette.outputs.views.charts import Axis, Figure, Plot, held
from vedette.records.packets import SECOND
from vedette.risk import Level

pages, api = routers("Overview")

Span = Literal["15m", "1h", "6h", "24h", "7d"]
SPANS: dict[Span, int] = {"15m": 900, "1h": 3600, "6h": 21_600, "24h": 86_400, "7d": 604_800}
_COLUMNS = 240
_MARKS = 120
_LISTED = 6
_SHORTEST = 300 * SECOND  # of a chart that is fitted to what there is
_PATIENCE = 0.08  # seconds


@dataclass(frozen=True, slots=True)
class Overview:
    risk: float | None  # None while no sensor is watching
    last_risk: float | None  # the latest that was stored
    open_incidents: dict[int, int]  # by severity, without false alarms
    active_blocks: int
    enforced_blocks: int  # the rest stop nothing
    sensors: dict[Condition, int]
    hosts: list[Ranked]  # the most at risk


@dataclass(frozen=True, slots=True)
class History:
    start: int
    step: int
    risk: list[float | None]
    packet_rate: list[float | None]


@api.get("/overview", openapi_extra=VIEWER)
def overview(visit: Visiting) -> Overview:
    """Risk, open incidents and the sensors' health. Risk is null while no sensor is watching."""
    with visit.reading() as connection:
        return _read(connection, read_sensors(connection, visit.now), visit.now)


@api.get("/history", openapi_extra=VIEWER)
def history(visit: Visiting, span: Span = "1h") -> History:
    """Network risk and traffic in even steps until now. Null is where nothing was measured."""
    axis = axis_over(visit.now - SPANS[span] * SECOND, visit.now, _COLUMNS)
    added_up = _traffic(visit, axis, span, patience=None)
    with visit.reading() as connection:
        risk, traffic = _plots(connection, axis, added_up)
    return History(axis.start, axis.width, list(risk.values), list(traffic.values))


@pages.get("/", openapi_extra=VIEWER)
def overview_page(visit: Visiting, span: Span | None = None) -> Response:
    with visit.reading() as connection:
        sensors = read_sensors(connection, visit.now)
        facts = _read(connection, sensors, visit.now)
        recorded = activity.recorded_span(connection)
        # Stored scans have no present, so their chart ends where they do.
        stored_until = recorded[1] if recorded and not sensors else None
        end = stored_until or visit.now
        length = end - recorded[0] if recorded else SPANS["1h"] * SECOND
        if span is None and length >= SPANS["7d" if stored_until else "1h"] * SECOND:
            span = "7d" if stored_until else "1h"
        length = SPANS[span] * SECOND if span else max(length, _SHORTEST)
        axis = axis_over(end - length, end, _COLUMNS)
        traffic = _traffic(visit, axis, span, _PATIENCE)
        marked, sampled = _marked(connection, axis)
        return visit.page(
            "overview-page.html",
            facts=facts,
            sensors=sensors,
            figure=Figure(
                axis, _plots(connection, axis, traffic), entries_of(visit, connection, marked)
            ),
            sampled=sampled,
            entries=entries_of(visit, connection, _listed(connection)),
            spans=SPANS,
            span=span,
            stored_until=stored_until,
        )


def _read(connection: Connection, sensors: list[SensorHealth], now: int) -> Overview:
    last = next((score.value for score in network_scores(connection).values()), None)
    hosts = find_standings(connection, level=Level.HOST, limit=_LISTED + 2)
    active, enforced = activity.count_active_blocks(connection, now)
    return Overview(
        risk=(last or 0.0) if any(sensor.watching for sensor in sensors) else None,
        last_risk=last,
        open_incidents=count_open(connection),
        active_blocks=active,
        enforced_blocks=enforced,
        sensors=dict.fromkeys(Condition, 0) | Counter(sensor.condition for sensor in sensors),
        hosts=[Ranked(origin.site, origin.sensor, score) for origin, score in hosts],
    )


def _listed(connection: Connection) -> list[StoredIncident]:
    """The worst open incidents, and the latest in whatever room is left."""
    searches = (Search(Query(open=True), judged=Judged.NOT_FALSE, sort=Sort.SEVERITY), Search())
    pages = [search_incidents(connection, search, _LISTED, count=False) for search in searches]
    return list({one.key: one for page in pages for one in page.found}.values())[:_LISTED]


def _plots(connection: Connection, axis: Axis, traffic: Plot | None) -> list[Plot]:
    if traffic is None:
        waiting = Plot("traffic", "Packets a second", [None] * axis.columns, "Adding up…")
        return [replace(waiting, kind="risk", title="Network risk"), waiting]
    widest = next(iter(network_scores(connection)), None)
    changes = activity.network_risk(connection, widest, axis.start, axis.end) if widest else []
    # Risk is known only while traffic is seen. The latest traffic is not stored yet.
    seen = [rate is not None for rate in traffic.values]
    pending = SILENT_AFTER // axis.width + 1
    if any(seen[-pending - 1 :]):
        seen[-pending:] = [True] * len(seen[-pending:])
    risks = [
        (value or 0.0) if known else None
        for value, known in zip(held(axis, changes), seen, strict=True)
    ]
    return [Plot("risk", "Network risk", risks), traffic]


def _traffic(visit: Visit, axis: Axis, span: Span | None, patience: float | None) -> Plot | None:
    """None while a first answer is being worked out. An earlier one is moved onto this axis."""

    def add_up() -> tuple[Axis, Plot]:
        with visit.reading() as connection:
            return axis, traffic_plot(connection, axis)

    answer = visit.desk.traffic.get(span, add_up, patience)
    if answer is None or answer[0].width != axis.width:
        return None
    first, known = (axis.start - answer[0].start) // axis.width, dict(enumerate(answer[1].values))
    return replace(answer[1], values=[known.get(first + n) for n in range(axis.columns)])


def _marked(connection: Connection, axis: Axis) -> tuple[list[StoredIncident], bool]:
    """The incidents to draw, and whether they are only a sample."""
    during = Search(Query(since=axis.start, until=axis.end), sort=Sort.SEVERITY)
    page = search_incidents(connection, during, _MARKS)
    if page.next is None:
        return page.found, False
    sample = sample_incidents(connection, axis.start, axis.end, _MARKS // 4)
    return list({stored.key: stored for stored in [*page.found[:20], *sample]}.values()), True
