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
    reference_size: int = Field(
        default=10,
        ge=1,
        le=200,
        description="Simulated recordings of the plainest scenario in the reference set, which "
        "holds about a hundred times as many in all. Learning rehearses as many others.",
    )


class Tuning(Section):
    """Hyper-parameters of the verdict policy."""

    learning_rate: float = Field(default=3e-3, ge=1e-5, le=0.1)
    hidden: int = Field(default=64, ge=4, le=512)
    batch_size: int = Field(default=256, ge=16, le=512)
    rounds: int = Field(default=150, ge=1, le=5000)
    entropy: float = Field(default=0.2, ge=0, le=2)  # the weight of its bonus at the start
    loss_cost: float = Field(default=2, ge=1, le=100)  # of a hidden attack; a false alert costs 1
