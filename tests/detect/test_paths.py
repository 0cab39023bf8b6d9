import json
import shutil
import subprocess
import sys
from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from tests import scenes
from vedette.config.detection import DetectionSettings
from vedette.detect import paths
from vedette.detect.chain import AUDIT_EVERY, BENIGN, judge
from vedette.detect.feedback import Feedback
from vedette.detect.paths import FIREWALL, PathPolicy, chosen_policy
from vedette.errors import VedetteError
from vedette.learn.captures.examples import examples_of
from vedette.records.recordings import Recording
from vedette.records.taxonomy import DETECTED_FAMILIES, Family
from vedette.simulate.pcap import write_pcap
from vedette.simulate.scenarios import SCENARIOS, simulate

LEARNED = DetectionSettings(path="learned")


@cache
def windows():
    return np.concatenate([examples_of(simulate(name, 5)).features[-60:] for name in SCENARIOS])


def preferring(*values):
    """A policy that values the detectors, and last the firewall, the same way everywhere."""
    values = np.array(values, np.float32)
    return PathPolicy((), lambda rows: rows, lambda states: np.tile(values, (len(states), 1)))


HASTY = preferring(*range(FIREWALL + 1))


@pytest.mark.parametrize("policy", [HASTY, preferring(*[np.nan] * 8), preferring(*[-np.inf] * 8)])
def test_no_policy_clears_a_window_or_calls_it_unknown_unless_the_full_chain_does(policy):
    full, short = (judge(scenes.model(), windows(), one).families for one in (None, policy))
    for outcome in (BENIGN, FIREWALL):
        assert ((full == outcome) == (short == outcome)).all()


def test_a_path_is_recorded_in_order_and_does_not_depend_on_the_batch():
    whole = judge(scenes.model(), windows(), HASTY)
    # No audit adds to the path of a window that nothing claims.
    longest = int((whole.turns.max(axis=1) * (whole.families == BENIGN)).argmax())
    gate, *detectors, last = whole.path(longest)
    assert (gate, last) == ("gate", "firewall") and len(detectors) > 1
    assert detectors == sorted(detectors, key=DETECTED_FAMILIES.index, reverse=True)
    parts = [judge(scenes.model(), part, HASTY).turns for part in np.array_split(windows(), 9)]
    assert (np.concatenate(parts) == whole.turns).all()


def test_audits_expose_a_wild_detector_and_then_every_window_takes_the_full_chain():
    model, feedback = scenes.model(), Feedback()
    wild = {**model.scorers, "brute-force": lambda rows: np.full((len(rows), 2), 0.9, np.float32)}
    model = replace(model, scorers=wild)
    rows = np.concatenate([windows() * np.float32(1 + n * 1e-6) for n in range(3)])
    rows[:, :2] = np.tile(windows()[:, :2], (3, 1))
    full, first = judge(model, rows), judge(model, rows, HASTY, feedback)
    outbid = (full.scores[:, -1] > 0) & (full.families != FIREWALL - 1)
    assert 0 < (first.families == full.families)[outbid].mean() < 3 / AUDIT_EVERY
    assert not feedback.path_is_sound
    assert (judge(model, rows, HASTY, feedback).families == full.families).all()
    assert feedback.records[Family.BRUTE_FORCE].accuracy < 0.8


def test_conditions_show_a_slow_detector_and_the_operators_distrust():
    feedback = Feedback()
    feedback.note_costs(np.full(7, 100), dict.fromkeys(DETECTED_FAMILIES, 1.0) | {"scan": 8.0})
    feedback.trust = {Family.BOTNET: 0.5}
    assert feedback.conditions().tolist() == [1, 1, 1, 1, 0.5, 1, 1, 1, 1, 1, 1, 1, 8, 1]


def test_the_policy_that_ships_saves_calls_and_runs_without_pytorch(tmp_path):
    full, short = (judge(scenes.model(), windows(), one) for one in (None, chosen_policy(LEARNED)))
    assert np.isfinite(short.scores).sum() < 0.75 * np.isfinite(full.scores).sum()
    assert (short.families == full.families).mean() > 0.99

    mixed = Recording.merged([scenes.port_scan(), scenes.guessing(), scenes.syn_flood(2000)])
    write_pcap(mixed.packets, tmp_path / "mixed.pcap")
    (tmp_path / "v.toml").write_text('[detection]\npath = "learned"\n')
    code = "import sys; sys.modules['torch'] = None; from vedette.cli import main; main()"
    command = [sys.executable, "-c", code, "scan", "mixed.pcap", "--json", "--config", "v.toml"]
    found = json.loads(subprocess.check_output(command, cwd=tmp_path))["incidents"]
    assert {one["id"] for one in found} == {one.id for one in scenes.incidents_in(mixed)}
    assert all(one["path"][-1] == "firewall" and one["family"] in one["path"] for one in found)


def test_a_policy_for_other_columns_is_refused_unless_it_is_the_one_that_ships(
    tmp_path, monkeypatch
):
    stale = shutil.copytree(paths.DEFAULT_POLICY, tmp_path / "stale")
    manifest = json.loads((stale / "manifest.json").read_text())
    (stale / "manifest.json").write_text(json.dumps(manifest | {"columns": ["gone"]}))
    with pytest.raises(VedetteError, match="uses 'gone'"):
        chosen_policy(DetectionSettings(path="learned", path_policy=stale))
    monkeypatch.setattr(paths, "DEFAULT_POLICY", stale)
    assert chosen_policy(LEARNED) is None
