"""Filing a new connection under as few window keys as will find it again.

A source that has no window has no pair, sweep or conversation either. So a connection that stands
in for a wide window leaves the narrower ones unfiled, until another connection meets it there.
Forged and scattered traffic so takes two or three slots of the index instead of seven.
"""

import numpy as np

from vedette.features.behaviour import index
from vedette.features.behaviour import tables as t
from vedette.features.behaviour.tables import Tables
from vedette.kernels import inlined, prefetch, step
from vedette.records.packets import Row

_NARROWER = {
    t.CONVERSATION: (),
    t.SERVICE: (t.CONVERSATION,),
    t.PAIR: (t.CONVERSATION,),
    t.SWEEP: (t.CONVERSATION,),
    t.SOURCE: (t.CONVERSATION, t.PAIR, t.SWEEP),
    t.TARGET: (t.CONVERSATION, t.PAIR, t.SERVICE),
    t.SUBNET: (t.CONVERSATION, t.PAIR, t.SERVICE, t.TARGET),
}
_WITHIN = np.array([sum(1 << kind for kind in _NARROWER[wide]) for wide in range(t.KINDS)])


@inlined
def prefetch_slots(tables: Tables, ends: Row, port: int) -> None:
    for kind in range(t.KINDS):
        key = index.window_key(kind, ends, port, ends.protocol)
        index.prefetch_slot(tables.window_index, index.window_digest(tables.keys, key))


@inlined
def survey(tables: Tables, connection: Row, plain: bool) -> None:
    """Hash a new connection's keys from the widest, and have every window under them filed.

    A `plain` connection stands in, unfiled, for the windows within one that does not exist.
    """
    unfiled = 0
    for kind in range(t.KINDS - 1, -1, -1):
        if unfiled >> kind & 1:
            continue
        digest = index.window_digest(tables.keys, index.key_of(kind, connection))
        tables.digests[kind] = digest
        slot = index.first_match(tables.window_index, digest)
        if plain and not tables.window_index[slot]:
            unfiled |= _WITHIN[kind]
        while tables.window_index[slot]:  # another key with the same hash does no harm
            known = index.row_in(tables.window_index, slot)
            if known >= index.STAND_IN:
                file_the_rest(tables, known - index.STAND_IN)
            else:
                prefetch(tables.windows, known)
            slot = index.next_match(tables.window_index, digest, slot)
    connection.stands_in = connection.unfiled = unfiled


@inlined
def file(tables: Tables, row: int, slot: int, digest: np.uint64) -> None:
    index.fill(tables.window_index, slot, digest, index.STAND_IN + row)
    tables.meter[0].filed += 1


@step
def file_the_rest(tables: Tables, row: int) -> None:
    connection = tables.connections[row]
    for kind in range(t.KINDS):
        if connection.unfiled >> kind & 1:
            slot, digest = index.find_window(tables, index.key_of(kind, connection))
            if not tables.window_index[slot]:  # it is taken only if a wider window was forgotten
                file(tables, row, slot, digest)
    connection.unfiled = 0
