"""The ring beside tcpdump, on a link between two of the lab's hosts."""

import subprocess
import sys
from contextlib import contextmanager

import numpy as np
import polars as pl
from polars.testing import assert_frame_equal

from tests.lab import ATTACKER, CLIENT, CLIENT6, SERVER, SERVER6, result
from vedette.capture import Captures
from vedette.features.flows.meter import Meter
from vedette.records.packets import PACKET, TCP, UDP
from vedette.records.recordings import join_packets

# It reads nothing until its input closes, so whatever does not fit in the ring is dropped.
RECORDER = """
import sys, time, numpy
from vedette.capture.ring import Ring
from vedette.records.recordings import join_packets
ring, batches = Ring("wan", megabytes=int(sys.argv[2]), promiscuous=True), []
ring.check()
print("ready", flush=True)
sys.stdin.read()
time.sleep(0.3)
while (packets := ring.read()) is not None:
    batches.append(packets)
ring.check()
numpy.save(sys.argv[1], join_packets(batches).view('u1'))
print(ring.dropped)
"""


@contextmanager
def recording(lab, path, megabytes):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    recorder = lab.start("gateway", sys.executable, "-c", RECORDER, path, megabytes, **pipes)
    assert recorder.stdout.readline() == "ready\n"
    yield recorder
    recorder.dropped = int(recorder.communicate()[0])


def flows_of(packets):
    chosen = packets[np.isin(packets["protocol"], (TCP, UDP))]
    return pl.concat(Meter().frames([chosen])).sort("Flow ID", "Timestamp")


def test_a_link_and_its_capture_give_the_same_flows(lab, tmp_path):
    tcpdump = lab.tcpdump(tmp_path / "same.pcap")
    with recording(lab, tmp_path / "ring.npy", 256) as recorder:
        for kind, source, target, arguments in (
            ("fetch", CLIENT6, SERVER6, {"count": 50, "rate": 500}),
            ("knock", ATTACKER, SERVER, {"ports": 100}),
            ("transfer", CLIENT, SERVER, {"megabytes": 2}),
            ("datagrams", CLIENT, SERVER, {"count": 100}),
        ):
            result(lab.traffic(kind, source=source, target=target, **arguments))
    tcpdump.terminate()
    assert "\n0 packets dropped by kernel" in tcpdump.communicate()[1] and not recorder.dropped

    live = flows_of(np.load(tmp_path / "ring.npy").view(PACKET))
    filed = flows_of(join_packets(list(Captures(tmp_path / "same.pcap"))))
    # The kernel stamps a local sender's TCP anew for each capture, so only UDP's times agree.
    timed = pl.col("^.*(Timestamp|Duration|IAT|/s|Bulk|Active|Idle|Subflow).*$")
    assert len(live) >= 152
    assert_frame_equal(live.drop(timed), filed.drop(timed))
    assert_frame_equal(live.filter(Protocol=UDP), filed.filter(Protocol=UDP))


def test_what_overflows_the_ring_is_counted(lab, tmp_path):
    with recording(lab, tmp_path / "ring.npy", 1) as recorder:
        result(lab.traffic("datagrams", source=CLIENT, target=SERVER, count=8000, rate=50_000))
    kept = len(np.load(tmp_path / "ring.npy").view(PACKET))
    assert kept < 4000 and 8000 <= kept + recorder.dropped < 8200
