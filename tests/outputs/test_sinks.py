"""Each output against a receiver of the test's own, on loopback or a Unix socket."""

import json
import re
import socket
import threading
from contextlib import ExitStack
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.incidents import T0, event, incident
from vedette.config import Settings
from vedette.errors import RefusedError, VedetteError
from vedette.outputs.metrics import serving_metrics
from vedette.outputs.sinks import eve_writer, open_sinks
from vedette.records.addresses import Direction
from vedette.records.health import Fault, Link, Status
from vedette.records.responses import Action, Notice

NOTICE = Notice(event(incident()), Direction.INBOUND, Action.DECIDE)


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def sink(stack):
    def opened(**outputs):
        settings = Settings(outputs=outputs)
        (only,) = open_sinks(settings, eve_writer(settings, ["eth0"]), None, stack).values()
        return only

    return opened


@pytest.fixture
def server(stack):
    """A web server that answers with its `statuses` in turn, and keeps its `requests`."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            made.requests.append(
                (self.headers, self.rfile.read(int(self.headers["Content-Length"])))
            )
            self.send_response(made.statuses.pop(0))
            self.send_header("Location", "/elsewhere")
            self.end_headers()

    made = stack.enter_context(HTTPServer(("127.0.0.1", 0), Handler))
    made.requests, made.url = [], f"http://127.0.0.1:{made.server_port}/hunter2"
    threading.Thread(target=made.serve_forever, args=[0.01]).start()
    stack.callback(made.shutdown)
    return made


def test_an_event_has_what_a_black_hole_needs_and_is_blocked_only_if_enforced():
    line = eve_writer(Settings(), ["eth0"])
    record = json.loads(line(NOTICE))
    wanted = {
        "phase": ["start"],
        "targets": ["192.0.2.10"],
        "peak_packets_per_second": ["512"],
        "peak_bits_per_second": ["327680"],
        "response": ["decided"],
    }
    assert wanted.items() <= record["alert"]["metadata"].items()
    assert (record["alert"]["action"], record["in_iface"]) == ("allowed", "eth0")
    assert '"action":"blocked"' in line(Notice(NOTICE.event, None, Action.ENFORCE))


def test_eve_appends_and_follows_both_kinds_of_rotation(sink, tmp_path):
    path = tmp_path / "eve.json"
    path.write_text('{"torn')
    send = sink(eve=path)
    send(NOTICE)
    rotated = path.rename(tmp_path / "eve.json.1")
    send(NOTICE)
    line = path.read_text()
    assert json.loads(line) and rotated.read_text() == '{"torn\n' + line
    path.write_text("")
    send(NOTICE)
    assert path.read_text() == line


def test_eve_is_not_appended_to_a_file_of_another_kind(sink, tmp_path):
    (tmp_path / "vedette.toml").write_text("[network]\n")
    with pytest.raises(VedetteError, match="not a log"):
        sink(eve=tmp_path / "vedette.toml")


def test_local_syslog_gets_whole_json_however_many_attackers_there_are(sink, stack, tmp_path):
    receiver = stack.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
    receiver.bind(str(tmp_path / "log"))
    crowd = incident(source=[f"2001:db8:aaaa:bbbb:cccc:dddd:eeee:{n:x}" for n in range(8000)])
    sink(syslog=str(tmp_path / "log"))(Notice(event(crowd)))
    head, _, body = receiver.recv(8096).partition(b": ")
    assert re.fullmatch(rb"<27>vedette\[\d+\]", head)
    assert json.loads(body)["alert"]["metadata"]["attacker_count"] == ["8000"]


def test_syslog_by_udp_follows_rfc_5424(sink, stack):
    receiver = stack.enter_context(socket.socket(type=socket.SOCK_DGRAM))
    receiver.bind(("127.0.0.1", 0))
    sink(syslog=f"udp://127.0.0.1:{receiver.getsockname()[1]}")(NOTICE)
    assert re.fullmatch(rb"<27>1 \S+\+00:00 \S+ vedette \d+ alert - \{.*\}", receiver.recv(8096))


def test_syslog_by_tcp_loses_nothing_to_a_server_that_hung_up(sink, stack):
    listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
    listener.settimeout(10)
    send = sink(syslog=f"tcp://127.0.0.1:{listener.getsockname()[1]}")
    for _ in range(2):
        send(NOTICE)
        with listener.accept()[0] as peer, peer.makefile() as lines:
            assert lines.readline().endswith("}\n")


def test_a_webhooks_retry_carries_the_same_key(sink, server):
    server.statuses = [503, 200]
    send = sink(webhook=server.url, webhook_token="t0ken")
    with pytest.raises(VedetteError, match="503") as caught:
        send(NOTICE)
    send(NOTICE)
    (first, _), (second, body) = server.requests
    assert type(caught.value) is VedetteError and "hunter2" not in str(caught.value)
    assert first["Idempotency-Key"] == second["Idempotency-Key"]
    assert (second["Authorization"], json.loads(body)["dest_ip"]) == ("Bearer t0ken", "192.0.2.10")


@pytest.mark.parametrize(("status", "kind"), [(302, VedetteError), (413, RefusedError)])
def test_a_webhook_follows_no_redirect_and_gives_up_on_a_refused_record(sink, server, status, kind):
    server.statuses = [status]
    with pytest.raises(kind, match=str(status)):
        sink(webhook=server.url)(NOTICE)


def test_metrics_show_counts_and_faults(stack):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with pytest.raises(VedetteError, match="cannot serve metrics"):
            stack.enter_context(serving_metrics(f"127.0.0.1:{port}", lambda: status))
    links, faults = (Link('e"0', 9, dropped=2),), (Fault("drops", 'e"0', "lost"),)
    status = Status("s", T0, T0, False, links=links, faults=faults, decided_blocks=3)
    stack.enter_context(serving_metrics(f"127.0.0.1:{port}", lambda: status))
    client = HTTPConnection("127.0.0.1", port, timeout=10)
    client.request("GET", "/metrics")
    families = text_string_to_metric_families(client.getresponse().read().decode())
    found = {(s.name, *s.labels.values()): s.value for f in families for s in f.samples}
    assert found["vedette_dropped_total", 'e"0'] == 2
    assert (found["vedette_healthy",], found["vedette_fault", "drops", 'e"0']) == (0, 1)
    assert (found["vedette_blocks", "decided"], found["vedette_blocks", "enforced"]) == (3, 0)
