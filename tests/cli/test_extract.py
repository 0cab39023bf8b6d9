import json
import shutil
import subprocess
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

from tests import wire
from tests.incidents import incident
from tests.wire import CLIENT, SERVER, START
from vedette.capture import Captures
from vedette.capture.excerpt import Excerpt
from vedette.detect.membership import belonging
from vedette.errors import VedetteError
from vedette.records.incidents import Attacker, Standing
from vedette.records.packets import ACK, RST, SECOND, SYN

SECRET = b"a secret"
OTHER = "203.0.113.9"


def port_scan(scanner):
    frames = []
    for port in range(1, 1001):
        frames.append(wire.ip(6, wire.tcp(40000, port, SYN), scanner, SERVER))
        frames.append(wire.ip(6, wire.tcp(port, 40000, RST | ACK), SERVER, scanner))
    return wire.timed(map(wire.ethernet, frames))


def copy(paths, output, *, whole=False, limit=None):
    everything = lambda packets: np.ones(len(packets), bool)  # noqa: E731
    with closing(Excerpt(everything, None, whole=whole)) as excerpt, output.open("wb") as file:
        list(Captures(paths, batch=7, onlooker=excerpt.add))
        excerpt.write(file, pcapng=output.suffix == ".pcapng", limit=limit)
    return output.read_bytes()


def test_a_scanned_incident_is_extracted_without_its_neighbours(vedette, tmp_path):
    chat = wire.timed([wire.ethernet(wire.ip(17, wire.udp(), OTHER, SERVER))] * 3)
    (capture := tmp_path / "in.pcap").write_bytes(wire.pcap(sorted(port_scan(CLIENT) + chat)))
    done = vedette("extract", capture, "-o", output := tmp_path / "out.pcap")
    assert done.returncode == 0, done.stderr
    assert output.read_bytes() == wire.pcap(port_scan(CLIENT))
    assert "--force" in vedette("extract", capture, "-o", output).stderr

    scanned = vedette("scan", capture, "--json", "--state", state := tmp_path / "state")
    (found,) = json.loads(scanned.stdout)["incidents"]
    assert found["id"] in vedette("extract", capture, "-o", "-", "-i", "xyz").stderr
    arguments = "-", "-o", "-", "--state", state, "-i", found["id"][:6], "--limit", 5
    piped = vedette("extract", *arguments, input=capture.read_bytes(), text=False)
    assert piped.stdout == wire.pcap(port_scan(CLIENT)[:5])


@pytest.mark.parametrize("name", ["out.pcap", "out.pcapng"])
def test_only_headers_are_kept_unless_asked(tmp_path, name):
    packet = wire.ip(6, wire.tcp(payload=SECRET))
    quoted = wire.ip(17, wire.udp(payload=SECRET), SERVER, CLIENT)
    packets = [packet, wire.ip(1, wire.icmp(3, 3, quoted)), *wire.tunnels(packet).values()]
    packets += [
        wire.ip(17, SECRET * 2, place=2),
        wire.ip(50, SECRET),
        wire.ip(1, wire.icmp(8, 0, SECRET)),
    ]
    records = wire.timed(map(wire.ethernet, packets), gap=1001)
    (capture := tmp_path / "in").write_bytes(wire.pcapng(records))
    for whole in (False, True):
        data = copy(capture, tmp_path / name, whole=whole)
        assert data.count(SECRET) == whole * (len(packets) + 1)
        fields = ["time", "length", "src_lo", "dst_lo", "protocol", "payload"]
        assert (wire.read(tmp_path / name)[0][fields] == wire.read(capture)[0][fields]).all()


@pytest.mark.skipif(not shutil.which("tshark"), reason="needs tshark")
def test_captures_of_two_link_types_merge_into_pcapng(tmp_path):
    records = wire.conversation(50)
    (one := tmp_path / "one").write_bytes(wire.pcap(records[::2]))
    (other := tmp_path / "other").write_bytes(
        wire.pcap([(t, f[14:]) for t, f in records[1::2]], 101)
    )
    with pytest.raises(VedetteError, match="several link types"):
        copy([one, other], tmp_path / "out.pcap")
    copy([one, other], output := tmp_path / "out.pcapng", limit=40)
    ports = subprocess.check_output(["tshark", "-nr", output, "-Tfields", "-eudp.srcport"])
    assert list(map(int, ports.split())) == [*range(40)]


@pytest.mark.parametrize(
    ("counts", "expected"),
    [
        ({}, {"attack", "reply", "refusal", "fragment"}),
        ({"attacker_count": 500}, {"attack", "reply", "refusal", "fragment", "other source"}),
        ({"target_count": 500}, {"attack", "reply", "refusal", "fragment", "neighbour", "afar"}),
        (
            {"attacker_count": 500, "target_count": 500},
            {"attack", "reply", "refusal", "fragment", "other source", "neighbour"},
        ),
    ],
)
def test_which_packets_belong(counts, expected):
    attack = wire.ip(17, wire.udp(40000, 53))
    named = {
        "attack": attack,
        "reply": wire.ip(17, wire.udp(53, 40000), SERVER, CLIENT),
        "refusal": wire.ip(1, wire.icmp(3, 3, attack), SERVER, CLIENT),
        "fragment": wire.ip(17, bytes(16), place=2),
        "other source": wire.ip(17, wire.udp(), OTHER),
        "neighbour": wire.ip(17, wire.udp(), CLIENT, "198.51.100.77"),
        "afar": wire.ip(17, wire.udp(), CLIENT, OTHER),
        "other port": wire.ip(17, wire.udp(53, 54)),
        "other protocol": wire.ip(6, wire.tcp(40000, 53)),
        "late": attack,
    }
    packets, _ = wire.decode(*map(wire.ethernet, named.values()))
    packets["time"][-1] += 2 * SECOND
    ends = {"attackers": (Attacker(CLIENT, Standing.UNVERIFIED),), "targets": (SERVER,)}
    counts = {"attacker_count": 1, "target_count": 1} | counts
    flood = replace(incident(), start=START, end=START, protocol="UDP", port=53, **ends, **counts)
    assert set(np.array([*named])[belonging(flood, packets)]) == expected
