"""Writing many rows, of any number of origins, in one statement.

PostgreSQL is handed them as one JSON document, which costs a fraction of binding each value. So
values must be plain: text, numbers, booleans, None, and lists or mappings for a JSON column. Rows
go in the order of their unique key, so that concurrent writers take their locks in the same order.
"""

from collections.abc import Callable, Sequence
from operator import itemgetter
from typing import Any

from pydantic_core import to_json
from sqlalchemy import (
    JSON,
    Column,
    ColumnElement,
    Connection,
    Row,
    Table,
    Text,
    UniqueConstraint,
    bindparam,
    cast,
    column,
    func,
    select,
)

from vedette.knowledge.database import upsert

Rows = list[dict[str, Any]]


def add_rows(connection: Connection, table: Table, rows: Rows) -> None:
    """Insert the rows that are not there yet."""
    if rows:
        _execute(connection, upsert(connection, table).on_conflict_do_nothing(), rows)


def replace_rows(
    connection: Connection,
    table: Table,
    rows: Rows,
    where: Callable[[Any, Any], ColumnElement[bool]] | None = None,
    returning: Sequence[Column[Any]] = (),
) -> Sequence[Row[Any]]:
    """Insert rows, each in place of any with its unique key, if `where(new, old)` holds.

    Of several with one key, the last counts. It gives the `returning` columns of those written.
    """
    if not rows:
        return []
    key, insert = _key_of(table), upsert(connection, table)
    statement = insert.on_conflict_do_update(
        index_elements=key,
        set_={name: insert.excluded[name] for name in rows[0]},
        where=where and where(insert.excluded, table.c),
    )
    rows = list(dict(zip(map(itemgetter(*key), rows), rows, strict=True)).values())
    result = _execute(connection, statement.returning(*returning) if returning else statement, rows)
    return result.all() if returning else []


def _key_of(table: Table) -> list[str]:
    unique = (one for one in table.constraints if isinstance(one, UniqueConstraint))
    return [part.name for part in next(unique, table.primary_key).columns]


def _execute(connection: Connection, insert: Any, rows: Rows) -> Any:
    table = insert.table
    rows = sorted(rows, key=itemgetter(*_key_of(table)))
    if connection.dialect.name == "sqlite":
        return connection.execute(insert, rows)
    columns = [column(name, table.c[name].type) for name in rows[0]]
    document = func.json_to_recordset(cast(bindparam("rows", type_=Text), JSON))
    source = select(document.table_valued(*columns).render_derived("given", with_types=True))
    return connection.execute(
        insert.from_select(list(rows[0]), source), {"rows": to_json(rows).decode()}
    )
