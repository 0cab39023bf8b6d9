"""The model that ships, on simulated traffic from seeds that it was not trained on."""

import json
import shutil

import pytest

from tests.scenes import incidents_in, port_scan
from vedette.detect.model import DEFAULT_MODEL, load_model
from vedette.errors import VedetteError
from vedette.records.recordings import family_of
from vedette.simulate.scenarios import ATTACKS, BENIGN, simulate

SEEDS = range(1 << 33, (1 << 33) + 6)


@pytest.mark.parametrize("name", ATTACKS)
def test_each_subtype_is_named(name):
    named = 0
    for seed in SEEDS:
        incidents = incidents_in(simulate(name, seed, clean=True))
        main = max(incidents, key=lambda incident: incident.packets, default=None)
        named += bool(main and main.family is family_of(name))
    assert named >= 4


def test_lookalikes_rarely_alert():
    alerting = [name for name in BENIGN for seed in SEEDS if incidents_in(simulate(name, seed))]
    assert len(alerting) <= 0.02 * len(BENIGN) * len(SEEDS), alerting


@pytest.mark.parametrize(("stage", "field"), [("gate", "columns"), ("scan.subtype", "classes")])
def test_a_manifest_that_does_not_fit_its_graphs_is_refused(tmp_path, stage, field):
    manifest = shutil.copytree(DEFAULT_MODEL, tmp_path / "model") / "manifest.json"
    facts = json.loads(manifest.read_text())
    facts["stages"][stage][field].pop()
    manifest.write_text(json.dumps(facts))
    with pytest.raises(VedetteError, match=field):
        incidents_in(port_scan(), judge=load_model(manifest.parent))
