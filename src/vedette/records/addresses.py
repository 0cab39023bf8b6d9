"""Looking addresses up in lists of prefixes, and which way an incident points."""

from collections.abc import Iterable
from enum import StrEnum
from ipaddress import IPv4Network, IPv6Network, ip_address, ip_network
from typing import Generic, TypeAlias, TypeVar

from vedette.records.incidents import Incident, IncidentEvent

Network: TypeAlias = IPv4Network | IPv6Network
Value = TypeVar("Value")


class PrefixMap(Generic[Value]):
    """Longest-prefix matching. A look-up costs one probe for each distinct prefix length."""

    def __init__(self, entries: Iterable[tuple[Network, Value]]) -> None:
        self._values: dict[tuple[int, int, int], Value] = {}
        for prefix, value in entries:
            spare = prefix.max_prefixlen - prefix.prefixlen
            self._values[prefix.version, spare, int(prefix.network_address) >> spare] = value
        self._shapes = sorted({key[:2] for key in self._values})

    def get(self, address: str) -> Value | None:
        if not self._values:
            return None
        parsed = ip_address(address)
        for version, spare in self._shapes:
            key = (version, spare, int(parsed) >> spare)
            if version == parsed.version and key in self._values:
                return self._values[key]
        return None

    def __contains__(self, address: str) -> bool:
        return self.get(address) is not None

    def __bool__(self) -> bool:
        return bool(self._values)


def prefix_set(prefixes: Iterable[Network]) -> PrefixMap[bool]:
    return PrefixMap((prefix, True) for prefix in prefixes)


class Direction(StrEnum):
    INBOUND = "inbound"
    OUTBOUND = "outbound"
    INTERNAL = "internal"
    EXTERNAL = "external"  # neither end is at home


def direction_of(incident: Incident, home: PrefixMap[bool]) -> Direction | None:
    """Judge by the busiest attacker and target. There is no direction without home networks."""
    if not home:
        return None
    from_home = incident.attackers[0].address in home
    if incident.targets[0] in home:
        return Direction.INTERNAL if from_home else Direction.INBOUND
    return Direction.OUTBOUND if from_home else Direction.EXTERNAL


def directions_of(events: Iterable[IncidentEvent], home: PrefixMap[bool]) -> dict[str, Direction]:
    """By incident id."""
    return {e.incident.id: way for e in events if (way := direction_of(e.incident, home))}


def usual_subnet(address: str) -> Network:
    """The /24 or /64 around an address."""
    return ip_network((address, 64 if ":" in address else 24), strict=False)
