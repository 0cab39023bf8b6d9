import shutil
import subprocess

import numpy as np
import pytest

from vedette.capture import Captures
from vedette.learn.captures.labels import read_labels
from vedette.records.labels import truth_of
from vedette.records.recordings import TRUTHS, join_packets
from vedette.records.taxonomy import SUBTYPES
from vedette.simulate.labelling import labels_text
from vedette.simulate.pcap import write_pcap
from vedette.simulate.scenarios import ATTACKS, SCENARIOS, simulate

FIELDS = ["time", "src_hi", "src_lo", "dst_hi", "dst_lo", "protocol", "payload", "flags", "length"]


def test_every_subtype_has_a_scenario():
    assert {*ATTACKS} == {*SUBTYPES} - {"unknown"}


def test_a_seed_gives_the_same_traffic_and_another_seed_differs():
    first, again, other = (simulate("guessing", seed).packets for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first[:50], other[:50])


@pytest.mark.parametrize("name", SCENARIOS)
def test_a_written_capture_decodes_to_the_simulated_packets(name, tmp_path):
    """Training reads the packets and users read the file, so they have to agree."""
    plain = simulate(name, 3, clean=True)
    assert {*np.abs(plain.truth).tolist()} == {TRUTHS.index(name if name in ATTACKS else "benign")}
    for version, recording in enumerate((plain, plain.as_ipv6())):
        path = tmp_path / f"{version}.pcap"
        write_pcap(recording.packets, path)
        read = join_packets(Captures(path))
        for field in FIELDS:
            assert np.array_equal(read[field], recording.packets[field]), field


@pytest.mark.parametrize("name", ["port-scan", "guessing", "ntp", "spreading"])
def test_the_label_file_marks_the_attack(name, tmp_path):
    recording = simulate(name, 5, clean=True)
    (tmp_path / "labels.csv").write_text(labels_text(recording))
    truth = truth_of(recording.packets, read_labels(tmp_path / "labels.csv"))
    assert np.array_equal(np.abs(truth), np.abs(recording.truth))


@pytest.mark.skipif(not shutil.which("tshark"), reason="needs tshark")
def test_tshark_finds_whole_tcp_conversations(tmp_path):
    packets = simulate("api-server", 0, clean=True).packets
    write_pcap(packets, tmp_path / "web.pcap")
    command = ["tshark", "-r", tmp_path / "web.pcap", "-Tfields", "-etcp.stream"]
    command += ["-etcp.analysis.lost_segment", "-etcp.analysis.ack_lost_segment"]
    rows = [line.split() for line in subprocess.check_output(command, text=True).splitlines()]
    assert len(rows) == len(packets)
    assert len({row[0] for row in rows}) == (packets["flags"] == 2).sum()
    assert sum(len(row) > 1 for row in rows) < 0.02 * len(rows)
