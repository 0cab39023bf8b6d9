"""Settings of the flow meter."""

from pydantic import Field

from vedette.config.section import Section


class FlowSettings(Section):
    """How `vedette flows` cuts packets into flows. The timeouts default to CICFlowMeter's."""

    timeout: float = Field(
        default=120,
        ge=0.001,
        le=31 * 86_400,
        description="Seconds from a flow's first packet, after which a packet starts another flow.",
    )
    activity_timeout: float = Field(
        default=5,
        ge=0.001,
        le=31 * 86_400,
        description="Seconds of silence that end an active period and count as idle.",
    )
    max_flows: int = Field(
        default=1_000_000,
        ge=16,
        le=30_000_000,
        description="Flows open at once. At the cap, the oldest is closed early and marked.",
    )
