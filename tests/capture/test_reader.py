import bz2
import gzip
import hashlib
import lzma
import os
import random
import struct
import threading

import numpy as np
import pytest

from tests import wire
from tests.wire import START, conversation, pcap, pcapng, read
from vedette.capture import Captures, compression, sources
from vedette.capture.compression import zstd
from vedette.errors import VedetteError
from vedette.records.packets import SECOND

RECORDS = conversation(300)
FRAME = RECORDS[0][1]
PACKERS = {"gzip": gzip.compress, "xz": lzma.compress, "bzip2": bz2.compress, "zstd": zstd.compress}
FORMS = {
    "big-endian": pcap(RECORDS, order=">"),
    "nanoseconds": pcap(RECORDS, tick=1),
    "short snap length": pcap(RECORDS, snap=42),
    "joined": pcap(RECORDS[:9]) + pcap(RECORDS[9:], order=">", tick=1),
    "pcapng": pcapng(RECORDS),
    "sections": pcapng(RECORDS[:9], order=">") + wire.block(5, bytes(9), ">") + pcapng(RECORDS[9:]),
    **{name: pack(pcap(RECORDS)) for name, pack in PACKERS.items()},
    **{
        f"{name} streams": pack(pcapng(RECORDS)[:999]) + pack(pcapng(RECORDS)[999:])
        for name, pack in PACKERS.items()
    },
}


@pytest.fixture
def save(tmp_path):
    def save(data, name="capture"):
        (tmp_path / name).write_bytes(data)
        return tmp_path / name

    return save


@pytest.fixture(params=["at once", "in windows"])
def _either_way(request, monkeypatch):
    """Make small files take the path of large ones too."""
    if request.param == "in windows":
        steps = {"_MAP_STEP": 777, "_STREAM_STEP": 303, "_COMPRESSED_STEP": 101}
        for name, size in {"_SMALL_FILE": 0, **steps}.items():
            monkeypatch.setattr(sources, name, size)


@pytest.mark.usefixtures("_either_way")
@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_packets(save, form):
    packets, tally = read(save(FORMS[form]), batch=64)
    assert packets["time"].tolist() == [time for time, _ in RECORDS]
    assert packets.tolist() == read(save(pcap(RECORDS)))[0].tolist()
    assert (tally.packets, tally.first, tally.last) == (300, START, RECORDS[-1][0])
    assert not tally.warnings


@pytest.mark.parametrize("form", ["pcapng", "gzip"])
def test_a_pipe_is_read_beside_a_file(tmp_path, save, form):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_bytes, args=[FORMS[form]], daemon=True).start()
    packets, _ = read([save(pcap(RECORDS)), pipe])
    assert packets["src_port"].tolist() == sorted([*range(300)] * 2)


def test_a_pipe_is_digested_as_it_is_stored(tmp_path, save):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_bytes, args=[data := FORMS["gzip"]], daemon=True).start()
    reader = Captures([save(pcap(RECORDS)), pipe], digest_pipes=True)
    assert sum(map(len, reader)) == 600
    assert reader.pipe_digests == {pipe: (len(data), hashlib.sha256(data).hexdigest())}


def test_each_interface_has_its_own_link_and_clock(save):
    data = wire.section() + wire.interface(1, 3) + wire.interface(101, 0x80 | 10, offset=100)
    data += wire.packet_block(1500, FRAME) + wire.packet_block(512, FRAME[14:], 1)
    packets, tally = read(save(data + wire.packet_block(1 << 63, FRAME)))
    assert (packets["time"] / SECOND).tolist() == [1.5, 100.5, 100.5]
    assert "1 timestamps outside" in tally.warnings[0]


