import os
import resource
import signal
import subprocess
import sys
import time

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from tests import wire
from vedette import flows
from vedette.capture.compression import zstd
from vedette.features.flows.meter import SCHEMA

COMMAND = [sys.executable, "-m", "vedette", "flows"]
RECORDS = wire.conversation(3000)


@pytest.fixture
def capture(tmp_path):
    (tmp_path / "in.pcap").write_bytes(wire.pcap(RECORDS))
    return tmp_path / "in.pcap"


def test_parquet_holds_the_flows_and_the_settings(vedette, capture, tmp_path):
    (config := tmp_path / "vedette.toml").write_text("[flows]\ntimeout = 60")
    output = tmp_path / "out [1].parquet"
    one_thread = os.environ | {"POLARS_MAX_THREADS": "1"}
    done = vedette("flows", capture, "-o", output, "--config", config, env=one_thread, timeout=300)
    assert (done.returncode, done.stdout) == (0, "")
    assert "Wrote 3,000 flows of 3,000 packets" in done.stderr
    assert_frame_equal(pl.read_parquet(output.read_bytes()), flows(capture))
    assert pl.read_parquet_metadata(output.read_bytes())["vedette.timeout"] == "60.0"


def test_csv_goes_from_standard_input_to_standard_output(vedette, capture):
    done = vedette("flows", "-", "-o", "-", input=capture.read_bytes(), text=False)
    assert_frame_equal(pl.read_csv(done.stdout, schema=SCHEMA), flows(capture))


def test_an_output_is_replaced_only_by_force_and_by_a_whole_file(vedette, capture, tmp_path):
    (output := tmp_path / "out.csv").write_text("mine")
    assert "--force" in vedette("flows", capture, "-o", output).stderr
    capture.write_text("not a capture")
    done = vedette("flows", capture, "-o", output, "--force")
    assert (done.returncode, output.read_text()) == (1, "mine")
    assert done.stderr.startswith(f"vedette: {capture} is not a pcap")
    assert vedette("flows", capture, "-o", tmp_path / "out.txt").returncode == 2
    assert len(list(tmp_path.iterdir())) == 2


def test_damage_gives_the_earlier_flows_and_status_1(vedette, capture, tmp_path):
    capture.write_bytes(wire.pcap(RECORDS[:10]) + b"\xff" * 500)
    done = vedette("flows", capture, "-o", tmp_path / "out.csv")
    assert (done.returncode, len(pl.read_csv(tmp_path / "out.csv"))) == (1, 10)
    assert "500 bytes were not read" in done.stderr


@pytest.mark.parametrize("name", ["out.parquet", "out.csv"])
def test_a_failed_write_is_named_and_leaves_nothing(vedette, capture, tmp_path, name):
    flows(capture)  # so that the kernels are cached

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))

    done = vedette("flows", capture, "-o", tmp_path / name, preexec_fn=limit)
    assert (done.returncode, done.stderr) == (1, "vedette: File too large\n")
    assert list(tmp_path.iterdir()) == [capture]


def test_a_closed_pipe_ends_quietly(capture):
    flows(capture)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*COMMAND, capture, "-o", "-"], **pipes) as process:
        assert process.stdout.readline().startswith(b"Flow ID,")
        process.stdout.close()
        assert process.stderr.read() == b""


def test_an_interruption_ends_a_write_that_nobody_reads(capture):
    flows(capture)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    pipes["preexec_fn"] = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen([*COMMAND, capture, "-o", "-"], **pipes) as process:
        assert process.stdout.read(8) == b"Flow ID,"
        process.send_signal(signal.SIGINT)
        assert process.wait(30) == 128 + signal.SIGINT
        assert process.stderr.read() == b""


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interruption_ends_quietly_and_leaves_nothing(capture, tmp_path, number):
    flows(capture)
    pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE}
    pipes["preexec_fn"] = lambda: signal.signal(number, signal.SIG_DFL)  # a runner may ignore it
    with subprocess.Popen([*COMMAND, "-", "-o", tmp_path / "out.parquet"], **pipes) as process:
        process.stdin.write(capture.read_bytes())  # more than a pipe holds, so reading has begun
        process.stdin.flush()
        time.sleep(0.3)
        process.send_signal(number)
        assert process.wait(30) == 128 + number
        assert process.stderr.read() == b""
    assert list(tmp_path.iterdir()) == [capture]


def test_a_decompression_bomb_runs_in_little_memory(capture, tmp_path):
    flows(capture)
    megabyte = zstd.compress(wire.block(5, bytes(1 << 20)))
    capture.write_bytes(zstd.compress(wire.pcapng(RECORDS)) + megabyte * 1000)
    peak = "import atexit; atexit.register(lambda: print(open('/proc/self/status').read()))"
    command = [sys.executable, "-c", f"{peak}; import vedette.__main__", "flows", capture]
    status = subprocess.check_output([*command, "-o", tmp_path / "out.csv"], text=True, timeout=120)
    assert int(status.split("VmHWM:")[1].split()[0]) < 500_000
