"""Incidents, for a terminal."""

from collections.abc import Sequence

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from vedette.records.incidents import Endpoint, FlowSample, Incident, Standing
from vedette.records.taxonomy import BEACONS, SUBTYPES
from vedette.records.wording import counted, duration_text, size_text, span_text, time_text

SEVERITIES = {1: "critical", 2: "high", 3: "medium", 4: "low"}
_STYLES = {1: "bold white on red", 2: "bold red", 3: "bold yellow", 4: "bold cyan"}
_STANDINGS = {
    Standing.PROVEN: "proven",
    Standing.UNVERIFIED: "unverified, may be forged",
    Standing.REFLECTOR: "reflectors, not the attacker",
}
_MOST_INCIDENTS = 50


def incidents_view(incidents: Sequence[Incident]) -> RenderableType:
    if not incidents:
        return Text("No incidents found.", "bold green")
    parts: list[RenderableType] = [Text(counted(len(incidents), "incident"), "bold")]
    for incident in incidents[:_MOST_INCIDENTS]:
        parts += [Text(), incident_view(incident)]
    if hidden := len(incidents[_MOST_INCIDENTS:]):
        parts.append(Text(f"\nand {hidden:,} more, none more severe: --json and --eve give all."))
    return Group(*parts)


def incident_view(incident: Incident) -> RenderableType:
    subtype, beacon = SUBTYPES[incident.subtype], incident.subtype in BEACONS
    facts = [incident.family, incident.technique, f"confidence {incident.confidence:.2f}"]
    heading = Text.assemble(
        (SEVERITIES[incident.severity].upper(), _STYLES[incident.severity]),
        (f"  {subtype.title}  ", "bold"),
        (" · ".join([*filter(None, facts), incident.id]), "dim"),
    )
    successes = [_success(flow) for flow in incident.possible_successes]
    answered = [_endpoint(end, incident.target_count > 1) for end in incident.answered]
    rows = {
        "Why": incident.evidence,
        "When": span_text(incident.start, incident.end),
        "Host" if beacon else "From": _sources(incident),
        "Server" if beacon else "To": _some(incident.targets, incident.target_count),
        "Answered": _some(answered, len(answered), 12),
        "Got in?": _some(successes, len(successes)),
        "Filter": incident.display_filter,
    }
    table = Table.grid(padding=(0, 2))
    table.add_column(style="dim", min_width=10)
    table.add_column(overflow="fold")
    for name, text in rows.items():
        if text:
            table.add_row(f"  {name}", Text(text))
    return Group(heading, table)


def _sources(incident: Incident) -> str:
    """Name hosts by their standing, so that a forged address never reads as the culprit."""
    unlisted = incident.attacker_count - len(incident.attackers)
    groups: list[str] = []
    for standing, meaning in reversed(_STANDINGS.items()):
        if hosts := [one.address for one in incident.attackers if one.standing is standing]:
            more = 0 if standing is Standing.PROVEN else unlisted
            unlisted -= more
            groups.insert(0, f"{_some(hosts, len(hosts) + more)} ({meaning})")
    if unlisted > 0:
        groups.append(f"{unlisted:,} more are not listed")
    return "; ".join(groups)


def _some(items: Sequence[str], count: int, most: int = 3) -> str:
    shown = items[:most]
    return ", ".join(shown) + (f" and {count - len(shown):,} more" if count > len(shown) else "")


def _endpoint(end: Endpoint, with_host: bool) -> str:
    if end.port is None:
        return end.address
    return f"{end.address} " * with_host + f"{end.port}/{end.protocol.lower()}"


def _success(flow: FlowSample) -> str:
    size = size_text(flow.client_bytes + flow.server_bytes)
    lasted = duration_text(flow.end - flow.start)
    return (
        f"{flow.server} from port {flow.client_port} at {time_text(flow.start)} ({size}, {lasted})"
    )
