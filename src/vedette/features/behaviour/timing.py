"""A sample's typical connection, and its rhythm between and inside connections."""

import math

import numpy as np

from vedette.features.behaviour import tables as t
from vedette.features.behaviour.tables import CLIENT, SERVER
from vedette.kernels import step
from vedette.records.packets import SECOND, Row, Table

_FEWEST_TALKERS = 8


@step
def describe_pace(window: Row, sample: Table, values: Table, f: Row) -> None:
    count = len(sample)
    f.span = (window.last - sample[0].start) / SECOND
    f.opening_span = (sample[count - 1].start - sample[0].start) / SECOND
    if count > 2:
        for n in range(count - 1):
            values[n] = (sample[n + 1].start - sample[n].start) / SECOND
        f.gap = median = _median(values, count - 1)
        f.gap_alike = _near(values, count - 1, median, 0.5)
        f.gap_exact = _near(values, count - 1, median, 0.02)
        f.gap_burstiness = f.opening_span / (count - 1) / max(median, 1e-6)
    packets, turns, age, still_open = 1.0, 0.0, 0.0, 0.0
    for c in sample:
        packets *= _factor(c.packets[CLIENT])
        turns += c.turns
        if c.state & (t.CONTINUED | t.CLOSED) == t.CONTINUED:
            still_open += 1
            age += (window.last - c.start) / SECOND
    f.client_packets = packets ** (1 / count) - 1
    f.age = age / max(still_open, 1.0)
    f.turn_rate = turns / max(f.span, 1.0)


@step
def gather_talkers(sample: Table, room: Table) -> int:
    """Copy out the connections in which the client sent data, unless that is all or hardly any.

    An overwhelmed server turns most attempts away, and the rest show what the attack is.
    """
    count = 0
    for c in sample:
        count += c.messages[CLIENT] > 0
    if count < _FEWEST_TALKERS or count == len(sample):
        return 0
    count = 0
    for c in sample:
        if c.messages[CLIENT]:
            room[count] = c
            count += 1
    return count


@step
def describe_typical(sample: Table, values: Table, f: Row) -> None:
    count = len(sample)
    for n in range(count):
        values[n] = (sample[n].last - sample[n].start) / SECOND
    f.duration = median = _median(values, count)
    f.duration_alike = _near(values, count, median, 0.25)
    for n in range(count):
        values[n] = sample[n].longest_wait
    f.server_wait = _median(values, count)
    f.wait_share = f.server_wait / max(f.duration, np.float32(1e-3))
    for n in range(count):
        values[n] = sample[n].payload[CLIENT]
    f.client_bytes = median = _median(values, count)
    f.client_bytes_alike = _near(values, count, median, 0.1)
    for n in range(count):
        values[n] = sample[n].payload[SERVER]
    f.server_bytes = median = _median(values, count)
    f.server_bytes_alike = _near(values, count, median, 0.1)
    for n in range(count):
        values[n] = _opening_bytes(sample[n])
    f.opening_bytes = _median(values, count)

    turns = request = receive_window = 1.0
    all_turns = changes = sent = received = sent_bytes = received_bytes = 0.0
    for c in sample:
        turns *= _factor(c.turns)
        request *= _factor(c.first_size[CLIENT])
        receive_window *= _factor(c.window)
        all_turns += c.turns
        changes += c.size_changes
        sent += c.messages[CLIENT]
        received += c.messages[SERVER]
        sent_bytes += c.payload[CLIENT]
        received_bytes += c.payload[SERVER]
    f.turns = turns ** (1 / count) - 1
    f.first_request = request ** (1 / count) - 1
    f.receive_window = receive_window ** (1 / count) - 1
    f.messages_a_turn = sent / max(all_turns, 1.0)
    f.client_size = sent_bytes / max(sent, 1.0)
    f.server_size = received_bytes / max(received, 1.0)
    f.size_changes = changes / max(sent, 1.0)


@step
def _opening_bytes(c: Row) -> float:
    """The client's first burst is what its later ones leave over. A hello before it is left out."""
    later = (c.bursts - 2.0) * (2.0 ** c.size[CLIENT] - 1) + c.burst_bytes[CLIENT]
    hello = c.first_size[CLIENT] if c.turns > 1 else 0.0
    return float(max(c.payload[CLIENT] - later * (c.bursts > 1) - hello, 0.0))


@step
def _factor(value: float) -> float:
    """For geometric means: SAMPLE factors of at most 2**15 fit in a float."""
    return min(float(value) + 1, 32768.0)


@step
def _median(values: Table, count: int) -> float:
    """Reorders the values (Hoare's selection)."""
    low, high, middle = 0, count - 1, count // 2
    while low < high:
        pivot, left, right = values[middle], low, high
        while left <= right:
            while values[left] < pivot:
                left += 1
            while values[right] > pivot:
                right -= 1
            if left <= right:
                values[left], values[right] = values[right], values[left]
                left += 1
                right -= 1
        low = left if right < middle else low
        high = right if middle < left else high
    return float(values[middle])


@step
def _near(values: Table, count: int, centre: float, tolerance: float) -> float:
    near = 0
    for n in range(count):
        near += abs(values[n] - centre) <= tolerance * centre
    return near / count


@step
def describe_bursts(sample: Table, f: Row) -> None:
    intervals, product = 0.0, 1.0
    for c in sample:
        intervals += max(float(c.bursts) - 1, 0.0)
        product *= _factor(c.bursts)
        f.most_bursts = max(f.most_bursts, np.float32(c.bursts))
    f.bursts = product ** (1 / len(sample)) - 1
    if not intervals:
        return
    for c in sample:
        if c.bursts > 1:
            weight = (c.bursts - 1.0) / intervals
            f.burst_interval += weight * c.interval
            f.burst_jitter += weight * c.interval_drift
            f.burst_punctual += weight * c.punctual * (c.bursts > 2)
            f.burst_packets += weight * c.messages[CLIENT] / c.bursts
            f.burst_request += weight * c.size[CLIENT]
            f.burst_reply += weight * c.size[SERVER]
            f.burst_request_drift += weight * c.size_drift[CLIENT]
            f.burst_reply_drift += weight * c.size_drift[SERVER]
            f.burst_replied += weight * c.replied
            f.burst_prompted += weight * c.prompted
    f.burst_interval = math.pow(2.0, f.burst_interval)
    f.burst_request = math.pow(2.0, f.burst_request) - 1
    f.burst_reply = math.pow(2.0, f.burst_reply) - 1
