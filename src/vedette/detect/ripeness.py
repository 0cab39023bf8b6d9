"""The least evidence on which each family may be judged.

These floors are far below any attack worth an alert, and decide nothing by themselves. They keep
a detector from being taught, or asked, about the first few packets of something.
"""

import numpy as np
from numpy.typing import NDArray

from vedette.features.behaviour import tables as t
from vedette.features.behaviour.catalogue import Matrix, by_name
from vedette.records.taxonomy import DETECTED_FAMILIES, Family


def ripeness(features: Matrix) -> NDArray[np.bool_]:
    """For each window, a column for each of DETECTED_FAMILIES."""
    f = by_name(features)
    kind, connections, fan, span = f["kind"], f["connections"], f["fan"], f["span"]
    tcp, rate, packet_rate = f["transport"] == 0, f["connection_rate"], f["packet_rate"]

    conversation, pair, sweep = kind == t.CONVERSATION, kind == t.PAIR, kind == t.SWEEP
    on_a_service = conversation | (kind == t.SERVICE)
    on_a_target = on_a_service | (kind >= t.TARGET)
    from_a_source = sweep | (kind == t.SOURCE)

    many_flows = (connections >= 100) & (rate >= 10)
    sustained = (packet_rate >= 10) & (f["slow_packet_rate"] >= 2)
    unwanted = sustained & (np.maximum(f["exchanged"], f["continued"]) < 0.5)
    many_packets = (packet_rate >= 60) | unwanted & (packet_rate >= 14)
    # A lone stream is reflection only by its port. From anywhere else it is a plain flood.
    amplifier = np.maximum(f["from_amplifier"], f["to_amplifier"]) > 0.5
    reflected = (connections >= 50) & (rate >= 5) | (connections >= 4) & many_packets
    reflected |= amplifier & (sustained | many_packets)
    reflected &= f["to_group"] < 0.5
    amplified = (f["to_amplifier"] > 0.5) & (f["reply_share"] > 0.7)  # forged requests, in view
    pulses = conversation & (f["most_bursts"] >= 8) & (f["burst_packets"] >= 16)
    pulses &= ~tcp & (f["to_group"] == 0)
    check_ins = np.maximum(connections, f["most_bursts"]) >= 15
    check_ins &= np.maximum(span, connections * f["gap"]) >= 180
    # Any client may try a few dozen dead servers, but not ones that are next to each other.
    swept = fan >= np.where(f["target_subnets"] < 0.3, 20, 60)
    varied = np.maximum(f["targets"], f["target_ports"]) * f["sampled"] >= 5
    attempts = (connections >= 10) | (connections * f["spoke"] * f["bursts"] >= 28)
    # Short messages back to back are requests that do not wait for their replies.
    hurried = (f["client_size"] < 520) & (f["messages_a_turn"] >= 6 * f["bursts"])
    messages = f["turns"] * np.where(hurried, f["messages_a_turn"], 1)
    effort = np.maximum(messages, 1 + (f["client_bytes"] > 4000))  # an upload counts twice
    requests = connections * (f["spoke"] * effort + 1 - f["spoke"]) >= 100
    held = (connections >= 30) & (span >= 8) | (connections >= 150) & (span >= 2.5)
    held &= np.maximum(f["duration"], f["age"]) >= 1
    floors = {
        Family.NETWORK_DDOS: on_a_target & (many_flows | many_packets),
        Family.REFLECTION_DDOS: (on_a_target | sweep & amplified) & reflected,
        Family.APPLICATION_DDOS: on_a_service & tcp & (connections >= 8) & requests,
        Family.LOW_RATE_DOS: on_a_service & tcp & held | pulses,
        Family.BOTNET: varied & from_a_source & (fan >= 40) | conversation & check_ins,
        Family.SCAN: varied & (pair & (fan >= 15) | from_a_source & swept),
        Family.BRUTE_FORCE: tcp & (on_a_service | sweep) & attempts,
    }
    return np.stack([floors[family] for family in DETECTED_FAMILIES], axis=1)


def may_be_strange(features: Matrix) -> NDArray[np.bool_]:
    """Where being unlike all harmless traffic counts against a window, and may make it `unknown`.

    Quiet programs have every sort of odd habit, and any traffic is odd with its replies missing.
    """
    f = by_name(features)
    # When a flood stops, its connections linger in the sample beside the honest rates.
    pace = f["slow_connection_rate"]
    lively = (pace >= 0.25) & (f["connection_rate"] >= pace / 2)
    busy = np.where(f["connections"] >= 30, lively, f["packet_rate"] >= 60)
    return np.asarray(busy & (f["unheard"] <= 0.1))
