"""What ties a sighting to an open case.

A case holds the keys of its sightings. A tie is a key, with a condition on the case that holds it.
An attack's side effects are tied to it as echoes, which are left out. Any other sighting joins the
case with the same pattern, whatever its family, since one attack can fire several detectors; or
else one of its own family with the same anchor, which is the target of a denial of service, the
source of a scan, or both ends of a beacon. So a scan, a guesser and a flood on one host stay three
incidents.
"""

from collections.abc import Callable, Hashable
from typing import Literal, TypeAlias

from vedette.detect.case import Case
from vedette.detect.sightings import Address, Sighting
from vedette.features.behaviour.catalogue import COLUMNS
from vedette.records.packets import IPV4_MAPPED, SECOND
from vedette.records.taxonomy import BEACONS, DENIAL, Family

Tie: TypeAlias = tuple[Hashable, Callable[[Case, Sighting], bool]]

_TOGETHER = 30 * SECOND
_CLAIMED = 0.5  # below this, a detector only leans towards a window
_UNUSUAL = 12  # times the packets of a flood's mean sender
_ERRORS, _RESETS, _SYN_ACKS = map(
    COLUMNS.index, ("icmp_errors", "opened_by_reset", "opened_by_syn_ack")
)


def precedence(sighting: Sighting) -> tuple[bool, bool, int]:
    """Named, direct and wide sightings come first, so that the rest find the case they are in."""
    return sighting.family is Family.UNKNOWN, _is_errors(sighting), -sighting.kind


def ties_of(sighting: Sighting) -> tuple[list[Tie], list[Tie], list[Hashable]]:
    """Give the ties that make it an echo, those by which it joins a case, and its keys."""
    source, target, protocol, _ = pattern = sighting.pattern
    ends = [end for end in (("from", source), ("to", target)) if end[1]]
    unnamed = [(Family.UNKNOWN, *end) for end in ends]
    home, subnet = _subnet_of(sighting, "src"), _subnet_of(sighting, "dst")
    bombed = ("bombed", subnet)

    echoes: list[Tie] = [
        (("to", source), _drew_these_replies),
        (("bombed", home), _drew_these_replies),
    ]
    if _is_errors(sighting):
        echoes.append((("to", target), _drew_these_errors))
    if sighting.family in (Family.SCAN, Family.UNKNOWN):
        aim = target or ("subnet", subnet)
        echoes.append((("flood", protocol, aim), _includes_these_probes))
    if sighting.family is Family.UNKNOWN:
        # Other sides of an attack that has a name.
        forged = (Family.REFLECTION_DDOS, protocol, home)  # requests in the victims' names
        echoes += [(pattern, _has_a_name), (("from", source), _always), (forged, _is_under_way)]
        echoes += [(("to", target), _is_the_same_traffic), (bombed, _is_the_same_traffic)]
        alongside = (Family.UNKNOWN, protocol, subnet)
        others: list[Tie] = [(key, _always) for key in (pattern, *unnamed)]
        return echoes, [*others, (alongside, _began_with)], [pattern, *unnamed, alongside]

    lasting, early = _anchors(sighting, subnet)
    if sighting.subtype == "port-scan" and pattern.port is not None:
        # The scanner has settled on one port, and its window still remembers the others.
        echoes += [(key, _always) for key in lasting]
    joins: list[Tie] = [
        (pattern, _is_no_next_step),
        *((key, _always) for key in lasting),
        (("to", target), _is_by_the_same_hands),
        *((key, _began_with) for key in early),
        *((key, _has_no_name) for key in unnamed),
    ]
    if sighting.confidence < _CLAIMED:  # too doubtful for a second incident by the same source
        joins.append((("from", source), _is_under_way))
    carpet = [bombed] if sighting.family in DENIAL and not target else []
    return echoes, joins, [pattern, *lasting, *early, *ends, *carpet]


