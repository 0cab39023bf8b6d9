"""What every command has in common: how it ends, and what it loads."""

import getpass
import os
import signal
import subprocess
import sys

import pytest

from vedette.cli.state import operator

BUFFERED = {name: value for name, value in os.environ.items() if name != "PYTHONUNBUFFERED"}
# A command that is stopped by the signal given while it writes an output.
STOPPED = """
import ctypes, pathlib, signal, time
from vedette import cli, files
from vedette.cli.root import app

@app.command()
def stop(number: int, in_callback: bool):
    with files.whole_file(pathlib.Path("out")) as scratch:
        scratch.write_text("half")
        send = lambda: signal.raise_signal(number)
        (ctypes.CFUNCTYPE(None)(send) if in_callback else send)()
        time.sleep(60)

signal.signal(signal.SIGINT, signal.default_int_handler)
cli.main()
"""


def ending(vedette, **options):
    """The status and the messages of a command with a short result."""
    streams = {"capture_output": False, "stderr": subprocess.PIPE}
    done = vedette("risk", "--weights", env=BUFFERED, **streams, **options)
    return done.returncode, done.stderr


def test_a_closed_pipe_is_quiet(vedette):
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "w") as pipe:
        assert ending(vedette, stdout=pipe) == (1, "")


def test_a_closed_stream_is_harmless(vedette):
    assert ending(vedette, preexec_fn=lambda: os.closerange(0, 2)) == (0, "")


@pytest.mark.parametrize("in_callback", ["false", "true"])
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_is_quiet_and_leaves_no_output(tmp_path, number, in_callback):
    command = [sys.executable, "-c", STOPPED, "stop", str(number.value), in_callback]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stderr.strip(), [*tmp_path.iterdir()]) == (128 + number, "", [])


@pytest.mark.parametrize(
    ("words", "needless"),
    [
        (["--help"], {"numpy", "pydantic", "sqlalchemy"}),
        (["status"], {"numpy", "sqlalchemy"}),
        (["incidents"], {"numpy", "polars", "alembic"}),
        (["blocks"], {"numpy"}),
        (["silences"], {"numpy"}),
        (["risk"], {"numpy"}),
        (["risk", "--weights"], {"sqlalchemy"}),
    ],
)
def test_a_command_loads_only_what_it_needs(vedette, tmp_path, words, needless):
    timed = os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    lines = vedette(*words, "--state", tmp_path, env=timed).stderr.splitlines()
    loaded = {line.rpartition("|")[2].strip() for line in lines}
    assert "typer" in loaded and not loaded & needless


def test_a_user_without_a_name_can_act(monkeypatch):
    monkeypatch.delenv("SUDO_USER", raising=False)
    monkeypatch.setattr(getpass, "getuser", lambda: {}["no such uid"])
    assert operator() == f"user {os.getuid()}"
