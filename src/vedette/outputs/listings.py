"""A sensor's status and its stored incidents, blocks and responses, for a terminal."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from vedette.outputs.terminal import SEVERITIES
from vedette.records.health import Fault, Status
from vedette.records.incidents import FlowSample, Incident, Phase
from vedette.records.responses import Block, Notice, Response
from vedette.records.taxonomy import SUBTYPES
from vedette.records.wording import counted, duration_text, size_text, time_text
from vedette.risk.scores import band_of


def grid(rows: Iterable[Sequence[str | Text]], *headings: str, indent: int = 0) -> Table:
    """Cells stay text, and only the last column wraps."""
    table = Table(box=None, pad_edge=False, header_style="bold", show_header=bool(headings))
    rows = list(rows)
    count = len(headings or rows[0])
    for column in range(count):
        heading = " " * indent * (column == 0) + headings[column] if headings else ""
        table.add_column(heading, overflow="fold", no_wrap=column < count - 1)
    for first, *rest in rows:
        table.add_row(Text(" " * indent) + first, *(Text() + cell for cell in rest))
    return table


def ends_of(incident: Incident) -> tuple[str, str]:
    """The busiest source and target, each with the number of others."""
    source, target = incident.attackers[0].address, incident.targets[0]
    if incident.port is not None:
        target += f" port {incident.port}"
    return (
        source + f" +{incident.attacker_count - 1:,}" * (incident.attacker_count > 1),
        target + f" +{incident.target_count - 1:,}" * (incident.target_count > 1),
    )


def notice_line(notice: Notice) -> str:
    incident = notice.event.incident
    source, target = ends_of(incident)
    line = (
        f"{time_text(notice.event.time)}  {notice.event.phase:<6}  {incident.id}  "
        f"{SEVERITIES[incident.severity]:<8}  {SUBTYPES[incident.subtype].title}  "
        f"{source} -> {target}"
    )
    line += f"  [block {notice.response}]" if notice.response else ""
    if notice.event.phase is Phase.END:
        lasted = duration_text(incident.end - incident.start)
        return f"{line}  {counted(incident.packets, 'packet')} in {lasted}."
    return f"{line}  {incident.evidence}"


def incident_list(incidents: Iterable[tuple[Incident, bool]], sensors: Sequence[str] = ()) -> Table:
    """Each incident comes with whether it is open. Their sensors are shown if they differ."""
    rows = [
        (
            incident.id,
            time_text(incident.start),
            "open" if is_open else duration_text(incident.end - incident.start),
            SEVERITIES[incident.severity],
            incident.subtype,
            " -> ".join(ends_of(incident)),
        )
        for incident, is_open in incidents
    ]
    headings = "ID", "Start (UTC)", "Lasted", "Severity", "Kind", "From -> to"
    if len(set(sensors)) > 1:
        named = [(sensor, *row) for sensor, row in zip(sensors, rows, strict=True)]
        return grid(named, "Sensor", *headings)
    return grid(rows, *headings)


def block_list(blocks: Iterable[Block], now: int, indent: int = 0) -> Table:
    rows = []
    for block in blocks:
        state = block.state(now)
        active = state in ("enforced", "decided")
        dropped = f"{counted(block.dropped_packets, 'packet')}, {size_text(block.dropped_bytes)}"
        notes = [f"offence {block.offence}"] * (block.offence > 1) + [block.note] * bool(block.note)
        rows.append(
            (
                block.id,
                Text(state, "bold" if state == "enforced" else ""),
                duration_text(block.expires - now) if active else "",
                dropped if block.enforced or block.dropped_packets else "not enforced",
                block.incident,
                str(block.rule) + f" ({'; '.join(notes)})" * bool(notes),
            )
        )
    return grid(rows, "ID", "State", "Left", "Dropped", "Incident", "Rule", indent=indent)


def response_list(responses: Iterable[Response]) -> Table:
    rows = [(time_text(one.time), one.action, one.actor, one.detail) for one in responses]
    return grid(rows, indent=2)


def flow_list(flows: Iterable[FlowSample]) -> Table:
    rows = [
        (
            time_text(flow.start),
            duration_text(flow.end - flow.start),
            f"{flow.client_packets:,} / {flow.server_packets:,}",
            f"{flow.client_bytes:,} / {flow.server_bytes:,}",
            f"{flow.protocol} {flow.client} port {flow.client_port} -> "
            f"{flow.server} port {flow.server_port}",
        )
        for flow in flows
    ]
    return grid(rows, "Start (UTC)", "Lasted", "Packets", "Payload", "Client -> server", indent=2)


def window_list(windows: Iterable[Mapping[str, Any]]) -> Table:
    """Stored windows, each with the "resources" of its stretch of traffic if those are kept."""
    rows = []
    for window in windows:
        scores = [
            f"{name.removeprefix('score.')} {value:.2f}"
            for name, value in window.items()
            if name.startswith("score.") and value is not None
        ]
        used = window["resources"]
        cost = used and f"{used.cpu:.0%} CPU, {size_text(used.memory)}, {used.dropped:,} lost"
        rows.append(
            (
                str(window["traffic_number"]),
                time_text(window["time"]),
                window["kind"],
                cost or "",
                ", ".join([f"gate {window['gate']:.2f}", *scores]),
            )
        )
    return grid(rows, "Traffic number", "Time (UTC)", "Kind", "Sensor", "Scores", indent=2)


def status_view(status: Status, faults: Sequence[Fault], *, running: bool) -> RenderableType:
    verdict = Text("healthy", "bold green")
    if faults:
        verdict = Text(counted(len(faults), "fault") if running else "not running", "bold red")
    mode = "with --enforce" if status.enforcing else "without --enforce"
    rows: list[tuple[str, str | Text]] = [("Fault", Text(fault.message, "red")) for fault in faults]
    rows.append(("Started", f"{time_text(status.started)} UTC, {mode}"))
    for link in status.links:
        counts = f"{counted(link.packets, 'packet')}, {size_text(link.bytes)}"
        rows.append((link.name, f"{counts}; {link.dropped:,} lost, {link.skipped:,} not IP"))
    begun = ", ".join(f"{count:,} {family}" for family, count in status.incidents.items())
    if running:
        rate = f"{status.packet_rate:,.0f} packets/s, {status.bit_rate / 1e6:,.1f} Mbit/s"
        doubt = "; a fault can hide attacks" * bool(faults)
        rows += [
            ("Now", f"{rate}; {status.cpu:.1%} of a core, {size_text(status.memory)} of memory"),
            ("Models", ", ".join(f"{n} {s:,.2f} s" for n, s in status.seconds.items()) or "unused"),
            ("Risk", f"{status.risk:.2f} {band_of(status.risk)}{doubt}"),
            ("Incidents", f"{status.open_incidents:,} open; since the start, {begun or 'none'}"),
            (
                "Blocks",
                f"{status.enforced_blocks:,} enforced, {status.decided_blocks:,} only decided",
            ),
        ]
    else:
        rows += [("Risk", "unknown"), ("Incidents", begun or "none")]
    return Group(
        Text.assemble((f"Sensor {status.sensor}: ", "bold"), verdict), grid(rows, indent=2)
    )
