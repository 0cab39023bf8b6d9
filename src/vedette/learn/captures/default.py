"""Making and judging the model that ships."""

from pathlib import Path

from vedette.learn import progress
from vedette.learn.captures import folders, heldout, simulation, trials
from vedette.learn.captures.corpus import read_corpus
from vedette.learn.captures.heldout import Figures
from vedette.learn.captures.recipe import Recipe


def _recipe(corpus: Path, size: int, seed: int) -> Recipe:
    progress.begin("Reading the corpus")
    captures = read_corpus(corpus)
    simulated = simulation.simulated_examples(simulation.plan(size))
    return Recipe(captures, simulated, seed)


def train(corpus: Path, folder: Path, size: int, seed: int, *, force: bool) -> None:
    recipe = _recipe(corpus, size, seed)
    sources = dict(sorted({capture.source: capture.credit for capture in recipe.corpus}.items()))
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
