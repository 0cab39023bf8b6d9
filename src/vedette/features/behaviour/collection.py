"""Making room: when a table is full, its staler half is forgotten and the rest moves up.

Staleness is idle time divided by evidence, so a slow scan outlives a flood of one-packet sources.
"""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
from numpy.typing import NDArray

from vedette.features.behaviour import index, rings
from vedette.features.behaviour import tables as t
from vedette.features.behaviour.tables import Tables
from vedette.kernels import inlined, kernel, prefetch
from vedette.records.packets import SECOND, Table

_RECENT = 120 * SECOND  # forgetting a row this fresh is counted as shedding
_LOOK_AHEAD = 16


def collect(tables: Tables, *, halve: bool = True) -> tuple[int, int]:
    """Free at least half of every table, or only the rows that have lapsed.

    Gives the recent connections and windows that went.
    """
    meter = tables.meter[0]
    # One core cannot keep memory busy, so each half of the work is split between two.
    with ThreadPoolExecutor(1, "vedette-collect") as pool:
        choosing = pool.submit(_choose_windows, tables, halve)
        idle, evidence = np.empty((2, meter["connections"]), np.float32)
        _rate_connections(tables, idle, evidence)
        new_window, sampled = choosing.result()
        # Stand-ins can fill the window index before there are as many as the cap allows.
        crowded = 2 * meter["filed"] > 0.9 * len(tables.window_index)
        room = (len(idle) if crowded else len(tables.connections)) // 2
        staleness = idle / np.maximum(evidence, sampled)
        new_connection = _renumber(staleness < (_cutoff(staleness, room) if halve else np.inf))

        filed = pool.submit(index.renumber, tables.window_index, new_window, new_connection.copy())
        shed = _compact(tables, tables.arena[: meter["arena"]].copy(), new_connection, new_window)
        index.renumber(tables.connection_index, new_connection, new_connection[:0])
    meter["filed"] = filed.result()
    return shed


def _choose_windows(tables: Tables, halve: bool) -> tuple[NDArray[np.int32], NDArray[np.uint8]]:
    """Give their new numbers, and for each connection the evidence of the best that samples it."""
    meter = tables.meter[0]
    staleness, large = np.empty(meter["windows"], np.float32), np.empty(meter["windows"], np.bool_)
    sampled = np.zeros(meter["connections"], np.uint8)
    _rate_windows(tables, staleness, large, sampled)
    limit = np.inf
    if halve:
        # A large window takes up to two full rings, and any other at most two small ones.
        half = len(tables.windows) // 2
        room = (len(tables.arena) // 2 - 16 * half) // (2 * t.SAMPLE)
        limit = min(_cutoff(staleness, half), _cutoff(staleness[large], room))
    return _renumber(staleness < limit), sampled


def _cutoff(staleness: NDArray[np.float32], room: int) -> float:
    return float(np.partition(staleness, room)[room]) if len(staleness) > room else np.inf


def _renumber(kept: NDArray[np.bool_]) -> NDArray[np.int32]:
    return np.cumsum(kept, dtype=np.int32) * kept - 1


@kernel
def _rate_connections(tables: Tables, idle: Table, evidence: Table) -> None:
    for row in range(len(idle)):
        prefetch(tables.connections, row + _LOOK_AHEAD)
        idle[row] = _idleness(tables, tables.connections[row].last)
        evidence[row] = 1 + min(tables.connections[row].bursts, t.SAMPLE)


@kernel
def _rate_windows(tables: Tables, staleness: Table, large: Table, sampled: Table) -> None:
    for row in range(len(staleness)):
        prefetch(tables.windows, row + _LOOK_AHEAD)
        window = tables.windows[row]
        evidence = min(window.connections + np.int64(window.bursts), t.SAMPLE)
        staleness[row] = _idleness(tables, window.last) / evidence**2
        large[row] = max(window.ring_count[t.SAMPLED], window.ring_count[t.STANDOUTS]) > 8
        for ring in range(2 if evidence > 2 else 0):
            for position in range(rings.length(window, ring)):
                member = rings.member(tables.arena, window, ring, position)
                sampled[member] = max(sampled[member], evidence)


@inlined
def _idleness(tables: Tables, last: int) -> float:
    idle = abs(tables.meter[0].now - last)
    return idle / SECOND + 1 if idle <= t.MEMORY else np.inf


@kernel
def _compact(
    tables: Tables, old_arena: Table, new_connection: Table, new_window: Table
) -> tuple[int, int]:
    """Move each row to its new number, or drop it if that is -1, and rebuild what points at it."""
    meter = tables.meter[0]
    meter.connections = meter.windows = meter.arena = meter.touched = meter.pending = 0
    shed_connections = shed_windows = 0
    for row in range(len(new_window)):
        prefetch(tables.windows, row + _LOOK_AHEAD)
        window = tables.windows[row]
        if new_window[row] < 0:
            shed_windows += abs(meter.now - window.last) < _RECENT
            continue
        for ring in range(2):
            kept = 0
            for position in range(rings.length(window, ring)):
                member = new_connection[rings.member(old_arena, window, ring, position)]
                if member >= 0:
                    tables.arena[meter.arena + kept] = member
                    kept += 1
            window.ring[ring], window.ring_count[ring] = meter.arena, kept
            meter.arena += rings.capacity(kept)
        if window.kind == t.CONVERSATION:
            for kind in range(t.KINDS):
                # A parent holds at least its child's evidence, so only a clock set back loses one.
                parent = new_window[window.lineage[kind]]
                window.lineage[kind] = parent if parent >= 0 else new_window[row]
        if window.due:
            entry = tables.pending[meter.pending]
            entry.due, entry.window = window.due, meter.windows
            meter.pending += 1
        tables.windows[meter.windows] = window
        meter.windows += 1

    for row in range(len(new_connection)):
        prefetch(tables.connections, row + _LOOK_AHEAD)
        connection = tables.connections[row]
        if new_connection[row] < 0:
            shed_connections += abs(meter.now - connection.last) < _RECENT
            continue
        if connection.conversation >= 0 and not connection.stands_in:
            connection.conversation = new_window[connection.conversation]
        if connection.conversation < 0:
            connection.state = (connection.state | t.RETIRED) & ~t.TOUCHED
            new_connection[row] = -1  # takes it out of the index
        if connection.state & t.TOUCHED:
            tables.touched[meter.touched] = meter.connections
            meter.touched += 1
        tables.connections[meter.connections] = connection
        meter.connections += 1
    return shed_connections, shed_windows
