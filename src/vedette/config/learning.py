"""Settings of learning from the operator."""

from pydantic import Field

from vedette.config.section import Section


class LearningSettings(Section):
    """What a false verdict silences, and how much a new model may lose."""

    silence_days: float = Field(
        default=30, gt=0, le=3650, description="How long a false verdict silences its behaviour."
    )
    silence_growth: float = Field(
        default=3,
        ge=1,
        le=1000,
        description="A silence breaks when the traffic is this many times what was judged.",
    )
    tolerated_loss: float = Field(
        default=0.01,
        ge=0,
        le=0.5,
        description="The share of the reference set's borderline attacks that a new model may "
        "lose. It may lose none of the plain ones.",
    )
