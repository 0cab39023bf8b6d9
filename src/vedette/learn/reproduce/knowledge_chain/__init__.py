"""The paper "An Intelligent Security Service Optimization Method Based on Knowledge Base".

The paper's data is not public. Everything is trained on the simulator, and tested on other seeds
of it and, where `--data` holds them, on real captures and CIC-DDoS2019.
"""

import time
from collections.abc import Iterator
from itertools import islice

from vedette.config.learning import LearningSettings
from vedette.detect.model import load_model
from vedette.errors import VedetteError
from vedette.learn import progress
from vedette.learn.captures.corpus import Capture, read_corpus
from vedette.learn.loop.teaching import Teacher
from vedette.learn.loop.traffic import Use, simulated
from vedette.learn.reproduce import Finding, Study
from vedette.learn.reproduce.knowledge_chain import habits, paths, selection, verdicts

_HABITS, _MOST_ROUNDS = 16, 300
_QUICK_CAPTURES = 25  # one in so many


def run(study: Study) -> Iterator[Finding]:
    model, corpus, settings = load_model(), _captures(study), LearningSettings()
    size = 1 if study.quick else settings.reference_size
    began = time.perf_counter()
    rehearsal = simulated(Use.REHEARSAL, size)
    simulating = time.perf_counter() - began
    unseen = simulated(Use.TESTING, size)
    yield from paths.compare(model, corpus, (rehearsal, simulating), unseen, study)
    yield from selection.compare(rehearsal, unseen, study)

    progress.begin("Looking for harmless traffic that trips the model")
    tripping = habits.tripping_habits(model, Use.TESTING, _MOST_ROUNDS)
    recorded = (habits.RecordedHabit(c.name, c.recording) for c in corpus if not c.families)
    kinds: dict[str, list[habits.Habit]] = {
        "simulated": list(islice(tripping, 1 if study.quick else _HABITS)),
        "real": [habit for habit in recorded if habits.trips(model, habit)],
    }
    clear = [c for c in corpus if c.grade == "clear" and verdicts.is_found(model, c)]
    reference = simulated(Use.REFERENCE, size)
    teacher = Teacher(model, rehearsal, reference, settings.tolerated_loss, seed=study.seeds[0])
    yield verdicts.operators(verdicts.Trial(teacher, clear, unseen), kinds, study.quick)


def _captures(study: Study) -> list[Capture]:
    """A corpus is known by its manifest, in one of the folders or just below."""
    progress.begin("Reading the captures")
    for folder in study.data:
        if not folder.exists():
            raise VedetteError(f"{folder} does not exist")
        for manifest in (*folder.glob("MANIFEST.tsv"), *sorted(folder.glob("*/MANIFEST.tsv"))):
            with manifest.open("rb") as file:
                if b"\tattackers" in file.readline(4096):
                    return read_corpus(manifest.parent)[:: _QUICK_CAPTURES if study.quick else 1]
    return []
