"""The publisher on loopback, against ncclient and against our own subscriber."""

import signal
import socket
import subprocess
import sys
import threading
from contextlib import closing, contextmanager

import asyncssh
import pytest
from ncclient import manager
from ncclient.transport import AuthenticationError

from tests.windows import judgements
from vedette.config import load_settings
from vedette.config.netconf import NetconfSettings
from vedette.errors import VedetteError
from vedette.knowledge.state import StateFolder
from vedette.knowledge.windows import read_windows
from vedette.netconf.publisher import Publisher
from vedette.netconf.windows import MODULE, NAMESPACE

SPACES = {"w": NAMESPACE}


@pytest.fixture
def keys(tmp_path):
    for name in ("sensor", "client", "stranger"):
        key = asyncssh.generate_private_key("ssh-ed25519")
        key.write_private_key(tmp_path / name)
        key.write_public_key(tmp_path / f"{name}.pub")
        (tmp_path / name).chmod(0o600)
    return tmp_path


@pytest.fixture
def port():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        return taken.getsockname()[1]


def settings_for(keys, port, **more):
    files = {"host_key": keys / "sensor", "authorized_keys": keys / "client.pub"}
    return NetconfSettings(listen=f"127.0.0.1:{port}", **(files | more))


@contextmanager
def publishing(keys, port, **more):
    with closing(Publisher(settings_for(keys, port, **more))) as publisher:
        thread = threading.Thread(target=publisher.run, args=[stopping := threading.Event()])
        thread.start()
        try:
            yield publisher
        finally:
            stopping.set()
            thread.join()


def connect(keys, port, key="client", password=None):
    return manager.connect(
        host="127.0.0.1",
        port=port,
        username="anyone",
        key_filename=key and str(keys / key),
        password=password,
        hostkey_b64=(keys / "sensor.pub").read_text().split()[1],
        allow_agent=False,
        look_for_keys=False,
    )


def subscribing(keys, port, key="client", host_key="sensor.pub"):
    files = ["--key", keys / key, "--host-key", keys / host_key, "--state", keys / "base"]
    command = [sys.executable, "-m", "vedette", "subscribe", f"127.0.0.1:{port}", *files]
    return subprocess.Popen(command, stderr=subprocess.PIPE, text=True)


def test_ncclient_subscribes_and_is_told_what_was_left_out(keys, port):
    with publishing(keys, port, windows_per_second=5) as publisher, connect(keys, port) as client:
        assert ":notification" in client.server_capabilities
        assert f"module {MODULE}" in client.get_schema(MODULE).data
        assert "<name>NETCONF</name>" in client.get().xml
        assert client.create_subscription().ok
        publisher.observe(judgements(16))
        event = client.take_notification(timeout=30).notification_ele
        assert event.xpath("//w:verdict/text()", namespaces=SPACES) == ["scan"] * 8
        assert event.xpath("//w:dropped/text()", namespaces=SPACES) == ["8"]
        assert event.xpath("//w:source/text()", namespaces=SPACES)[0] == "198.51.100.7"


def test_each_side_must_know_the_other(keys, port):
    with publishing(keys, port):
        for login in ({"key": "stranger"}, {"key": None, "password": "secret"}):
            with pytest.raises(AuthenticationError):
                connect(keys, port, **login)
        for wrong, message in (
            ({"key": "stranger"}, "does not have our key"),
            ({"host_key": "stranger.pub"}, "does not hold the key"),
        ):
            with subscribing(keys, port, **wrong) as subscriber:
                assert message in subscriber.stderr.read()
            assert subscriber.returncode == 1


def test_a_knowledge_base_stores_the_windows_across_a_restart_of_the_sensor(keys, port):
    subscriber = None
    try:
        for first in (100, 300):
            with publishing(keys, port) as publisher:
                subscriber = subscriber or subscribing(keys, port)
                assert "subscribed" in subscriber.stderr.readline()
                publisher.observe(judgements(120, first))
            assert "trying again" in subscriber.stderr.readline()
    finally:
        subscriber.send_signal(signal.SIGTERM)
        said = subscriber.communicate(timeout=60)[1]
    assert "stored 240 windows" in said
    stored = read_windows(StateFolder(keys / "base")).collect().sort("traffic_number")
    assert stored["traffic_number"].to_list() == [*range(100, 220), *range(300, 420)]
    assert stored["feature.fan"][0] == pytest.approx(judgements(120).features[0, 0], rel=1e-6)


def test_watch_publishes_what_it_judges(keys, port, vedette):
    assert vedette("simulate", "port-scan", "-o", keys / "scan.pcap").returncode == 0
    (keys / "v.toml").write_text(
        f'[netconf]\nlisten = "127.0.0.1:{port}"\n'
        f'host_key = "{keys}/sensor"\nauthorized_keys = "{keys}/client.pub"\n'
    )
    options = ["--config", keys / "v.toml", "--state", keys / "state"]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(
        [sys.executable, "-m", "vedette", "watch", "-", *options], **pipes
    ) as run:
        assert any(b"watching" in line for line in run.stderr)
        with connect(keys, port) as client:
            client.create_subscription()
            run.stdin.write((keys / "scan.pcap").read_bytes())
            run.stdin.flush()
            coming = iter(lambda: client.take_notification(timeout=60), None)
            assert any("<verdict>scan<" in event.notification_xml for event in coming)
        run.communicate(timeout=60)
    assert run.returncode == 0


def test_it_is_off_by_default_and_refuses_to_start_without_sound_keys(keys, port):
    assert load_settings(None).netconf.listen is None
    (keys / "v.toml").write_text('[netconf]\nlisten = "127.0.0.1:830"\n')
    with pytest.raises(VedetteError, match="needs both host_key and authorized_keys"):
        load_settings(keys / "v.toml")
    (keys / "empty").write_text("# nobody\n")
    with pytest.raises(VedetteError, match="empty is not a list of authorized keys"):
        Publisher(settings_for(keys, port, authorized_keys=keys / "empty"))
    with pytest.raises(VedetteError, match=r"sensor\.pub is not a private key"):
        Publisher(settings_for(keys, port, host_key=keys / "sensor.pub"))
    (keys / "sensor").chmod(0o644)
    with pytest.raises(VedetteError, match="chmod 600"):
        Publisher(settings_for(keys, port))
