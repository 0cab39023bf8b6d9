"""The pieces that scenarios are made of: connections, their exchanges, and packets."""

from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from vedette.records import packets as p
from vedette.records.packets import Table
from vedette.records.recordings import join_packets
from vedette.simulate.dice import Array, Dice, Values

FROM_CLIENT = 128
"""A mark that exists only inside the simulator."""


@dataclass(frozen=True)
class Calls:
    """Connections, one in each row. Addresses are IPv4 numbers, and times are seconds."""

    start: Array
    client: Array
    server: Array
    client_port: Array
    server_port: Array

    @classmethod
    def of(
        cls,
        dice: Dice,
        start: Array,
        client: Values,
        server: Values,
        port: Values,
        client_port: Values | None = None,
    ) -> Self:
        client_port = dice.ephemeral(len(start)) if client_port is None else client_port
        ends = (spread(values, len(start)) for values in (client, server, client_port, port))
        return cls(start, *(values.astype(np.int64) for values in ends))

    def __len__(self) -> int:
        return len(self.start)

    def __getitem__(self, rows: Array) -> Self:
        return type(self)(*(getattr(self, field.name)[rows] for field in fields(self)))

    def turned(self) -> Self:
        """The same ends, with each server as the client."""
        return type(self)(self.start, self.server, self.client, self.server_port, self.client_port)


@dataclass(frozen=True)
class Talk:
    """Exchanges in order: a pause, a request, the server's work, a reply. Sizes may be 0."""

    call: Array  # rising
    request: Values
    reply: Values
    pause: Values = 0.0
    work: Values = 0.0

    def __add__(self, later: "Talk") -> "Talk":
        """In each connection, this talk and then the later one."""
        order = np.argsort(np.concatenate([self.call, later.call]), kind="stable")

        def joined(name: str) -> Array:
            parts = [spread(getattr(talk, name), len(talk.call)) for talk in (self, later)]
            return np.concatenate(parts)[order]

        return Talk(*(joined(field.name) for field in fields(self)))

    def __getitem__(self, rows: Array) -> "Talk":
        return Talk(*(spread(getattr(self, f.name), len(self.call))[rows] for f in fields(self)))

    def in_halves(self, head: float) -> "Talk":
        """Each sizeable request written in two pieces, as headers and then a body are."""
        whole = spread(self.request, len(self.call))
        rows = np.repeat(np.arange(len(whole)), 1 + (whole > 40))
        first, second = rows == np.append(rows[1:], -1), rows == np.append(-1, rows[:-1])
        both, share = self[rows], np.select([first, second], [head, 1 - head], 1)
        sizes = (both.request * share, both.reply * ~first)
        return Talk(both.call, *sizes, both.pause * ~second, both.work * ~first)


def spread(values: Values, count: int) -> Array:
    return np.broadcast_to(values, count)


def each(calls: Calls, exchanges: Values = 1) -> Array:
    """The `call` column for so many exchanges in each connection."""
    return np.repeat(np.arange(len(calls)), spread(exchanges, len(calls)).astype(int))


def running_total(values: Array, group: Array) -> Array:
    """A cumulative sum that starts again with each group."""
    total = np.cumsum(values)
    return total - (total - values)[np.searchsorted(group, group)]  # type: ignore[no-any-return]


def greeting(dice: Dice, calls: Calls, port: int) -> Talk:
    """The exchanges that set up TLS, unless the port is one for plain HTTP."""
    plain = port in (80, 8000, 8080, 5000, 3000) or (port not in (443, 8443) and dice.chance(0.5))
    rows = each(calls, 0 if plain else 1)
    hello = Talk(rows, dice.pick((517, 517, 220, 1800)), dice.log(150, 6000), 0, 0.002)
    hello += Talk(rows, dice.log(64, 330), dice.pick((0, 51, 270)), 0.002)
    settings = np.repeat(rows, dice.pick((0, 0, 1, 2)))  # HTTP/2's
    return hello + Talk(settings, dice.log(30, 170), dice.log(30, 600), 0.001)


@dataclass(frozen=True)
class Flight:
    """Every data packet of a talk, with its time."""

    call: Array
    time: Array
    from_client: Array
    size: Array
    position: Array  # within its message
    is_last: Array
    end: Array  # for each connection: when its last message was over


def schedule(dice: Dice, calls: Calls, talk: Talk, ready: Array, segment: int) -> Flight:
    """Cut messages into packets and time them, each connection starting when it is `ready`."""

    def in_turn(first: Values, second: Values) -> Array:
        count = len(talk.call)
        return np.stack([spread(first, count), spread(second, count)], axis=1).ravel()

    call = np.repeat(talk.call, 2)
    from_client = np.arange(len(call)) % 2 == 0
    size = np.ceil(in_turn(talk.request, talk.reply)).astype(np.int64)
    answering = (size > 0) & (np.roll(size, 1) > 0)
    transit = np.where(from_client, 1 - dice.vantage, dice.vantage) * round_trips(dice, calls)[call]
    sending = size / dice.bandwidth
    wait = in_turn(talk.pause, talk.work) + answering * transit + dice.around(5e-5, 0.5, len(call))
    over = ready[call] + running_total(wait + sending, call)
    end = ready.copy()
    end[call] = over

    pieces = -(-size // segment)
    message = np.repeat(np.arange(len(size)), pieces)
    position = np.arange(len(message)) - (np.cumsum(pieces) - pieces)[message]
    return Flight(
        call=call[message],
        time=(over - sending)[message] + position * (segment / dice.bandwidth),
        from_client=from_client[message],
        size=np.minimum(size[message] - position * segment, segment),
        position=position,
        is_last=position == pieces[message] - 1,
        end=end,
    )


def _trait(address: Array, options: int) -> Array:
    """A number that is fixed for each host."""
    scrambled: Array = address * 2654435761 >> 12
    return scrambled % options


def round_trips(dice: Dice, calls: Calls) -> Array:
    return dice.round_trip * (0.5 + _trait(np.add(calls.client, calls.server), 100) / 60)


def emit(
    calls: Calls, protocol: int, time: Array, from_client: Values, /, **columns: Values
) -> Table:
    """One packet for each row of `calls`. Other columns of PACKET can be given by name."""
    packets = np.zeros(len(calls), p.PACKET)
    outward = spread(from_client, len(calls)).astype(bool)
    source = np.where(outward, calls.client, calls.server)
    packets["time"] = np.rint(time * 1e6).astype(np.int64) * 1000
    packets["src_lo"] = source | p.IPV4_MAPPED
    packets["dst_lo"] = np.where(outward, calls.server, calls.client) | p.IPV4_MAPPED
    packets["src_port"] = np.where(outward, calls.client_port, calls.server_port)
    packets["dst_port"] = np.where(outward, calls.server_port, calls.client_port)
    packets["protocol"] = protocol
    packets["ttl"] = 64 * (1 + _trait(source, 2)) - _trait(source >> 8, 21)
    packets["header"] = {p.TCP: 20, p.UDP: 8, p.ICMP: 8}.get(protocol, 0)
    for name, values in columns.items():
        packets[name] = values
    packets["marks"] |= outward.astype(np.uint8) * FROM_CLIENT
    network = 28 if protocol == p.ARP else 20
    packets["length"] = packets["payload"] + packets["header"] + 14 + network
    return packets


def together(*batches: Table) -> Table:
    return join_packets(batches)
