"""What to do next about an incident."""

from vedette.records.incidents import Incident, Standing
from vedette.records.taxonomy import BEACONS, REFLECTOR_PORTS, Family

TECHNIQUES = {
    "T1046": "Network Service Discovery",
    "T1071": "Application Layer Protocol",
    "T1110.001": "Password Guessing",
    "T1110.003": "Password Spraying",
    "T1498.001": "Direct Network Flood",
    "T1498.002": "Reflection Amplification",
    "T1499.001": "OS Exhaustion Flood",
    "T1499.002": "Service Exhaustion Flood",
    "T1595.001": "Scanning IP Blocks",
}

_UPSTREAM = "If the link is full, ask your provider to filter traffic to {target}."
_BY_FAMILY = {
    Family.NETWORK_DDOS: ["Check that {target} still answers its real clients.", _UPSTREAM],
    Family.REFLECTION_DDOS: [
        "Drop unsolicited replies{from_port} to {target} at the edge.",
        _UPSTREAM,
    ],
    Family.APPLICATION_DDOS: [
        "Look in the logs of {target} for what was requested, and whether it was a load test.",
        "Limit the rate and size of requests from each client, at the server or its proxy.",
    ],
    Family.LOW_RATE_DOS: [
        "Check whether {target} ran out of connections or workers.",
        "Shorten its timeouts, and cap the connections that one client may hold.",
    ],
    Family.BOTNET: [
        "If {source} is yours, isolate it and find the process that is connecting.",
        "Check the hosts that answered it for default passwords and missing patches.",
    ],
    Family.SCAN: [
        "Check whether {source} is a scanner of your own.",
        "Close any service that answered and need not be reachable from there.",
    ],
    Family.BRUTE_FORCE: [
        "Look in the login records of {target} for a success from {source}.",
        "Require keys or a second factor, and limit who can reach the service.",
    ],
    Family.UNKNOWN: [
        "Open the packets with the Wireshark filter: no detector recognised this behaviour.",
        "Ask the owners of {source} and {target} whether they expect it.",
    ],
}
_BEACON = [
    "Find the process on {source} that talks to {target}: updaters and monitors beacon too.",
    "If nobody can explain it, isolate {source} and look for other clients of {target}.",
]
_BY_SUBTYPE = {
    "syn-flood": [
        "Check that SYN cookies are on at {target}, and that it still answers.",
        _UPSTREAM,
    ],
    "pulsing": ["Compare the bursts with packet loss on the path to {target}.", _UPSTREAM],
    **dict.fromkeys(BEACONS, _BEACON),
}
_SUCCESS = "Treat {entered} as entered until its logs say otherwise, and change its passwords."
_BY_STANDING = {
    Standing.UNVERIFIED: "Do not block or report a source on this evidence: it may be forged.",
    Standing.REFLECTOR: "Do not blame the sources: they answered requests forged by someone else.",
}


def next_steps(incident: Incident) -> list[str]:
    steps = list(_BY_SUBTYPE.get(incident.subtype, _BY_FAMILY[incident.family]))
    successes = incident.possible_successes
    if successes:
        steps.insert(0, _SUCCESS)
    standings = {attacker.standing for attacker in incident.attackers}
    if Standing.PROVEN not in standings and incident.subtype not in BEACONS:
        steps.append(_BY_STANDING[incident.attackers[0].standing])
    port = REFLECTOR_PORTS.get(incident.subtype)
    facts = {
        "source": incident.attackers[0].address,
        "target": incident.targets[0],
        "entered": successes[0].server if successes else "",
        "from_port": f" from UDP port {port}" if port else "",
    }
    return [step.format_map(facts) for step in steps]
