"""Fixtures that give an empty knowledge base, in SQLite and on a real PostgreSQL server."""

import os
import secrets
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def postgres_server():
    with running_postgres("-c fsync=off") as home:
        yield home


@contextmanager
def running_postgres(options=""):
    """The folder of a private server's socket. It listens on no port."""
    programs = max(Path("/usr/lib/postgresql").glob("*/bin"), default=None)
    if programs is None:
        pytest.skip("needs Debian's postgresql package")
    user = "postgres" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory() as home:
        if user:
            shutil.chown(home, user)

        def run(program, *arguments):
            command = [programs / program, "-D", f"{home}/data", *arguments]
            subprocess.run(command, user=user, cwd=home, check=True, stdout=subprocess.DEVNULL)

        run("initdb", "--no-sync", "--auth=trust", "--username=vedette", "--encoding=UTF8")
        run(
            "pg_ctl",
            "start",
            "-o",
            f"-c listen_addresses= {options} -k {home}",
            "-l",
            f"{home}/log",
        )
        try:
            yield home
        finally:
            run("pg_ctl", "stop", "-m", "immediate")


@pytest.fixture
def postgres_url(postgres_server):
    import psycopg

    name = f"test_{secrets.token_hex(4)}"
    server = f"postgresql://vedette@/postgres?host={postgres_server}"
    with psycopg.connect(server, autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
    return server.replace("/postgres?", f"/{name}?")


@pytest.fixture
def state(tmp_path):
    from vedette.knowledge.state import StateFolder

    folder = StateFolder(tmp_path / "state")
    with folder.held():
        return folder


@pytest.fixture(params=["sqlite", "postgresql"])
def database(request, state):
    from vedette.config.knowledge import KnowledgeSettings
    from vedette.knowledge.database import Database

    url = request.getfixturevalue("postgres_url") if request.param == "postgresql" else None
    opened = Database.of(state, KnowledgeSettings(database=url), create=True)
    yield opened
    opened.close()
