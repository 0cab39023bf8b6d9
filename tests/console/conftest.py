import shutil
import subprocess
import sys
import time
from contextlib import closing, contextmanager
from dataclasses import dataclass

import pytest
from starlette.testclient import TestClient

from tests.console import scene
from vedette.config.knowledge import KnowledgeSettings
from vedette.console.app import make_app
from vedette.console.desk import Desk
from vedette.knowledge.database import Database
from vedette.knowledge.users import Role, add_user

ADDRESS = "http://127.0.0.1:8480"


def make_tokens(database):
    with database.transaction(write=True) as connection:
        return {role.value: add_user(connection, role.value, role, time.time_ns()) for role in Role}


class Console:
    """The application in this process. There is a user for each role, named after it."""

    def __init__(self, database, settings):
        self.database, self.desk = database, Desk(settings, database)
        self.app, self.tokens = make_app(self.desk), make_tokens(database)

    def client(self, role=None, **options):
        headers = {"Authorization": f"Bearer {self.tokens[role]}"} if role else {}
        return TestClient(self.app, ADDRESS, headers=headers, follow_redirects=False, **options)


@pytest.fixture
def sqlite(state):
    with closing(Database.of(state, KnowledgeSettings(), create=True)) as opened:
        yield opened


@pytest.fixture
def console(sqlite):
    made = Console(sqlite, scene.settings(scene.HOSTILE, upload_megabytes=1))
    with closing(made.desk.uploads):
        yield made


@pytest.fixture
def either_console(database):
    """On SQLite and on PostgreSQL."""
    return Console(database, scene.settings(scene.HOSTILE))


@dataclass
class Served:
    process: subprocess.Popen
    link: str

    @property
    def address(self):
        return self.link.partition("#")[0].rstrip("/")


@pytest.fixture
def serve():
    """Run a command that serves a console, and give it once it says where."""

    @contextmanager
    def serving(*arguments, **options):
        command = [sys.executable, "-m", "vedette", *map(str, arguments)]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **options) as process:
            try:
                link = next(line for line in process.stdout if line.startswith("http"))
                yield Served(process, link.strip())
            finally:
                process.terminate()

    return serving


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs Debian's chromium package")
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=90_000)  # a first scan may have to compile
    with (
        sync_playwright() as driver,
        closing(driver.chromium.launch(executable_path=chromium)) as one,
    ):
        yield one


@pytest.fixture
def page(browser):
    """It fails the test if a script throws, breaks the security policy or opens an alert."""
    faults = []
    with closing(browser.new_context()) as context:
        opened = context.new_page()
        opened.set_default_timeout(90_000)
        opened.on("pageerror", faults.append)
        opened.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        opened.on(
            "console", lambda line: "Security Policy" in line.text and faults.append(line.text)
        )
        yield opened
    assert faults == []


@pytest.fixture(scope="session")
def port_scan(tmp_path_factory, vedette):
    capture = tmp_path_factory.mktemp("captures") / "scan.pcap"
    vedette("simulate", "port-scan", "-o", capture, check=True)
    return capture
