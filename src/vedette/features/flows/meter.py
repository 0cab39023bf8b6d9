"""The meter: batches of packets in, frames of finished flows out."""

import warnings
from collections.abc import Generator, Iterable, Iterator
from functools import lru_cache

import numpy as np
import polars as pl

from vedette.capture import Captures, CaptureWarning, Paths
from vedette.config.flows import FlowSettings
from vedette.errors import VedetteError
from vedette.features.flows import community, names
from vedette.features.flows.columns import MEASURES, take_measures
from vedette.features.flows.table import STRIDE, meter_packets, new_table
from vedette.records.packets import Table

SCHEMA = pl.Schema(
    {
        "Flow ID": pl.String(),
        "Src IP": pl.String(),
        "Src Port": pl.Int64(),
        "Dst IP": pl.String(),
        "Dst Port": pl.Int64(),
        "Protocol": pl.Int64(),
        "Timestamp": pl.Datetime("us", "UTC"),
        **{name: pl.Int64() if kind is int else pl.Float64() for name, kind in MEASURES.items()},
        "Community ID": pl.String(),
        "ICMP Type": pl.Int64(),
        "ICMP Code": pl.Int64(),
        "Closed Early": pl.Boolean(),
    }
)
"""CICFlowMeter's 83 columns in its order, then ours."""

FRAME_ROWS = 50_000  # not a multiple of a page, or one flow's columns would share a cache set


class Meter:
    """Cuts one timeline of packets into flows, which come out in the order that they began."""

    def __init__(self, settings: FlowSettings | None = None) -> None:
        self.settings = settings or FlowSettings()
        self.flows = 0  # given so far
        self.closed_early = 0
        self._table = new_table(self.settings)
        self._texts = np.empty((len(names.TEXTS), FRAME_ROWS * names.MAX_LINE), np.uint8)

    def frames(self, batches: Iterable[Table]) -> Generator[pl.DataFrame, None, None]:
        """Yield flows as they finish, and those still open when the batches end."""
        state = self._table.state[0]
        for batch in batches:
            for start in range(0, len(batch), STRIDE):
                meter_packets(self._table, batch[start : start + STRIDE])
                while state["closed"] - self.flows >= FRAME_ROWS:
                    yield self._take(FRAME_ROWS)
        state["closed"] = state["newest"]
        while left := int(state["closed"]) - self.flows:
            yield self._take(min(left, FRAME_ROWS))

    def _take(self, count: int) -> pl.DataFrame:
        table, first = self._table, self.flows + 1
        numbers = np.empty((len(names.NUMBERS), count), np.int64)
        sizes = names.write_names(table, first, numbers, self._texts)
        ids = np.empty((count, community.LINE), np.uint8)
        community.write_community_ids(table, first, ids, community.new_scratch())
        measures = take_measures(table, first, count)

        columns = {name: pl.Series(row) for name, row in zip(names.NUMBERS, numbers, strict=True)}
        for name, text, size in zip(names.TEXTS, self._texts, sizes, strict=True):
            columns[name] = _split_lines(text[:size])
        columns["Community ID"] = _split_lines(ids.ravel())
        for (name, kind), value, place in zip(
            MEASURES.items(), measures.first.tolist(), measures.places.tolist(), strict=True
        ):
            rows = measures.wholes if kind is int else measures.reals
            columns[name] = pl.Series(rows[place]) if place >= 0 else _repeated(kind(value), count)
        for name in ("Timestamp", "Closed Early"):
            columns[name] = columns[name].cast(SCHEMA[name])
        self.flows += count
        self.closed_early += int(columns["Closed Early"].sum())
        return pl.DataFrame({name: columns[name] for name in SCHEMA})


def flow_frames(reader: Captures, batches: Iterable[Table], meter: Meter) -> Iterator[pl.DataFrame]:
    """Meter a reader's batches, refusing input that gives no flow."""
    yield from meter.frames(batches)
    if not meter.flows:
        raise VedetteError(reader.explain_emptiness())


def flows(captures: Paths, settings: FlowSettings | None = None) -> pl.DataFrame:
    """Give one row for each flow in a capture, a folder of them or several of either.

    A capture that is cut off or damaged gives the flows before the fault and a `CaptureWarning`.
    """
    reader = Captures(captures)
    frame = pl.concat(flow_frames(reader, reader, Meter(settings)))
    for message in reader.tally.warnings:
        warnings.warn(message, CaptureWarning, stacklevel=2)
    return frame


@lru_cache(16, typed=True)
def _repeated(value: float, count: int) -> pl.Series:
    """Shared between columns and frames, so that a writer finds it in the processor's cache."""
    return pl.Series(np.full(count, value))


def _split_lines(text: Table) -> pl.Series:
    return pl.read_lines(text.tobytes()).to_series()
