"""Storing blocks, the audit trail of responses, and operators' orders to sensors."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict
from typing import Any

from sqlalchemy import Connection, Row, delete, insert, select

from vedette.knowledge.database import decoding, insert_new, upsert
from vedette.knowledge.incidents import record_events
from vedette.knowledge.journal import Changes
from vedette.knowledge.schema import Origin, blocks, orders, responses
from vedette.records.responses import Action, Block, Measure, Order, Response, Rule


def record_changes(
    connection: Connection, origin: Origin, entries: Sequence[Changes], now: int
) -> None:
    """Store journal entries, in the order in which they were made."""
    events = [event for entry in entries for event in entry.events]
    directions = {id: way for entry in entries for id, way in entry.directions.items()}
    record_events(connection, origin, events, directions, now)
    _record_blocks(connection, origin, (b for entry in entries for b in entry.blocks), now)
    rows = [origin.row(now, **asdict(r)) for entry in entries for r in entry.responses]
    insert_new(connection, responses, rows)


def _record_blocks(
    connection: Connection, origin: Origin, changed: Iterable[Block], now: int
) -> None:
    rows = []
    for block in {block.id: block for block in changed}.values():
        values = asdict(block)
        rule = values.pop("rule")
        rows.append(origin.row(now, **values, **rule))
    if rows:
        statement = upsert(connection, blocks)
        statement = statement.on_conflict_do_update(
            index_elements=["id", "site", "sensor"],
            set_={name: statement.excluded[name] for name in rows[0]},
            where=blocks.c.lifted.is_(None),  # a lifted block never comes back
        )
        connection.execute(statement, rows)


def find_blocks(
    connection: Connection,
    origin: Origin | None = None,
    *,
    expiring_after: int | None = None,
    active_at: int | None = None,
    incident: str | None = None,
    limit: int | None = None,
) -> list[tuple[Origin, Block]]:
    """The latest first."""
    statement = select(blocks).order_by(blocks.c.start.desc(), blocks.c.key.desc()).limit(limit)
    if origin:
        statement = statement.where(origin.owns(blocks))
    if expiring_after is not None:
        statement = statement.where(blocks.c.expires > expiring_after)
    if active_at is not None:
        statement = statement.where(blocks.c.expires > active_at, blocks.c.lifted.is_(None))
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
