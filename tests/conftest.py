import os
import subprocess
import sys
from pathlib import Path

import pytest

# Kernels check their bounds under test, here and in every command that a test starts.
os.environ.setdefault("NUMBA_BOUNDSCHECK", "1")

pytest_plugins = ["tests.databases"]

CORPUS = Path(os.environ.get("VEDETTE_CORPUS", Path(__file__).parents[2] / "shared/corpus"))


@pytest.fixture(scope="session")
def corpus():
    if not CORPUS.is_dir():
        pytest.skip("needs the corpus of real data: set VEDETTE_CORPUS")
    return CORPUS


@pytest.fixture(scope="session")
def vedette():
    """Run the command as a user would, and give the finished process."""

    def run(*arguments, **options):
        command = [sys.executable, "-m", "vedette", *map(str, arguments)]
        return subprocess.run(command, **{"capture_output": True, "text": True, **options})

    return run


@pytest.fixture
def lab():
    """Hosts in network namespaces with no route out."""
    from tests.lab import made_lab, obstacle

    if reason := obstacle():
        pytest.skip(reason)
    with made_lab() as made:
        yield made


def pytest_sessionfinish(session):
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if os.environ.get("VEDETTE_NO_SKIPS") and reporter and reporter.stats.get("skipped"):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
