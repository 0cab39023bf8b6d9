"""What a sensor has yet to hand to its fleet's broker."""

from collections.abc import Iterable

from pydantic import BaseModel
from sqlalchemy import Boolean, Connection, Integer, LargeBinary, delete, func, insert, select

from vedette.knowledge.database import decoding
from vedette.knowledge.incidents import StoredIncident, stored_incident
from vedette.knowledge.memos import find_memo, keep_memo
from vedette.knowledge.schema import Origin, incidents, origin_table, required

spool = origin_table(
    "spool",
    *required(Boolean, "routine"),
    *required(Integer, "size"),
    *required(LargeBinary, "message"),
)

_CHUNK = 1000
_GAP = "spool gap 1"  # the name of a memo


class _Gap(BaseModel):
    """When the messages that were given up had been stored, and how much is made up for."""

    first: int
    last: int
    resent: int = 0  # up to this key of an incident


class Spool:
    """At its cap it gives up routine messages, which later ones supersede, and then the oldest."""

    def __init__(self, origin: Origin, cap: int) -> None:
        self.lost = 0  # messages that were not routine
        self._origin, self._cap = origin, cap
        self._most = cap  # it holds no more than this; measured only when it matters

    def add(self, connection: Connection, message: bytes, now: int, *, routine: bool) -> None:
        row = self._origin.row(now, routine=routine, size=len(message), message=message)
        connection.execute(insert(spool), row)
        self._most += len(message)
        if self._most > self._cap:
            self._most = self._trim(connection, self.measure(connection)[1], now)

    def oldest(self, connection: Connection, limit: int) -> dict[int, bytes]:
        statement = select(spool.c.key, spool.c.message).where(self._origin.owns(spool))
        return dict(connection.execute(statement.order_by(spool.c.key).limit(limit)).all())

    def remove(self, connection: Connection, sent: dict[int, bytes]) -> None:
        # SQLite gives a deleted row's key to the next, so the key alone proves nothing.
        same = spool.c.key.in_(sent) & spool.c.message.in_(sent.values())
        connection.execute(delete(spool).where(same))

    def measure(self, connection: Connection) -> tuple[int, int]:
        """Messages and bytes."""
        totals = select(func.count(), func.sum(spool.c.size)).where(self._origin.owns(spool))
        count, size = connection.execute(totals).one()
        return count, int(size or 0)

    def lost_endings(self, connection: Connection, now: int) -> list[StoredIncident]:
        """Once the backlog is gone, the ended incidents whose last report may have been given up.

        Without it they would stay open at the centre. Each call goes on where the last stopped.
        """
        backlog = select(spool.c.key).where(self._origin.owns(spool), ~spool.c.routine)
        if not (gap := self._gap(connection)) or connection.scalar(backlog.limit(1)):
            return []
        column = incidents.c
        ended = select(incidents).where(self._origin.owns(incidents), ~column.open)
        ended = ended.where(column.stored.between(gap.first, gap.last), column.key > gap.resent)
        rows = connection.execute(ended.order_by(column.key).limit(_CHUNK)).all()
        found, room = [], self._cap // 2
        for row in rows:
            found.append(stored_incident(row))
            gap.resent, room = row.key, room - len(row.body)
            if room < 0:
                break
        self._keep_gap(connection, gap if rows else None, now)
        return found

    def _gap(self, connection: Connection) -> _Gap | None:
        memo = find_memo(connection, self._origin, _GAP)
        with decoding():
            return _Gap.model_validate_json(memo) if memo else None

    def _keep_gap(self, connection: Connection, gap: _Gap | None, now: int) -> None:
        memo = gap.model_dump_json().encode() if gap else b""
        keep_memo(connection, self._origin, _GAP, memo, now)

    def _trim(self, connection: Connection, size: int, now: int) -> int:
        if size <= self._cap:
            return size
        rows = select(spool.c.key, spool.c.size, spool.c.routine, spool.c.stored)
        rows = rows.where(self._origin.owns(spool)).order_by(spool.c.routine.desc(), spool.c.key)
        doomed, times = [], []
        for row in connection.execute(rows).all():
            if size > 0.9 * self._cap:
                doomed.append(row.key)
                size -= row.size
                if not row.routine:
                    times.append(row.stored)
        if times:
            self.lost += len(times)
            if gap := self._gap(connection):
                times += [gap.first, gap.last]
            self._keep_gap(connection, _Gap(first=min(times), last=max(times)), now)
        for first in range(0, len(doomed), _CHUNK):
            _delete(connection, doomed[first : first + _CHUNK])
        return size


def _delete(connection: Connection, keys: Iterable[int]) -> None:
    connection.execute(delete(spool).where(spool.c.key.in_(keys)))
