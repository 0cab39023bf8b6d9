"""The end of a second: connections credit their windows, and windows that are due are copied."""

from vedette.features.behaviour import rings, windows
from vedette.features.behaviour import tables as t
from vedette.features.behaviour.tables import Snapshots, Tables
from vedette.kernels import inlined, prefetch, step
from vedette.records.packets import SECOND, Row

# Why a kernel returned.
DONE, TABLES_FULL, SNAPSHOTS_FULL, SWEEP_DUE, SET_BACK, TIME_IN_DOUBT = range(6)
_LOOK_AHEAD = 4
_NEVER = 1 << 62
# A connection younger than this may still be answered, so it waits for the next judgement.
SETTLING = SECOND // 4
_FLOOD_HORIZON, _SERVICE_HORIZON = 30 * SECOND, 600 * SECOND


@inlined
def has_room(tables: Tables) -> bool:
    """Whether one more connection can be opened, relieved of standing in, or credited."""
    meter = tables.meter[0]
    return bool(
        meter.connections < min(len(tables.connections), len(tables.connection_index) // 2)
        and meter.windows + 3 * t.KINDS <= len(tables.windows)
        and meter.filed + t.KINDS**2 <= len(tables.window_index) // 2
        and meter.arena + 2 * t.KINDS * t.SAMPLE <= len(tables.arena)
        and meter.pending + t.KINDS <= len(tables.pending)
    )


@step
def close_ticks(tables: Tables, out: Snapshots, until: int, flush: bool) -> int:
    """Close every second that ends by `until`; with `flush`, judge all that is pending now.

    If it stops for room, it carries on from there when it is called again.
    """
    meter = tables.meter[0]
    while meter.touched:
        if not has_room(tables):
            return TABLES_FULL
        meter.touched -= 1
        if meter.touched >= 3 * _LOOK_AHEAD:
            _prepare_credit(tables, meter.touched)
        windows.credit(tables, tables.touched[meter.touched])
    while flush or meter.tick <= until:
        next_due, kept, full = _NEVER, 0, False
        for position in range(meter.pending):
            entry = tables.pending[position]
            due, number = entry.due, entry.window
            if flush or due <= meter.tick:
                window = tables.windows[number]
                if window.due != due:
                    continue  # superseded by an earlier entry
                full = meter.snapshots == len(out.windows) or (
                    meter.members + 2 * t.SAMPLE > len(out.connections)
                )
                if not full:
                    unsettled = _copy_out(tables, out, window, flush)
                    due = window.due = meter.tick + SECOND if unsettled else 0
            if due:
                entry = tables.pending[kept]
                entry.due, entry.window = due, number
                next_due = min(next_due, due)
                kept += 1
        meter.pending = kept
        if full:
            return SNAPSHOTS_FULL
        if flush:
            break
        meter.tick = min(next_due, (until // SECOND + 1) * SECOND)
        meter.opened = 0
    return DONE


@inlined
def _prepare_credit(tables: Tables, position: int) -> None:
    """Three loads lead to a connection's windows, and each is started well before it is needed."""
    prefetch(tables.connections, tables.touched[position - 3 * _LOOK_AHEAD])
    coming = tables.connections[tables.touched[position - 2 * _LOOK_AHEAD]]
    prefetch(tables.windows, coming.conversation)
    coming = tables.connections[tables.touched[position - _LOOK_AHEAD]]
    for kind in range(1, t.KINDS):
        prefetch(tables.windows, tables.windows[coming.conversation].lineage[kind])


@step
def _copy_out(tables: Tables, out: Snapshots, window: Row, flush: bool) -> bool:
    """Snapshot a window. Says whether it has connections too young to be included."""
    meter = tables.meter[0]
    horizon = t.MEMORY
    if window.kind == t.SERVICE or window.kind >= t.TARGET:
        horizon = _SERVICE_HORIZON if window.kind == t.SERVICE else _FLOOD_HORIZON
    context = out.context[meter.snapshots]
    context.at = end = meter.members
    young = 0
    for position in range(rings.length(window, t.SAMPLED)):
        prefetch(tables.connections, rings.member(tables.arena, window, t.SAMPLED, position))
    for position in range(rings.length(window, t.SAMPLED)):
        row = rings.member(tables.arena, window, t.SAMPLED, position)
        connection = tables.connections[row]
        # After a clock is set back some begin in the future, which is not worth waiting for.
        if not flush and 0 <= meter.tick - connection.start < SETTLING:
            young += 1
        elif window.last - connection.last <= horizon:
            out.connections[end] = connection
            end += 1
    context.sampled = end - context.at
    # A new flood's sample is mostly young, so a few settled connections have to be enough.
    if context.sampled <= min(young, t.SAMPLE // 8):
        return young > 0
    context.standouts = rings.length(window, t.STANDOUTS)
    for position in range(context.standouts):
        row = rings.member(tables.arena, window, t.STANDOUTS, position)
        out.connections[end + position] = tables.connections[row]
    context.clients = context.ports = context.service_load = 0
    if window.kind == t.CONVERSATION:
        service = tables.windows[window.lineage[t.SERVICE]]
        context.clients, context.service_load = service.fan, service.slow_connections
        context.ports = tables.windows[window.lineage[t.PAIR]].fan
    window.time = meter.tick
    out.windows[meter.snapshots] = window
    window.fresh_connections, window.fresh_packets = young, 0
    meter.snapshots += 1
    meter.members = end + context.standouts
    return bool(young * 8 > context.sampled)
