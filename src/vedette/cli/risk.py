"""Printing stored risk."""

import sys
import time
from collections import defaultdict
from contextlib import suppress
from dataclasses import asdict

from rich.console import Group, RenderableType
from rich.text import Text
from sqlalchemy import Connection

from vedette.cli.printing import print_json, print_views
from vedette.config.network import parse_prefix
from vedette.errors import VedetteError
from vedette.knowledge.history import risk_changes, statuses
from vedette.knowledge.members import find_members
from vedette.knowledge.schema import ANY, Origin
from vedette.knowledge.standings import find_standings
from vedette.knowledge.state import StateFolder
from vedette.outputs.listings import grid
from vedette.outputs.risk import made_of, risk_view
from vedette.records.health import Status
from vedette.records.times import SECOND
from vedette.records.wording import counted, time_text
from vedette.risk import Score
from vedette.risk.scores import band_of, picture_of

_BAR = 20
_HEARD_WITHIN = 60 * SECOND


def show_standings(
    connection: Connection, folder: StateFolder, sensor: str | None, limit: int, *, in_json: bool
) -> None:
    by_origin: dict[Origin, list[Score]] = defaultdict(list)
    for origin, score in find_standings(connection):
        if sensor in (None, origin.sensor, f"{origin.site}/{origin.sensor}"):
            by_origin[origin].append(score)
    if not by_origin:
        raise VedetteError("no risk is stored" + f" for the sensor {sensor}" * bool(sensor))
    heard = statuses(connection)
    if own := folder.read_status():
        heard[Origin.of(own)] = own
    members = [origin for origin, one in find_members(connection).items() if not one.revoked]
    records, views = [], list[RenderableType]()
    for origin, scores in by_origin.items():
        picture, doubt = picture_of(scores), _doubt(heard.get(origin))
        name = f"Site {origin.site}, sensor {origin.sensor}. "
        if origin.sensor == ANY:
            name = "The whole fleet. " if origin.site == ANY else f"Site {origin.site}. "
            unheard = [
                member
                for member in members
                if origin.site in (ANY, member.site)
                and (member not in heard or _doubt(heard[member]))
            ]
            doubt = (
                f"It may be higher: {counted(len(unheard), 'sensor')} cannot be trusted."
                * bool(unheard)
            )
        records.append(asdict(origin) | {"doubt": doubt or None} | asdict(picture))
        title = name * (len(by_origin) > 1)
        title += f"Last changed at {time_text(max(score.time for score in scores))} UTC. "
        views.append(Group(Text.assemble(title, (doubt, "red")), risk_view(picture, limit=limit)))
    if in_json:
        print_json(records)
    else:
        print_views(*views)


def _doubt(status: Status | None) -> str:
    if status is None:
        return ""
    if status.stopped or time.time_ns() - status.time > _HEARD_WITHIN:
        return "The sensor is not running, so the present risk is unknown."
    return "The sensor has a fault, which can hide attacks." * bool(status.faults)


def show_history(
    connection: Connection, name: str, sensor: str | None, since: int, limit: int, *, in_json: bool
) -> None:
    with suppress(ValueError):
        prefix = parse_prefix(name)
        name = str(prefix.network_address if prefix.num_addresses == 1 else prefix)
    found = risk_changes(connection, name, sensor=sensor, since=since, limit=limit + 1)
    changes = found[:limit][::-1]
    several = len({change.origin for change in changes}) > 1
    rows = [
        (
            time_text(change.time) + f" {change.origin.site}/{change.origin.sensor}" * several,
            f"{change.value:.2f} {band_of(change.value)}",
            "#" * round(_BAR * change.value),
            made_of(change.level, change.parts),
        )
        for change in changes
    ]
    if in_json:
        print_json(changes)
    elif rows:
        print_views(grid(rows, "From (UTC)", name, "", "Made of"))
    else:
        print(f"No risk is recorded for {name}{' in that time' * bool(since)}.")
    if len(found) > limit:
        print(f"There are earlier changes than these {limit:,}: raise --limit.", file=sys.stderr)
