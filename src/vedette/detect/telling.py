"""A case as an incident."""

from dataclasses import replace

import numpy as np

from vedette.detect.case import Case
from vedette.detect.evidence import display_filter, sentence
from vedette.detect.model import GATE, Model
from vedette.detect.sightings import Address, Sighting
from vedette.features.behaviour.catalogue import COLUMNS, DESCRIPTIONS
from vedette.features.behaviour.tables import CLIENT, RARE, SERVER
from vedette.records.incidents import Attacker, Driver, Endpoint, FlowSample, Incident, Standing
from vedette.records.packets import WITH_PORTS, Row, address_text, protocol_name
from vedette.records.taxonomy import DENIAL, SUBTYPES, Family

_LISTED, _SAMPLES, _DRIVERS = 100, 5, 6
_HEAVY_PACKETS, _HEAVY_BITS = 100_000, 1e9  # a second
_CATEGORIES = ("kind", "transport", "reflector")  # no range means anything for these


def tell(case: Case, model: Model) -> Incident:
    lead, volume = case.lead, case.volume
    subtype, protocol = SUBTYPES[lead.subtype], lead.pattern.protocol
    connections, packets, size = volume.totals
    guessing = lead.family is Family.BRUTE_FORCE
    successes = tuple(map(_flow, case.successes.values())) if guessing else ()
    heavy = volume.peak_packets >= _HEAVY_PACKETS or volume.peak_bytes * 8 >= _HEAVY_BITS
    port, votes = case.ports[protocol].most_common(1)[0]
    port = port if 2 * votes > case.ports[protocol].total() else None
    if protocol == RARE and port is not None:
        protocol = port
    sources = sorted(case.sources, key=lambda one: (-case.sources[one], one))
    proofs = case.proofs
    listed = sources[:_LISTED] + [one for one in sources[_LISTED:] if one in proofs]
    incident = Incident(
        id=case.id,
        family=lead.family,
        subtype=lead.subtype,
        start=volume.start,
        end=volume.end,
        detected=case.detected,
        attackers=tuple(
            _attacker(case, lead, source, proofs.get(source, set())) for source in listed
        ),
        attacker_count=max(len(sources), volume.sources),
        targets=tuple(address_text(*target) for target, _ in case.targets.most_common(_LISTED)),
        target_count=max(len(case.targets), volume.targets),
        protocol="IP" if protocol == RARE else protocol_name(protocol),
        port=port if protocol in WITH_PORTS else None,
        connections=connections,
        packets=packets,
        bytes=size,
        peak_packet_rate=volume.peak_packets,
        peak_bit_rate=volume.peak_bytes * 8,
        severity=1 if successes or (heavy and lead.family in DENIAL) else subtype.severity,
        confidence=round(lead.confidence, 4),
        technique=subtype.technique,
        evidence="",
        display_filter="",
        traffic_numbers=tuple(dict.fromkeys((case.numbers[0], lead.number, case.numbers[1]))),
        samples=tuple(map(_flow, _typical(lead))),
        answered=tuple(
            Endpoint(address_text(*host), protocol_name(kind), port if kind in WITH_PORTS else None)
            for host, kind, port in sorted(case.answered)
        ),
        possible_successes=successes,
        drivers=_drivers(lead, model),
        path=lead.path,
    )
    features = dict(zip(COLUMNS, lead.features.tolist(), strict=True))
    return replace(
        incident,
        evidence=sentence(incident, features, volume.ports),
        display_filter=display_filter(incident, fragmented=features["fragmented"] > 0),
    )


def _attacker(case: Case, lead: Sighting, source: Address, proof: set[Address]) -> Attacker:
    address = address_text(*source)
    if lead.family is Family.REFLECTION_DDOS:
        return Attacker(address, Standing.REFLECTOR)
    against = tuple(address_text(*target) for target in sorted(proof))
    standing = Standing.PROVEN if against else Standing.UNVERIFIED
    return Attacker(address, standing, against, case.proven_at.get(source, 0))


def _typical(lead: Sighting) -> list[Row]:
    rows = lead.sample
    if source := lead.pattern.source:
        rows = rows[(rows["src_hi"] == source[0]) & (rows["src_lo"] == source[1])]
    return list(rows[:: -(-len(rows) // _SAMPLES)])


def _flow(row: Row) -> FlowSample:
    has_ports = row["protocol"] in WITH_PORTS
    return FlowSample(
        start=int(row["start"]),
        end=int(row["last"]),
        client=address_text(row["src_hi"], row["src_lo"]),
        client_port=int(row["src_port"]) * has_ports,
        server=address_text(row["dst_hi"], row["dst_lo"]),
        server_port=int(row["dst_port"]) * has_ports,
        protocol=protocol_name(int(row["protocol"])),
        client_packets=int(row["packets"][CLIENT]),
        server_packets=int(row["packets"][SERVER]),
        client_bytes=int(row["payload"][CLIENT]),
        server_bytes=int(row["payload"][SERVER]),
    )


def _drivers(lead: Sighting, model: Model) -> tuple[Driver, ...]:
    """Make each feature normal in turn, and see how much less sure the detector becomes."""
    low, usual, high = model.normal[lead.kind]
    trials = np.tile(lead.features, (len(COLUMNS) + 1, 1))
    np.fill_diagonal(trials, usual)
    stage = GATE if lead.family is Family.UNKNOWN else lead.family.value
    scores = model.score(stage, trials).astype(float).clip(1e-7, 1 - 1e-7)
    odds = np.log(scores / (1 - scores))
    weights = odds[-1] - odds[:-1]
    # A feature outside its normal range explains more than one that is merely at an end of it.
    ordinary = (low <= lead.features) & (lead.features <= high)
    ranked = np.argsort(-weights / (1 + 2 * ordinary), kind="stable")
    strongest = [n for n in ranked if COLUMNS[n] not in _CATEGORIES]
    return tuple(
        Driver(
            COLUMNS[n],
            DESCRIPTIONS[COLUMNS[n]],
            *(float(f"{value[n]:.4g}") for value in (lead.features, low, high, weights)),
        )
        for n in strongest[:_DRIVERS]
        if weights[n] > 0.01
    )
