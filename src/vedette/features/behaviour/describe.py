"""From snapshots to rows of features. `catalogue` says what each one means."""

import math

import numpy as np
from numpy.typing import NDArray

from vedette.features.behaviour import ports
from vedette.features.behaviour import tables as t
from vedette.features.behaviour.catalogue import COLUMNS, FEATURES
from vedette.features.behaviour.connections import (
    ECHO,
    TIME_EXCEEDED,
    TIMESTAMP,
    UNREACHABLE,
    has_ports,
)
from vedette.features.behaviour.diversity import Scratch, describe_diversity, new_scratch
from vedette.features.behaviour.tables import CLIENT, SERVER, Snapshots
from vedette.features.behaviour.timing import (
    describe_bursts,
    describe_pace,
    describe_typical,
    gather_talkers,
)
from vedette.kernels import kernel, step
from vedette.records import packets as p
from vedette.records.packets import SECOND, Row, Table

# What turns a decayed count into a rate a second.
QUICK_RATE, SLOW_RATE = (1 - math.exp(-1 / span) for span in (t.QUICK, t.SLOW))
_SHORTEST_REAL_SYN = 28  # every common stack sends two options or more


def describe(snapshots: Snapshots) -> NDArray[np.float32]:
    """One row of `COLUMNS` for each window."""
    features = np.zeros((len(snapshots.windows), len(COLUMNS)), np.float32)
    _describe(snapshots, ports.ROLES, new_scratch(), features.view(FEATURES).ravel())
    return features


@kernel
def _describe(snapshots: Snapshots, roles: Table, scratch: Scratch, features: Table) -> None:
    for row in range(len(features)):
        window, context, f = snapshots.windows[row], snapshots.context[row], features[row]
        sample = snapshots.connections[context.at : context.at + context.sampled]
        _describe_outcomes(sample, f)
        _describe_openings(sample, roles, scratch.weights, f)
        describe_diversity(sample, scratch, f)
        describe_pace(window, sample, scratch.weights, f)
        gathered = gather_talkers(sample, scratch.talkers)
        talkers = scratch.talkers[:gathered] if gathered else sample
        describe_typical(talkers, scratch.weights, f)
        describe_bursts(talkers, f)
        _describe_volume(window, context, f)


@step
def _describe_volume(window: Row, context: Row, f: Row) -> None:
    protocol = window.protocol
    icmp = protocol == p.ICMP or protocol == p.ICMPV6
    other = 2 if icmp else 3 if protocol == p.ARP else 4
    f.kind = window.kind
    f.transport = 0 if protocol == p.TCP else 1 if protocol == p.UDP else other
    f.connections, f.fan, f.sampled = window.connections, window.fan, context.sampled
    f.connection_rate = window.quick_connections * QUICK_RATE
    f.slow_connection_rate = window.slow_connections * SLOW_RATE
    f.packet_rate = window.quick_packets * QUICK_RATE
    f.slow_packet_rate = window.slow_packets * SLOW_RATE
    f.byte_rate *= f.packet_rate
    recent = (window.last - window.first) / SECOND <= f.span + t.SLOW
    f.held = f.open * max(window.connections if recent else window.slow_connections, f.sampled)
    if window.kind == t.CONVERSATION:
        f.service_clients, f.pair_ports = context.clients - 1.0, context.ports
        others = context.service_load - window.slow_connections if context.clients > 1 else 0
        f.service_rate = max(others, 0) * SLOW_RATE


@step
def _describe_outcomes(sample: Table, f: Row) -> None:
    client_packets = server_packets = client_bytes = server_bytes = fragments = 0.0
    share = np.float32(1 / len(sample))
    for c in sample:
        state = c.state
        continued, answered = state & t.CONTINUED != 0, state & t.ANSWERED != 0
        spoke = c.messages[CLIENT] > 0
        f.answered += share * answered
        f.refused += share * (state & t.REFUSED != 0)
        f.exchanged += share * (spoke and c.messages[SERVER] > 0)
        f.continued += share * continued
        f.unheard += share * (continued and not answered)
        f.abandoned += share * (state & t.ACCEPTED != 0 and not continued)
        f.spoke += share * spoke
        f.greeted += share * (state & t.GREETED != 0)
        f.waiting += share * (state & t.CLIENT_SPOKE_LAST != 0)
        f.open += share * (continued and not state & t.CLOSED)
        f.server_closed += share * (state & t.SERVER_CLOSED != 0)
        f.client_reset += share * (state & t.CLIENT_RESET != 0)
        f.stalled += share * (c.stalls > 0)
        f.retried += share * (c.retries > 0)
        f.novel += share * (state & t.NOVEL != 0)
        f.to_group += share * (state & t.TO_GROUP != 0)
        client_packets += c.packets[CLIENT]
        server_packets += c.packets[SERVER]
        client_bytes += c.payload[CLIENT]
        server_bytes += c.payload[SERVER]
        fragments += c.fragments
    client_packets = max(client_packets, 1.0)
    f.fragmented = fragments / client_packets
    f.reply_ratio = server_packets / client_packets
    f.reply_share = server_bytes / max(client_bytes + server_bytes, 1.0)
    f.byte_rate = client_bytes / client_packets  # a size, until the packet rate is known


@step
def _describe_openings(sample: Table, roles: Table, votes: Table, f: Row) -> None:
    share = np.float32(1 / len(sample))
    for reflector in range(8):
        votes[reflector] = 0
    for c in sample:
        source, target = c.src_port, c.dst_port
        if c.protocol == p.ICMP or c.protocol == p.ICMPV6:
            f.pings += share * (target == ECHO or target == TIMESTAMP)
            f.icmp_errors += share * (
                source == 0 and (target == UNREACHABLE or target == TIME_EXCEEDED)
            )
            continue
        if c.protocol == p.TCP:
            flags = c.flags & (p.SYN | p.ACK | p.RST | p.FIN)
            f.opened_by_syn += share * (flags == p.SYN)
            f.opened_by_syn_ack += share * (flags == p.SYN | p.ACK)
            f.opened_by_reset += share * (flags & p.RST != 0)
            f.opened_oddly += share * (flags == 0 or flags & (p.FIN | p.ACK) == p.FIN)
            f.bare_syn += share * (flags == p.SYN and c.header < _SHORTEST_REAL_SYN)
        if has_ports(c.protocol) and source + target:
            f.to_login += share * (roles[target] & ports.LOGIN != 0)
            f.to_web += share * (roles[target] & ports.WEB != 0)
            f.to_upkeep += share * (roles[target] & ports.UPKEEP != 0)
            f.to_worm += share * (roles[target] & ports.WORM != 0)
            f.to_amplifier += share * (roles[target] & ports.AMPLIFIER != 0)
            f.to_low_port += share * (target < 1024)
            f.to_high_port += share * (target > 10_000)
            f.from_low_port += share * (source < 1024)
            f.from_amplifier += share * (roles[source] & ports.AMPLIFIER != 0)
            reflected = roles[source] & ports.AMPLIFIER and c.payload[CLIENT] >= c.payload[SERVER]
            service = source if reflected else target
            votes[roles[service] >> ports.REFLECTOR_SHIFT] += 1
    for reflector in range(8):
        if votes[reflector] > votes[int(f.reflector)]:
            f.reflector = reflector
