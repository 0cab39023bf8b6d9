import numpy as np
import pytest

from tests import scenes
from vedette.detect.model import load_model
from vedette.errors import VedetteError
from vedette.learn.captures import boosting, folders, heldout, thresholds
from vedette.learn.captures.corpus import read_corpus
from vedette.learn.captures.mixing import mixed_into
from vedette.learn.captures.recipe import Recipe
from vedette.learn.captures.scoring import incidents_in
from vedette.learn.captures.simulation import plan, simulated_examples
from vedette.records.taxonomy import Family
from vedette.simulate.pcap import write_pcap
from vedette.simulate.scenarios import simulate

HEADER = "file family also_right grade subtype source victim attackers repo licence note"


@pytest.fixture(scope="module")
def recipe(tmp_path_factory):
    folder, rows = tmp_path_factory.mktemp("corpus"), [HEADER.split()]
    for seed, source in enumerate(("north", "south", "west")):
        scan, web = scenes.port_scan(300 + seed), simulate("browsing", 99 + seed)
        for name, recording, *labels in (
            (f"{source}-scan", scan, "scan", "", "clear", "portscan"),
            (f"{source}-web", web, "benign", "", "", ""),
        ):
            write_pcap(recording.packets, folder / f"{name}.pcap")
            rows.append([f"{name}.pcap", *labels, source, scenes.SERVER, scenes.SCANNER, *"---"])
    (folder / "MANIFEST.tsv").write_text("\n".join(map("\t".join, rows)))
    return Recipe(read_corpus(folder), simulated_examples(plan(3)), 0)


def test_a_held_out_model_never_sees_its_source(recipe, monkeypatch):
    assert [len({capture.source for capture in fold}) for fold in recipe.folds] == [1, 1, 1]
    seen, adapt = [], boosting.adapt

    def watched(base, real, *rest):
        seen.append(real.features[:, 2].tolist())
        return adapt(base, real, *rest)

    monkeypatch.setattr(boosting, "adapt", watched)
    recipe.without(0)
    own = set(recipe.real[0].features[:, 2].tolist())
    own -= {value for rows in recipe.real[1:] for value in rows.features[:, 2].tolist()}
    assert own
    assert len(seen) == 3
    assert not any(own & {*values} for values in seen)


def test_the_held_out_report_scores_every_capture_beside_the_baselines(recipe):
    figures = heldout.held_out(recipe)
    for design in ("model", "fixed thresholds", "lone flows"):
        assert (figures[design]["clear"], figures[design]["benign"]) == (3, 3)
        assert figures[design]["clear named"] >= 2
    assert figures["in 100 times the benign traffic"]["clear found"] == 3


def test_a_saved_model_scores_as_its_trees_do(recipe, tmp_path):
    folders.save(recipe.base, tmp_path / "model", force=False)
    saved, trees = load_model(tmp_path / "model"), recipe.base.model()
    features = recipe.simulated.features[::5]
    for stage in ("gate", "scan"):
        assert saved.score(stage, features) == pytest.approx(trees.score(stage, features), abs=1e-5)
    assert np.array_equal(saved.normal, trees.normal)
    assert np.array_equal(saved.landmarks.distances(features), trees.landmarks.distances(features))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "one column 'file'"),
        (HEADER.replace(" ", "\t"), "3 sources or more"),
        (HEADER.replace(" ", ","), "tab-separated"),
        (f"{HEADER}\na.pcap scan  obvious portscan north".replace(" ", "\t"), "clear or hard"),
        (f"{HEADER}\na.pcap benign".replace(" ", "\t"), "needs a source"),
    ],
)
def test_a_faulty_manifest_is_refused_with_its_cause(tmp_path, text, cause):
    (tmp_path / "MANIFEST.tsv").write_text(text)
    with pytest.raises(VedetteError, match=cause):
        read_corpus(tmp_path)


def test_thresholds_spend_the_budget_on_the_worst_captures():
    peaks = np.zeros((200, len(Family)), np.float32)
    peaks[:3, tuple(Family).index(Family.SCAN)] = 0.999, 0.99, 0.9
    assert 0.9 < thresholds.within_budget(list(peaks), 0.01)["scan"] < 0.99
    assert thresholds.within_budget(list(peaks), 0)["scan"] > 0.999


def test_mixing_keeps_the_attack_and_gives_its_hosts_other_traffic():
    attack, rng = scenes.port_scan(), np.random.default_rng(0)
    mixed = mixed_into(attack, [scenes.visits("198.51.100.99")], 20_000, rng)
    assert np.array_equal(mixed.packets[mixed.truth != 0], attack.packets)
    benign = mixed.packets[mixed.truth == 0]
    assert len(benign) >= 20_000
    assert attack.packets["dst_lo"][0] in benign["dst_lo"]


def test_the_model_that_ships_on_the_corpus(corpus):
    """It was trained on these, so this guards against breakage and says nothing of accuracy."""
    model, captures = scenes.model(), read_corpus(corpus / "captures")
    clear = [heldout.trial(model, one).outcome for one in captures if one.grade == "clear"]
    benign = [one for one in captures if not one.families]
    assert sum(outcome.named for outcome in clear) >= 42
    assert sum(bool(incidents_in(model, one.recording)[0]) for one in benign) <= 3
