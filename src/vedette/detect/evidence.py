"""An incident in one sentence, and as a Wireshark display filter."""

from collections.abc import Mapping

from vedette.records.incidents import Incident
from vedette.records.packets import SECOND
from vedette.records.taxonomy import BEACONS, Family
from vedette.records.wording import counted, duration_text, size_text

_MOST_IN_FILTER = 8
_FLOODED_WITH = {
    "syn-flood": "SYN",
    "ack-flood": "out-of-state TCP segment",
    "udp-flood": "UDP datagram",
    "icmp-flood": "ICMP message",
    "fragment-flood": "IP fragment",
}
_PROTOCOL_FILTERS = {
    "TCP": "tcp",
    "UDP": "udp",
    "SCTP": "sctp",
    "ICMP": "icmp",
    "IPv6-ICMP": "icmpv6",
}


def sentence(incident: Incident, f: Mapping[str, float], ports: int) -> str:
    """`f` holds the features of the strongest window, and `ports` the most tried on one host."""
    i, subtype = incident, incident.subtype
    who = i.attackers[0].address if i.attacker_count == 1 else f"{i.attacker_count:,} sources"
    whom = i.targets[0] if i.target_count == 1 else f"{i.target_count:,} hosts"
    where = whom if i.port is None else f"{whom} on {i.protocol} port {i.port}"
    during = f"in {duration_text(i.end - i.start)}"
    connections = counted(i.connections, "connection")
    peak = f"up to {i.peak_packet_rate:,.0f} a second"
    unanswered = f"{1 - f['answered']:.0%}"

    if i.family is Family.NETWORK_DDOS:
        usual = i.protocol in _PROTOCOL_FILTERS or subtype == "fragment-flood"
        what = counted(i.packets, _FLOODED_WITH[subtype] if usual else "IP packet")
        sent = f"{who} sent {what} to {where} {during}, {peak}"
        if subtype == "syn-flood":
            return f"{sent}; {1 - f['continued']:.0%} never completed a handshake."
        return f"{sent} ({size_text(i.bytes)} in all)."
    if i.family is Family.REFLECTION_DDOS:
        replies = f"{counted(i.packets, 'packet')} ({size_text(i.bytes)})"
        reflectors = counted(i.attacker_count, "reflector")
        return f"{reflectors} sent {whom} {replies} that it had not asked for {during}, {peak}."
    if i.family is Family.APPLICATION_DDOS:
        return (
            f"{who} made {connections} to {where} {during}, each sending about "
            f"{size_text(f['client_bytes'])} in {counted(max(round(f['turns']), 1), 'message')}."
        )
    if subtype == "pulsing":
        return (
            f"{who} sent {where} a burst of about {f['burst_packets']:,.0f} packets every "
            f"{_seconds(f['burst_interval'])}, {counted(i.packets, 'packet')} {during}."
        )
    if i.family is Family.LOW_RATE_DOS:
        holding = (
            f"{f['stalled']:.0%} closed their receive window"
            if subtype == "slow-read"
            else f"each sent only about {size_text(f['client_bytes'])}"
        )
        lasted = _seconds(max(f["age"], f["duration"]))
        return f"{who} opened {connections} to {where} {during} and held them {lasted}; {holding}."
    if subtype in BEACONS:
        inside = subtype == "beacon-one-connection"
        times = round(f["most_bursts"]) if inside else i.connections
        pace = _seconds(f["burst_interval" if inside else "gap"])
        size = size_text(f["burst_request" if inside else "client_bytes"])
        return (
            f"{who} called {where} {times:,} times {during}, about every {pace}, "
            f"sending about {size} each time."
        )
    if subtype == "port-scan":
        noun = "IP protocol" if i.protocol == "IP" else f"{i.protocol} port"
        tried = counted(ports, noun) if ports else f"{noun}s"
        return (
            f"{who} probed {tried} of {whom} with {counted(i.packets, 'packet')} {during}; "
            f"{len(i.answered) or 'none'} answered."
        )
    if i.family in (Family.SCAN, Family.BOTNET):
        means = f" by {i.protocol}" * (i.port is None)
        return f"{who} probed {where}{means} {during}; {unanswered} were silent or refused."
    if i.family is Family.BRUTE_FORCE:
        successes = len(i.possible_successes)
        ending = f"; {successes} went much further and may have got in" if successes else ""
        return (
            f"{who} made {connections} to {where} {during}, typically {_seconds(f['duration'])} "
            f"long with {counted(round(f['turns']), 'client message')}{ending}."
        )
    return (
        f"{who} made {connections} to {where} {during} ({counted(i.packets, 'packet')}, "
        f"{unanswered} unanswered), which looks hostile but matches no known family."
    )


def _seconds(seconds: float) -> str:
    return duration_text(int(seconds * SECOND))


def display_filter(incident: Incident, *, fragmented: bool) -> str:
    """Both directions. An end with too many hosts to list is left open."""
    arp = incident.protocol == "ARP"
    layer = "ipv6" if ":" in incident.targets[0] else "ip"
    fields = ("arp.src.proto_ipv4", "arp.dst.proto_ipv4") if arp else (f"{layer}.addr",)
    ends = (
        ([attacker.address for attacker in incident.attackers], incident.attacker_count),
        (list(incident.targets), incident.target_count),
    )
    terms = []
    for hosts, count in ends:
        if count == len(hosts) <= _MOST_IN_FILTER:
            tests = [
                f"{'ipv6.addr' if ':' in host else field.replace('v6', '')} == {host}"
                for host in hosts
                for field in fields
            ]
            terms.append(tests[0] if len(tests) == 1 else f"({' || '.join(tests)})")
    # Later fragments have no transport header to match.
    if not fragmented and (transport := _PROTOCOL_FILTERS.get(incident.protocol)):
        terms.append(transport if incident.port is None else f"{transport}.port == {incident.port}")
    terms.append(f"frame.time_epoch >= {incident.start // SECOND}")
    terms.append(f"frame.time_epoch < {incident.end // SECOND + 1}")
    return " && ".join(terms)
