"""Small named values that a fleet's sensor or centre must remember across a restart."""

from sqlalchemy import Connection, LargeBinary, Text, UniqueConstraint, select

from vedette.knowledge.database import upsert
from vedette.knowledge.schema import Origin, origin_table, required

memos = origin_table(
    "memos",
    *required(Text, "name"),
    *required(LargeBinary, "value"),
    UniqueConstraint("name", "site", "sensor"),
)


def keep_memo(connection: Connection, origin: Origin, name: str, value: bytes, now: int) -> None:
    row = origin.row(now, name=name, value=value)
    statement = upsert(connection, memos).values(row)
    key = ["name", "site", "sensor"]
    connection.execute(statement.on_conflict_do_update(index_elements=key, set_=row))


def find_memo(connection: Connection, origin: Origin, name: str) -> bytes | None:
    statement = select(memos.c.value).where(origin.owns(memos), memos.c.name == name)
    value: bytes | None = connection.scalar(statement)
    return value


def memos_named(connection: Connection, name: str) -> dict[Origin, bytes]:
    rows = connection.execute(select(memos).where(memos.c.name == name).order_by(memos.c.stored))
    return {Origin(row.site, row.sensor): row.value for row in rows}
