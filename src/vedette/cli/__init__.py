"""The command line.

The modules in `commands` import the rest of Vedette only when they run, which keeps `--help`
instant. Results go to standard output and messages to standard error. The exit status is 0 when the
job was done, 1 on failure, 2 on wrong usage, and 128 plus its number after a signal.
"""

import atexit
import gc
import io
import os
import signal
import sys
import threading
from pathlib import Path

from vedette.errors import VedetteError, explain


def main() -> None:
    # Imports make many objects that never die, and idle BLAS threads spin: both slow short runs.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")
    # Once a block this large has been freed, glibc reuses smaller ones and clears fewer pages.
    bytes(30 << 20)
    sys.setswitchinterval(0.001)  # a thread between two kernels should not wait long for Python
    # So that `kill` and `timeout` remove a half-written output, as Ctrl-C does.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    sys.unraisablehook = _resend_lost_signal
    _prepare_streams()
    try:
        _run()
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
    except BrokenPipeError:
        sys.exit(1)
    except (VedetteError, OSError) as error:
        sys.exit(f"vedette: {explain(error)}")
    except MemoryError:
        sys.exit("vedette: there is not enough memory")


def _run() -> None:
    from vedette.cli.root import app

    try:
        app(prog_name="vedette")
    finally:
        try:
            sys.stdout.flush()
        except OSError:
            # Python would try again as it exits, and complain.
            os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
            raise


def _resend_lost_signal(lost: "sys.UnraisableHookArgs") -> None:
    """Python drops a signal's exception if it is raised in a callback, as LLVM's are."""
    if isinstance(lost.exc_value, KeyboardInterrupt | SystemExit):
        number = signal.SIGTERM if lost.exc_type is SystemExit else signal.SIGINT
        threading.Timer(0.01, os.kill, (os.getpid(), number)).start()
    else:
        sys.__unraisablehook__(lost)


def _prepare_streams() -> None:
    # A closed stream's number would go to the next file opened, and results into that file.
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            setattr(sys, name, Path(os.devnull).open(mode))  # noqa: SIM115
    if isinstance(sys.stdout, io.TextIOWrapper):  # a name in the settings may not fit the terminal
        sys.stdout.reconfigure(errors="backslashreplace")
