"""The numeric columns: their names, and their values for a finished flow."""

import math
from typing import NamedTuple

import numpy as np

from vedette.features.flows.statistics import MICROSECONDS, end_activity
from vedette.features.flows.table import (
    FlowTable,
    flow_numbered,
    lone_likeness,
    prefetch_statistics,
    release,
    start_statistics,
)
from vedette.kernels import inlined, kernel
from vedette.records.packets import Row, Table

# CICFlowMeter's columns 8 to 83 under their v4 names, in the order of `_measure`.
MEASURES: dict[str, type] = {
    "Flow Duration": int,
    "Total Fwd Packet": int,
    "Total Bwd packets": int,
    "Total Length of Fwd Packet": int,
    "Total Length of Bwd Packet": int,
    "Fwd Packet Length Max": int,
    "Fwd Packet Length Min": int,
    "Fwd Packet Length Mean": float,
    "Fwd Packet Length Std": float,
    "Bwd Packet Length Max": int,
    "Bwd Packet Length Min": int,
    "Bwd Packet Length Mean": float,
    "Bwd Packet Length Std": float,
    "Flow Bytes/s": float,
    "Flow Packets/s": float,
    "Flow IAT Mean": float,
    "Flow IAT Std": float,
    "Flow IAT Max": int,
    "Flow IAT Min": int,
    "Fwd IAT Total": int,
    "Fwd IAT Mean": float,
    "Fwd IAT Std": float,
    "Fwd IAT Max": int,
    "Fwd IAT Min": int,
    "Bwd IAT Total": int,
    "Bwd IAT Mean": float,
    "Bwd IAT Std": float,
    "Bwd IAT Max": int,
    "Bwd IAT Min": int,
    "Fwd PSH Flags": int,
    "Bwd PSH Flags": int,
    "Fwd URG Flags": int,
    "Bwd URG Flags": int,
    "Fwd Header Length": int,
    "Bwd Header Length": int,
    "Fwd Packets/s": float,
    "Bwd Packets/s": float,
    "Packet Length Min": int,
    "Packet Length Max": int,
    "Packet Length Mean": float,
    "Packet Length Std": float,
    "Packet Length Variance": float,
    "FIN Flag Count": int,
    "SYN Flag Count": int,
    "RST Flag Count": int,
    "PSH Flag Count": int,
    "ACK Flag Count": int,
    "URG Flag Count": int,
    "CWR Flag Count": int,
    "ECE Flag Count": int,
    "Down/Up Ratio": float,
    "Average Packet Size": float,
    "Fwd Segment Size Avg": float,
    "Bwd Segment Size Avg": float,
    "Fwd Bytes/Bulk Avg": float,
    "Fwd Packet/Bulk Avg": float,
    "Fwd Bulk Rate Avg": float,
    "Bwd Bytes/Bulk Avg": float,
    "Bwd Packet/Bulk Avg": float,
    "Bwd Bulk Rate Avg": float,
    "Subflow Fwd Packets": float,
    "Subflow Fwd Bytes": float,
    "Subflow Bwd Packets": float,
    "Subflow Bwd Bytes": float,
    "FWD Init Win Bytes": int,
    "Bwd Init Win Bytes": int,
    "Fwd Act Data Pkts": int,
    "Fwd Seg Size Min": int,
    "Active Mean": float,
    "Active Std": float,
    "Active Max": int,
    "Active Min": int,
    "Idle Mean": float,
    "Idle Std": float,
    "Idle Max": int,
    "Idle Min": int,
}
_FIN, _SYN, _RST, _PSH, _ACK, _URG, _ECE, _CWR = range(8)
_IS_WHOLE = np.array([kind is int for kind in MEASURES.values()])
_LOOK_AHEAD = 8
_TILE_FLOWS = 256


class Measures(NamedTuple):
    """The measures of many flows. In a flood most are the same for all, and are given once."""

    first: Table  # the first flow's measures
    places: Table  # each measure's row in the next two, or -1 if it never differs from `first`
    reals: Table  # a column for each flow
    wholes: Table  # the same memory, as integers


def take_measures(table: FlowTable, first: int, count: int) -> Measures:
    """Measure and release flows from number `first`."""
    reals = np.empty((len(MEASURES), count))
    out = Measures(np.empty(len(MEASURES)), np.full(len(MEASURES), -1), reals, reals.view(np.int64))
    tile, likenesses = np.empty((_TILE_FLOWS, len(MEASURES))), np.full(_TILE_FLOWS, -1)
    _write_measures(table, first, out, tile, likenesses)
    return out