def _anchors(sighting: Sighting, subnet: Address) -> tuple[list[Hashable], list[Hashable]]:
    """Keys that lead to the sighting's case for as long as it is open, and only at its start."""
    family = sighting.family
    source, target, protocol, _ = sighting.pattern
    if family in DENIAL:
        # Fragments and errors make a reflection attack look like a plain flood in places.
        group: str = "flood" if family in (Family.NETWORK_DDOS, Family.REFLECTION_DDOS) else family
        lasting: list[Hashable] = [(group, protocol, target or ("subnet", subnet))]
        return lasting, [(family, protocol, subnet)]
    if sighting.subtype in BEACONS:
        return [(family, source, target)], []
    group = "probing" if family in (Family.SCAN, Family.BOTNET) else family
    on_target: list[Hashable] = [(group, "to", target)] if target else []
    return ([(group, "from", source)], on_target) if source else (on_target, [])


def _always(case: Case, sighting: Sighting) -> bool:
    return True


def _has_a_name(case: Case, sighting: Sighting) -> bool:
    return not _has_no_name(case, sighting)


def _has_no_name(case: Case, sighting: Sighting) -> bool:
    return case.lead.family is Family.UNKNOWN


def _is_no_next_step(case: Case, sighting: Sighting) -> bool:
    """Guessing at a port that a scan has found is a further attack, and a graver one."""
    return not (sighting.family is Family.BRUTE_FORCE and case.lead.family is Family.SCAN)


def _is_the_same_traffic(case: Case, sighting: Sighting) -> bool:
    alike = sighting.pattern.protocol == case.lead.pattern.protocol
    return (alike or bool(sighting.features[_ERRORS] > 0.5)) and _is_under_way(case, sighting)


def _began_with(case: Case, sighting: Sighting) -> bool:
    """Attacks that begin together are one: decoys, or a bombed subnet."""
    return abs(sighting.time - case.detected) <= _TOGETHER


def _is_by_the_same_hands(case: Case, sighting: Sighting) -> bool:
    """A request flood that its server stops accepting goes on as a flood of SYNs.

    And each of a crowd of guessers is in time flagged alone.
    """
    lead = case.lead
    akin = sighting.family is lead.family or (sighting.family in DENIAL and lead.family in DENIAL)
    if not akin or lead.pattern.protocol != sighting.pattern.protocol:
        return False
    senders = sighting.sample[["src_hi", "src_lo"]].tolist()
    return 2 * sum(sender in case.sources for sender in senders) > len(senders)


def _drew_these_replies(case: Case, sighting: Sighting) -> bool:
    """A victim's errors and resets can be a flood or a sweep by their numbers."""
    shares = sighting.features
    replies = shares[_ERRORS] + shares[_RESETS] + shares[_SYN_ACKS]
    return bool(replies > 0.5) and _is_under_way(case, sighting)


def _drew_these_errors(case: Case, errors: Sighting) -> bool:
    """Forged packets draw some ICMP errors onto their victim. More are a flood of their own."""
    lead = case.lead
    lesser = errors.window.packets <= case.volume.totals[1]
    return lead.family in DENIAL and not _is_errors(lead) and lesser and _is_under_way(case, errors)


def _includes_these_probes(case: Case, probes: Sighting) -> bool:
    """Each sender in a flood of random ports, or of a whole subnet, looks like a scanner.

    One that sends far more than the flood's other senders is a scanner after all.
    """
    flood, volume = case.lead.pattern, case.volume
    alike = flood.source is None and flood.port == probes.pattern.port
    usual = volume.totals[1] / max(volume.sources, len(case.sources), 1)
    return alike and probes.window.packets <= _UNUSUAL * usual and _is_under_way(case, probes)


def _is_under_way(case: Case, sighting: Sighting) -> bool:
    return sighting.time <= case.volume.end + _TOGETHER


def _is_errors(sighting: Sighting) -> bool:
    return bool(sighting.family in DENIAL and sighting.features[_ERRORS] > 0.5)


def _subnet_of(sighting: Sighting, end: Literal["src", "dst"]) -> Address:
    host = sighting.pattern.source if end == "src" else sighting.pattern.target
    hi, lo = host or (int(sighting.sample[f"{end}_{half}"][-1]) for half in ("hi", "lo"))
    return hi, lo >> 8 if hi == 0 and lo >> 32 == IPV4_MAPPED >> 32 else 0
