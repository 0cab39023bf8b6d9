"""Making and judging the model that ships."""

from pathlib import Path

from vedette.learn import progress
from vedette.learn.captures import boosting, folders, heldout, simulation, trials
from vedette.learn.captures.corpus import read_corpus
from vedette.learn.captures.heldout import Figures
from vedette.learn.captures.recipe import Recipe

_RESERVE = 120  # rows of each recording


def _recipe(corpus: Path, size: int, seed: int) -> Recipe:
    progress.begin("Reading the corpus")
    captures = read_corpus(corpus)
    simulated = simulation.simulated_examples(simulation.plan(size), _RESERVE)
    progress.begin("Looking for hard cases")
    return Recipe(captures, boosting.with_hard_cases(simulated, seed), seed)


def train(corpus: Path, folder: Path, size: int, seed: int, *, force: bool) -> None:
    recipe = _recipe(corpus, size, seed)
    sources = dict(sorted((one.origin, one.licence) for one in recipe.corpus if one.teaches))
    facts = {"seed": seed, "simulated": simulation.plan(size), "sources": sources}
    folders.save(recipe.without(), folder, force=force, **facts)


def evaluate(corpus: Path, size: int, seed: int) -> Figures:
    recipe = _recipe(corpus, size, seed)
    whole = recipe.without()
    return {
        "held out": heldout.held_out(recipe),
        "beyond the training ranges": trials.beyond_the_ranges(whole.model(), size // 2),
        "family left out": trials.unknown_attacks(recipe, whole, max(size // 10, 1)),
    }
