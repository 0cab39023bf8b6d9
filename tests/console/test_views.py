import csv
import io
import json
import re
import threading
import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.console import scene
from tests.console.scene import ANNEXE, GATEWAY, HOSTILE, MINUTE
from tests.incidents import incident
from vedette.console.slow import SlowAnswers
from vedette.console.views.filters import Filters
from vedette.knowledge import history
from vedette.knowledge.attacks import record_parts
from vedette.knowledge.audit import Deed, record_deed
from vedette.knowledge.members import Member, MemberRole, put_member
from vedette.knowledge.responses import pending_orders
from vedette.knowledge.schema import Origin
from vedette.records.incidents import Phase, Standing
from vedette.records.responses import Block, Measure, Rule
from vedette.risk import Level, RiskModel, roll_up

PAGES = [
    *("/", "/?span=7d", "/incidents", "/risk", "/blocks", "/blocks?show=all", "/silences"),
    *("/models", "/sensors", "/scans", "/users", "/audit", "/api"),
]
READINGS = ["overview", "history", "incidents", "risk", "blocks", "silences", "models", "graph"]


def orders(console, origin=GATEWAY):
    with console.database.transaction() as connection:
        return [(order.action, order.actor) for order in pending_orders(connection, origin)]


def test_every_view_answers_empty_and_full_and_text_stays_text(either_console):
    console = either_console
    client = console.client("administrator")
    for path in [*PAGES, *(f"/api/v1/{name}" for name in READINGS)]:
        assert client.get(path).status_code == 200, path
    key = scene.fill(console.database, HOSTILE)
    client.put(f"/api/v1/incidents/{key}/verdict", json={"attack": False, "note": HOSTILE})
    for name in [*READINGS, "sensors", "changes", "risk/weights", f"incidents/{key}"]:
        assert client.get(f"/api/v1/{name}").json(), name
    showing = set()
    for path in [*PAGES, f"/incidents/{key}"]:
        page = client.get(path).raise_for_status().text
        assert "<img" not in page, path
        if "&lt;img" in page:
            showing.add(path)
    assert showing >= {"/", "/incidents", "/risk", "/models", "/sensors", f"/incidents/{key}"}
    for path in ("/incidents", "/risk"):
        assert "<img" not in client.get(path, params={"q" if "inc" in path else "of": HOSTILE}).text


def test_silence_is_never_shown_as_safety(console):
    client, database = console.client("viewer"), console.database

    def seen():
        return client.get("/api/v1/overview").json()["risk"], client.get("/").text

    for step, risk, words in (
        (lambda: None, None, "No sensor is watching"),
        (lambda: scene.beat(database, age=MINUTE), None, "No sensor is watching"),
        (lambda: scene.beat(database, stopped=True), None, "No sensor is watching"),
        (lambda: scene.beat(database), 0, "No attack in progress"),
        (lambda: scene.beat(database, ANNEXE, age=MINUTE), 0, "the view is incomplete"),
        (lambda: scene.store(database, incident()), 0, "Under attack: 1 open incident"),
    ):
        step()
        assert seen()[0] == risk
        assert words in seen()[1]


def test_history_has_the_stored_rates_and_gaps_where_nothing_was_stored(either_console):
    scene.fill(either_console.database)
    found = either_console.client("viewer").get("/api/v1/history?span=6h").json()
    assert found["packet_rate"][0] is found["risk"][0] is None
    assert 600 < found["packet_rate"][-20] < 1200
    assert 3300 < found["packet_rate"][-2] < 4000
    assert found["risk"][-1] > 0.75


@pytest.mark.parametrize(
    ("query", "subtypes"),
    [
        ("q=198.51.100.23", {"port-scan", "guessing"}),
        ("q=+198.51.100[.]23:4444+,", {"port-scan", "guessing"}),
        ("q=198.51.100.2", set()),
        ("q=203.0.", {"ntp", "beacon-new-connections"}),
        ("q=192.0.2.99/24+SCAN", {"port-scan"}),
        ("q=[2001:DB8::10]:443", {"host-sweep"}),
        ("q=dns+server", {"ntp"}),
        ("q=T1110", {"guessing"}),
        ("q=%25", set()),
        ("family=scan&severity=&state=", {"port-scan", "host-sweep"}),
        ("state=open&sensor=annexe", {"beacon-new-connections"}),
        ("severity=1&since=0001-01-01T00:00&until=9999-12-31T00:00", {"guessing"}),
    ],
)
def test_searches_as_people_type_them(console, query, subtypes):
    scene.fill(console.database)
    found = console.client("viewer").get(f"/api/v1/incidents?{query}").json()
    assert {one["incident"]["subtype"] for one in found["incidents"]} == subtypes


