"""What sensors tell the centre: incidents and summaries, never packets."""

import re
import socket
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Annotated, Literal

from pydantic import Field, ValidationError

from vedette.config.learning import Tuning
from vedette.config.network import NetworkSettings
from vedette.fleet.codec import MAX_BYTES, MessageError, decode, encode, faults_in
from vedette.knowledge.journal import Changes
from vedette.knowledge.versions import Version
from vedette.records.health import Resources, Status, Vitals
from vedette.records.incidents import Incident
from vedette.records.taxonomy import SUBTYPES
from vedette.records.verdicts import Verdict

BEAT_SECONDS = 5
MOST_PROBES = 500
MOST_VERSIONS = 50
SCORES = ("attacks", "found", "harmless", "alerting")  # of a version, that the centre is told
# The hyper-parameters that are shared, with the values that a sensor draws its first from. None of
# them says what a hidden attack costs, or how long to train.
TUNED: dict[str, tuple[float, ...]] = {
    "learning_rate": (1e-3, 3e-3, 1e-2),
    "hidden": (32, 64, 128),
    "batch_size": (128, 256, 512),
    "entropy": (0.1, 0.2, 0.4),
}

_MOST_NETWORK_VALUES = 60_000  # more than a message has room for, unless they are wrong
_ID = re.compile(r"[0-9a-f]{1,32}")
_CONTROL = re.compile(r"[\x00-\x08\x0a-\x1f\x7f-\x9f]")


@dataclass(frozen=True, slots=True)
class Probe:
    """An attempt on one of the site's hosts that got no answer, or a refusal."""

    source: str
    target: str
    port: Annotated[int, Field(ge=0, le=65_535)] | None  # of TCP; None for a ping


@dataclass(frozen=True, slots=True)
class Trial:
    """How a round of retraining went."""

    round: int
    accuracy: float
    parameters: dict[str, float]


@dataclass(frozen=True, slots=True)
class Report:
    format: Literal[1]
    changes: Changes = field(default_factory=Changes)
    resources: tuple[Resources, ...] = ()
    probes: tuple[Probe, ...] = ()
    received: tuple[tuple[int, int], ...] = ()  # orders, by key and time
    verdicts: tuple[Verdict, ...] = ()
    withdrawn: tuple[Verdict, ...] = ()
    trial: Trial | None = None
    network: Annotated[str, Field(max_length=MAX_BYTES)] | None = None  # `[network]`, as JSON
    versions: Annotated[tuple[Version, ...], Field(max_length=MOST_VERSIONS)] | None = None
    time: int = 0  # by the sensor's clock; it tells a late `network` or `versions` from a new one


@dataclass(frozen=True, slots=True)
class Beat:
    format: Literal[1]
    status: Status
    vitals: Vitals


def messages_of(changes: Changes) -> Iterator[bytes]:
    """As many reports as it takes to stay within the broker's limit."""
    message = encode(Report(1, changes))
    if len(message) <= MAX_BYTES:
        yield message
    elif len(changes) > 1:
        yield from messages_of(_part(changes, 0))
        yield from messages_of(_part(changes, 1))
    elif changes.events and len((incident := changes.events[0].incident).attackers) > 1:
        fewer = replace(incident, attackers=incident.attackers[: len(incident.attackers) // 2])
        yield from messages_of(
            replace(changes, events=(replace(changes.events[0], incident=fewer),))
        )


def _part(changes: Changes, half: int) -> Changes:
    """Every other item, counting through events, blocks and responses as one list."""
    events = changes.events[half::2]
    blocks = changes.blocks[(half + len(changes.events)) % 2 :: 2]
    responses = changes.responses[(half + len(changes.events) + len(changes.blocks)) % 2 :: 2]
    ids = {event.incident.id for event in events} & changes.directions.keys()
    return Changes(events, {id: changes.directions[id] for id in ids}, blocks, responses)


def read_report(data: bytes) -> Report:
    report = decode(Report, data)
    for event in report.changes.events:
        _check_incident(event.incident)
    for block in report.changes.blocks:
        if not (_ID.fullmatch(block.id) and _ID.fullmatch(block.incident)):
            raise MessageError("a block has a bad id")
        _check_addresses((block.rule.target, block.rule.source or block.rule.target))
    if len(report.probes) > MOST_PROBES:
        raise MessageError(f"it has more than {MOST_PROBES} probes")
    for probe in report.probes:
        _check_addresses((probe.source, probe.target))
    for verdict in report.verdicts:
        _check_addresses((*verdict.behaviour.sources, *verdict.behaviour.targets))
        if not (verdict.behaviour.subtypes and _ID.fullmatch(verdict.incident or "0")):
            raise MessageError("a verdict has a bad id, or names no kind of attack")
    for version in report.versions or ():
        _check_version(version)
    if report.trial:
        _check_trial(report.trial)
    if report.network is not None:
        read_network(report.network.encode())
    return report


def read_network(data: bytes) -> NetworkSettings:
    if data.count(b",") > _MOST_NETWORK_VALUES:
        raise MessageError(f"network: it has more than the {_MOST_NETWORK_VALUES:,} values allowed")
    try:
        network = NetworkSettings.model_validate_json(data)
    except ValidationError as error:
        raise MessageError(f"network: {faults_in(error)}") from error
    names = [one.name for one in network.assets] + [s.name + s.area for s in network.subnets]
    if any(_CONTROL.search(name) or len(name) > 500 for name in names):
        raise MessageError("the name of an asset, a subnet or an area is not a short line of text")
    return network


def _check_version(version: Version) -> None:
    numbers = (version.number, version.parent, *version.scores.values())
    counts = all(type(number) is int and 0 <= number < 2**31 for number in numbers)
    if not counts or version.scores.keys() not in ({*SCORES}, set()):
        raise MessageError("a model version has a number out of range, or other scores")


def _check_trial(trial: Trial) -> None:
    if not 0 <= trial.accuracy <= 1 or trial.parameters.keys() != TUNED.keys():
        raise MessageError("a trial's accuracy is not a share, or it has other hyper-parameters")
    try:
        Tuning.model_validate(trial.parameters)
    except ValidationError as error:
        raise MessageError(f"trial: {faults_in(error)}") from error


def _check_incident(incident: Incident) -> None:
    subtype = SUBTYPES.get(incident.subtype)
    if not subtype or subtype.family is not incident.family:
        raise MessageError(f"{incident.subtype[:40]!r} is not a subtype of {incident.family}")
    if not (
        _ID.fullmatch(incident.id)
        and incident.attackers
        and incident.targets
        and 1 <= incident.severity <= 4
        and 0 <= incident.confidence <= 1
        and min(incident.start, incident.end, incident.packets, incident.bytes) >= 0
    ):
        raise MessageError("an incident has a bad id, no hosts, or a number out of range")
    _check_addresses(attacker.address for attacker in incident.attackers)
    _check_addresses(incident.targets)


def _check_addresses(addresses: Iterable[str]) -> None:
    for address in addresses:
        try:
            socket.inet_pton(socket.AF_INET6 if ":" in address else socket.AF_INET, address)
        except OSError:
            raise MessageError(f"{address[:50]!r} is not an address") from None
