"""Made-up incidents for the tests of everything downstream of detection."""

from dataclasses import replace
from hashlib import sha256

from vedette.records.incidents import Attacker, FlowSample, Incident, IncidentEvent, Phase, Standing
from vedette.records.packets import SECOND
from vedette.records.taxonomy import SUBTYPES

T0 = 1_767_323_045 * SECOND  # 2026-01-02 03:04:05 UTC


def incident(
    subtype="request-flood",
    source="198.51.100.7",
    target="192.0.2.10",
    standing=Standing.PROVEN,
    start=T0,
    **changes,
):
    kind = SUBTYPES[subtype]
    sources = [source] if isinstance(source, str) else source
    proof = ((target,), start + 10 * SECOND) if standing is Standing.PROVEN else ()
    made = Incident(
        id=sha256(f"{subtype} {source} {target} {start}".encode()).hexdigest()[:12],
        family=kind.family,
        subtype=subtype,
        start=start,
        end=start + 10 * SECOND,
        detected=start + SECOND,
        attackers=tuple(Attacker(address, standing, *proof) for address in sources),
        attacker_count=len(sources),
        targets=(target,),
        target_count=1,
        protocol="TCP",
        port=80,
        connections=900,
        packets=5000,
        bytes=400_000,
        peak_packet_rate=512.0,
        peak_bit_rate=327_680.0,
        severity=kind.severity,
        confidence=1.0,
        technique=kind.technique,
        evidence="900 connections in 10 s.",
        display_filter=f"ip.addr == {target}",
        samples=(FlowSample(start, start + 1, sources[0], 40000, target, 80, "TCP", 5, 4, 90, 9),),
    )
    return replace(made, **changes)


def event(made, phase=Phase.START, time=None):
    return IncidentEvent(phase, made.detected if time is None else time, made)
