"""A seeded mutation fuzzer for the capture readers, the decoder, the flow table and the tracker.

    python -m tests.capture.fuzz --frames 100000000 --files 10000000 [--seed N] [CAPTURE...]

Inputs grow from one example of every format, link and tunnel, and from the captures named. Kernels
check their bounds, and each frame is decoded in an array of its own, so reading one byte past it
fails. A hang ends the run with a traceback. The tests run a short stretch of the same.
"""

import os

os.environ["NUMBA_BOUNDSCHECK"] = "1"

import argparse
import bz2
import faulthandler
import gzip
import lzma
import struct
import tempfile
from collections import Counter
from itertools import chain, islice
from pathlib import Path

import numba
import numpy as np
import polars as pl

from tests import wire
from vedette.capture import FRAME, Decoder, Tally
from vedette.capture.compression import zstd
from vedette.capture.container import Container
from vedette.capture.decoder import decode_frames
from vedette.capture.fragments import new_fragments
from vedette.capture.frames import as_bytes
from vedette.capture.tally import COUNTS
from vedette.config.detection import DetectionSettings
from vedette.config.flows import FlowSettings
from vedette.errors import VedetteError
from vedette.features.behaviour.describe import describe
from vedette.features.behaviour.tracker import Tracker
from vedette.features.flows.meter import Meter
from vedette.records.packets import ARP, PACKET, SECOND

ROUND = 20_000
SPARE = 64  # the bytes by which an input may grow
HANG_SECONDS = 300
# Lengths at their edges, and the numbers that select another parser.
TOKENS = np.array(
    [
        *(0, 1, 2, 3, 4, 6, 8, 12, 17, 20, 28, 32, 41, 43, 44, 47, 51, 58, 60, 0x45, 0x4F, 132),
        *(0x7F, 0x80, 0xFF, 0x0800, 0x0806, 0x2000, 0x22EB, 0x6558, 0x8100, 0x86DD, 0x880B),
        *(0x8847, 0x8864, 0x88BE, 2152, 4789, 6081, 0xFFFF, 1 << 20, 1 << 24, 1 << 31, 2**32 - 1),
    ]
)


def example_frames(captures=()):
    v6 = wire.CLIENT6, wire.SERVER6
    quoted, quoted6 = (
        wire.ip(17, wire.udp(), *ends) for ends in [(wire.SERVER, wire.CLIENT), v6[::-1]]
    )
    packets = [
        wire.ip(6, wire.tcp(header=32, payload=b"data")),
        wire.ip(17, wire.udp(payload=b"data"), place=0x2000),
        wire.ip(17, bytes(16), place=2),
        wire.ip(132, bytes(16)),
        wire.ip(1, wire.icmp(8)),
        wire.ip(1, wire.icmp(3, 3, quoted)),
        wire.ip(58, wire.icmp(1, 4, quoted6), *v6),
        wire.ip(0, b"\x2c" + bytes(7) + b"\x06\0\0\x01\0\0\0\x01" + wire.tcp(), *v6),
    ]
    tunnels = list(wire.tunnels(packets[0]).values())
    tunnels += [twice for once in tunnels[::4] for twice in wire.tunnels(once).values()]
    frames = [(1, wire.ethernet(packet)) for packet in packets + tunnels] + [(1, wire.arp())]
    frames += [framed for packet in packets for framed in wire.links(packet).values()]
    for path in captures:
        for data, rows in islice(Container(path).frames(Tally(), 8), 1):
            frames += [
                (link, data[at : at + min(size, 256)].tobytes())
                for at, _, size, _, link in rows.tolist()
                if size
            ]
    return frames


def example_files(captures=()):
    records = wire.timed(frame for _, frame in example_frames()[:24:6])
    frame = records[0][1]
    sizes = struct.pack("<5I", 0, 1, 2, len(frame), len(frame))
    odd_blocks = (
        wire.block(3, sizes[-4:] + frame) + wire.block(2, sizes + frame) + wire.block(9, b"")
    )
    clocks = wire.interface(101, 0x8A, 5) + wire.packet_block(1 << 40, frame[14:], 1)
    files = [
        *(wire.pcap(records, order=order, tick=tick) for order in "<>" for tick in (1, 1000)),
        *(wire.pcap(wire.timed([frame]), link) for link, frame in example_frames()[-24::3]),
        wire.pcap(records[:1]) + wire.pcap(records[1:], order=">", snap=40),
        *(wire.pcapng(records, order=order) for order in "<>"),
        *[wire.pcapng(records[:1]) + odd_blocks + clocks] * 4,
        *[wire.pcapng(records[:1], order=">") + wire.pcapng(records[:1]) + clocks] * 2,
    ]
    packers = (gzip.compress, lzma.compress, bz2.compress, zstd.compress)
    files += [pack(files[0]) for pack in packers]
    return files + [path.read_bytes()[:1024] for path in captures]


