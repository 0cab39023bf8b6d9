"""Writing reports to the knowledge base. One that comes twice, or late, changes nothing."""

from collections import defaultdict
from typing import Any

from sqlalchemy import Connection, Row, delete, select, tuple_, update

from vedette.fleet.reports import Report
from vedette.fleet.verdicts import copy_verdicts
from vedette.knowledge.history import record_all_resources
from vedette.knowledge.memos import find_memo, keep_memo
from vedette.knowledge.responses import record_all_changes
from vedette.knowledge.schema import Origin, blocks, orders, responses
from vedette.knowledge.versions import models, record_version
from vedette.records.responses import Action

Reports = list[tuple[Origin, Report]]

NETWORK_MEMO = "network"  # a sensor's `[network]`
_AT_ONCE = 500  # values in one statement


def record_reports(connection: Connection, reports: Reports, now: int) -> None:
    record_all_changes(connection, [(origin, report.changes) for origin, report in reports], now)
    samples = [(origin, sample) for origin, report in reports for sample in report.resources]
    record_all_resources(connection, samples, now)
    touched = sorted({block.id for _, report in reports for block in report.changes.blocks})
    for first in range(0, len(touched), _AT_ONCE):
        _settle_blocks(connection, touched[first : first + _AT_ONCE])
    for origin, report in reports:
        copy_verdicts(connection, origin, report.verdicts, report.withdrawn)
        for first in range(0, len(report.received), _AT_ONCE):
            some = report.received[first : first + _AT_ONCE]
            named = tuple_(orders.c.key, orders.c.stored).in_(some)
            connection.execute(delete(orders).where(origin.owns(orders), named))
        if report.network and _is_latest(connection, origin, "network", report, now):
            keep_memo(connection, origin, NETWORK_MEMO, report.network.encode(), now)
        if report.versions is not None and _is_latest(connection, origin, "versions", report, now):
            connection.execute(delete(models).where(origin.owns(models)))
            for version in report.versions:
                record_version(connection, origin, version)


def _is_latest(connection: Connection, origin: Origin, part: str, report: Report, now: int) -> bool:
    """A time in the centre's future counts as now, so a wrong clock cannot shut later ones out."""
    memo, made = f"{part} time", min(report.time, now)
    if latest := made >= int(find_memo(connection, origin, memo) or 0):
        keep_memo(connection, origin, memo, b"%d" % made, now)
    return latest


def _settle_blocks(connection: Connection, ids: list[str]) -> None:
    """A block does not say when it became enforced or ceased to be, but its responses do."""
    block, response = blocks.c, responses.c
    active = block.id.in_(ids) & block.lifted.is_(None)
    stored = {
        (row.site, row.sensor, row.id): row
        for row in connection.execute(select(blocks).where(active))
    }
    history = defaultdict(list)
    for row in connection.execute(
        select(responses).where(
            response.incident.in_({row.incident for row in stored.values()}),
            response.block.in_(ids),
            response.action.in_((Action.DECIDE, Action.ENFORCE)),
        )
    ):
        history[row.site, row.sensor, row.block].append(row)
    for name in stored.keys() & history.keys():
        enforced = stored[name].enforced  # it stands if two responses of one moment disagree
        latest = max(history[name], key=lambda row: (row.time, _enforces(row) == enforced))
        if _enforces(latest) != enforced:
            note = latest.detail.partition("not enforced: ")[2]
            same = update(blocks).where(block.key == stored[name].key)
            connection.execute(same.values(enforced=not enforced, note=note))


def _enforces(response: Row[Any]) -> bool:
    return bool(response.action == Action.ENFORCE)
