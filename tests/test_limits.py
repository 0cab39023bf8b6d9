"""Captures and models past a stated limit, given to a whole command under caps.

The limits on settings and on tables are tested beside their readers.
"""

import json
import os
import shutil
import struct
from functools import partial

import pytest

from tests import wire
from tests.caps import capped
from vedette.capture.compression import zstd
from vedette.detect.model import DEFAULT_MODEL

PACKET = wire.ip(17, wire.udp())
HUGE = 8 << 30  # bytes, of a file with holes

CAPTURES = {
    "claims over 1 MiB": wire.pcap([]) + struct.pack("<4I", 1, 1, 2**32 - 1, 2**32 - 1),
    "claims over 16 MiB": wire.pcapng([]) + struct.pack("<3I", 6, 2**32 - 4, 0),
    "over 65,536 interfaces": wire.section() + wire.interface() * 65_537,
    "too much memory": b"\x28\xb5\x2f\xfd\x00\xa8" + bytes(20),  # a zstd window of 2 GiB
}


@pytest.fixture(scope="module")
def small(tmp_path_factory, vedette):
    """A good capture, scanned in each format so that no compiling counts against the caps."""
    path = tmp_path_factory.mktemp("limits") / "small"
    for write in (wire.pcap, wire.pcapng):
        path.write_bytes(write(wire.timed([wire.ethernet(PACKET)])))
        vedette("scan", path, check=True)
    return path


@pytest.fixture
def scan(vedette, small):
    # Memory that is reserved and never touched counts too, and some is reserved for each core.
    return partial(vedette, "scan", preexec_fn=capped(2000 + 100 * os.cpu_count(), 15))


def refusal(done):
    assert done.returncode == 1 and done.stderr.count("\n") == 1, done.stderr
    return done.stderr


@pytest.mark.parametrize("cause", CAPTURES)
def test_an_outsize_capture_is_refused(scan, tmp_path, cause):
    (tmp_path / "a").write_bytes(CAPTURES[cause])
    os.truncate(tmp_path / "a", HUGE)
    assert cause in refusal(scan(tmp_path / "a"))


def test_a_bomb_inside_a_capture_is_not_held_in_memory(scan, tmp_path):
    header, zeros = CAPTURES["claims over 16 MiB"], zstd.compress(bytes(64 << 20))
    (tmp_path / "a").write_bytes(zstd.compress(header) + zeros * (HUGE >> 26))
    assert "claims over 16 MiB" in refusal(scan(tmp_path / "a"))


def test_tunnels_thousands_deep_are_opened_only_to_the_limit(scan, tmp_path):
    packet = PACKET
    for _ in range(3000):
        packet = wire.ip(4, packet)
    (tmp_path / "a").write_bytes(wire.pcap(wire.timed([wire.ethernet(packet)] * 200)))
    result = json.loads(scan(tmp_path / "a", "--json", check=True).stdout)
    assert (result["packets"], result["skipped"]) == (200, {})


@pytest.mark.parametrize(("name", "limit"), [("manifest.json", 16), ("gate.onnx", 1024)])
def test_an_outsize_model_is_refused_unread(scan, small, tmp_path, name, limit):
    model = shutil.copytree(DEFAULT_MODEL, tmp_path / "model")
    os.truncate(model / name, HUGE)
    assert f"{name} is larger than the {limit} MiB" in refusal(scan(small, "--model", model))