def test_bad_parameters_are_named_and_nothing_fails(either_console):
    client = either_console.client("administrator")
    for query in ("famly=scan", "family=x", "severity=9", "since=soon", "after=1", "limit=0"):
        answer = client.get(f"/api/v1/incidents?{query}")
        assert answer.status_code == 422
        assert query.partition("=")[0] in answer.json()["detail"]
    for path in ("/incidents?q=%00", f"/incidents/{2**63}", "/blocks?page=0", "/incidents/7"):
        assert client.get(path).status_code in (400, 404, 422), path
    assert client.get(f"/incidents?after=0_{'9' * 19}_{'9' * 19}&q=%ff").status_code == 200
    for name in ('"\\ud800"', '"a\\u0000"', '"<b>"', "7"):
        body, kind = f'{{"name": {name}, "role": "viewer"}}', {"Content-Type": "application/json"}
        assert client.post("/api/v1/users", content=body, headers=kind).status_code in (409, 422)


@settings(derandomize=True, deadline=None, max_examples=500, database=None)
@given(
    st.lists(st.sampled_from([*"019af.:/[]*%,\\( é\u0663", "::", "[.]", "10.", "999"]), max_size=12)
)
def test_anything_typed_in_the_search_box_is_a_search(pieces):
    typed = "".join(pieces)
    search = Filters(q=typed).search(scene.settings().network)
    assert len(search.terms) == len(typed.replace(",", " ").split())


def test_an_export_has_every_match_and_no_formula(console, monkeypatch):
    monkeypatch.setattr("vedette.console.views.incidents._EXPORTED_AT_ONCE", 2)
    scene.fill(console.database)
    scene.store(console.database, incident(evidence="=HYPERLINK(1)"))
    client = console.client("viewer")
    text = client.get("/api/v1/incidents/export?order=ascending").content.decode("utf-8-sig")
    rows = list(csv.DictReader(io.StringIO(text)))
    assert len({row["id"] for row in rows}) == len(rows) == 7
    assert (rows[0]["evidence"], rows[0]["target_name"]) == ("'=HYPERLINK(1)", HOSTILE)
    lines = client.get("/api/v1/incidents/export?format=jsonl&family=scan").text.splitlines()
    assert [json.loads(line)["incident"]["subtype"] for line in lines] == [
        "host-sweep",
        "port-scan",
    ]


def test_a_false_verdict_lifts_and_silences_until_it_is_withdrawn(either_console):
    console, client = either_console, either_console.client("analyst")
    path = f"/api/v1/incidents/{scene.fill(console.database)}"
    assert "Lifting 1 block" in client.put(f"{path}/verdict", json={"attack": False}).text
    dossier = client.get(path).json()
    assert (dossier["verdict"]["ruling"], dossier["blocks"][0]["state"]) == ("false", "lifting")
    assert orders(console) == [("lift", "analyst")]
    assert "Suspicious activity: 1 open incident" in client.get("/").text  # the beacon alone
    assert client.post(f"{path}/blocks").status_code == 409
    assert client.get("/api/v1/incidents?verdict=false").json()["total"] == 1
    assert len(client.get("/api/v1/silences").json()) == 1
    client.delete(f"{path}/verdict").raise_for_status()
    assert client.get("/api/v1/silences").json() == []


def test_a_block_is_ordered_once_and_only_where_it_can_be_right(console):
    client, database = console.client("analyst"), console.database
    proven = f"/api/v1/incidents/{scene.store(database, incident())}/blocks"
    forged = scene.store(database, incident("syn-flood", standing=Standing.UNVERIFIED))
    assert "not running" in client.post(proven).json()["detail"]
    scene.beat(database)
    assert "No source is proven" in client.post(f"/api/v1/incidents/{forged}/blocks").text
    assert client.post(proven).status_code == client.post(proven).status_code == 202
    assert orders(console) == [("block", "analyst")]


def test_one_block_can_be_lifted_at_its_own_sensor(console):
    scene.fill(console.database)
    client = console.client("analyst")
    assert client.delete("/api/v1/blocks/office/annexe/b10c").status_code == 404
    assert client.delete("/api/v1/blocks/office/gateway/b10c").status_code == 202
    assert (orders(console), orders(console, ANNEXE)) == ([("lift", "analyst")], [])


