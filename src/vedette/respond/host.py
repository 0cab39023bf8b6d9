"""What this machine depends on, and where it stands in the network."""

import json
import os
import socket
import subprocess
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from ipaddress import ip_address
from pathlib import Path
from typing import Any

import psutil

from vedette.errors import VedetteError
from vedette.records.addresses import Network

OWN = "this host's own address"
_RESOLVER_FILES = (Path("/etc/resolv.conf"), Path("/run/systemd/resolve/resolv.conf"))
_LOGIN_SESSIONS = Path("/run/systemd/sessions")
_FORWARDING = "/proc/sys/net/ipv{}/conf/{}/forwarding"


@dataclass(frozen=True, slots=True)
class Host:
    protected: dict[str, str] = field(default_factory=dict)  # each address with the reason
    forwards: frozenset[int] = frozenset()  # the IP versions that it routes

    def carries(self, target: str, *, mirrored: bool) -> bool:
        """Whether traffic seen on its way to `target` passes this host's firewall."""
        routed = ip_address(target).version in self.forwards and not mirrored
        return routed or self.protected.get(target) == OWN


class Inspector:
    """Looks at the machine as it is now. With `strict`, not seeing its routes is an error."""

    def __init__(self, interfaces: Sequence[str], *, strict: bool) -> None:
        self._interfaces, self._strict = interfaces, strict
        self._gateways: set[str] = set()
        self._routes_due = 0.0

    def __call__(self) -> Host:
        self._read_routes()
        protected = {}
        for reason, addresses in (
            ("an operator's SSH peer", _login_peers()),
            ("a resolver", _resolvers()),
            ("a gateway", self._gateways),
            (OWN, _own_addresses()),
        ):
            protected.update(dict.fromkeys(_canonical(addresses), reason))
        forwards = frozenset(
            version
            for version in (4, 6)
            for name in ("all", *self._interfaces)
            if _text(Path(_FORWARDING.format(version, name))).strip() == "1"
        )
        return Host(protected, forwards)

    def _read_routes(self) -> None:
        """A router's table can be huge, so listing it is given 2% of the time at most."""
        if (began := time.monotonic()) < self._routes_due:
            return
        try:
            self._gateways = set(_gateways())
        except VedetteError:
            if self._strict:
                raise
        self._routes_due = began + 50 * (time.monotonic() - began)


def check_on_path(host: Host, interfaces: Sequence[str], home: Sequence[Network]) -> None:
    """Refuse to enforce where a block could not stop anything."""
    links = {link["ifname"]: link for link in _ip("address", "show") if "ifname" in link}
    for name in interfaces:
        link = links.get(name, {})
        holders = (link, links.get(link.get("master"), {}))
        addresses = [address for holder in holders for address in holder.get("addr_info", ())]
        stacked = any(other.get("link") == name and other["addr_info"] for other in links.values())
        if not stacked and all(address["scope"] == "link" for address in addresses):
            raise VedetteError(
                f"cannot enforce: {name} has no address, as on a mirror port, so this host is not "
                "on its traffic's path"
            )
    own = [ip_address(address) for address, reason in host.protected.items() if reason == OWN]
    if not any(net.version in host.forwards or any(a in net for a in own) for net in home):
        raise VedetteError(
            "cannot enforce: this host has no address in home_networks and does not forward, so "
            "it is not on the traffic's path"
        )


def _ip(*arguments: str) -> Any:
    try:
        done = subprocess.run(["ip", "-j", *arguments], capture_output=True, check=True, timeout=30)
        return json.loads(done.stdout or "[]")
    except (OSError, ValueError, subprocess.SubprocessError) as error:
        raise VedetteError(f"cannot run `ip`, of the iproute2 package: {error}") from error


def _gateways() -> Iterator[str]:
    for family in ("-4", "-6"):
        for route in _ip(family, "route", "show", "table", "all"):
            for hop in (route, *route.get("nexthops", ())):
                yield hop.get("gateway") or hop.get("via", {}).get("host", "")


def _own_addresses() -> Iterator[str]:
    for addresses in psutil.net_if_addrs().values():
        yield from (a.address for a in addresses if a.family in (socket.AF_INET, socket.AF_INET6))


def _resolvers() -> Iterator[str]:
    for path in _RESOLVER_FILES:
        for words in map(str.split, _text(path).splitlines()):
            if words[:1] == ["nameserver"]:
                yield from words[1:2]


def _login_peers() -> Iterator[str]:
    """Peers that have logged in. A mere connection to the SSH port would shield a guesser."""
    yield from os.environ.get("SSH_CONNECTION", "").split()[:1]
    yield from (user.host for user in psutil.users() if user.host)
    for session in _LOGIN_SESSIONS.glob("*"):
        for line in _text(session).splitlines():
            if line.startswith("REMOTE_HOST="):
                yield line.removeprefix("REMOTE_HOST=")


def _text(path: Path) -> str:
    try:
        return path.read_text(errors="replace") if path.is_file() else ""
    except OSError:
        return ""


def _canonical(texts: Iterable[str]) -> Iterator[str]:
    for text in texts:
        with suppress(ValueError):
            address = ip_address(text.partition("%")[0])
            yield str(getattr(address, "ipv4_mapped", None) or address)
