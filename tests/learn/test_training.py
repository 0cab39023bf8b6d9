import json

import numpy as np
import polars as pl
import pytest
from sklearn.base import clone

from tests.flow_tables import cic_flows, kdd_text, measures, plain, saved
from vedette.detect.folder import load_graph
from vedette.errors import VedetteError
from vedette.learn import Recipe, TableModel, evaluate, make_classifier, read_table, train
from vedette.learn.choices import Method, Split
from vedette.learn.encoding import row_hashes
from vedette.learn.export import to_graph
from vedette.learn.metrics import score_detection, score_naming, wilson
from vedette.learn.reproduce.datasets import shortened
from vedette.learn.splits import random_split, time_split
from vedette.learn.thresholds import attack_scores
from vedette.learn.training import hold_back

TREE = Recipe([Method.TREE])


@pytest.fixture
def table_of(tmp_path):
    return lambda frame, name="t.csv": read_table(saved(frame, tmp_path / name))


@pytest.mark.filterwarnings("ignore:Maximum|lbfgs")
@pytest.mark.parametrize("method", [method for method in Method if method != Method.EDT_PPO])
def test_a_saved_graph_gives_its_estimators_labels(method):
    kinds, rows = measures(2400, 7)
    rows[1400:] = np.sqrt(rows[:1000] * rows[400:1400])  # between the classes, near boundaries
    rows, model = np.float32(rows), shortened(make_classifier(method))
    if method == Method.LSTM:
        model.set_params(samples=8000, learning_rate=0.01)
    for labels in (kinds, np.minimum(kinds, 1)):
        fitted = clone(model).fit(rows[:400], labels[:400])
        found, scores = load_graph(to_graph(fitted, 7), method).run(None, {"rows": rows[400:]})
        assert (found == fitted.predict(rows[400:])).mean() >= 0.999
        assert (found == labels[400:])[:1000].mean() > 0.9
    # A detector is used by its scores, not by its labels.
    assert (np.abs(scores[:, 1] - attack_scores(fitted, rows[400:])) < 1e-3).mean() >= 0.999


def test_duplicates_never_straddle_a_split(table_of):
    frame = plain(200).sample(600, with_replacement=True, seed=0)
    table = table_of(frame.with_row_index("n"))
    training, test = (half.without({"n": ""}) for half in hold_back(table, Split.RANDOM, TREE))
    assert len(training) + len(test) == 600 and 120 < len(test) < 240
    assert not np.isin(row_hashes(test.features), row_hashes(training.features)).any()


def test_each_subtype_is_split_in_proportion(table_of):
    table = table_of(plain(400))
    held = table.subtypes.gather(random_split(table)[1])
    for name, count in table.subtypes.value_counts().iter_rows():
        assert abs((held == name).sum() - 0.3 * count) <= 1


def test_a_split_by_time_reads_cic_afternoons(table_of):
    times = [f"7/7/2017 {hour}:00" for hour in (3, 9, 10, 11, 12, 1, 2, 4, 9, 10)]
    table = table_of(cic_flows(10).with_columns(Timestamp=pl.Series(times)))
    assert time_split(table)[1].tolist() == [0, 6, 7]
    with pytest.raises(VedetteError, match="needs one of the columns"):
        time_split(table_of(plain(10)))


def test_the_protocol_is_named_and_training_rows_are_left_out(table_of):
    table = table_of(plain(300))
    model = train(hold_back(table, Split.RANDOM, TREE)[0], TREE, Split.RANDOM)
    result = evaluate(model, table)
    assert (result.protocol, result.rows, result.accuracy) == ("random", 90, 1)
    assert evaluate(train(table, TREE), table).protocol == "training-rows"
    assert evaluate(model, table_of(plain(50, seed=5), "new.csv")).protocol == "separate-files"


def test_an_official_split_is_scored_whole_with_its_unseen_types(tmp_path):
    text = kdd_text(200)
    known = "".join(line for line in text.splitlines(keepends=True) if "satan" not in line)
    (tmp_path / "KDDTrain+.txt").write_text(known)
    (tmp_path / "KDDTest+.txt").write_text(text)
    model = train(read_table(tmp_path / "KDDTrain+.txt"), TREE)
    result = evaluate(model, model.read(tmp_path / "KDDTest+.txt"))
    assert (result.protocol, result.rows, result.unseen_recall) == ("official", 200, 0)


def test_another_meter_is_refused_for_verdicts_and_named_in_scores(table_of):
    model = train(table_of(cic_flows()), TREE)
    other = table_of(cic_flows(100, 1, "corrected"))
    with pytest.raises(VedetteError, match=r"meter cic-2017.*cic-corrected.*--meter"):
        model.predict(other)
    result = evaluate(model, other)
    assert result.protocol == "cross-data-set"
    assert "7 shared columns mean something else" in result.notes[0]
    assert len(model.predict(table_of(cic_flows(100, 1, "2018")))) == 100


