"""`watch -`, `scan --state` and the commands that read what they leave."""

import json
import os
import shutil
import signal
import socket
import sqlite3
import subprocess
import sys
from contextlib import closing, suppress

import pytest
from typer.testing import CliRunner

from tests import scenes
from tests.lab import HOME, wait_for
from tests.sensors import attacks, pcap_of, piped
from vedette.cli.root import app
from vedette.errors import VedetteError
from vedette.knowledge.state import StateFolder
from vedette.records.incidents import Phase
from vedette.records.recordings import Recording
from vedette.sensor import storing


def run(*words, status=0):
    done = CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)
    assert done.exit_code == status, done.output
    return done.output


def ask(*words):
    return json.loads(run(*words, "--json"))


@pytest.fixture(scope="module")
def scanned(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scanned")
    story = [scenes.port_scan(), scenes.guessing(after=60), scenes.syn_flood(after=300)]
    (folder / "a.pcap").write_bytes(pcap_of(Recording.merged(story)))
    asset = f'assets = [{{ address = "{scenes.SERVER}", name = "[bold]shop" }}]'
    (folder / "c.toml").write_text(HOME + asset)
    for _ in range(2):  # the second adds no incident
        run("scan", folder / "a.pcap", "--state", folder / "state", "--config", folder / "c.toml")
    return "--state", folder / "state"


@pytest.mark.parametrize(
    ("options", "subtypes"),
    [
        ((), ["syn-flood", "guessing", "port-scan"]),
        (("--family", "scan"), ["port-scan"]),
        (("--attacker", scenes.GUESSER), ["guessing"]),
        (("--since", "2026-01-01 00:04:00 UTC", "--direction", "inbound"), ["syn-flood"]),
        (("--until", "2026-01-01T01:00:30+01:00", "--target", "192.0.2.0/24"), ["port-scan"]),
        (("--family", "SYN flood", "--severity", "HIGH", "--sensor", "local/local"), ["syn-flood"]),
        (("--sensor", "elsewhere/local"), []),
        (("--open",), []),
    ],
)
def test_incidents_are_filtered(scanned, options, subtypes):
    assert [found["subtype"] for found in ask("incidents", *scanned, *options)] == subtypes


@pytest.mark.parametrize("option", ["--family", "--since", "--host", "--severity", "--direction"])
def test_a_senseless_filter_is_wrong_usage(scanned, option):
    assert "'nonsense'" in run("incidents", *scanned, option, "nonsense", status=2)


def test_a_traffic_number_joins_behaviour_result_and_cost_to_an_incident(scanned):
    (listed,) = ask("incidents", *scanned, "--family", "syn-flood")
    full = ask("incidents", listed["id"][:6].upper(), *scanned)
    window = full["windows"][0]
    number, used = window["traffic_number"], window["resources"]
    assert number in full["traffic_numbers"] and window["verdict"] == "network-ddos"
    assert window["feature.connection_rate"] > 100 and full["samples"]
    assert used["first_number"] <= number <= used["last_number"]
    assert (used["packets"], used["span"]) == (5000, 10) and used["seconds"]["gate"] > 0
    assert str(number) in run("incidents", listed["id"], *scanned)
    with pytest.raises(VedetteError, match="no incident ffffff"):
        run("incidents", "ffffff", *scanned)


def test_risk_shows_its_parts_and_its_history(scanned):
    ((host,),) = (picture["hosts"] for picture in ask("risk", *scanned))
    assert [part["name"] for part in host["parts"]] == ["network-ddos", "brute-force", "scan"]
    assert f"{scenes.SERVER} ([bold]shop)" in run("risk", *scanned)
    values = [change["value"] for change in ask("risk", f"{scenes.SERVER}/32", *scanned)]
    assert ask("risk", "--sensor", "local/local", *scanned) == ask("risk", *scanned)
    assert values[0] < 0.2 < 0.7 < values[-1] == host["value"]
    assert sum(ask("risk", "--weights")["danger"]["weights"].values()) == pytest.approx(1)


def test_contradictory_judgements_stop_a_scan_before_it_stores_anything(scanned, tmp_path):
    (tmp_path / "c.toml").write_text(
        "[risk.importance]\ncritical = {high = 9}\nhigh = {normal = 9}\n"
        "normal = {critical = 9, low = 2}"
    )
    capture = scanned[1].with_name("a.pcap")
    for words in (("config",), ("scan", capture, "--state", tmp_path / "new", "--config")):
        with pytest.raises(VedetteError, match="fits worst"):
            run(*words, tmp_path / "c.toml")
    assert not (tmp_path / "new").exists()


def test_a_piped_sensor_from_start_to_stop(tmp_path, monkeypatch):
    state = ("--state", tmp_path / "state")
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(str(tmp_path / "notify"))
        systemd.settimeout(60)
        monkeypatch.setenv("NOTIFY_SOCKET", str(tmp_path / "notify"))
        with piped(state[1], "--eve", tmp_path / "eve.json") as sensor:
            sensor.await_start()
            assert systemd.recv(100) == b"READY=1\nWATCHDOG=1"
            sensor.feed(attacks(0, 2))
            wait_for(lambda: len(ask("blocks", *state)) == 2)
            assert "healthy" in run("status", "--check", *state)
            assert "not enforced" in run("blocks", *state)
            assert scenes.GUESSER in run("unblock", scenes.GUESSER, *state)
            assert sensor.end(signal.SIGTERM) == 0
    lines = (tmp_path / "eve.json").read_text().splitlines()
    assert list(map(json.loads, lines)) == sensor.announced and len(sensor.ids()) == 4
    assert "not running" in run("status", "--check", *state, status=1)
    assert "present risk is unknown" in run("risk", *state)
    run("unblock", "--all", *state)
    assert [block["state"] for block in ask("blocks", "--all", *state)] == ["lifted"] * 2
    assert not any(path.stat().st_mode & 0o077 for path in [state[1], *state[1].rglob("*")])


def test_a_sensor_leaves_a_later_releases_folder_untouched(scanned, tmp_path, vedette):
    folder = StateFolder(tmp_path)
    with folder.held():
        folder.database.write_bytes(StateFolder(scanned[1]).database.read_bytes())
    with closing(sqlite3.connect(folder.database)) as connection, connection:
        connection.execute("UPDATE schema_version SET version_num = '9999'")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    done = vedette("watch", "-", "--state", tmp_path, input="")
    assert done.returncode == 1 and "from a later Vedette" in done.stderr
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.parametrize("command", ["incidents", "risk"])
def test_an_argument_that_is_not_text_is_not_blamed_on_the_database(scanned, command):
    with pytest.raises(VedetteError, match="is not UTF-8 text"):
        run(command, os.fsdecode(b"\xff"), *scanned)


@pytest.mark.parametrize("command", ["silences", "verdicts", "scan"])
def test_an_unreadable_verdict_names_the_database(scanned, tmp_path, command):
    state = "--state", shutil.copytree(scanned[1], tmp_path / "state")
    run("verdict", ask("incidents", *state)[0]["id"], "false", *state)
    with closing(sqlite3.connect(StateFolder(state[1]).database)) as connection:
        connection.executescript(
            "UPDATE silences SET behaviour = '{'; UPDATE verdicts SET behaviour = '{'"
        )
    captures = [scanned[1].with_name("a.pcap")] * (command == "scan")
    with pytest.raises(VedetteError, match=r"knowledge\.sqlite is damaged"):
        run(command, *captures, *state)


def test_damaged_windows_and_a_damaged_status_are_named(scanned, tmp_path):
    folder = StateFolder(shutil.copytree(scanned[1], tmp_path / "state"))
    for path in folder.windows.glob("flagged/*"):
        with path.open("r+b") as file:
            file.write(b"\xff" * 3000)  # the footer stays whole
    id = ask("incidents", *scanned)[0]["id"]
    with pytest.raises(VedetteError, match="windows-1 is damaged"):
        run("verdict", id, "true", "--state", folder.path)
    folder.status.write_text("{")
    with pytest.raises(VedetteError, match=r"status-1\.json is damaged"):
        run("status", "--state", folder.path)


def test_an_interrupted_scan_leaves_no_incident_open(scanned, tmp_path, monkeypatch):
    keep = storing._Store.keep

    def interrupted(store, findings):
        findings.events = [event for event in findings.events if event.phase is not Phase.END]
        keep(store, findings)
        if store.sieve.open:
            raise KeyboardInterrupt

    monkeypatch.setattr(storing, "_EVENTS_AT_ONCE", 1)
    monkeypatch.setattr(storing._Store, "keep", interrupted)
    run("scan", scanned[1].with_name("a.pcap"), "--state", tmp_path, status=130)
    assert {found["open"] for found in ask("incidents", "--state", tmp_path)} == {False}


def test_a_sensor_stops_when_nothing_reads_its_output(tmp_path):
    command = [sys.executable, "-m", "vedette", "watch", "-", "--state", tmp_path]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command, bufsize=0, **pipes) as sensor:
        sensor.stdout.close()
        with suppress(BrokenPipeError):
            sensor.stdin.write(attacks(0, 1))  # and it stays open
        assert sensor.wait(120) == 0
        assert b"standard output" not in sensor.stderr.read()
    assert {found["open"] for found in ask("incidents", "--state", tmp_path)} == {False}
