"""Writing many rows, of any number of origins, in one statement.

PostgreSQL is handed them as one JSON document, which costs a fraction of binding each value. So
values must be plain: text, numbers, booleans, None, and lists or mappings for a JSON column. Rows
go in the order of their unique key, so that concurrent writers take their locks in the same order.
The rows are used up.
"""

from collections.abc import Callable, Sequence
from operator import itemgetter
from typing import Any

from pydantic_core import to_json
from sqlalchemy import Column, ColumnElement, Connection, Row, Table, UniqueConstraint, select, text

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
    kinds = {name: table.c[name].type for name in rows[0]}
    parts, values = [], {}
    # JSON inside JSON would be escaped and then read twice, so it goes beside the rest, in lines.
    for name in [name for name in kinds if table.c[name].info.get("json")]:
        values[f"all_{name}"] = "\n".join([row.pop(name) for row in rows])
        parts.append((name, f"unnest(string_to_array(:all_{name}, chr(10)))"))
        del kinds[name]
    quote, dialect = connection.dialect.identifier_preparer.quote, connection.dialect
    shape = ", ".join(f"{quote(name)} {kind.compile(dialect)}" for name, kind in kinds.items())
    sources = [f"json_to_recordset(CAST(:rows AS json)) AS ({shape})", *(sql for _, sql in parts)]
    source = select(text("*")).select_from(text(f"ROWS FROM ({', '.join(sources)})"))
    statement = insert.from_select([*kinds, *(name for name, _ in parts)], source)
    return connection.execute(statement, {"rows": to_json(rows).decode(), **values})
