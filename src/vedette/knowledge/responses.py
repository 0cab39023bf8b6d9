"""Storing blocks, the audit trail of responses, and operators' orders to sensors."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict
from typing import Any

from sqlalchemy import Connection, Row, delete, insert, select

from vedette.knowledge.bulk import add_rows, replace_rows
from vedette.knowledge.database import decoding
from vedette.knowledge.incidents import record_seen
from vedette.knowledge.journal import Changes
from vedette.knowledge.schema import Origin, blocks, orders, responses
from vedette.records.responses import Action, Block, Measure, Order, Response, Rule


def record_changes(
    connection: Connection, origin: Origin, entries: Sequence[Changes], now: int
) -> None:
    """Store journal entries, in the order in which they were made."""
    record_all_changes(connection, [(origin, entry) for entry in entries], now)


def record_all_changes(
    connection: Connection, entries: Sequence[tuple[Origin, Changes]], now: int
) -> None:
    seen = [
        (origin, event, entry.directions.get(event.incident.id))
        for origin, entry in entries
        for event in entry.events
    ]
    record_seen(connection, seen, now)
    rows = [_block_row(origin, block, now) for origin, entry in entries for block in entry.blocks]
    rows.sort(key=lambda row: (row["lifted"] is not None, row["expires"], row["dropped_packets"]))
    replace_rows(connection, blocks, rows, _is_news)
    rows = [origin.row(now, **asdict(r)) for origin, entry in entries for r in entry.responses]
    add_rows(connection, responses, rows)


def _is_news(new: Any, old: Any) -> Any:
    """A lifted block never comes back, and a report that comes late takes no count or time away."""
    later = (new.expires >= old.expires) & (new.dropped_packets >= old.dropped_packets)
    return old.lifted.is_(None) & (new.lifted.is_not(None) | later)


def _block_row(origin: Origin, block: Block, now: int) -> dict[str, Any]:
    values = asdict(block)
    rule = values.pop("rule")
    return origin.row(now, **values, **rule)


def find_blocks(
    connection: Connection,
    origin: Origin | None = None,
    *,
    expiring_after: int | None = None,
    active_at: int | None = None,
    incident: str | None = None,
    id: str | None = None,
    limit: int | None = None,
    offset: int = 0,
) -> list[tuple[Origin, Block]]:
    """The latest first."""
    statement = select(blocks).order_by(blocks.c.start.desc(), blocks.c.key.desc()).limit(limit)
    if origin:
        statement = statement.where(origin.owns(blocks))
    if expiring_after is not None:
        statement = statement.where(blocks.c.expires > expiring_after)
    if active_at is not None:
        statement = statement.where(blocks.c.expires > active_at, blocks.c.lifted.is_(None))
    if id is not None:
        statement = statement.where(blocks.c.id == id)
    if offset:
        statement = statement.offset(offset)
    if incident:
        statement = statement.where(blocks.c.incident == incident)
    return [(Origin(row.site, row.sensor), _block(row)) for row in connection.execute(statement)]


@decoding()
def responses_to(connection: Connection, origin: Origin, incident: str) -> list[Response]:
    statement = select(responses).where(origin.owns(responses), responses.c.incident == incident)
    return [
        Response(
            row.id, row.time, Action(row.action), row.incident, row.block, row.detail, row.actor
        )
        for row in connection.execute(statement.order_by(responses.c.time, responses.c.key))
    ]


def order_lift(
    connection: Connection, origin: Origin, ids: Iterable[str], actor: str, now: int
) -> None:
    """Ask a sensor to lift blocks. It obeys within a second, or when it next starts."""
    if rows := [origin.row(now, action="lift", subject=id, actor=actor) for id in ids]:
        connection.execute(insert(orders), rows)


def order_block(
    connection: Connection, origin: Origin, incident: str, actor: str, now: int
) -> None:
    """Ask a sensor to block an incident's proven attackers, even if its kind only alerts."""
    row = origin.row(now, action="block", subject=incident, actor=actor)
    connection.execute(insert(orders), row)


def pending_orders(connection: Connection, origin: Origin) -> list[Order]:
    columns = [orders.c[name] for name in Order.__slots__]
    statement = select(*columns).where(origin.owns(orders)).order_by(orders.c.key).limit(10_000)
    return [Order(*row) for row in connection.execute(statement)]


def retire_orders(connection: Connection, done: Iterable[Order]) -> None:
    connection.execute(delete(orders).where(orders.c.key.in_([order.key for order in done])))


@decoding()
def _block(row: Row[Any]) -> Block:
    rule = Rule(Measure(row.measure), row.target, row.source, row.port)
    copied = {name: getattr(row, name) for name in Block.__slots__ if name != "rule"}
    return Block(rule=rule, **copied)
