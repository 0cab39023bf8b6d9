"""The families and subtypes of attack, with what is known of each before any traffic is seen."""

from dataclasses import dataclass
from enum import StrEnum


class Family(StrEnum):
    NETWORK_DDOS = "network-ddos"
    REFLECTION_DDOS = "reflection-ddos"
    APPLICATION_DDOS = "application-ddos"
    LOW_RATE_DOS = "low-rate-dos"
    BOTNET = "botnet"
    SCAN = "scan"
    BRUTE_FORCE = "brute-force"
    UNKNOWN = "unknown"


DETECTED_FAMILIES = tuple(family for family in Family if family is not Family.UNKNOWN)
"""The families that have a detector, in the order of every array of scores."""

DENIAL = frozenset(
    {Family.NETWORK_DDOS, Family.REFLECTION_DDOS, Family.APPLICATION_DDOS, Family.LOW_RATE_DOS}
)


@dataclass(frozen=True, slots=True)
class Subtype:
    name: str
    family: Family
    signature_id: int  # in EVE; never reused or renumbered
    title: str
    technique: str  # MITRE ATT&CK; empty where none applies
    severity: int  # 1 is the worst, as in EVE; the evidence can raise it


_CATALOGUE = {
    Family.NETWORK_DDOS: [
        ("syn-flood", 101, "SYN flood", "T1499.001", 2),
        ("ack-flood", 102, "ACK flood", "T1499.001", 2),
        ("udp-flood", 103, "UDP flood", "T1498.001", 2),
        ("icmp-flood", 104, "ICMP flood", "T1498.001", 2),
        ("fragment-flood", 105, "Fragment flood", "T1498.001", 2),
    ],
    Family.REFLECTION_DDOS: [
        ("dns", 201, "DNS reflection", "T1498.002", 2),
        ("ntp", 202, "NTP reflection", "T1498.002", 2),
        ("ssdp", 203, "SSDP reflection", "T1498.002", 2),
        ("snmp", 204, "SNMP reflection", "T1498.002", 2),
        ("memcached", 205, "Memcached reflection", "T1498.002", 2),
        ("chargen", 206, "Chargen reflection", "T1498.002", 2),
        ("tftp", 207, "TFTP reflection", "T1498.002", 2),
        ("other", 208, "Reflection flood", "T1498.002", 2),
    ],
    Family.APPLICATION_DDOS: [
        ("request-flood", 301, "Request flood", "T1499.002", 2),
        ("upload-flood", 302, "Upload flood", "T1499.002", 2),
    ],
    Family.LOW_RATE_DOS: [
        ("slow-headers", 401, "Slow headers", "T1499.002", 2),
        ("slow-body", 402, "Slow body", "T1499.002", 2),
        ("slow-read", 403, "Slow read", "T1499.002", 2),
        ("pulsing", 404, "Pulsing flood", "T1498.001", 2),
    ],
    Family.BOTNET: [
        ("spreading", 501, "Bot spreading", "T1595.001", 2),
        ("beacon-new-connections", 502, "Beaconing by new connections", "T1071", 4),
        ("beacon-one-connection", 503, "Beaconing inside one connection", "T1071", 4),
    ],
    Family.SCAN: [
        ("port-scan", 601, "Port scan", "T1046", 3),
        ("host-sweep", 602, "Host sweep", "T1595.001", 3),
    ],
    Family.BRUTE_FORCE: [
        ("guessing", 701, "Password guessing", "T1110.001", 2),
        ("spraying", 702, "Password spraying", "T1110.003", 2),
    ],
    Family.UNKNOWN: [("unknown", 901, "Unrecognised hostile behaviour", "", 3)],
}

_FIRST_SIGNATURE_ID = 1_900_000
SUBTYPES = {
    name: Subtype(name, family, _FIRST_SIGNATURE_ID + number, title, technique, severity)
    for family, entries in _CATALOGUE.items()
    for name, number, title, technique, severity in entries
}

BEACONS = frozenset({"beacon-new-connections", "beacon-one-connection"})
"""Command and control: the "attacker" is the infected host, and the "target" its server."""

REFLECTOR_PORTS = {
    "dns": 53,
    "ntp": 123,
    "ssdp": 1900,
    "snmp": 161,
    "memcached": 11211,
    "chargen": 19,
    "tftp": 69,
}
