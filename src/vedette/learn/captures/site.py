"""Adapting a model to a user's own network."""

from vedette.errors import VedetteError
from vedette.learn import progress
from vedette.learn.captures import boosting, simulation
from vedette.learn.captures.boosting import Ensemble
from vedette.learn.captures.examples import Examples

_REHEARSAL_SIZE = 10
_WEIGHT = 30  # a user's captures count for as much as this many simulated recordings


def adapted(ensemble: Ensemble, examples: Examples, seed: int) -> Ensemble:
    """Add trees for the user's traffic, while simulated attacks keep the old knowledge in place."""
    if not len(examples):
        raise VedetteError(
            "nothing in these captures is busy or regular enough to be judged, so there is "
            "nothing to learn from them: the default model raises no alert on such traffic"
        )
    rehearsal = simulation.simulated_examples(simulation.plan(_REHEARSAL_SIZE))
    progress.begin("Adapting the model")
    weight = min(_WEIGHT * len(examples) ** -0.5, 3)
    return boosting.adapt(ensemble, examples.weighted(weight), rehearsal, seed)
