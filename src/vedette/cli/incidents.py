"""Printing stored incidents."""

import time
from dataclasses import asdict
from typing import Any

from rich.console import Group, RenderableType
from rich.text import Text
from sqlalchemy import Connection

from vedette.cli.printing import mention_the_rest, print_json, print_views
from vedette.errors import VedetteError
from vedette.knowledge.history import resources_for
from vedette.knowledge.incidents import Query, StoredIncident, find_incidents, timeline
from vedette.knowledge.responses import find_blocks, responses_to
from vedette.knowledge.state import StateFolder
from vedette.outputs import listings
from vedette.outputs.terminal import incident_view
from vedette.records.wording import counted, size_text, time_text

_MOMENTS_SHOWN = 12


def list_incidents(connection: Connection, query: Query, limit: int, *, in_json: bool) -> None:
    found = find_incidents(connection, query, limit=limit + 1)
    if in_json:
        print_json([_as_json(stored) for stored in found[:limit]])
    elif found:
        seers = [f"{s.origin.site}/{s.origin.sensor}" for s in found[:limit]]
        print_views(listings.incident_list(((s.incident, s.open) for s in found[:limit]), seers))
    else:
        print("No incidents are stored." if query == Query() else "No incident matches.")
    mention_the_rest(found, limit)


def one_incident(connection: Connection, query: Query) -> StoredIncident:
    found = find_incidents(connection, query, limit=5)
    if not found:
        raise VedetteError(f"there is no incident {query.id}")
    if len(found) > 1:
        names = ", ".join(f"{s.incident.id} of {s.origin.site}/{s.origin.sensor}" for s in found)
        raise VedetteError(f"{query.id} could be {names}; give more digits, or --sensor")
    return found[0]


def show_incident(
    connection: Connection, folder: StateFolder, query: Query, *, in_json: bool
) -> None:
    from vedette.knowledge.windows import window_rows

    stored = one_incident(connection, query)
    incident = stored.incident
    moments = timeline(connection, stored.key)
    responses = responses_to(connection, stored.origin, incident.id)
    blocks = [block for _, block in find_blocks(connection, stored.origin, incident=incident.id)]
    windows = [
        row | {"resources": resources_for(connection, stored.origin, row["traffic_number"])}
        for row in window_rows(folder, incident.traffic_numbers)
    ]
    if in_json:
        more = {"timeline": moments, "responses": responses, "blocks": blocks, "windows": windows}
        print_json(_as_json(stored) | more)
        return
    facts = ["open" if stored.open else "ended", stored.direction, f"sensor {stored.origin.sensor}"]
    shown = [*moments[: -1 : len(moments) // _MOMENTS_SHOWN + 1], *moments[-1:]]
    steps = [
        (
            time_text(m.time),
            m.phase,
            m.subtype,
            f"{counted(m.packets, 'packet')}, {size_text(m.bytes)}",
        )
        for m in shown
    ]
    state = Text(f"  {'State':<10}{', '.join(filter(None, facts))}")
    parts: list[RenderableType] = [Group(incident_view(incident), state)]
    for title, view in (
        ("Timeline", steps and listings.grid(steps, indent=2)),
        ("Responses", responses and listings.response_list(responses)),
        ("Blocks", blocks and listings.block_list(blocks, time.time_ns(), indent=2)),
        ("Judged windows", windows and listings.window_list(windows)),
        ("Sample flows", list(incident.samples) and listings.flow_list(incident.samples)),
    ):
        if not isinstance(view, list):
            parts.append(Group(Text(title, "bold"), view))
    print_views(*parts)


def _as_json(stored: StoredIncident) -> dict[str, Any]:
    where = asdict(stored.origin) | {"open": stored.open, "direction": stored.direction}
    return asdict(stored.incident) | where
