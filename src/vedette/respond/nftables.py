"""Blocks as expiring elements of sets, in a table of our own. Each change is one transaction.

Only numbers and addresses rebuilt from numbers are ever written into a script.
"""

import json
import re
import socket
import subprocess
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from ipaddress import ip_address
from typing import Self

from vedette.config.response import TABLE_NAME
from vedette.errors import VedetteError
from vedette.records.addresses import Network
from vedette.records.responses import Block, Measure, Rule

# For each measure: the type of its set's key, and how a packet is matched against that set.
_MATCHES = {
    Measure.BLOCK: ("{type} . {type}", "{ip} saddr . {ip} daddr"),
    Measure.LIMIT_SYN: (
        "{type} . inet_service",
        "tcp flags & (syn | ack) == syn {ip} daddr . tcp dport",
    ),
    Measure.LIMIT_UDP: ("{type} . inet_service", "{ip} daddr . udp dport"),
    Measure.LIMIT_REFLECTION: ("{type} . inet_service", "{ip} daddr . udp sport"),
    Measure.LIMIT_PING: ("{type}", "{icmp} type echo-request {ip} daddr"),
}
_WORDS = {
    4: {"ip": "ip", "type": "ipv4_addr", "icmp": "icmp"},
    6: {"ip": "ip6", "type": "ipv6_addr", "icmp": "icmpv6"},
}


@dataclass(frozen=True, slots=True)
class Held:
    """What the kernel has."""

    drops: dict[str, tuple[int, int]]  # packets and bytes, by block id
    rules: int


