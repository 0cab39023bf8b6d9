import json
import signal
import socket
import ssl
import subprocess

import httpx2
import pytest

from tests.lab import wait_for


def bearer(token):
    return {"headers": {"Authorization": f"Bearer {token.strip()}"}, "trust_env": False}


def test_the_start_up_token_is_given_only_until_there_is_an_administrator(serve, vedette, tmp_path):
    command = ("console", "--state", tmp_path, "--port", 0)
    with serve(*command, stderr=subprocess.PIPE) as first:
        assert first.address.startswith("http://127.0.0.1:")
        starter = first.link.partition("#token=")[2]
        me = httpx2.get(f"{first.address}/api/v1/session", **bearer(starter))
        assert me.json()["role"] == "administrator"
        with socket.create_connection(("127.0.0.1", me.url.port)) as unfinished:
            head = f"Host: localhost\r\nAuthorization: Bearer {starter}\r\nContent-Length: 9"
            unfinished.sendall(f"POST /api/v1/scans HTTP/1.1\r\n{head}\r\n\r\n".encode())
            wait_for(lambda: httpx2.get(f"{first.address}/api/v1/scans", **bearer(starter)).json())
            first.process.send_signal(signal.SIGINT)
            assert first.process.wait() == 0
        assert len(first.process.stderr.readlines()) == 1

    token = vedette("users", "add", "root", "--role", "administrator", "--state", tmp_path).stdout
    listed = json.loads(vedette("users", "list", "--json", "--state", tmp_path).stdout)
    assert [(user["name"], user["role"]) for user in listed] == [("root", "administrator")]
    assert not any(token.strip().encode() in path.read_bytes() for path in tmp_path.iterdir())
    with serve(*command) as second:
        assert "#" not in second.link
        assert httpx2.get(second.address, **bearer(starter)).status_code == 401
        assert httpx2.get(second.address, **bearer(token)).status_code == 200
        vedette("users", "remove", "root", "--state", tmp_path, check=True)
        assert httpx2.get(second.address, **bearer(token)).status_code == 401


def test_tls_is_served_and_marks_the_cookie(serve, tmp_path):
    request = "req -x509 -newkey ed25519 -nodes -keyout key.pem -out chain.pem -subj /CN=console"
    names = ["-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run(["openssl", *request.split(), *names], cwd=tmp_path, check=True)
    config = tmp_path / "vedette.toml"
    config.write_text('[console]\nport = 0\ncertificate = "chain.pem"\nkey = "key.pem"\n')
    with serve("console", "--state", tmp_path, "--config", config) as served:
        answer = httpx2.post(
            f"{served.address}/api/v1/session",
            json={"token": served.link.partition("#token=")[2]},
            verify=ssl.create_default_context(cafile=tmp_path / "chain.pem"),
            trust_env=False,
        )
    assert served.address.startswith("https://")
    assert "Secure" in answer.headers["set-cookie"]


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ('host = "0.0.0.0"', "needs TLS"),
        ('certificate = "absent.pem"', "absent.pem"),
        ('certificate = "vedette.toml"', "must be PEM files"),
        ("port = {taken}", "already in use"),
        ("port = 0", "is not a folder"),
    ],
)
def test_what_cannot_be_served_is_named(vedette, tmp_path, settings, cause):
    config = tmp_path / "vedette.toml"
    with socket.create_server(("127.0.0.1", 0)) as taken:
        config.write_text("[console]\n" + settings.format(taken=taken.getsockname()[1]))
        done = vedette("console", "--config", config, "--state", tmp_path / "typo", timeout=120)
    assert (done.returncode, len(done.stderr.splitlines())) == (1, 1)
    assert cause in done.stderr
    assert not (tmp_path / "typo").exists()


def test_the_demo_writes_a_report_and_serves_a_watching_sensor(serve, tmp_path):
    with serve("demo", "--console", cwd=tmp_path) as served:
        access = bearer(served.link.partition("#token=")[2])
        wait_for(lambda: httpx2.get(f"{served.address}/api/v1/overview", **access).json()["risk"])
        assert httpx2.get(f"{served.address}/api/v1/incidents", **access).json()["total"] > 0
    assert served.process.returncode == 0
    assert "incidents found" in (tmp_path / "vedette-demo.html").read_text()
