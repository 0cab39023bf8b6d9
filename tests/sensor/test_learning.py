"""A running sensor, and the commands that an operator gives beside it."""

import json
import shutil
import signal
from contextlib import closing

import pytest
from typer.testing import CliRunner

from tests import scenes
from tests.lab import wait_for
from tests.sensors import pcap_of, piped
from vedette.cli.root import app
from vedette.config.knowledge import KnowledgeSettings
from vedette.detect.model import DEFAULT_MODEL
from vedette.errors import VedetteError
from vedette.knowledge import versions
from vedette.knowledge.database import Database
from vedette.knowledge.schema import Origin
from vedette.knowledge.state import StateFolder
from vedette.sensor.learning import fingerprint


@pytest.fixture
def run(tmp_path):
    def command(*words, status=0):
        arguments = [*map(str, words), "--state", str(tmp_path / "state")]
        result = CliRunner().invoke(app, arguments, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return json.loads(result.stdout) if "--json" in words else result.output

    return command


def promote(state, number, base):
    folder = StateFolder(state)
    shutil.copytree(DEFAULT_MODEL, versions.version_folder(folder, number))
    version = versions.Version(number, 0, base, "a copy", "", "ann", {}, True, number)
    database = Database.of(folder, KnowledgeSettings())
    with closing(database), database.transaction(write=True) as connection:
        versions.record_version(connection, Origin("local", "local"), version)


def heard(sensor, words):
    return any(words.encode() in line for line in sensor.process.stderr)


def test_a_false_verdict_lifts_and_silences_and_a_new_model_loses_no_packet(tmp_path, run):
    first, second, more = (scenes.guessing(n, after=at) for n, at in ((60, 0), (60, 5000), (60, 0)))
    with piped(tmp_path / "state") as sensor:
        sensor.await_start()
        sensor.feed(pcap_of(first))
        (block,) = wait_for(lambda: run("blocks", "--json"))
        wait_for(lambda: sensor.folder.read_status().risk > 0)
        said = run("verdict", block["incident"][:6].upper(), "False", "--note", "our audit")
        assert f"Lifted {block['id']}" in said and "Silence 1 holds back guessing" in said
        assert run("blocks", "--json") == []

        promote(tmp_path / "state", 1, fingerprint(scenes.model()))
        assert heard(sensor, "using model version 1")  # so it has seen the silence too
        sensor.feed(pcap_of(second))
        held = lambda: {m["incident"] for m in run("silences", 1, "--json")["held_back"]}  # noqa: E731
        wait_for(lambda: held() - {block["incident"]})
        wait_for(lambda: sensor.folder.read_status().risk < 0.01)
        assert sensor.ids() == {block["incident"]}

        assert "Revoked silence 1" in run("silences", "--revoke", 1)
        assert run("rollback") == "Version 0 is in use.\n"
        assert heard(sensor, "using model version 0")
        sensor.feed(pcap_of(more.shifted(10_000 * 10**9)))
        wait_for(lambda: len(sensor.ids()) > 1)

        promote(tmp_path / "state", 2, "another model")
        wait_for(lambda: "learning" in sensor.faults())
        sent = sum(len(one.packets) for one in (first, second, more))
        wait_for(lambda: sensor.folder.read_status().links[0].packets == sent)
        assert sensor.end(signal.SIGTERM) == 0
    assert sensor.folder.read_status().links[0].dropped == 0
    assert "our audit" in run("verdicts") and "revoked" in run("silences", "--all")
    assert [(v["number"], v["active"]) for v in run("models", "--json")] == [(2, True), (1, False)]


def test_mistaken_commands_are_refused_and_change_nothing(tmp_path, run):
    (tmp_path / "scan.pcap").write_bytes(pcap_of(scenes.port_scan()))
    run("scan", tmp_path / "scan.pcap")
    miss = ("missed", "--family", "scan", "--since", "1h")
    for words, message in (
        (("verdict", "", "true"), "it is empty"),
        (("verdict", "ab", "maybe"), "maybe"),
        (("verdict", "ab", "false", "--family", "scan"), "has no family"),
        (("verdict", "ab", "true", "--family", "worm"), "'worm' is not one of"),
        (miss, "give --attacker"),
        ((*miss, "--attacker", "10.0.0.0/8"), "not a prefix"),
        ((*miss, "--target", "10.0.0.1", "--until", "2h"), "earlier than --until"),
        (("learn", "--tuning", '{"rate": 1}'), "rate"),
    ):
        assert message in run(*words, status=2)
    for words, message in (
        (("verdict", "zz", "true"), "no incident zz"),
        (("silences", 9), "no silence 9"),
        (("rollback", 9), "no version 9"),
    ):
        with pytest.raises(VedetteError, match=message):
            run(*words)
    assert run("verdicts", "--json") == []

    promote(tmp_path / "state", 1, "")
    run("rollback", 0)
    (tmp_path / "state/models/1/gate.onnx").write_bytes(b"damaged")
    with pytest.raises(VedetteError, match=r"gate\.onnx is damaged"):
        run("rollback", 1)
    assert not run("models", "--json")[0]["active"]
