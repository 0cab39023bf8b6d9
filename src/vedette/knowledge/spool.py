"""What a sensor has yet to hand to its fleet's broker."""

from collections.abc import Iterable

from sqlalchemy import Boolean, Connection, Integer, LargeBinary, delete, func, insert, select

from vedette.knowledge.schema import Origin, origin_table, required

spool = origin_table(
    "spool",
    *required(Boolean, "routine"),
    *required(Integer, "size"),
    *required(LargeBinary, "message"),
)

_CHUNK = 1000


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
            self._most = self._trim(connection, self.measure(connection)[1])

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

    def _trim(self, connection: Connection, size: int) -> int:
        if size <= self._cap:
            return size
        rows = select(spool.c.key, spool.c.size, spool.c.routine).where(self._origin.owns(spool))
        doomed = []
        for row in connection.execute(rows.order_by(spool.c.routine.desc(), spool.c.key)).all():
            if size > 0.9 * self._cap:
                doomed.append(row.key)
                size -= row.size
                self.lost += not row.routine
        for first in range(0, len(doomed), _CHUNK):
            _delete(connection, doomed[first : first + _CHUNK])
        return size


def _delete(connection: Connection, keys: Iterable[int]) -> None:
    connection.execute(delete(spool).where(spool.c.key.in_(keys)))
