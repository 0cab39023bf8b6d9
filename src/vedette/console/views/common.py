"""What several views need: stored incidents as entries, charts of stored traffic, and paging."""

from collections.abc import Sequence
from typing import Annotated

import numpy as np
from fastapi import Query
from sqlalchemy import Connection

from vedette.console.desk import Visit
from vedette.knowledge.activity import traffic_stretches
from vedette.knowledge.incidents import StoredIncident
from vedette.knowledge.schema import Origin
from vedette.knowledge.verdicts import verdicts_on
from vedette.outputs.views.charts import Axis, Plot
from vedette.outputs.views.entries import Entry
from vedette.records.packets import SECOND
from vedette.records.verdicts import Ruling

ROWS = 50
PageNumber = Annotated[int, Query(ge=1, le=1_000_000)]

_STRETCH = 10 * SECOND  # how often a sensor stores its traffic


def entries_of(
    visit: Visit, connection: Connection, found: Sequence[StoredIncident]
) -> list[Entry]:
    verdicts = verdicts_on(connection, [stored.key for stored in found])
    return [
        Entry(
            stored.incident,
            visit.desk.name_of,
            f"/incidents/{stored.key}",
            stored.direction,
            stored.open,
            stored.origin.site,
            stored.origin.sensor,
            verdicts[stored.key].ruling is Ruling.TRUE if stored.key in verdicts else None,
        )
        for stored in found
    ]


def axis_over(start: int, end: int, columns: int) -> Axis:
    """Its columns begin on multiples of their width, so that a live chart does not shimmer."""
    width = max(-(-(end - start) // (columns * _STRETCH)), 1) * _STRETCH
    return Axis(start // width * width, width, end // width - start // width + 1)


def traffic_plot(connection: Connection, axis: Axis, origin: Origin | None = None) -> Plot:
    """Each stretch is spread evenly over its time. What no stretch covers is a gap, not a zero."""
    stretches = traffic_stretches(connection, axis.start, axis.end, axis.width, origin)
    rows = [(start - axis.start, end - axis.start, packets) for start, end, packets in stretches]
    starts, ends, packets = np.array(rows, float).reshape(-1, 3).T[:, :, None]
    starts = np.minimum(starts, ends - SECOND / 1000)
    edges = np.arange(axis.columns + 1) * float(axis.width)
    overlaps = np.diff(np.clip(edges, starts, ends))
    counts = (packets * overlaps / (ends - starts)).sum(axis=0)
    covered = np.minimum(overlaps.sum(axis=0), axis.width) / SECOND
    rates = [
        float(n / seconds) if seconds else None for n, seconds in zip(counts, covered, strict=True)
    ]
    return Plot("traffic", "Packets a second", rates)
