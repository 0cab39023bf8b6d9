"""Which addresses mean the same host at every site."""

from functools import lru_cache
from ipaddress import ip_network

from vedette.records.addresses import prefix_set

_LOCAL = prefix_set(
    ip_network(prefix)
    for prefix in (
        *("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10", "198.18.0.0/15"),
        *("0.0.0.0/8", "127.0.0.0/8", "169.254.0.0/16", "192.0.0.0/24", "224.0.0.0/3"),
        *("::/127", "64:ff9b:1::/48", "fc00::/7", "fe80::/9", "ff00::/8"),
    )
)


@lru_cache(maxsize=65_536)
def is_local(address: str) -> bool:
    """Whether two sites may each have a host of this address."""
    return address in _LOCAL


def host_at(site: str, address: str) -> tuple[str, str]:
    """Equal for one host, wherever it is seen from."""
    return site if is_local(address) else "", address
