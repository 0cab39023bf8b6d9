"""The tracker: batches of packets in, snapshots of the windows that are due out."""

import secrets
from collections.abc import Iterator

import numpy as np

from vedette.config.detection import DetectionSettings
from vedette.features.behaviour import tables as t
from vedette.features.behaviour.collection import collect
from vedette.features.behaviour.index import enlarged, new_index
from vedette.features.behaviour.intake import hash_packets, take_in
from vedette.features.behaviour.tables import Snapshots, Tables
from vedette.features.behaviour.ticks import SET_BACK, SNAPSHOTS_FULL, SWEEP_DUE, TABLES_FULL
from vedette.kernels import aligned_zeros
from vedette.records.judgements import Coverage
from vedette.records.packets import PACKET, SECOND, Table
from vedette.records.recordings import join_packets

_NO_PACKETS = np.empty(0, PACKET)
_SNAPSHOT_WINDOWS, _SNAPSHOT_CONNECTIONS = 4096, 32_768
_FIRST_SLOTS = 1 << 16  # an index is used all over, so a small capture is quicker with a small one
_HOUR, _LEAST_GROWTH = 3600 * SECOND, 10_000


class Tracker:
    """Methods work as their snapshots are taken, so take them all before calling another.

    `key` is 32 bytes for the hashes. Give one only where a flood must be shed the same way twice.
    """

    def __init__(self, settings: DetectionSettings, key: bytes | None = None) -> None:
        connections, windows = settings.max_connections, settings.max_windows
        self._slots = _slots_for(connections), _slots_for(windows + 4 * connections)
        # The system backs these zeros with memory only as they are used.
        self._tables = Tables(
            meter=np.zeros(1, t.METER),
            keys=np.frombuffer(bytearray(key or secrets.token_bytes(32)), np.uint64),
            connections=aligned_zeros(connections, t.CONNECTION),
            connection_index=new_index(min(self._slots[0], _FIRST_SLOTS)),
            windows=aligned_zeros(windows, t.WINDOW),
            window_index=new_index(min(self._slots[1], 4 * _FIRST_SLOTS)),
            digests=np.zeros(t.KINDS, np.uint64),
            unkept=np.zeros(1, t.WINDOW),
            arena=np.zeros(24 * windows, np.int32),
            touched=np.zeros(connections, np.int32),
            pending=np.zeros(3 * windows, t.PENDING),
            stubs=np.zeros(1 << (4 * windows).bit_length(), np.uint32),
        )
        self._out = _room_for_snapshots()
        self._meter = self._tables.meter[0]
        self._shed_connections = self._shed_windows = self._swept_rows = 0
        self._held = _NO_PACKETS
        self._left_at = 0

    def feed(self, packets: Table, *, gather: bool = False) -> Iterator[Snapshots]:
        """With `gather`, a few snapshots wait for more, as they are cheaper to judge together.

        After a leap in time, the last few packets wait for the next call to bear it out.
        """
        return self._run(packets, gather=gather)

    def advance(self, now: int) -> Iterator[Snapshots]:
        """Let time pass on a link that has fallen silent."""
        return self._run(_NO_PACKETS, until=now)

    def flush(self) -> Iterator[Snapshots]:
        """Snapshot everything that is waiting, as at the end of a file."""
        return self._run(_NO_PACKETS, flush=True)

    @property
    def tick(self) -> int:
        """The end of the second that is still open. Every earlier one has been snapshotted."""
        return int(self._meter["tick"])

    def take_set_back(self) -> int:
        """The latest tick that the clock was set back from since this was last asked, or 0.

        It came before the snapshots that were given last, and after all the earlier ones.
        """
        left_at, self._left_at = self._left_at, 0
        return left_at

    @property
    def gathering(self) -> bool:
        """Whether snapshots of earlier seconds have yet to be given."""
        return bool(self._meter["snapshots"])

    @property
    def coverage(self) -> Coverage:
        meter = self._meter
        return Coverage(
            connections=int(meter["all_connections"]),
            one_way_connections=int(meter["established"] - meter["two_way"]),
            established_connections=int(meter["established"]),
            shed_packets=int(meter["shed_packets"]),
            shed_connections=self._shed_connections,
            shed_windows=self._shed_windows,
        )

    def _sweep(self) -> None:
        """Drop lapsed rows hourly, so that memory follows a day's traffic, not the uptime."""
        meter = self._meter
        meter["sweep_at"] = meter["now"] + _HOUR
        change = abs(int(meter["connections"] + meter["windows"]) - self._swept_rows)
        if change >= max(self._swept_rows // 32, _LEAST_GROWTH):
            collect(self._tables, halve=False)
            self._swept_rows = int(meter["connections"] + meter["windows"])

    def _make_room(self) -> None:
        tables, meter = self._tables, self._meter
        one = _grown(tables.connection_index, meter["connections"], self._slots[0])
        other = _grown(tables.window_index, meter["filed"], self._slots[1])
        if one is not tables.connection_index or other is not tables.window_index:
            self._tables = tables._replace(connection_index=one, window_index=other)
        else:
            connections, windows = collect(self._tables)
            self._shed_connections += connections
            self._shed_windows += windows

    def _run(
        self, packets: Table, *, until: int = 0, flush: bool = False, gather: bool = False
    ) -> Iterator[Snapshots]:
        meter = self._meter
        if len(self._held):
            packets = join_packets([self._held, packets])
        digests = np.empty(len(packets), np.uint64)
        hash_packets(self._tables.keys, packets, digests)
        while True:
            taken, status = take_in(self._tables, self._out, packets, digests, until, flush)
            packets, digests = packets[taken:], digests[taken:]
            if status == TABLES_FULL:
                self._make_room()
            elif status == SWEEP_DUE:
                self._sweep()
            elif status == SET_BACK:
                if meter["snapshots"]:
                    yield self._take_snapshots()
                self._left_at = max(self._left_at, int(meter["left_at"]))
            elif status == SNAPSHOTS_FULL:
                gather = False  # or a tick would be left in two halves
                yield self._take_snapshots()
            else:
                break
        self._held = packets.copy()
        if meter["members"] > (_SNAPSHOT_CONNECTIONS // 2 if gather else 0):
            yield self._take_snapshots()

    def _take_snapshots(self) -> Snapshots:
        meter, out, self._out = self._meter, self._out, _room_for_snapshots()
        count, members = meter["snapshots"], meter["members"]
        meter["snapshots"] = meter["members"] = 0
        return Snapshots(out.windows[:count], out.context[:count], out.connections[:members])


def _room_for_snapshots() -> Snapshots:
    return Snapshots(
        np.empty(_SNAPSHOT_WINDOWS, t.WINDOW),
        np.empty(_SNAPSHOT_WINDOWS, t.CONTEXT),
        np.empty(_SNAPSHOT_CONNECTIONS, t.CONNECTION),
    )


def _grown(index: Table, entries: int, most: int) -> Table:
    crowded = len(index) < most and entries > len(index) // 4
    return enlarged(index, min(4 * len(index), most)) if crowded else index


def _slots_for(rows: int) -> int:
    return 1 << (2 * rows - 1).bit_length()
