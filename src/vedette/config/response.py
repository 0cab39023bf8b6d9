"""Settings of the block policy."""

from typing import Self

from pydantic import Field, model_validator

from vedette.config.network import Prefix
from vedette.config.section import Section
from vedette.records.taxonomy import SUBTYPES, Family

TABLE_NAME = r"^vedette[a-z0-9_]{0,24}$"


class ResponseSettings(Section):
    """What is blocked, and for how long. Nothing is enforced without `--enforce`."""

    allow: tuple[Prefix, ...] = Field(
        default=(), description="Sources that are never blocked or limited."
    )
    alert_only: tuple[str, ...] = Field(
        default=("beacon-new-connections", "beacon-one-connection", "unknown"),
        description="Families and subtypes that are never blocked.",
    )
    block_home_addresses: bool = Field(
        default=False, description="Block attackers inside `home_networks` too."
    )
    min_confidence: float = Field(
        default=0.5, ge=0, le=1, description="Less certain incidents only alert."
    )
    block_seconds: int = Field(
        default=600, ge=1, le=31_536_000, description="The length of a first block."
    )
    repeat_factor: float = Field(
        default=4, ge=1, le=100, description="Each further offence multiplies the length by this."
    )
    max_block_seconds: int = Field(
        default=86_400, ge=1, le=31_536_000, description="The longest block."
    )
    offence_days: float = Field(
        default=7, ge=0, le=365, description="How long an offence is remembered after its block."
    )
    max_blocks: int = Field(
        default=10_000, ge=1, le=100_000, description="Active blocks. At the cap, none is added."
    )
    rate_limit: int = Field(
        default=0,
        ge=0,
        le=10_000_000,
        description="Packets a second to let through of a flood whose sources may be forged. "
        "It drops legitimate packets of the same kind too. 0 is off.",
    )
    rate_limit_seconds: int = Field(
        default=60, ge=1, le=3600, description="The length of a rate limit."
    )
    table: str = Field(
        default="vedette",
        pattern=TABLE_NAME,
        description="The nftables table. Each enforcing sensor on a host needs its own.",
    )

    @model_validator(mode="after")
    def _makes_sense(self) -> Self:
        if strange := set(self.alert_only) - {*SUBTYPES, *Family}:
            raise ValueError(f"alert_only: {min(strange)!r} is not a family or a subtype")
        if self.block_seconds > self.max_block_seconds:
            raise ValueError("block_seconds is more than max_block_seconds")
        return self