def test_the_papers_steps_are_recorded(table_of):
    table = table_of(plain().with_columns(twice=2 * pl.col("rate")))
    methods = [Method.NAIVE_BAYES, Method.TREE, Method.KNN]
    model = train(table, Recipe(methods, "fisher", 3, 0.05, correlation=0.99, resample=True))
    assert [column.name for column in model.manifest.columns] == ["rate", "idle", "ports"]
    assert model.manifest.left_out["twice"] == "correlated above 0.99 with another"
    assert any("learnt from a sample" in note for note in model.manifest.notes)
    assert model.manifest.agreement == 1
    assert evaluate(model, table_of(plain(seed=3))).attack_subtypes.accuracy == 1


@pytest.mark.parametrize(
    ("labels", "cause"),
    [
        (["good", "bad"] * 20, "--benign-label"),
        (["benign"] * 38 + ["dos"] * 2, "has 38 and 2"),
        ([None] * 40, "--label"),
    ],
)
def test_labels_that_cannot_be_learnt_are_refused(labels, cause, table_of):
    with pytest.raises(VedetteError, match=cause):
        train(table_of(plain(40).with_columns(Label=pl.Series(labels, dtype=pl.String))))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda fields: fields.update(format=2), "upgrade"),
        (lambda fields: fields.update(threshold="high"), "threshold"),
        (lambda fields: fields["columns"].pop(), "does not fit its manifest"),
        (lambda fields: fields["compared"].update(rate=False), "not among those"),
        (lambda fields: fields.update(compared={}), "not among those"),
        (lambda fields: fields.update(methods=[]), "methods"),
        (lambda fields: fields["subtypes"].pop(), "lacks some of its subtypes"),
        (lambda fields: fields.update(namers={"0": "../x"}), "does not list"),
        (lambda fields: fields["files"].update({"detector.onnx": "0"}), "SHA-256"),
    ],
)
def test_a_damaged_model_is_refused_by_name(change, cause, table_of, tmp_path):
    table = table_of(plain(100))
    train(table, TREE).save(folder := tmp_path / "mine")
    change(fields := json.loads((folder / "manifest.json").read_text()))
    (folder / "manifest.json").write_text(json.dumps(fields))
    with pytest.raises(VedetteError, match=f"mine.*{cause}"):
        TableModel.load(folder).predict(table)


def test_figures_match_those_worked_by_hand():
    scores = score_detection([1] * 10 + [0] * 40, [1] * 8 + [0] * 38 + [1] * 4)
    assert (scores.accuracy, scores.recall, scores.false_alarm_rate) == (0.88, 0.8, 0.1)
    assert (scores.precision, scores.f1) == pytest.approx((8 / 12, 16 / 22))
    assert wilson(8, 10) == pytest.approx((0.4902, 0.9433), abs=1e-4)
    assert score_naming(list("aabb"), list("aabc")).macro_f1 == pytest.approx((1 + 2 / 3) / 2)
    assert score_detection([1, 1], [1, 0]).false_alarm_rate is None


def test_a_perfect_score_on_few_rows_is_not_certain():
    truth = [0, 1] * 10
    for scores in (score_detection(truth, truth), score_naming(truth, truth)):
        for name, (low, high) in scores.intervals.items():
            assert 0.1 < high - low < 0.3, name


def test_names_stay_right_when_duplicates_outvote_a_whole_type(table_of):
    frame = plain()
    twins = [frame[:1].with_columns(Label=pl.lit("Aardvark")), frame, frame[:1]]
    unnamed = frame[1:].with_columns(pl.col("Label").replace("PortScan", "anomaly"))
    model = train(table_of(pl.concat([unnamed, *twins])), TREE)
    assert model.manifest.subtypes == ["benign", "dos-hulk", "dos-slowloris", "portscan"]
    table = table_of(plain(seed=3))
    assert (model.predict(table)["subtype"] == table.subtypes).mean() > 0.97


@pytest.mark.parametrize("method", [Method.SVM, Method.KNN, Method.BOOSTED])
def test_any_method_takes_a_false_alarm_budget(method, table_of):
    model = train(table_of(plain()), Recipe([method], false_alarms=0.02))
    assert model.manifest.held_out.false_alarm_rate <= 0.02
    assert evaluate(model, table_of(plain(seed=3))).accuracy > 0.95


@pytest.mark.parametrize("seed", range(5))
def test_the_default_learns_a_small_narrow_table(seed, table_of):
    table = table_of(plain(seed=seed))
    training, test = map(table.take, random_split(table))
    assert evaluate(train(training), test).accuracy > 0.97
