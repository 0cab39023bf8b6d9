import json
import shutil
import subprocess

import pytest

import vedette as library
from tests import scenes
from vedette.records.recordings import Recording
from vedette.simulate.pcap import write_pcap


@pytest.fixture(scope="module")
def traffic():
    visits = scenes.visits("198.51.100.99")
    return Recording.merged([visits, scenes.port_scan(after=3), scenes.guessing(after=10)])


@pytest.fixture(scope="module")
def capture(tmp_path_factory, traffic):
    path = tmp_path_factory.mktemp("scan") / "attacks.pcap"
    write_pcap(traffic.packets, path)
    return path


def test_the_summary_says_what_was_read_and_what_happened(vedette, capture, traffic):
    done = vedette("scan", capture)
    assert done.returncode == 0
    for words in (f"{len(traffic.packets):,} packets", "UTC", "Skipped: nothing", "one way"):
        assert words in done.stdout
    assert scenes.SCANNER in done.stdout
    assert scenes.GUESSER in done.stdout


def test_json_eve_and_python_agree(vedette, capture, tmp_path):
    done = vedette("scan", capture, "--json", "--eve", tmp_path / "eve.json")
    result = json.loads(done.stdout)
    alerts = list(map(json.loads, (tmp_path / "eve.json").read_text().splitlines()))
    incidents = library.scan(capture).incidents
    assert [one["id"] for one in result["incidents"]] == [one.id for one in incidents]
    assert [(a["src_ip"], a["dest_ip"], a["alert"]["metadata"]["family"]) for a in alerts] == [
        (scenes.GUESSER, scenes.SERVER, ["brute-force"]),
        (scenes.SCANNER, scenes.SERVER, ["scan"]),
    ]


def test_rotated_files_and_a_pipe_are_one_timeline(vedette, capture, traffic, tmp_path):
    third = len(traffic.packets) // 3
    for name, part in (("b", slice(third)), ("a", slice(third, None))):
        write_pcap(traffic.packets[part], tmp_path / f"{name}.pcap")
    with capture.open("rb") as pipe:
        runs = [vedette("scan", tmp_path, "--json"), vedette("scan", "-", "--json", stdin=pipe)]
    rotated, piped = (json.loads(run.stdout)["incidents"] for run in runs)
    assert rotated == piped
    assert len(piped) == 2


def test_outputs_and_inputs_are_not_overwritten(vedette, capture, tmp_path):
    eve = tmp_path / "eve.json"
    eve.write_text("mine")
    refused = vedette("scan", capture, "--eve", eve)
    assert (refused.returncode, eve.read_text()) == (1, "mine")
    assert "--force" in refused.stderr
    before = capture.read_bytes()
    assert vedette("scan", capture, "--eve", capture, "--force").returncode == 1
    assert capture.read_bytes() == before


def test_another_kind_of_file_is_an_error_and_never_a_clean_result(vedette, tmp_path):
    (tmp_path / "notes.pcap").write_text("These are not packets.\n" * 10)
    done = vedette("scan", tmp_path / "notes.pcap")
    assert (done.returncode, done.stdout) == (1, "")
    assert "notes.pcap" in done.stderr
    assert "Traceback" not in done.stderr


def test_a_file_cut_off_gives_what_came_before(vedette, capture, tmp_path):
    (tmp_path / "cut.pcap").write_bytes(capture.read_bytes()[:-7])
    done = vedette("scan", tmp_path / "cut.pcap", "--json")
    assert done.returncode == 0
    assert "warning" in done.stderr
    assert len(json.loads(done.stdout)["incidents"]) == 2


@pytest.mark.skipif(not shutil.which("tshark"), reason="needs tshark")
def test_a_display_filter_selects_the_attack_in_wireshark(capture):
    for incident, attack in zip(
        library.scan(capture).incidents, (scenes.guessing(), scenes.port_scan()), strict=True
    ):
        command = ["tshark", "-r", capture, "-Y", incident.display_filter, "-Tfields", "-eip.id"]
        assert len(subprocess.check_output(command).splitlines()) == len(attack.packets)


def test_simulate_writes_a_capture_and_its_labels(vedette, tmp_path):
    assert vedette("simulate", "ntp", "-o", tmp_path / "ntp.pcap", "--ipv6").returncode == 0
    (incident,) = library.scan(tmp_path / "ntp.pcap").incidents
    assert incident.subtype == "ntp"
    assert incident.targets[0] in (tmp_path / "ntp.labels.csv").read_text()
    unknown = vedette("simulate", "meteor", "-o", tmp_path / "x.pcap")
    assert unknown.returncode != 0
    assert "--list" in unknown.stderr


def test_the_demo_names_every_attack_in_its_story(vedette, tmp_path):
    done = vedette("demo", cwd=tmp_path)
    assert "6 incidents" in done.stdout
    for title in (
        "Password guessing",
        "Slow headers",
        "SYN flood",
        "NTP",
        "Port scan",
        "Beaconing",
    ):
        assert title in done.stdout