def mutants(examples, count, rng):
    """Give rows of bytes, their sizes, and the example that each came from."""
    pool = np.zeros((len(examples), max(map(len, examples)) + SPARE), np.uint8)
    for row, example in zip(pool, examples, strict=True):
        row[: len(example)] = as_bytes(example)
    origins = rng.integers(len(examples), size=count)
    rows, sizes = pool[origins], np.array([len(example) for example in examples])[origins]
    everyone, columns = np.arange(count), np.arange(pool.shape[1], dtype=np.int32)

    def some(share):
        chosen = everyone[rng.random(count) < share]
        return chosen, rng.integers(sizes[chosen])

    for _ in range(3):
        chosen, at = some(0.25)
        rows[chosen, at] ^= (1 << rng.integers(8, size=len(at))).astype(np.uint8)
        chosen, at = some(0.25)
        rows[chosen, at] = rng.integers(256, size=len(at))
    for width in (1, 2, 4):
        for order in (1, -1):
            chosen, at = some(0.15)
            tokens = rng.choice(TOKENS, len(at))
            for place, shift in enumerate(range(0, 8 * width, 8)[::order]):
                rows[chosen, at // width * width + place] = tokens >> shift & 255
    chosen, at = some(0.1)  # from `at` on, a shifted copy of this input or of another
    donors = np.where(rng.random(len(at)) < 0.5, chosen, rng.integers(count, size=len(at)))
    shifted = (columns + rng.integers(-32, 33, (len(at), 1))) % len(columns)
    rows[chosen] = np.where(columns < at[:, None], rows[chosen], rows[donors[:, None], shifted])
    chosen, at = some(0.3)
    sizes[chosen] = at
    return rows, sizes + (rng.random(count) < 0.05) * rng.integers(SPARE, size=count), origins


@numba.njit(_nrt=False)
def _decode_apart(rows, frames, packets, headers, fragments, counts):
    kept = 0
    for index in range(len(frames)):
        data, one = rows[index][: frames[index].captured], slice(index, index + 1)
        kept += decode_frames(data, frames[one], packets[kept:], headers[one], fragments, counts)
    return kept


def fuzz_frames(count, rng, examples):
    """Decode mutant frames and meter their packets. Gives how many met each outcome."""
    links, frames = zip(*examples, strict=True)
    data, sizes, origins = mutants(frames, count, rng)
    data.flags.writeable = False
    rows = np.zeros(count, FRAME)
    rows["captured"] = sizes
    rows["length"] = np.where(rng.random(count) < 0.8, sizes, rng.choice(TOKENS, count))
    rows["link"] = np.array(links)[origins]
    rows["link"][::16] = rng.choice([*set(links), 999], len(rows[::16]))
    rows["time"] = wire.START + rng.integers(-SECOND // 4, SECOND // 3, count).cumsum()
    rows["time"][::500] = rng.integers(SECOND << 32, size=len(rows[::500]))

    packets, headers = np.zeros(count, PACKET), np.empty(count, np.int32)
    tally, counts = Tally(), np.zeros(1, COUNTS)
    kept = _decode_apart(data, rows, packets, headers, new_fragments(), counts)
    tally.add(counts[0], kept)
    packets = packets[:kept]
    assert tally.packets == count
    assert (headers <= sizes).all()
    assert (packets["time"] == rows["time"][headers >= 0]).all()

    settings = FlowSettings(max_flows=int(rng.choice([16, 1000, 100_000])))
    flows = pl.concat(Meter(settings).frames([packets]))
    metered = packets[packets["protocol"] != ARP]
    assert (flows["Total Fwd Packet"] + flows["Total Bwd packets"]).sum() == len(metered)
    payload = flows["Total Length of Fwd Packet"] + flows["Total Length of Bwd Packet"]
    assert payload.sum() == metered["payload"].sum()
    measures = flows[:, 7:83].to_numpy()
    assert np.isfinite(measures).all() and (measures >= 0).all()

    cap = int(rng.choice([4096, 100_000]))
    tracker = Tracker(DetectionSettings(max_connections=cap, max_windows=cap))
    for snapshots in chain(tracker.feed(packets), tracker.flush()):
        assert np.isfinite(describe(snapshots)).all()
    return Counter(decoded=kept, **tally.skipped)


def fuzz_files(count, rng, examples):
    """Read and decode mutant files. Gives how many met each outcome."""
    data, sizes, _ = mutants(examples, count, rng)
    outcomes, decoder = Counter(), Decoder()
    with tempfile.NamedTemporaryFile(buffering=0) as file:
        container = Container(Path(file.name))
        for row, size in zip(data, sizes.tolist(), strict=True):
            os.pwrite(file.fileno(), row[:size], 0)
            file.truncate(size)
            tally = Tally()
            try:
                for buffer, frames in container.frames(tally, 16):
                    for at, time, captured, _, _ in frames.tolist():
                        assert 0 <= at <= at + captured <= len(buffer) and time >= 0
                    decoder.decode(buffer, frames)
            except VedetteError:
                outcomes["refused"] += 1
            except Exception as error:
                error.add_note(f"The input, in hexadecimal: {row[:size].tobytes().hex()}")
                raise
            else:
                assert tally.warnings or not tally.unread_bytes
                outcomes[
                    "damaged" if tally.damaged else "warned" if tally.warnings else "read"
                ] += 1
    return outcomes


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("captures", nargs="*", type=Path, help="more examples to mutate")
    parser.add_argument("--frames", type=int, default=10_000_000)
    parser.add_argument("--files", type=int, default=1_000_000)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    for fuzz, total, examples in (
        (fuzz_frames, options.frames, example_frames(options.captures)),
        (fuzz_files, options.files, example_files(options.captures)),
    ):
        outcomes = Counter()
        for done in range(0, total, ROUND):
            faulthandler.dump_traceback_later(HANG_SECONDS, exit=True)
            outcomes += fuzz(ROUND, np.random.default_rng([options.seed, done]), examples)
            if (done + ROUND) % 1_000_000 == 0 or done + ROUND >= total:
                print(f"{fuzz.__name__}: {outcomes.total():,} inputs: {dict(outcomes)}", flush=True)


if __name__ == "__main__":
    main()