@kernel
def _write_measures(
    table: FlowTable, first: int, out: Measures, tile: Table, likenesses: Table
) -> None:
    """Measure a few flows at a time into the rows of `tile`, and copy out its columns."""
    varying = 0
    for start in range(0, out.reals.shape[1], _TILE_FLOWS):
        rows = tile[: out.reals.shape[1] - start]
        changed = _fill_tile(table, first + start, rows, likenesses)
        for column in range(len(_IS_WHOLE)):
            if start == 0:
                out.first[column] = rows[0, column]
            if out.places[column] < 0 and changed and _differs(rows, column, out.first[column]):
                out.places[column] = varying
                varying += 1
                for earlier in range(start):
                    if _IS_WHOLE[column]:
                        out.wholes[varying - 1, earlier] = out.first[column]
                    else:
                        out.reals[varying - 1, earlier] = out.first[column]
            place = out.places[column]
            if place >= 0 and _IS_WHOLE[column]:
                _copy_column(rows, column, out.wholes[place, start : start + len(rows)])
            elif place >= 0:
                _copy_column(rows, column, out.reals[place, start : start + len(rows)])


@inlined
def _fill_tile(table: FlowTable, first: int, rows: Table, likenesses: Table) -> bool:
    """Say if any row changed: a flood's flows are alike, so one is often right as it stands."""
    changed = False
    for index in range(len(rows)):
        prefetch_statistics(table, flow_numbered(table, first + index + _LOOK_AHEAD))
        flow = flow_numbered(table, first + index)
        likeness = lone_likeness(flow)
        if likeness < 0 or likeness != likenesses[index]:
            if flow.slot == 0:
                start_statistics(table, flow)
            _measure(table.statistics[flow.slot], rows[index])
            likenesses[index], changed = likeness, True
        release(table, flow)
    return changed


@inlined
def _differs(rows: Table, column: int, value: float) -> bool:
    differing = 0
    for index in range(len(rows)):
        differing += rows[index, column] != value
    return differing > 0


@inlined
def _copy_column(rows: Table, column: int, values: Table) -> None:
    for index in range(len(values)):
        values[index] = rows[index, column]


@inlined
def _ratio(amount: float, divisor: float) -> float:
    return amount / divisor if divisor > 0 else 0.0


@inlined
def _mean(series: Row) -> float:
    return _ratio(series.sum, series.count)


@inlined
def _std(series: Row) -> float:
    return math.sqrt(_ratio(series.spread, series.count - 1))


@inlined
def _measure(flow: Row, row: Table) -> None:
    end_activity(flow)
    fwd, bwd = flow.forward, flow.backward
    sent, received = fwd.lengths, bwd.lengths
    packets, size = sent.count + received.count, sent.sum + received.sum
    seconds, subflows = flow.gaps.sum / MICROSECONDS, flow.pauses + 1
    between = (_mean(sent) - _mean(received)) ** 2 * sent.count * received.count / packets
    variance = _ratio(sent.spread + received.spread + between, packets - 1)
    both = sent.count > 0 and received.count > 0

    row[0] = flow.gaps.sum
    row[1], row[2], row[3], row[4] = sent.count, received.count, sent.sum, received.sum
    _put_lengths(row, 5, sent)
    _put_lengths(row, 9, received)
    row[13], row[14] = _ratio(size, seconds), _ratio(packets, seconds)
    _put_times(row, 15, flow.gaps)
    row[19], row[24] = fwd.gaps.sum, bwd.gaps.sum
    _put_times(row, 20, fwd.gaps)
    _put_times(row, 25, bwd.gaps)
    row[29], row[30] = fwd.flags[_PSH], bwd.flags[_PSH]
    row[31], row[32] = fwd.flags[_URG], bwd.flags[_URG]
    row[33], row[34] = fwd.header_bytes, bwd.header_bytes
    row[35], row[36] = _ratio(sent.count, seconds), _ratio(received.count, seconds)
    row[37] = min(sent.min, received.min) if both else sent.min + received.min
    row[38], row[39] = max(sent.max, received.max), size / packets
    row[40], row[41] = math.sqrt(variance), variance
    for place, bit in enumerate((_FIN, _SYN, _RST, _PSH, _ACK, _URG, _CWR, _ECE)):
        row[42 + place] = fwd.flags[bit] + bwd.flags[bit]
    row[50] = _ratio(received.count, sent.count)
    row[51], row[52], row[53] = size / packets, _mean(sent), _mean(received)
    _put_bulk(row, 54, fwd)
    _put_bulk(row, 57, bwd)
    for place in range(2):
        row[60 + 2 * place] = row[1 + place] / subflows
        row[61 + 2 * place] = row[3 + place] / subflows
    row[64], row[65] = fwd.first_window, bwd.first_window
    row[66], row[67] = fwd.data_packets, fwd.min_header
    _put_times(row, 68, flow.active)
    _put_times(row, 72, flow.idle)


@inlined
def _put_lengths(row: Table, at: int, series: Row) -> None:
    row[at], row[at + 1] = series.max, series.min
    row[at + 2], row[at + 3] = _mean(series), _std(series)


@inlined
def _put_times(row: Table, at: int, series: Row) -> None:
    row[at], row[at + 1] = _mean(series), _std(series)
    row[at + 2], row[at + 3] = series.max, series.min


@inlined
def _put_bulk(row: Table, at: int, side: Row) -> None:
    row[at] = _ratio(side.bulk_bytes, side.bulks)
    row[at + 1] = _ratio(side.bulk_packets, side.bulks)
    row[at + 2] = _ratio(side.bulk_bytes, side.bulk_time / MICROSECONDS)
