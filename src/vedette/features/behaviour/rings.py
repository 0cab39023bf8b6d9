"""A window's lists of connections: rings in one shared arena, which grow as they fill."""

import numpy as np

from vedette.features.behaviour.tables import SAMPLE, Tables
from vedette.kernels import inlined
from vedette.records.packets import Row, Table


@inlined
def capacity(count: int) -> int:
    return 0 if count == 0 else 2 if count <= 2 else 8 if count <= 8 else SAMPLE


@inlined
def length(window: Row, ring: int) -> int:
    return min(int(np.int64(window.ring_count[ring])), SAMPLE)


@inlined
def member(arena: Table, window: Row, ring: int, position: int) -> int:
    """The connection at a position, counting from the oldest."""
    oldest = int(np.int64(window.ring_count[ring])) - length(window, ring)
    return int(arena[window.ring[ring] + (oldest + position) % SAMPLE])


@inlined
def append(tables: Tables, window: Row, ring: int, connection: int) -> None:
    count = int(np.int64(window.ring_count[ring]))
    if capacity(count + 1) > capacity(count):
        meter = tables.meter[0]
        for position in range(count):
            tables.arena[meter.arena + position] = tables.arena[window.ring[ring] + position]
        window.ring[ring] = meter.arena
        meter.arena += capacity(count + 1)
    tables.arena[window.ring[ring] + count % SAMPLE] = connection
    window.ring_count[ring] = count + 1 if count + 1 < 2 * SAMPLE else SAMPLE
