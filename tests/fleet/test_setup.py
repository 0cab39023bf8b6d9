"""Setting a centre up, with its own broker or on a cluster, and getting it wrong."""

import shutil
import signal
import socket
import subprocess
import threading
from contextlib import ExitStack, closing

import pytest
from typer.testing import CliRunner

from tests.fleets import Centre, free_port, recent, scripted_sensor, until
from tests.incidents import event
from vedette.cli.root import app
from vedette.config import Settings, load_settings
from vedette.errors import VedetteError
from vedette.fleet.agent.link import named_by
from vedette.fleet.enrolment import Enrolment


def run(*arguments):
    return CliRunner().invoke(app, ["centre", *map(str, arguments)], catch_exceptions=False)


@pytest.mark.parametrize(
    ("given", "address", "listen"),
    [
        (["Hub.example.org"], "hub.example.org:4222", "0.0.0.0:4222"),
        (["localhost:5000"], "localhost:5000", "localhost:5000"),
        (["[2001:db8::1]:5000", "--listen", "[::1]"], "[2001:db8::1]:5000", "[::1]:5000"),
        (["a.example.org", "--cluster"], "a.example.org:4222", None),
    ],
)
def test_init_writes_private_settings(given, address, listen, tmp_path):
    run("init", *given, "--state", tmp_path / "c")
    centre = load_settings(tmp_path / "c/centre.toml").centre
    assert (centre.addresses, centre.listen) == ((address,), listen)
    assert not [path for path in tmp_path.rglob("*") if path.stat().st_mode & 0o077]


def test_mistakes_are_named_and_change_nothing(tmp_path):
    state, file = ("--state", tmp_path / "c"), tmp_path / "a.json"
    with pytest.raises(VedetteError, match="holds no centre"):
        run("status", *state)
    with pytest.raises(VedetteError, match="is not HOST or HOST:PORT"):
        run("init", "nats://hub", *state)
    assert not (tmp_path / "c").exists()
    run("init", "localhost", *state)
    run("enrol", "paris/a", "-o", file, *state)
    keys, enrolment = (tmp_path / "c/keys.json").read_text(), file.read_text()
    for arguments, cause in (
        (("init", "localhost"), "already holds a centre"),
        (("enrol", "paris", "-o", tmp_path / "b"), "is not SITE/NAME"),
        (("enrol", "paris/*", "-o", tmp_path / "b"), "is not SITE/NAME"),
        (("enrol", "paris/a\n", "-o", tmp_path / "b"), "is not SITE/NAME"),
        (("enrol", "paris/a", "-o", tmp_path / "b"), "already enrolled"),
        (("enrol", "paris/b", "-o", file), "already exists"),
        (("enrol", "paris/b", "-o", tmp_path / "c/keys.json", "--force"), "centre's own folder"),
        (("revoke", "paris/b"), "is not enrolled"),
        (("publish", tmp_path), "is not a model folder"),
        (("publish", tmp_path, "--site", "rome"), "no sensor is enrolled at 'rome'"),
    ):
        with pytest.raises(VedetteError, match=cause):
            run(*arguments, *state)
    assert ((tmp_path / "c/keys.json").read_text(), file.read_text()) == (keys, enrolment)
    assert not (tmp_path / "b").exists()
    assert "paris/a  it has never been heard from" in run("status", *state).stdout
    with pytest.raises(VedetteError, match="the enrolment is for 'a'"):
        named_by(Enrolment.read(file), Settings.model_validate({"sensor": {"name": "b"}}))
    (tmp_path / "c/keys.json").write_text(keys[:-200])
    with pytest.raises(VedetteError, match=r"keys\.json is damaged"):
        run("status", *state)


def test_a_port_that_is_taken_stops_the_centre_and_does_not_stop_a_sensor(tmp_path, vedette):
    def greet(listener):
        with ExitStack() as stack, pytest.raises(OSError, match="Invalid argument"):
            while True:
                stack.enter_context(listener.accept()[0]).sendall(b"INFO\r\n")

    with (
        closing(Centre(tmp_path / "c")) as centre,
        socket.create_server(("127.0.0.1", centre.port)) as listener,
    ):
        (thread := threading.Thread(target=greet, args=[listener])).start()
        done = vedette("centre", "--state", centre.path, timeout=120)
        with scripted_sensor(tmp_path / "s", centre.enrol("a/b")) as sensor:
            until(lambda: any("its greeting is not" in f.message for f in sensor.status.faults))
        listener.shutdown(socket.SHUT_RDWR)
        thread.join()
    assert done.returncode == 1
    assert "address already in use" in done.stderr
    assert "Traceback" not in done.stderr


def test_a_cluster_carries_on_without_one_of_its_servers(tmp_path):
    ports, routes = [free_port() for _ in range(3)], [free_port() for _ in range(3)]
    with ExitStack() as stack:
        addresses = tuple(f"127.0.0.1:{port}" for port in ports)
        centre, servers = Centre(tmp_path / "c", cluster=addresses), []
        enrolment = centre.enrol("site/a")
        for port, route in zip(ports, routes, strict=True):
            folder = shutil.copytree(centre.broker.path, tmp_path / str(port))
            (folder / "server.conf").write_text(
                f'server_name: n{port}\nlisten: "127.0.0.1:{port}"\ninclude "nats.conf"\n'
                f'jetstream {{store_dir: store}}\ncluster {{name: c, listen: "127.0.0.1:{route}"\n'
                f"routes: {[f'nats://127.0.0.1:{one}' for one in routes]}}}\n"
            )
            command = [centre.program, "-c", "server.conf", "-l", "log"]
            servers.append(stack.enter_context(subprocess.Popen(command, cwd=folder)))
            stack.callback(servers[-1].kill)
        stack.callback(centre.close)
        centre.start()
        sensor = stack.enter_context(scripted_sensor(tmp_path / "s", enrolment))
        sensor.detect(event(recent()))
        until(centre.incidents)
        servers[0].send_signal(signal.SIGKILL)
        sensor.detect(event(recent()))
        until(lambda: len(centre.incidents()) == 2)
