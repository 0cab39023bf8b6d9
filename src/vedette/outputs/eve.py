"""Incidents as Suricata's EVE alerts, which EveBox, Filebeat and Wazuh read.

EVE's schema allows no new keys, so everything of Vedette's own is in `alert.metadata`, as arrays
of strings.
"""

import json
from typing import Any

from vedette.records.addresses import Direction
from vedette.records.incidents import Incident, Phase, Standing
from vedette.records.taxonomy import SUBTYPES, Family
from vedette.records.times import SECOND
from vedette.records.wording import moment

# The descriptions of Suricata's stock classes, which dashboards already group by.
_CATEGORIES = {
    Family.BOTNET: "A Network Trojan was detected",
    Family.SCAN: "Detection of a Network Scan",
    Family.BRUTE_FORCE: "Attempted User Privilege Gain",
    Family.UNKNOWN: "Potentially Bad Traffic",
}
_DENIAL_OF_SERVICE = "Detection of a Denial of Service Attack"


def timestamp(time: int) -> str:
    return moment(time).strftime("%Y-%m-%dT%H:%M:%S.%f%z")


def alert_record(
    incident: Incident,
    *,
    phase: Phase | None = None,
    time: int | None = None,
    blocked: bool = False,
    response: str | None = None,
    direction: Direction | None = None,
    host: str | None = None,
    interface: str | None = None,
) -> dict[str, Any]:
    """One alert, dated `time` or else the incident's detection.

    `blocked` means that the kernel is dropping the traffic; `response` says what was decided.
    """
    subtype = SUBTYPES[incident.subtype]
    proven = [a.address for a in incident.attackers if a.standing is Standing.PROVEN]
    single = {
        "incident_id": incident.id,
        "phase": phase,
        "family": incident.family,
        "subtype": incident.subtype,
        "confidence": f"{incident.confidence:.3f}",
        "evidence": incident.evidence,
        "direction": direction,
        "response": response,
        "source_standing": incident.attackers[0].standing,
        "attacker_count": incident.attacker_count,
        "target_count": incident.target_count,
        "connections": incident.connections,
        "peak_packets_per_second": round(incident.peak_packet_rate),
        "peak_bits_per_second": round(incident.peak_bit_rate),
        "mitre_technique_id": incident.technique or None,
        "wireshark_filter": incident.display_filter or None,
    }
    metadata = {key: [str(value)] for key, value in single.items() if value is not None}
    metadata["attackers"] = [attacker.address for attacker in incident.attackers]
    metadata["targets"] = list(incident.targets)
    if proven:
        metadata["proven_attackers"] = proven
    record = {
        "timestamp": timestamp(incident.detected if time is None else time),
        "flow_id": int(incident.id, 16),
        "in_iface": interface,
        "event_type": "alert",
        "src_ip": incident.attackers[0].address,
        "dest_ip": incident.targets[0],
        "dest_port": incident.port,
        "proto": incident.protocol,
        "alert": {
            "action": "blocked" if blocked else "allowed",
            "gid": 1,
            "signature_id": subtype.signature_id,
            "rev": 1,
            "signature": f"VEDETTE {subtype.title}",
            "category": _CATEGORIES.get(incident.family, _DENIAL_OF_SERVICE),
            "severity": incident.severity,
            "metadata": metadata,
        },
        "flow": {
            "pkts_toserver": incident.packets,
            "bytes_toserver": incident.bytes,
            "start": timestamp(incident.start),
            "end": timestamp(incident.end),
            "age": (incident.end - incident.start) // SECOND,
        },
        "host": host,
    }
    return {key: value for key, value in record.items() if value is not None}


def eve_line(record: dict[str, Any]) -> str:
    """A record as one line of ASCII, without its newline."""
    return json.dumps(record, separators=(",", ":"))
