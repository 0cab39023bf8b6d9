import json
import subprocess
import sys
from ipaddress import ip_network

import polars as pl
import pytest
from typer.testing import CliRunner

from tests import scenes, wire
from tests.flow_tables import cic_flows, kdd_text, plain, saved
from vedette.cli.root import app
from vedette.errors import VedetteError
from vedette.learn.flow_labels import FlowLabeller
from vedette.records.labels import Label
from vedette.simulate.labelling import labels_text
from vedette.simulate.pcap import write_pcap


def run(*arguments, status=0):
    """In this process, which imports the training libraries only once."""
    done = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert done.exit_code == status, done.stderr
    return done


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    done = run("train", saved(plain(), folder / "flows.csv"), "-o", folder / "model")
    assert "Left out (identifier): src_ip." in done.stderr
    return folder / "model"


def test_evaluate_gives_json_and_a_page_where_names_stay_text(model, tmp_path):
    frame = plain(seed=7).with_columns(pl.col("Label").replace("PortScan", "<b>scan"))
    data, page = saved(frame, tmp_path / "<script>.csv"), tmp_path / "page.html"
    scores = json.loads(run("evaluate", model, data, "--json", "--report", page).stdout)
    assert min(scores["accuracy"], scores["f1"]) > 0.95 and scores["false_alarm_rate"] < 0.07
    assert scores["protocol"] == "separate-files"
    text = page.read_text()
    assert "&lt;script&gt;.csv" in text and "<script" not in text
    for title in ("Confusion", "Learning curve", "Feature ranking"):
        assert f'alt="{title}' in text


def test_predict_answers_every_row_in_order_with_no_training_library(model, tmp_path):
    frame = plain(50, seed=7).with_columns(
        pl.col("src_ip").shift(1, fill_value="=cmd()"),
        noise=pl.Series([None, float("inf"), *[7.0] * 48]),
    )
    frame = pl.concat([frame, frame[:3]])
    data = saved(frame.drop("Label"), tmp_path / "new.csv")
    command = [sys.executable, "-X", "importtime", "-m", "vedette", "predict", model, data]
    done = subprocess.run([*command, "-o", "-"], capture_output=True, check=True)
    verdicts = pl.read_csv(done.stdout)
    assert verdicts["src_ip"].to_list()[:3] == ["'=cmd()", *frame["src_ip"][1:3]]
    assert verdicts["subtype"].equals(frame["Label"].str.to_lowercase().str.replace(" ", "-"))
    assert not any(name in done.stderr for name in (b"sklearn", b"torch", b"lightgbm", b"numba"))


