"""The least evidence on which each family may be judged.

These floors are far below any attack worth an alert, and decide nothing by themselves. They keep
a detector from being taught, or asked, about the first few packets of something.
"""

import numpy as np
from numpy.typing import NDArray

from vedette.detect.model import Matrix
from vedette.features.behaviour import tables as t
from vedette.features.behaviour.catalogue import FEATURES
from vedette.records.taxonomy import DETECTED_FAMILIES, Family


def ripeness(features: Matrix) -> NDArray[np.bool_]:
    """For each window, a column for each of DETECTED_FAMILIES."""
    f = np.ascontiguousarray(features).view(FEATURES).ravel()
    kind, connections, fan, span = f["kind"], f["connections"], f["fan"], f["span"]
    tcp, rate, packet_rate = f["transport"] == 0, f["connection_rate"], f["packet_rate"]

    conversation, pair, sweep = kind == t.CONVERSATION, kind == t.PAIR, kind == t.SWEEP
    on_a_service = conversation | (kind == t.SERVICE)
    on_a_target = on_a_service | (kind >= t.TARGET)
    from_a_source = sweep | (kind == t.SOURCE)

    many_flows = (connections >= 100) & (rate >= 10)
    many_packets = packet_rate >= 60
    reflected = (connections >= 50) & (rate >= 5) | many_packets
    reflected |= (f["from_amplifier"] > 0.5) & (f["slow_packet_rate"] >= 4) & (packet_rate >= 10)
    reflected &= f["to_group"] < 0.5
    amplified = (f["to_amplifier"] > 0.5) & (f["reply_share"] > 0.7)  # forged requests, in view
    pulses = conversation & (f["most_bursts"] >= 8) & (f["burst_packets"] >= 16)
    pulses &= f["to_group"] == 0
    check_ins = np.maximum(connections, f["most_bursts"]) >= 15
    check_ins &= np.maximum(span, connections * f["gap"]) >= 180
    # Any client may try a few dozen dead servers, but not ones that are next to each other.
    swept = fan >= np.where(f["target_subnets"] < 0.3, 20, 60)
    varied = np.maximum(f["targets"], f["target_ports"]) * f["sampled"] >= 5
    attempts = (connections >= 10) | (connections * f["bursts"] >= 28)
    requests = connections * np.maximum(f["turns"], 1) >= 100
    floors = {
        Family.NETWORK_DDOS: on_a_target & (many_flows | many_packets),
        Family.REFLECTION_DDOS: (on_a_target | sweep & amplified) & reflected,
        Family.APPLICATION_DDOS: on_a_service & tcp & (connections >= 8) & requests,
        Family.LOW_RATE_DOS: on_a_service & tcp & (connections >= 30) & (span >= 8) | pulses,
        Family.BOTNET: varied & from_a_source & (fan >= 60) | conversation & check_ins,
        Family.SCAN: varied & (pair & (fan >= 15) | from_a_source & swept),
        Family.BRUTE_FORCE: tcp & (on_a_service | sweep) & attempts,
    }
    return np.stack([floors[family] for family in DETECTED_FAMILIES], axis=1)
