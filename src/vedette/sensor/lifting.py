"""Checking and lifting blocks from outside their sensor, which need not be running."""

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TypeAlias

from vedette.config.network import parse_prefix
from vedette.errors import VedetteError
from vedette.knowledge.database import Database
from vedette.knowledge.journal import Changes
from vedette.knowledge.responses import find_blocks, order_lift, record_changes
from vedette.knowledge.schema import Origin
from vedette.knowledge.state import StateFolder
from vedette.records.addresses import prefix_set
from vedette.records.responses import Block
from vedette.respond.nftables import Nftables
from vedette.respond.responder import Outcome

Blocks: TypeAlias = list[tuple[Origin, Block]]

_PATIENCE = 10  # seconds


def as_in_kernel(folder: StateFolder, blocks: Blocks, now: int) -> Blocks:
    """With no sensor to keep the records true, ask the kernel: a reboot empties it."""
    status = folder.read_status()
    if not status or folder.in_use():
        return blocks
    own = Origin.of(status)
    doubtful = {b.id for origin, b in blocks if origin == own and b.state(now) == "enforced"}
    if not doubtful:
        return blocks
    held = {id: drops for table in Nftables.existing() for id, drops in table.read().drops.items()}

    def checked(block: Block) -> Block:
        if block.id not in held:
            return replace(block, enforced=False, note="the kernel has lost it, and no sensor runs")
        packets, size = held[block.id]
        return replace(block, dropped_packets=packets, dropped_bytes=size)

    return [(origin, checked(block) if block.id in doubtful else block) for origin, block in blocks]


def choose_blocks(database: Database, names: Sequence[str]) -> Blocks:
    """The active blocks that the names stand for; with no name, all of them."""
    active = _active(database)
    chosen: set[str] = set()
    for name in map(str.strip, names):
        matches = {block.id for _, block in active if name.lower() in (block.id, block.incident)}
        with suppress(ValueError):
            prefix = prefix_set([parse_prefix(name)])
            matches |= {b.id for _, b in active if (b.rule.source or b.rule.target) in prefix}
        if not matches:
            raise VedetteError(f"no active block matches {name!r}; `vedette blocks` lists them")
        chosen |= matches
    return [pair for pair in active if not names or pair[1].id in chosen]


def lift_blocks(folder: StateFolder, database: Database, blocks: Blocks, actor: str) -> None:
    status = folder.read_status()
    if status and not folder.in_use():
        origin = Origin.of(status)
        with folder.held():
            _lift_directly(database, origin, [b for o, b in blocks if o == origin], actor)
        blocks = [pair for pair in blocks if pair[0] != origin]
    if not blocks:
        return
    with database.transaction(write=True) as connection:
        for origin in {origin for origin, _ in blocks}:
            ids = [block.id for owner, block in blocks if owner == origin]
            order_lift(connection, origin, ids, actor, time.time_ns())
    deadline, wanted = time.monotonic() + _PATIENCE, {block.id for _, block in blocks}
    while any(block.id in wanted for _, block in _active(database)):
        if time.monotonic() > deadline:
            raise VedetteError("the sensor has not answered; it will lift them as soon as it can")
        time.sleep(0.1)
    status = folder.read_status()
    for fault in status.faults if status and status.enforcing else ():
        if fault.kind == "firewall":
            raise VedetteError(
                f"they are lifted, but the kernel may still hold them: {fault.message}"
            )


def _lift_directly(database: Database, origin: Origin, blocks: list[Block], actor: str) -> None:
    if any(block.enforced for block in blocks):
        for table in Nftables.existing():
            held = table.read().drops
            table.remove([block for block in blocks if block.id in held])
    outcome, now = Outcome(), time.time_ns()
    for block in blocks:
        outcome.lift(block, f"by {actor}", now, actor)
    changes = Changes(blocks=tuple(outcome.blocks.values()), responses=tuple(outcome.responses))
    with database.transaction(write=True) as connection:
        record_changes(connection, origin, [changes], now)


def _active(database: Database) -> Blocks:
    with database.transaction() as connection:
        return find_blocks(connection, active_at=time.time_ns())