class Nftables:
    def __init__(self, table: str) -> None:
        self._table = f"inet {table}"
        self._name = table
        self._claim: socket.socket | None = None
        self.rules = -1  # how many an intact table has

    @classmethod
    def existing(cls) -> list[Self]:
        """Every sensor's table, for a command that was not given the settings that name one."""
        cls("vedette").check_access()
        items = json.loads(_nft("--json", "list", "tables", "inet"))["nftables"]
        names = (item["table"]["name"] for item in items if "table" in item)
        return [cls(name) for name in names if re.fullmatch(TABLE_NAME, name)]

    def check_access(self) -> None:
        """Listing proves nothing: to those who may not look, a table does not exist."""
        _run([f"add table {self._table}"], "--check")

    def claim(self) -> None:
        """Be the table's only keeper. An abstract socket's name has the same scope as a table's."""
        claim = socket.socket(socket.AF_UNIX)
        try:
            claim.bind(f"\0nftables/{self._name}")
        except OSError:
            claim.close()
            raise VedetteError(
                f"another sensor enforces through the table {self._name}; set response.table"
            ) from None
        self._claim = claim

    def release(self) -> None:
        if self._claim:
            self._claim.close()
            self._claim = None

    def replace(
        self, blocks: Iterable[Block], spared: Iterable[Network], rate: int, now: int
    ) -> None:
        """Rebuild the table. Blocks keep their counts and the time that they have left."""
        spared, sets, early, late = list(spared), [], [], []
        for version, words in _WORDS.items():
            prefixes = ", ".join(
                f"{_address(str(prefix.network_address))}/{prefix.prefixlen}"
                for prefix in spared
                if prefix.version == version
            )
            listed = f"elements = {{ {prefixes} }};" if prefixes else ""
            sets.append(
                f"set spared{version} "
                f"{{ type {words['type']}; flags interval; auto-merge; {listed} }}"
            )
            exemption = f"{words['ip']} saddr @spared{version} accept"
            early.append(exemption)
            late.append(exemption)
            for measure in Measure if rate else [Measure.BLOCK]:
                key, match = (text.format(**words) for text in _MATCHES[measure])
                name = _set_name(measure, version)
                sets.append(f"set {name} {{ type {key}; flags timeout; counter; }}")
                drop = f"{match} @{name} drop"
                if measure is Measure.BLOCK:
                    early.append(drop)
                    late.append(drop)
                else:
                    # Listings show one statement an element, so the limiter has a set of its own.
                    limit = f"limit rate over {rate}/second burst {max(rate // 10, 5)} packets"
                    sets.append(f"set {name}_rate {{ type {key}; flags timeout; {limit}; }}")
                    early.append(f"{match} @{name}_rate {drop}")
        # Both come before routing. The first spares connection tracking the attack; the second
        # catches targets that the sensor knows by their address after destination NAT.
        hook = "type filter hook prerouting priority"
        chains = [
            f"chain {name} {{ {hook} {priority}; {'; '.join(rules)}; }}"
            for name, priority, rules in (("early", -300, early), ("late", -90, late))
        ]
        table = [f"table {self._table} {{", *sets, *chains, "}"]
        _run([*self._removal(), *table, *self._elements(blocks, now)])
        self.rules = len(early) + len(late)

    def add(self, blocks: Iterable[Block], now: int) -> None:
        _run(self._elements(blocks, now))

    def remove(self, blocks: Iterable[Block]) -> None:
        lines = []
        for block in blocks:
            for place, key in self._places(block.rule):
                # Deleting an absent element would fail the transaction.
                lines += [f"add {place} {{ {key} timeout 1s }}", f"delete {place} {{ {key} }}"]
        _run(lines)

    def remove_table(self) -> None:
        _run(self._removal())

    def read(self) -> Held:
        listing = _nft("--json", "list", "table", "inet", self._name, missing_ok=True)
        items = json.loads(listing)["nftables"] if listing else []
        drops = {}
        for item in items:
            for entry in item.get("set", {}).get("elem", ()):
                element = entry.get("elem", {}) if isinstance(entry, dict) else {}
                if "counter" in element:
                    counter = element["counter"]
                    drops[element.get("comment", "")] = (counter["packets"], counter["bytes"])
        return Held(drops, sum("rule" in item for item in items))

    def _removal(self) -> list[str]:
        return [f"add table {self._table}", f"delete table {self._table}"]

    def _places(self, rule: Rule) -> list[tuple[str, str]]:
        name = _set_name(rule.measure, ip_address(rule.target).version)
        parts = [_address(address) for address in (rule.source, rule.target) if address]
        key = " . ".join(parts if rule.port is None else [*parts, f"{rule.port:d}"])
        names = [name] if rule.measure is Measure.BLOCK else [name, f"{name}_rate"]
        return [(f"element {self._table} {name}", key) for name in names]

    def _elements(self, blocks: Iterable[Block], now: int) -> list[str]:
        elements: dict[str, list[str]] = {}
        for block in blocks:
            # A timeout of 0 would mean for ever.
            seconds, milliseconds = divmod(max((block.expires - now) // 1_000_000, 100), 1000)
            options = (
                f'timeout {seconds}s{milliseconds}ms comment "{bytes.fromhex(block.id).hex()}"'
            )
            counter = f"counter packets {block.dropped_packets:d} bytes {block.dropped_bytes:d}"
            for (place, key), extra in zip(self._places(block.rule), (counter, ""), strict=False):
                elements.setdefault(place, []).append(f"{key} {extra} {options}")
        return [f"add {place} {{ {', '.join(listed)} }}" for place, listed in elements.items()]


def _set_name(measure: Measure, version: int) -> str:
    return f"{measure.name.lower()}{version}"


def _address(text: str) -> str:
    return str(ip_address(ip_address(text).packed))


def _run(lines: Sequence[str], *options: str) -> None:
    _nft(*options, "--file", "-", script="\n".join([*lines, ""]))


def _nft(*arguments: str, script: str = "", missing_ok: bool = False) -> str:
    try:
        done = subprocess.run(
            ["nft", *arguments],
            input=script,
            capture_output=True,
            text=True,
            timeout=30,
            start_new_session=True,  # Ctrl-C is for the sensor, not for its transaction
        )
    except FileNotFoundError:
        raise VedetteError("enforcing needs the `nft` program: install nftables") from None
    except (OSError, subprocess.TimeoutExpired) as error:
        raise VedetteError(f"cannot run nft: {error}") from error
    if not done.returncode:
        return done.stdout
    if "Operation not permitted" in done.stderr:
        raise VedetteError("changing the firewall needs CAP_NET_ADMIN")
    if missing_ok and "No such file or directory" in done.stderr:
        return ""
    cause = done.stderr.strip().partition("\n")[0].rpartition("Error: ")[2]
    raise VedetteError(f"nft failed: {cause[:300]}")
