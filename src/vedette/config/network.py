"""What the operator knows about the network that is being defended."""

from ipaddress import IPv4Network, IPv6Network, ip_interface
from typing import Annotated, Literal, Self, TypeAlias

from pydantic import Field, PlainSerializer, PlainValidator, model_validator

from vedette.config.section import Section

Importance: TypeAlias = Literal["critical", "high", "normal", "low"]


def parse_prefix(value: object) -> IPv4Network | IPv6Network:
    try:
        if not isinstance(value, str | IPv4Network | IPv6Network):
            raise ValueError
        interface = ip_interface(str(value).strip())
    except ValueError:
        raise ValueError(f"{value!r} is not an address, or a prefix such as 10.0.0.0/24") from None
    if interface.ip != interface.network.network_address:
        raise ValueError(f"{value!r} could mean {interface.ip} or {interface.network}: write one")
    if interface.version == 6 and (mapped := interface.ip.ipv4_mapped):
        return IPv4Network((mapped, interface.network.prefixlen - 96))
    return interface.network


Prefix: TypeAlias = Annotated[
    IPv4Network | IPv6Network, PlainValidator(parse_prefix), PlainSerializer(str, return_type=str)
]


class Asset(Section):
    """A host, or a range of like hosts. The narrowest match applies."""

    address: Prefix = Field(description="An address or a prefix.")
    name: str = Field(default="", description="Shown beside the address.")
    importance: Importance = Field(default="normal", description="Its weight in its subnet.")


class Subnet(Section):
    """A named subnet. Other hosts are grouped by /24, or by /64 in IPv6."""

    prefix: Prefix = Field(description="Its addresses. The narrowest match applies.")
    name: str = Field(default="", description="Shown beside the prefix.")
    area: str = Field(default="default", description="The area that it belongs to.")
    importance: Importance = Field(default="normal", description="Its weight in its area.")


class NetworkSettings(Section):
    """The network being defended. Only enforcing needs any of it."""

    home_networks: tuple[Prefix, ...] = Field(
        default=(),
        description="Your own prefixes. They mark incidents inbound, outbound or internal, "
        "and only traffic towards them is blocked.",
    )
    areas: dict[str, Importance] = Field(
        default={}, description='The importance of areas, such as `{ dmz = "high" }`.'
    )
    subnets: tuple[Subnet, ...] = ()
    assets: tuple[Asset, ...] = ()

    @model_validator(mode="after")
    def _names_agree(self) -> Self:
        if unused := self.areas.keys() - {"default", *(subnet.area for subnet in self.subnets)}:
            raise ValueError(f"no subnet belongs to the area {min(unused)!r}")
        for listed in ([a.address for a in self.assets], [s.prefix for s in self.subnets]):
            seen = set()
            for prefix in listed:
                if prefix in seen:
                    raise ValueError(f"{prefix} is listed twice")
                seen.add(prefix)
        return self
