"""Comparing incidents with labels."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from ipaddress import ip_address

from vedette.detect.model import Model
from vedette.learn.captures.examples import room_for
from vedette.records.addresses import Network
from vedette.records.incidents import Incident
from vedette.records.labels import Label
from vedette.records.packets import SECOND
from vedette.records.recordings import Recording
from vedette.records.taxonomy import Family
from vedette.sensor.pipeline import Pipeline
from vedette.sensor.scan import findings_in


@dataclass(frozen=True, slots=True)
class Outcome:
    """What became of one labelled attack."""

    found: bool  # some incident is between its attackers and its targets
    named: bool  # the largest such incident has the right family
    subtyped: bool = False  # and the right subtype
    verdict: str = ""  # that incident's subtype
    delay: float | None = None  # seconds from the attack's start to its first alert


def incidents_in(model: Model, recording: Recording) -> tuple[list[Incident], int]:
    """With the number of connections."""
    pipeline = Pipeline(model, room_for(recording.packets), updates=False)
    every = findings_in([recording.packets], pipeline)
    incidents = [event.incident for findings in every for event in findings.events]
    return incidents, pipeline.coverage.connections


def concerns(incident: Incident, label: Label) -> bool:
    too_early = label.start is not None and incident.end < label.start
    too_late = label.end is not None and incident.start > label.end
    sources = [attacker.address for attacker in incident.attackers]
    forward = _any_in(sources, label.attackers) and _any_in(incident.targets, label.targets)
    # Forged requests name the victim as their sender, and an incident turns them round.
    turned = incident.family is Family.REFLECTION_DDOS and _any_in(sources, label.targets)
    turned = turned and _any_in(incident.targets, label.attackers)
    return (forward or turned) and not (too_early or too_late)


def _any_in(addresses: Iterable[str], networks: Sequence[Network]) -> bool:
    hosts = set(map(ip_address, addresses))
    single = {network.network_address for network in networks if network.num_addresses == 1}
    wide = [network for network in networks if network.num_addresses > 1]
    return not networks or bool(hosts & single) or any(h in n for h in hosts for n in wide)


def outcome(
    incidents: Sequence[Incident], label: Label, families: Sequence[Family], start: int | None
) -> Outcome:
    about = [incident for incident in incidents if concerns(incident, label)]
    if not about:
        return Outcome(found=False, named=False)
    main = max(about, key=lambda incident: incident.packets)
    first = min(incident.detected for incident in about)
    return Outcome(
        found=True,
        named=main.family in families,
        subtyped=main.subtype == label.truth,
        verdict=main.subtype,
        delay=None if start is None else (first - start) / SECOND,
    )


def onset(recording: Recording) -> int | None:
    times = recording.packets["time"][recording.truth > 0]
    return int(times.min()) if len(times) else None
