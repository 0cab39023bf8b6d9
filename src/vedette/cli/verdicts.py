"""Giving verdicts, and listing them and their silences."""

import sys
import time
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from rich.console import RenderableType

from vedette.cli.incidents import one_incident
from vedette.cli.printing import mention_the_rest, print_json, print_views
from vedette.cli.state import audit, operator, own_origin
from vedette.config import Settings
from vedette.errors import VedetteError
from vedette.knowledge import silences, verdicts
from vedette.knowledge.database import Database
from vedette.knowledge.incidents import Query
from vedette.knowledge.schema import Origin
from vedette.knowledge.state import StateFolder
from vedette.outputs.listings import grid
from vedette.records.taxonomy import Family
from vedette.records.verdicts import Silence
from vedette.records.wording import counted, duration_text, time_text
from vedette.sensor.lifting import lift_blocks


def judge_incident(
    settings: Settings,
    folder: StateFolder,
    database: Database,
    query: Query,
    true: bool,
    family: Family | None,
    note: str,
    *,
    in_json: bool,
) -> None:
    now = time.time_ns()
    with database.transaction(write=True) as connection:
        stored = one_incident(connection, query)
        done = verdicts.give_verdict(
            connection, stored, true, family, note, operator(), now, settings.learning
        )
        audit(connection, "verdict", f"{stored.incident.id} {done.verdict.ruling}")
    if not in_json:
        what = f"true, {done.verdict.family}" if true else "false"
        print(f"Verdict {done.verdict.key}: {stored.incident.id} is {what}.")
    if (silence := done.silence) and not in_json:
        print(
            f"Silence {silence.key} holds back {silence.behaviour} until "
            f"{time_text(silence.expires)} UTC, or until it grows {silence.growth:g} times."
        )
    if done.lifted:
        lift_blocks(folder, database, [(stored.origin, one) for one in done.lifted], operator())
    windows = _gather(settings, folder, database, stored.origin, done.verdict.key)
    if in_json:
        print_json(asdict(done) | {"windows": windows})
    else:
        for block in done.lifted:
            print(f"Lifted {block.id}: {block.rule}")


def record_miss(
    settings: Settings,
    folder: StateFolder,
    database: Database,
    family: Family,
    hosts: tuple[str | None, str | None],
    span: tuple[int, int],
    note: str,
    *,
    in_json: bool,
) -> None:
    origin, now = own_origin(settings, folder), time.time_ns()
    with database.transaction(write=True) as connection:
        miss = verdicts.report_miss(connection, origin, family, *hosts, span, note, operator(), now)
        audit(connection, "missed", str(miss.behaviour))
    if not in_json:
        print(f"Verdict {miss.key}: missed {miss.behaviour}.")
    windows = _gather(settings, folder, database, origin, miss.key)
    if in_json:
        print_json({"verdict": miss, "windows": windows})


def _gather(
    settings: Settings, folder: StateFolder, database: Database, origin: Origin, key: int
) -> int | None:
    """Another sensor's windows are in its own folder, so it copies them itself."""
    from vedette.knowledge.lessons import gather_lessons

    if origin != own_origin(settings, folder):
        return None
    count = gather_lessons(database, folder, origin, time.time_ns()).get(key, 0)
    if count:
        news = f"Kept {counted(count, 'window')} for `vedette learn`."
    elif folder.in_use():
        news = "The sensor keeps its windows for `vedette learn` once it has written them out."
    else:
        news = "vedette: warning: none of its windows is stored, so there is nothing to learn from"
    print(news, file=sys.stderr)
    return count


def withdraw(database: Database, key: int, *, in_json: bool) -> None:
    with database.transaction(write=True) as connection:
        gone = verdicts.withdraw_verdict(connection, key, operator())
        audit(connection, "withdraw", f"verdict {key}")
    if in_json:
        print_json(gone)
    else:
        print(f"Withdrew verdict {key}. The next `vedette learn` forgets what it taught.")


def revoke(database: Database, key: int, *, in_json: bool) -> None:
    now = time.time_ns()
    with database.transaction(write=True) as connection:
        ended = silences.revoke_silence(connection, key, operator(), now)
        audit(connection, "revoke", f"silence {key}")
    if in_json:
        print_json(_silence_json(ended, now))
    else:
        print(f"Revoked silence {key}: {ended.behaviour}")


def list_verdicts(database: Database, limit: int, *, in_json: bool) -> None:
    with database.transaction() as connection:
        found = verdicts.find_verdicts(connection, limit=limit + 1)
    rows = [
        (
            *(str(one.key), time_text(one.time), one.ruling.value, one.family or "", one.incident),
            *(one.actor, str(one.behaviour) + f" ({one.note})" * bool(one.note)),
        )
        for one in found[:limit]
    ]
    headings = ("N", "Given (UTC)", "Verdict", "Family", "Incident", "By", "Behaviour")
    view = grid(rows, *headings) if rows else "No verdict has been given."
    _print_list(found, view, limit, in_json=in_json)


def list_silences(database: Database, limit: int, *, ended: bool, in_json: bool) -> None:
    now = time.time_ns()
    with database.transaction() as connection:
        found = silences.find_silences(
            connection, active_at=None if ended else now, limit=limit + 1
        )
    nothing = "No silences are stored." if ended else "No silence is active."
    view = _silence_list(found[:limit], now) if found else nothing
    _print_list([_silence_json(one, now) for one in found], view, limit, in_json=in_json)


def show_silence(database: Database, key: int, limit: int, *, in_json: bool) -> None:
    now = time.time_ns()
    with database.transaction() as connection:
        found = silences.find_silences(connection, key=key)
        matches = silences.find_matches(connection, key, limit)
    if not found:
        raise VedetteError(f"there is no silence {key}")
    if in_json:
        print_json(_silence_json(found[0], now) | {"held_back": matches})
        return
    rows = [(match.incident, time_text(match.start), match.evidence) for match in matches]
    held = grid(rows, "Held back", "Start (UTC)", "Evidence") if rows else "It has held nothing."
    print_views(_silence_list(found, now), held)


def _silence_list(found: Sequence[Silence], now: int) -> RenderableType:
    rows = [
        (
            *(str(one.key), one.state(now)),
            duration_text(one.expires - now) if one.state(now) == "active" else "",
            *(f"{one.matches:,}", one.incident, one.actor),
            str(one.behaviour) + f" ({one.ending} {one.reason})" * bool(one.reason),
        )
        for one in found
    ]
    return grid(rows, "N", "State", "Left", "Matches", "Incident", "By", "Behaviour")


def _silence_json(silence: Silence, now: int) -> dict[str, Any]:
    return asdict(silence) | {"state": silence.state(now)}


def _print_list(items: Sequence[Any], view: RenderableType, limit: int, *, in_json: bool) -> None:
    if in_json:
        print_json(items[:limit])
    else:
        print_views(view)
    mention_the_rest(items, limit)
