"""The rows that the tracker keeps, and the snapshots that it hands on."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from vedette.records.packets import SECOND, Table

CLIENT, SERVER = 0, 1  # the client is the side that began the connection
SAMPLE = 64  # connections that a window keeps
MEMORY = 86_400 * SECOND  # a window silent for this long starts afresh
RARE = 254  # protocols without ports share windows, so that varying the number hides nothing
QUICK, SLOW = 2.0, 60.0  # seconds over which a window's two rates decay


class Kind(IntEnum):
    """What a window's connections have in common, besides their protocol."""

    CONVERSATION = 0  # source, target and port: guessing, beacons, one attacker's flood
    SERVICE = 1  # target and port: application and slow attacks from many sources
    PAIR = 2  # source and target: port scans
    SWEEP = 3  # source and port: sweeps, spraying, spreading
    SOURCE = 4  # source: scans across hosts and ports at once
    TARGET = 5  # target: floods and reflection
    SUBNET = 6  # the target's /24 or /64: floods spread thin


CONVERSATION, SERVICE, PAIR, SWEEP, SOURCE, TARGET, SUBNET = map(int, Kind)
KINDS = len(Kind)
KEYED_BY_SOURCE = (CONVERSATION, PAIR, SWEEP, SOURCE)

# A connection's `state`.
ACCEPTED = 1 << 0  # the server sent SYN-ACK
REFUSED = 1 << 1  # the first answer was a reset or an ICMP error
PROVEN = 1 << 2  # the client acknowledged the server's sequence number, outside any tunnel
CONTINUED = 1 << 3  # the client's sequence numbers advanced as in a real connection
ANSWERED = 1 << 4  # the server sent something other than a refusal
CLOSED = 1 << 5
SERVER_CLOSED = 1 << 6  # the server sent the first FIN or reset
CLIENT_RESET = 1 << 7
GREETED = 1 << 8  # the server sent the first data
CLIENT_SPOKE_LAST = 1 << 9
TO_GROUP = 1 << 10
NOVEL = 1 << 11  # the first of its conversation
TOUCHED = 1 << 12  # has packets that its windows have not been credited with
ANSWER_CREDITED = 1 << 13
STANDS_OUT = 1 << 14
RETIRED = 1 << 15  # no packet can reach it: it lives on only in samples

_ENDS = [("src_hi", "u8"), ("src_lo", "u8"), ("dst_hi", "u8"), ("dst_lo", "u8")]

CONNECTION = np.dtype(
    [
        *_ENDS,
        ("src_port", "u2"),  # ICMP: the echo identifier
        ("dst_port", "u2"),  # ICMP: the type of the request
        ("protocol", "u1"),
        ("flags", "u1"),  # this and the next two are the first packet's
        ("ttl", "u1"),
        ("header", "u1"),
        ("start", "i8"),
        ("last", "i8"),
        ("state", "u2"),
        ("window", "u2"),  # the client's latest
        ("conversation", "i4"),
        ("packets", "i8", 2),  # pairs are indexed by CLIENT and SERVER
        ("payload", "i8", 2),
        ("messages", "u4", 2),  # packets with new data
        ("first_seq", "u4"),  # the client's
        ("challenge", "u4"),  # what only a client that saw the SYN-ACK can acknowledge; 0 if none
        ("next_seq", "u4", 2),
        ("first_size", "u2", 2),
        ("latest_ack", "u4"),  # the client's
        ("longest_wait", "f4"),  # seconds from the client's data to the server's
        ("turns", "u4"),  # times the client spoke first or after the server
        ("stalls", "u4"),  # client packets with a closed window
        ("fragments", "u4"),
        ("retries", "u4"),  # repeated SYNs
        ("size_changes", "u4"),  # client messages whose size differs from the one before
        ("latest_size", "u4"),
        ("new_packets", "u4"),  # the client's, not yet credited
        ("new_bytes", "f4"),
        # A burst is the client's data after a silence, and whatever the server then sends.
        ("bursts", "u4"),
        ("burst_start", "i8"),
        ("spoke", "i8", 2),
        ("burst_bytes", "f4", 2),
        ("prior_size", "f4", 2),  # sizes and intervals are base-2 logarithms
        ("prior_interval", "f4"),
        ("size", "f4", 2),  # from here on, moving averages over bursts
        ("size_drift", "f4", 2),
        ("interval", "f4"),
        ("interval_drift", "f4"),
        ("punctual", "f4"),
        ("replied", "f4"),
        ("prompted", "f4"),
        ("first_length", "u4"),
        ("stands_in", "u2"),  # a bit for each kind of window; if any, then for the conversation
        ("unfiled", "u2"),  # those of them that are not yet in the index
    ],
    align=True,
)