def test_a_blocks_id_cannot_steer_its_button_to_another_route(console):
    made, now = incident(), time.time_ns()
    rule = Rule(Measure.BLOCK, "192.0.2.10", "198.51.100.7")
    block = Block("../../../users/viewer", made.id, rule, now, now + 60 * MINUTE, 1)
    scene.store(console.database, made, blocks=(block,))
    client = console.client("administrator")
    path = re.search(r'data-path="(/blocks/[^"]+)"', client.get("/blocks").text)[1]
    assert client.delete(f"/api/v1{path}").status_code == 404
    assert console.client("viewer").get("/").status_code == 200


def test_only_refusals_age_out_of_the_audit_trail(console):
    with console.database.transaction(write=True) as connection:
        for allowed in (True, False):
            record_deed(connection, Deed(1, "", "", f"old {allowed}", allowed=allowed))
    client = console.client("administrator")
    client.get("/api/v1/incidents/export")
    actions = [deed["action"] for deed in client.get("/api/v1/audit").json()]
    assert actions == ["export incidents", "old True"]


def test_rollback_refuses_a_version_that_failed(console):
    scene.fill(console.database)
    client, path = console.client("administrator"), "/api/v1/models/office/gateway/active"
    assert "failed the reference set" in client.put(path, json={"number": 2}).text
    client.put(path, json={"number": 0}).raise_for_status()
    assert not any(one["version"]["active"] for one in client.get("/api/v1/models").json())


def test_a_fleet_shows_its_merged_risk_its_sites_and_who_is_missing(either_console):
    database, client, now = either_console.database, either_console.client("viewer"), time.time_ns()
    flood = incident(start=now)
    first, second = (scene.store(database, flood, origin=one) for one in (GATEWAY, ANNEXE))
    scene.beat(database)
    scene.beat(database, ANNEXE)
    picture = RiskModel(scene.settings()).at([flood], now)
    site = roll_up(Level.AREA, "office", picture.areas, now, parent="network", importance=0.5)
    whole = roll_up(Level.NETWORK, "network", [site], now)
    with database.transaction(write=True) as connection:
        history.record_risk(connection, Origin("office", "*"), picture, now)
        history.record_risk(connection, Origin("*", "*"), [whole, site], now)
        record_parts(connection, {(one, flood.id): "attack" for one in (GATEWAY, ANNEXE)}, now)
        for origin, revoked in ((ANNEXE, now), (Origin("depot", "new"), None)):
            put_member(connection, Member(origin, MemberRole.SENSOR, "", "", now, revoked), now)

    assert client.get("/api/v1/overview").json()["risk"] == whole.value < picture.network.value
    sensors = [(one["sensor"], one["condition"]) for one in client.get("/api/v1/sensors").json()]
    assert sensors == [("new", "silent"), ("gateway", "healthy")]
    assert "never reported" in client.get("/sensors").text
    assert "/risk?of=office%2F%2A" in client.get("/risk").text
    assert "192.0.2.10" in client.get("/risk?of=office%2F%2A").text
    assert f'href="/incidents/{second}"' in client.get(f"/incidents/{first}").text


def test_every_host_of_a_crowded_subnet_can_be_reached(console):
    now, client = time.time_ns(), console.client("viewer")
    sweep = incident("host-sweep", start=now, targets=tuple(f"192.0.2.{n}" for n in range(250)))
    scene.store(console.database, sweep, phase=Phase.END)
    with console.database.transaction(write=True) as connection:
        history.record_risk(connection, GATEWAY, RiskModel(scene.settings()).at([sweep], now), now)
    assert "90 more hosts" in client.get("/risk").text
    pages = [client.get(f"/risk?level=subnet&name=192.0.2.0/24&page={n}").text for n in (1, 2, 3)]
    assert [page.count('class="of-host"') for page in pages] == [100, 100, 50]
    assert ["more hosts" in page for page in pages] == [True, True, False]


def test_a_failing_database_is_said_so_but_not_to_strangers(console):
    with console.database.transaction(write=True) as connection:
        connection.exec_driver_sql("ALTER TABLE sensors RENAME TO gone")
    page = console.client("viewer").get("/")
    assert (page.status_code, "no such table" in page.text) == (503, True)
    with console.database.transaction(write=True) as connection:
        connection.exec_driver_sql("DROP TABLE users")
    page = console.client("viewer").get("/")
    assert (page.status_code, "sqlite" in page.text) == (503, False)


def test_a_slow_answer_is_not_waited_for_nor_worked_out_twice():
    answers, ready, calls = SlowAnswers(), threading.Event(), []

    def work():
        calls.append(1)
        return ready.wait(60) and "sum"

    assert [answers.get("week", work, 0.01) for _ in range(3)] == [None] * 3
    ready.set()
    assert (answers.get("week", work, None), calls) == ("sum", [1])
