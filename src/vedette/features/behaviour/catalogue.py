"""The one catalogue of window features: every model input, by name.

None is an address, an absolute time or an absolute TTL. Sizes are payload bytes, so that IPv4 and
IPv6 agree. Shares are of the sampled connections, and entropies are weighted by their packets.
"""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

DESCRIPTIONS = {
    "kind": "the kind of window",
    "transport": "0 for TCP, 1 UDP, 2 ICMP, 3 ARP, 4 any other",
    # Volume
    "connections": "connections since the window began",
    "fan": "distinct clients, ports or hosts since the window began",
    "sampled": "connections in the sample",
    "span": "seconds from the first sampled connection to the latest packet",
    "opening_span": "seconds over which the sampled connections began",
    "connection_rate": "new connections a second, over the last two seconds",
    "slow_connection_rate": "new connections a second, over the last minute",
    "packet_rate": "client packets a second, over the last two seconds",
    "slow_packet_rate": "client packets a second, over the last minute",
    "byte_rate": "client payload bytes a second, over the last two seconds",
    "held": "connections estimated to be open",
    "service_clients": "other clients of a conversation's service",
    "service_rate": "connections a second from the service's other clients",
    "pair_ports": "ports that a conversation's client has tried on its server",
    # Diversity
    "sources": "distinct sources for each connection",
    "targets": "distinct targets for each connection",
    "source_ports": "distinct source ports for each connection",
    "target_ports": "distinct target ports for each connection",
    "target_subnets": "distinct blocks of 256 addresses for each target",
    "target_networks": "distinct blocks of 65,536 addresses for each target",
    "source_entropy": "entropy of the source address",
    "target_entropy": "entropy of the target address",
    "source_port_entropy": "entropy of the source port",
    "target_port_entropy": "entropy of the target port",
    "ttl_entropy": "entropy of the TTL",
    "size_entropy": "entropy of the first message's size",
    "source_given_target": "entropy of the source address, given the target address",
    "source_given_port": "entropy of the source address, given the target port",
    "port_given_target": "entropy of the target port, given the target address",
    # Outcomes
    "answered": "share that were answered",
    "refused": "share that were refused",
    "exchanged": "share with data both ways",
    "continued": "share in which the client carried on as a real TCP stack does",
    "unheard": "share that carried on though no reply was captured",
    "abandoned": "share that the server accepted and the client never took up",
    "spoke": "share in which the client sent data",
    "greeted": "share in which the server sent data first",
    "waiting": "share whose last data came from the client",
    "open": "share that are established and not closed",
    "server_closed": "share that the server closed",
    "client_reset": "share that the client reset",
    "stalled": "share in which the client closed its receive window",
    "retried": "share with a repeated SYN",
    "novel": "share that were the first of their conversation",
    "to_group": "share sent to a broadcast or multicast link address",
    "fragmented": "share of client packets that are fragments",
    "reply_ratio": "server packets for each client packet",
    "reply_share": "share of the payload that the servers sent",
    # Openings
    "opened_by_syn": "share begun by a SYN",
    "opened_by_syn_ack": "share begun by a SYN-ACK",
    "opened_by_reset": "share begun by a reset",
    "opened_oddly": "share begun by flags that no TCP stack sends",
    "bare_syn": "share begun by a SYN with hardly any options",
    "pings": "share that are ICMP requests",
    "icmp_errors": "share that are ICMP errors",
    # Ports, as hints
    "to_login": "share to a port where people log in",
    "to_web": "share to a web port",
    "to_upkeep": "share to name, time, discovery or management services",
    "to_worm": "share to a port that bots spread through",
    "to_amplifier": "share to the port of a service that amplifies",
    "to_low_port": "share to a port below 1024",
    "to_high_port": "share to a port above 10,000",
    "from_low_port": "share from a port below 1024",
    "from_amplifier": "share from the port of a service that amplifies",
    "reflector": "which of the named reflectors is commonest, from 1; 0 for none",
    # The typical connection: of those whose client sent data, if eight or more did
    "duration": "median seconds from first packet to last",
    "duration_alike": "share within a quarter of the median duration",
    "server_wait": "median of each connection's longest wait for the server, in seconds",
    "wait_share": "share of a typical connection spent on its longest wait for the server",
    "age": "mean seconds for which the open connections have been open",
    "client_bytes": "median payload from the client",
    "client_bytes_alike": "share whose client sent within a tenth of the median payload",
    "server_bytes": "median payload from the server",
    "server_bytes_alike": "share whose server sent within a tenth of the median payload",
    "client_packets": "geometric mean of client packets",
    "turns": "geometric mean of the client's turns to speak",
    "turn_rate": "client turns a second, across the sample",
    "messages_a_turn": "client data packets for each turn",
    "first_request": "geometric mean of the client's first message size",
    "opening_bytes": "median payload from the client before its first pause, less any hello",
    "client_size": "mean size of a client data packet",
    "server_size": "mean size of a server data packet",
    "size_changes": "share of client messages that differ in size from the one before",
    "receive_window": "geometric mean of the client's latest window",
    # Timing between connections
    "gap": "median seconds between new connections",
    "gap_alike": "share of gaps between connections within half of the median",
    "gap_exact": "share of gaps between connections within 2% of the median",
    "gap_burstiness": "mean gap between connections over the median gap",
    # Timing inside connections, weighted by their bursts
    "bursts": "geometric mean of the client's bursts of data",
    "most_bursts": "the most bursts in one connection",
    "burst_interval": "seconds between bursts",
    "burst_jitter": "mean change between successive intervals of bursts, in doublings",
    "burst_punctual": "share of intervals between bursts within 2% of the one before",
    "burst_packets": "client data packets in a burst",
    "burst_request": "client bytes in a burst",
    "burst_reply": "server bytes in a burst",
    "burst_request_drift": "mean change in the client's bytes from burst to burst, in doublings",
    "burst_reply_drift": "mean change in the server's bytes from burst to burst, in doublings",
    "burst_replied": "share of bursts that the server answered",
    "burst_prompted": "share of bursts that followed the server's data",
}

COLUMNS = tuple(DESCRIPTIONS)
FEATURES = np.dtype([(name, "f4") for name in COLUMNS])
SHARES = tuple(name for name, meaning in DESCRIPTIONS.items() if meaning.startswith("share"))
ENTROPIES = tuple(name for name, meaning in DESCRIPTIONS.items() if meaning.startswith("entropy"))
POSITION = {name: position for position, name in enumerate(COLUMNS)}

Matrix: TypeAlias = NDArray[np.float32]


def select(features: Matrix, columns: tuple[str, ...]) -> Matrix:
    return features.take([POSITION[name] for name in columns], axis=1)


def by_name(features: Matrix) -> NDArray[Any]:
    """The same rows, with a field for each column."""
    return np.ascontiguousarray(features).view(FEATURES).ravel()