WINDOW = np.dtype(
    [
        *_ENDS,
        ("port", "u2"),
        ("protocol", "u1"),
        ("kind", "u1"),
        ("second", "u4"),  # the second to which the rates have been decayed
        ("first", "i8"),
        ("last", "i8"),
        ("time", "i8"),  # when it was last judged
        ("due", "i8"),  # when it will next be; 0 if nothing has changed
        ("connections", "i8"),
        ("packets", "i8"),  # from clients
        ("bytes", "f8"),
        ("fan", "u4"),  # distinct clients, ports, hosts or conversations, by kind
        ("answers", "u4"),  # connections that were answered
        ("bursts", "u4"),  # the most in any one connection
        ("fresh_connections", "u4"),  # since it was last judged
        ("fresh_packets", "u4"),
        ("quick_connections", "f4"),
        ("slow_connections", "f4"),
        ("quick_packets", "f4"),
        ("slow_packets", "f4"),
        ("quick_bytes", "f4"),
        ("second_packets", "f4"),
        ("second_bytes", "f4"),
        ("ring", "i4", 2),  # where the sample and the standouts lie in the arena
        ("ring_count", "u4", 2),
        ("lineage", "i4", KINDS),  # a conversation's windows, by kind
    ],
    align=True,
)
SAMPLED, STANDOUTS = 0, 1

CONTEXT = np.dtype(
    [
        ("at", "i4"),  # the first of the window's rows in `Snapshots.connections`
        ("sampled", "i4"),
        ("standouts", "i4"),  # rows after the sample: connections that got further than most
        ("clients", "u4"),  # for a conversation: the fan of its service
        ("ports", "u4"),  # the fan of its pair
        ("service_load", "f4"),  # and its service's slow rate of connections
    ]
)

METER = np.dtype(
    [
        (name, "i8")
        for name in (
            "now",
            "tick",  # the end of the current second
            "left_at",  # the tick from which the clock was last set back
            "opened",  # connections begun in this second
            "shedding_until",
            "sweep_at",  # when lapsed rows are next dropped
            *("connections", "windows", "arena", "touched", "pending"),  # rows in use
            "filed",  # entries in the window index, stand-ins included
            *("snapshots", "members"),
            *("all_connections", "established", "two_way", "shed_packets"),  # running totals
        )
    ]
)
PENDING = np.dtype([("due", "i8"), ("window", "i8")])


class Snapshots(NamedTuple):
    """Windows ready to be judged, in time order, each with copies of its connections."""

    windows: Table
    context: Table
    connections: Table


class Tables(NamedTuple):
    meter: Table  # one row
    keys: Table  # secret, so that traffic cannot choose collisions
    connections: Table
    connection_index: Table
    windows: Table
    window_index: Table
    digests: Table  # of the keys of the windows that a connection is joining
    unkept: Table  # one window row, for the lineage of a conversation that has only a stand-in
    arena: Table  # rings of connection numbers
    touched: Table
    pending: Table
    stubs: Table  # fingerprints of sources seen once during a flood
