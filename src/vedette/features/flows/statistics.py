"""The running sums of one flow. Times are microseconds, and lengths are payload bytes."""

import numpy as np

from vedette.kernels import inlined
from vedette.records.packets import Row

MICROSECONDS = 1_000_000
_BULK_PACKETS = 4

_SERIES = np.dtype([("count", "i8"), ("sum", "i8"), ("min", "i8"), ("max", "i8"), ("spread", "f8")])
_SIDE = np.dtype(
    [
        ("lengths", _SERIES),
        ("gaps", _SERIES),
        ("last", "i8"),
        ("header_bytes", "i8"),
        ("flags", "u4", 8),  # packets with each TCP flag, by bit
        ("first_window", "u4"),
        ("min_header", "u4"),
        ("data_packets", "i8"),
        ("last_data", "i8"),
        # A run of packets with payload is a bulk once it is long enough.
        *((name, "i8") for name in ("run_start", "run_packets", "run_bytes")),
        *((name, "i8") for name in ("bulks", "bulk_packets", "bulk_bytes", "bulk_time")),
    ]
)
STATISTICS = np.dtype(
    [
        ("last", "i8"),
        ("active_since", "i8"),
        ("pauses", "i8"),  # gaps that part subflows
        ("gaps", _SERIES),
        ("forward", _SIDE),
        ("backward", _SIDE),
        ("active", _SERIES),
        ("idle", _SERIES),
    ]
)


@inlined
def add_sample(series: Row, value: int) -> None:
    count = series.count
    if count:
        # Welford's update of the summed squared deviations, which stays 0 for equal values.
        deviation = float(value) * count - series.sum
        series.spread += deviation * deviation / (float(count) * (count + 1))
    series.min = min(series.min, value) if count else value
    series.max = max(series.max, value)
    series.count, series.sum = count + 1, series.sum + value


@inlined
def add_packet(flow: Row, packet: Row, time: int, backward: bool, activity_timeout: int) -> None:
    """Count a packet in a row that began as zeros. Only its transport fields are read."""
    side = flow.backward if backward else flow.forward
    other = flow.forward if backward else flow.backward
    if side.lengths.count or other.lengths.count:
        time = max(time, flow.last)  # a timestamp out of order makes no negative gap
        _add_gap(flow, time, activity_timeout)
    else:
        flow.active_since = time
    if side.lengths.count:
        add_sample(side.gaps, time - side.last)
    if side.lengths.count == 0 or (backward and side.first_window == 0):
        side.first_window = packet.window
    flow.last = side.last = time

    payload, header, flags = np.int64(packet.payload), np.int64(packet.header), packet.flags
    add_sample(side.lengths, int(payload))
    side.header_bytes += header
    if header and (header < side.min_header or side.min_header == 0):  # later fragments have none
        side.min_header = header
    for bit in range(8):
        side.flags[bit] += flags >> bit & 1
    if payload:
        _add_data(side, other, time, int(payload))


@inlined
def _add_gap(flow: Row, time: int, activity_timeout: int) -> None:
    gap = time - flow.last
    add_sample(flow.gaps, gap)
    flow.pauses += gap > MICROSECONDS
    if gap > activity_timeout:
        end_activity(flow)
        add_sample(flow.idle, gap)
        flow.active_since = time


@inlined
def end_activity(flow: Row) -> None:
    if flow.last > flow.active_since:
        add_sample(flow.active, flow.last - flow.active_since)


@inlined
def _add_data(side: Row, other: Row, time: int, payload: int) -> None:
    gap = time - side.last_data
    if side.run_packets == 0 or other.last_data > side.run_start or gap > MICROSECONDS:
        side.run_start, side.run_packets, side.run_bytes = time, 0, 0
    side.run_packets += 1
    side.run_bytes += payload
    if side.run_packets == _BULK_PACKETS:
        side.bulks += 1
        side.bulk_packets += _BULK_PACKETS
        side.bulk_bytes += side.run_bytes
        side.bulk_time += time - side.run_start
    elif side.run_packets > _BULK_PACKETS:
        side.bulk_packets += 1
        side.bulk_bytes += payload
        side.bulk_time += gap
    side.last_data = time
    side.data_packets += 1
