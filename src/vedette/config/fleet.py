"""Settings of a fleet: `[fleet]` on its sensors, and `[centre]` at its centre."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from vedette.config.endpoints import split_endpoint
from vedette.config.network import Importance
from vedette.config.section import Section

PORT = 4222


def host_and_port(text: str) -> str:
    """Give HOST:PORT, with the usual port if there is none."""
    host, port = split_endpoint(text, PORT)
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


Address = Annotated[str, AfterValidator(host_and_port)]


class FleetSettings(Section):
    """How a sensor takes part in a fleet, and how far the centre may steer it."""

    enrolment: Path | None = Field(
        default=None, description="The file from `vedette centre enrol`. `--fleet` overrides it."
    )
    spool_megabytes: float = Field(
        default=256,
        ge=0.1,
        description="What may wait on disk while the centre is out of reach. It takes at most a "
        "quarter of `knowledge.max_megabytes`.",
    )
    follow_defence: bool = Field(
        default=True, description="Block for longer when the fleet's risk is high."
    )
    lowest_confidence: float | None = Field(
        default=None,
        ge=0,
        le=1,
        description="How far the centre may lower `response.min_confidence`. Unset, not at all.",
    )
    follow_models: bool = Field(
        default=True, description="Run the models that the centre signs and publishes."
    )
    follow_training: bool = Field(
        default=True, description="Retrain on the centre's schedule, given the `train` extra."
    )


class CentreSettings(Section):
    """The monitoring centre."""

    addresses: tuple[Address, ...] = Field(
        default=(f"localhost:{PORT}",),
        min_length=1,
        description="Where sensors reach the broker, or each server of a cluster.",
    )
    listen: Address | None = Field(
        default=None,
        description="Where the centre's own `nats-server` listens. Unset, none is started.",
    )
    replicas: int = Field(
        default=1, ge=1, le=5, description="Copies of each message, in a cluster of brokers."
    )
    queue_megabytes: int = Field(
        default=2000,
        ge=16,
        description="What may wait in the broker. When it is full, sensors keep to their spools.",
    )
    certificate_days: float = Field(
        default=365,
        gt=0,
        le=3650,
        description="The life of a certificate. It is renewed when a third of that is left.",
    )
    sites: dict[str, Importance] = Field(
        default={}, description='The importance of sites, such as `{ paris = "high" }`.'
    )
    raised_risk: float = Field(
        default=0.5, gt=0, le=1, description="The fleet's risk at which the defence is raised."
    )
    high_risk: float = Field(
        default=0.75, gt=0, le=1, description="The fleet's risk at which the defence is high."
    )
    attacker_hours: float = Field(
        default=4, ge=0, le=168, description="How long a proven attacker stays known to sensors."
    )
    sweep_hosts: int = Field(
        default=20,
        ge=4,
        description="Hosts that one source must try in vain within an hour, across sensors, "
        "to make a sweep.",
    )
    retrain_hours: float = Field(
        default=0, ge=0, le=8760, description="The time between rounds of retraining. 0 is never."
    )
    sharing: Literal["error", "accuracy", "off"] = Field(
        default="error",
        description="Hyper-parameters are shared when they give 10% less `error` than the "
        "record, or 10% more `accuracy`.",
    )

    @model_validator(mode="after")
    def _levels_rise(self) -> Self:
        if self.raised_risk > self.high_risk:
            raise ValueError("raised_risk is more than high_risk")
        return self