@pytest.mark.parametrize("batch", [1, 7, 1000])
def test_captures_merge_into_one_timeline(tmp_path, save, batch):
    rng = random.Random(batch)
    owners = [rng.randrange(3) + 3 * (number // 100) for number in range(300)]
    for owner in range(9):
        share = [record for record, o in zip(RECORDS, owners, strict=True) if o == owner]
        save(rng.choice([pcap, pcapng])(share), f"dump{9 - owner}")
    save(b"notes on the capture", "README")
    packets, _ = read([tmp_path, tmp_path / "dump1"], batch=batch)
    assert packets["src_port"].tolist() == [*range(300)]


def test_disorder_and_gaps_of_years_are_kept(save):
    times = [5 * SECOND, 4 * SECOND, START, START - 1000, 4_000_000_000 * SECOND]
    assert read(save(pcap((time, FRAME) for time in times)))[0]["time"].tolist() == times


@pytest.mark.usefixtures("_either_way")
@pytest.mark.parametrize("write", [pcap, pcapng])
def test_a_cut_anywhere_gives_every_whole_packet(save, write):
    start, end = len(write(RECORDS[:20])), len(write(RECORDS[:21]))
    for size in range(start + 1, end):
        packets, tally = read(save(write(RECORDS[:21])[:size]))
        assert (len(packets), tally.unread_bytes, tally.damaged) == (20, size - start, False)
        assert "cut off" in tally.warnings[0]


@pytest.mark.usefixtures("_either_way")
@pytest.mark.parametrize("write", [pcap, pcapng])
@pytest.mark.parametrize("filler", [b"\0", b"\xff"])
def test_damage_gives_what_came_before_and_counts_the_rest(save, write, filler):
    data, at = write(RECORDS), len(write(RECORDS[:100]))
    packets, tally = read(save(data[:at] + filler * 40 + data[at + 40 :]))
    assert (len(packets), tally.unread_bytes, tally.damaged) == (100, len(data) - at, True)
    assert f"damaged at byte {at:,}" in tally.warnings[0]


@pytest.mark.usefixtures("_either_way")
@pytest.mark.parametrize("name", PACKERS)
def test_a_broken_compressed_stream_keeps_what_came_before(save, name):
    packets, tally = read(save(FORMS[name] + FORMS[name][:20]))
    assert (len(packets), tally.damaged, "cut off" in tally.warnings[0]) == (300, False, True)
    packets, tally = read(save(FORMS[name] + FORMS[name][:3] + b"\0" + b"\xff" * 99))
    assert (len(packets), tally.damaged) == (300, True)


def test_a_file_that_shrinks_while_it_is_read_is_damaged(save, monkeypatch):
    monkeypatch.setattr(sources, "_SMALL_FILE", 0)
    monkeypatch.setattr(sources, "_MAP_STEP", 100)
    reader = Captures(path := save(pcap(RECORDS)), batch=1)
    for _ in reader:
        os.truncate(path, 10_000)
    assert "shrank" in reader.tally.warnings[0]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "is empty"),
        (b"hi", "begins with 'hi'"),
        (b"PK\x03\x04" + bytes(99), "zip archive"),
        (gzip.compress(FORMS["gzip"]), "compressed twice"),
        (pcap([]), "no packets"),
        (pcap(RECORDS, link=189), "link type 189"),
        (pcap([(START, wire.ethernet(bytes(50), 0x88CC))]), "1 not IP"),
        (pcap([]) + struct.pack("<4I", 1, 1, 1 << 30, 1 << 30), "claims over 1 MiB"),
        (pcapng([]) + struct.pack("<3I", 6, 1 << 30, 0), "claims over 16 MiB"),
        (wire.section() + wire.interface() * 65_537, "over 65,536 interfaces"),
        (wire.section() + wire.interface(resolution=99), "impossible clock"),
        (b"\x28\xb5\x2f\xfd\x00\xa8" + bytes(20), "too much memory"),  # a window of 2 GiB
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_unusable_input_is_refused_with_its_cause(save, data, cause):
    with pytest.raises(VedetteError, match=cause):
        read(save(data))


def test_missing_input_is_named(tmp_path):
    with pytest.raises(VedetteError, match="nothing does not exist"):
        Captures(tmp_path / "nothing")
    with pytest.raises(VedetteError, match="holds no pcap"):
        Captures(tmp_path)


def test_a_bomb_is_decompressed_a_little_at_a_time():
    chunks = compression.decompress(zstd.compress(bytes(64 << 20)), iter([]))
    sizes = np.array([len(chunk) for chunk in chunks])
    assert sizes.sum() == 64 << 20
    assert sizes.max() <= 4 << 20


def test_leaving_early_stops_the_reading_thread(save):
    before = set(threading.enumerate())
    batches = iter(Captures(save(pcap(RECORDS)), batch=1))
    next(batches)
    (thread,) = set(threading.enumerate()) - before
    batches.close()
    thread.join(10)
    assert not thread.is_alive()
