import json

import numpy as np
import pytest

import vedette as library
from tests import scenes
from vedette.records import packets as p
from vedette.records.recordings import Recording
from vedette.simulate import tcp
from vedette.simulate.dice import Dice
from vedette.simulate.labelling import labels_text
from vedette.simulate.pcap import write_pcap
from vedette.simulate.scenarios import EPOCH, labelled
from vedette.simulate.wire import Calls


def inventory(path, seed, network):
    """A harmless tool that asks every address in a subnet for one port, as a sweep does."""
    dice = Dice((seed, 1))
    hosts = scenes.number(network) + np.arange(1, 250)
    calls = Calls.of(dice, np.arange(249) / 20, scenes.number("10.0.0.5"), hosts, 9100)
    packets = tcp.probe(dice, calls, p.SYN, dice.chances(0.1, 249) * tcp.RESETS, header=40)
    write_pcap(Recording.merged([labelled(packets, "benign")]).shifted(EPOCH).packets, path)
    return path


@pytest.fixture
def attacks(tmp_path):
    recording = Recording.merged(
        [scenes.port_scan(), scenes.guessing(), scenes.syn_flood(after=300)]
    )
    write_pcap(recording.packets, tmp_path / "attacks.pcap")
    (tmp_path / "labels.csv").write_text(labels_text(recording))
    return tmp_path / "attacks.pcap", "--labels", tmp_path / "labels.csv"


def test_benign_captures_teach_a_model_that_keeps_its_knowledge(vedette, tmp_path, attacks):
    monday, tuesday = (inventory(tmp_path / f"{n}.pcap", n, f"10.0.{n}.0") for n in (1, 2))
    assert library.scan(tuesday).incidents
    done = vedette("train", monday, "--benign", "-o", tmp_path / "site")
    assert done.returncode == 0, done.stderr
    assert library.scan(tuesday, model=tmp_path / "site").incidents == []
    scores = json.loads(vedette("evaluate", tmp_path / "site", *attacks, "--json").stdout)
    assert [attack["named"] for attack in scores["attacks"]] == [True] * 3
    assert scores["f1"] > 0.9


def test_evaluate_counts_false_alerts_and_misses(vedette, tmp_path, attacks):
    scores = json.loads(vedette("evaluate", "default", attacks[0], "--benign", "--json").stdout)
    assert (len(scores["false_alerts"]), scores["f1"]) == (3, 0)
    assert scores["false_alarm_rate"] == pytest.approx(1 - scores["accuracy"])
    attacks[2].write_text("attackers,family\n192.0.2.200,scan\n")
    assert (
        "scan from 192.0.2.200 to anyone: missed" in vedette("evaluate", "default", *attacks).stdout
    )


def test_an_alert_on_a_benign_exception_is_false(vedette, attacks):
    rows = f",{scenes.SERVER},syn-flood\n{scenes.SCANNER},,benign\n"
    attacks[2].write_text(f"attackers,targets,family\n{rows}")
    scores = json.loads(vedette("evaluate", "default", *attacks, "--json").stdout)
    assert [scenes.SCANNER in evidence for evidence in scores["false_alerts"]] == [True]


def test_a_larger_incident_of_another_label_does_not_misname_an_attack(vedette, attacks):
    rows = f",{scenes.SERVER},syn-flood\n,{scenes.SERVER},guessing\n"
    attacks[2].write_text(f"attackers,targets,family\n{rows}")
    scores = json.loads(vedette("evaluate", "default", *attacks, "--json").stdout)
    assert [attack["verdict"] for attack in scores["attacks"]] == ["syn-flood", "guessing"]


def test_labels_that_match_nothing_do_not_teach_attacks_as_benign(vedette, tmp_path, attacks):
    attacks[2].write_text(attacks[2].read_text().replace(scenes.GUESSER, "192.0.2.200"))
    done = vedette("train", *attacks, "-o", tmp_path / "site")
    assert done.returncode == 1
    assert "192.0.2.200" in done.stderr
    assert not (tmp_path / "site").exists()


def test_swapped_columns_do_not_teach_attacks_as_benign(vedette, tmp_path, attacks):
    attacks[2].write_text(f"attackers,targets,family\n{scenes.SERVER},{scenes.SCANNER},scan\n")
    done = vedette("train", *attacks, "-o", tmp_path / "site")
    assert (done.returncode, "swapped" in done.stderr) == (1, True)


def test_options_for_tables_are_refused_with_captures(vedette, tmp_path, attacks):
    done = vedette("train", *attacks, "--method", "knn", "-o", tmp_path / "site")
    assert done.returncode == 2
    assert "--method is for tables" in done.stderr
