"""Settings of a live sensor."""

from pydantic import Field

from vedette.config.section import Section

NAME = r"^[A-Za-z0-9][A-Za-z0-9._-]{0,62}$"


class SensorSettings(Section):
    """How `vedette watch` names itself and captures."""

    name: str = Field(
        default="local", pattern=NAME, description="Each sensor sharing a database needs its own."
    )
    site: str = Field(
        default="local",
        pattern=NAME,
        description="Within one site, an address always means the same host.",
    )
    promiscuous: bool = Field(
        default=True, description="Capture frames addressed to other hosts too."
    )
    ring_megabytes: int = Field(
        default=64, ge=1, le=2048, description="The kernel's buffer for each interface."
    )
    queue_packets: int = Field(
        default=4_000_000,
        ge=10_000,
        le=100_000_000,
        description="Packets that may wait for detection, at 64 bytes each.",
    )
    silence_seconds: int = Field(
        default=120, ge=1, description="An interface with no packets for this long is a fault."
    )
