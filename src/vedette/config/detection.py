"""Settings of the detection core."""

from pathlib import Path
from typing import Literal

from pydantic import Field

from vedette.config.section import Section


class DetectionSettings(Section):
    """The model, and the caps on what detection remembers."""

    model: Path | None = Field(
        default=None, description="A model folder to use instead of the one that ships."
    )
    path: Literal["full", "learned"] = Field(
        default="full",
        description="Whether a flagged window passes every detector that it is ripe for, or "
        "those that the path policy picks.",
    )
    path_policy: Path | None = Field(
        default=None,
        description="A folder made by `vedette learn-path`, instead of the policy that ships.",
    )
    max_connections: int = Field(
        default=750_000,
        ge=4096,
        le=50_000_000,
        description="Connections remembered. At the cap, the stalest half is forgotten.",
    )
    max_windows: int = Field(
        default=1_000_000,
        ge=4096,
        le=20_000_000,
        description="Behaviour windows remembered. At the cap, the stalest half is forgotten.",
    )