def test_a_closed_pipe_ends_quietly(model, tmp_path):
    data = saved(plain(40), tmp_path / "new.csv")
    command = [sys.executable, "-m", "vedette", "predict", model, data, "-o", "-"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert process.stderr.read() == b""


def test_outputs_are_replaced_only_by_force(model, tmp_path):
    data, output = saved(plain(40), tmp_path / "new.csv"), tmp_path / "out.parquet"
    output.write_text("mine")
    for arguments in (["predict", model, data, "-o", output], ["train", data, "-o", model]):
        with pytest.raises(VedetteError, match="--force"):
            run(*arguments)
    with pytest.raises(VedetteError, match="is an input"):
        run("predict", model, data, "-o", data, "--force")
    run("predict", model, data, "-o", output, "--force")
    assert pl.read_parquet(output).height == 40


@pytest.mark.parametrize(
    "options",
    ["--method magic", "--features 0", "--false-alarms 5", "--json", "--resample"],
)
def test_wrong_usage_is_status_2(options, tmp_path):
    run("train", "absent.csv", "-o", tmp_path / "model", *options.split(), status=2)


def test_captures_and_tables_are_not_confused(model, tmp_path):
    (capture := tmp_path / "in.pcap").write_bytes(wire.pcap(wire.conversation(3)))
    with pytest.raises(VedetteError, match=r"'table' model.*vedette predict"):
        run("scan", capture, "--model", model)
    with pytest.raises(VedetteError, match=r"is a capture.*--labels"):
        run("train", capture, "-o", tmp_path / "model")


def test_a_saved_agent_adapts(model, tmp_path):
    old = saved(
        plain(300).with_columns(pl.col("Label").replace("PortScan", "BENIGN")), tmp_path / "old.csv"
    )
    new, later = (saved(plain(3000, seed), tmp_path / f"{seed}.csv") for seed in (3, 5))
    run("train", old, "-o", tmp_path / "old", "--method", "ppo,tree")
    done = run("adapt", tmp_path / "old", new, "-o", tmp_path / "new", "--json")
    scores = json.loads(done.stdout)
    assert scores["frozen"]["accuracy"] < min(0.9, scores["adapting"]["accuracy"])
    scores = json.loads(run("evaluate", tmp_path / "new", new, later, "--json").stdout)
    assert scores["rows"] == 3000 and scores["accuracy"] > 0.97
    with pytest.raises(VedetteError, match="cannot learn from rewards"):
        run("adapt", model, new, "-o", tmp_path / "other")


def test_labelled_captures_become_a_table_to_train_on(tmp_path):
    capture, table = tmp_path / "attack.pcap", tmp_path / "flows.parquet"
    write_pcap((attack := scenes.guessing(200)).packets, capture)
    (tmp_path / "attack.labels.csv").write_text(labels_text(attack))
    write_pcap(scenes.visits("198.51.100.99", 200).packets, quiet := tmp_path / "quiet.pcap")
    done = run("flows", capture, quiet, "--labels", tmp_path / "attack.labels.csv", "-o", table)
    assert set(pl.read_parquet(table)["Label"]) == {"benign", "guessing"}
    assert "No flow" not in done.stderr
    done = run(
        "train", table, "-o", tmp_path / "m", "--method", "tree", "--split", "random", "--json"
    )
    assert "meter vedette" in done.stderr and json.loads(done.stdout)["accuracy"] > 0.95


def test_a_flow_takes_a_label_by_its_hosts_and_its_time():
    ends = [("192.0.2.1", "10.0.0.1"), ("10.0.0.1", "192.0.2.200"), ("192.0.3.1", "10.0.0.1")]
    ends += [("2001:db8::1", "2001:db8::2"), *[("192.0.2.1", "10.0.0.1")] * 2]
    frame = pl.DataFrame(ends, ["Src IP", "Dst IP"], orient="row").with_columns(
        Timestamp=pl.Series([10, 10, 10, 10, 1, 1]).cast(pl.Datetime("us")),
        **{"Flow Duration": pl.Series([0, 0, 0, 0, 9, 5])},
    )
    labeller = FlowLabeller(
        [
            Label("port-scan", (ip_network("192.0.2.0/24"),), start=10_000),
            Label("syn-flood", targets=(ip_network("2001:db8::2"),)),
            Label("botnet", (ip_network("203.0.113.9"),)),
        ]
    )
    found = labeller.labelled(frame)["Label"].to_list()
    assert found == ["port-scan", "port-scan", "benign", "syn-flood", "port-scan", "benign"]
    assert "No flow is labelled botnet" in labeller.summary()[1]


@pytest.mark.parametrize(
    ("paper", "row", "column", "claim"),
    [("edt-ppo", "EDT-PPO", "claimed", 0.9917), ("hierarchical", "claimed", "level 1", 0.82)],
)
def test_a_reproduction_shows_claim_measurement_and_baseline(paper, row, column, claim, tmp_path):
    (tmp_path / "notes.txt").write_text("Where these came from")
    with pytest.raises(VedetteError, match="holds no file of"):
        run("reproduce", paper, "--data", tmp_path)
    if paper == "edt-ppo":
        saved(cic_flows(300), tmp_path / "monday.csv")
        saved(cic_flows(200, 1, "2018"), tmp_path / "later.csv")
    else:
        (tmp_path / "KDDTrain+.txt").write_text(kdd_text(200))
        (tmp_path / "KDDTest+.txt").write_text(kdd_text(100, 1))
    done = run("reproduce", paper, "--data", tmp_path, "--quick", "--json")
    findings = json.loads(done.stdout)["findings"]
    rows, measured = findings[0]["rows"], "accuracy" if paper == "edt-ppo" else column
    assert len(findings) == (5 if paper == "edt-ppo" else 2)
    assert rows[row][column] == [claim] and rows["boosted (baseline)"][measured][0] > 0.9
    assert findings[0]["notes"][0].startswith("Protocol: ")
