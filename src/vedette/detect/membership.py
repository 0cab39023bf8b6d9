"""Which packets belong to an incident."""

from collections.abc import Sequence

import numpy as np

from vedette.records import packets as p
from vedette.records.incidents import Incident
from vedette.records.packets import SECOND, Table, address_halves, protocol_name


def belonging(incident: Incident, packets: Table) -> Table:
    """Mark what passed either way between its attackers and targets, in its seconds and protocol.

    An end with more hosts than the incident lists stands for any host. If both have, the targets
    stand for their /24 or /64 subnets.
    """
    seconds = packets["time"] // SECOND
    chosen: Table = (seconds >= incident.start // SECOND) & (seconds <= incident.end // SECOND)
    if not chosen.any():
        return chosen
    attackers = [attacker.address for attacker in incident.attackers]
    any_attacker = incident.attacker_count > len(attackers)
    any_target = incident.target_count > len(incident.targets)

    def between(attacker: str, target: str) -> Table:
        found = _in_service(incident, packets, target)
        if not any_attacker:
            found &= _among(attackers, packets, attacker, subnets=False)
        if any_attacker or not any_target:
            found &= _among(incident.targets, packets, target, subnets=any_target)
        return found

    chosen &= between("src", "dst") | between("dst", "src")
    return chosen


def _in_service(incident: Incident, packets: Table, target: str) -> Table:
    if incident.protocol == "IP":  # any of the protocols that have no ports
        return ~np.isin(packets["protocol"], p.COMMON)
    protocol = next(number for number in range(256) if protocol_name(number) == incident.protocol)
    direct = packets["protocol"] == protocol
    refusing = (packets["marks"] & p.QUOTES != 0) & (packets["ack"] == protocol)
    if incident.port is not None:
        portless = (packets["marks"] & p.LATER_FRAGMENT != 0) & (packets["src_port"] == 0)
        direct &= (packets[f"{target}_port"] == incident.port) | portless
        refusing &= packets["seq"] >> (0 if target == "src" else 16) & 0xFFFF == incident.port
    found: Table = direct | refusing
    return found


def _among(hosts: Sequence[str], packets: Table, end: str, *, subnets: bool) -> Table:
    highs, lows = np.array([address_halves(host) for host in hosts], np.uint64).T
    found = np.zeros(len(packets), bool)
    for high in np.unique(highs):
        spare = np.uint64((64 if high else 8) if subnets else 0)
        listed = np.isin(packets[f"{end}_lo"] >> spare, lows[highs == high] >> spare)
        found |= listed & (packets[f"{end}_hi"] == high)
    return found
