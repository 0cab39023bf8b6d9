import re
import time
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.console import scene
from vedette.console import logins
from vedette.console.access import MAX_BODY, Guarded
from vedette.console.perimeter import _name_in
from vedette.console.views import ROUTERS
from vedette.knowledge.users import Role

ROUTES = [(m, route) for router in ROUTERS for route in router.routes for m in route.methods]
ROLES = [role.value for role in Role]
NEWCOMER = {"name": "guest", "role": "viewer"}


def filled_in(route):
    return re.sub(r"\{\w+\}", "1", route.path)


def logged_in(console, role):
    """A browser's cookie, and the header that its scripts add."""
    client = console.client()
    answer = client.post("/api/v1/session", json={"token": console.tokens[role]})
    return client, {"X-Write-Key": answer.json()["write_key"]}


def test_only_the_login_and_its_assets_are_public():
    assert all(isinstance(route, Guarded) for _, route in ROUTES)
    public = {(method, route.path) for method, route in ROUTES if route.role == "anyone"}
    assert public == {("POST", "/api/v1/session"), ("GET", "/console.css"), ("GET", "/console.js")}


def test_a_viewer_can_change_nothing_but_their_session():
    changing = {
        route.path for m, route in ROUTES if m != "GET" and route.role in ("anyone", "viewer")
    }
    assert changing == {"/api/v1/session"}


def test_users_the_audit_trail_and_rollback_are_for_administrators():
    kept = {route.role for _, route in ROUTES if re.search("users|audit|/active", route.path)}
    assert kept == {"administrator"}


def test_every_route_refuses_a_missing_token_and_a_role_too_low(console):
    scene.fill(console.database)
    clients = {role: console.client(role) for role in (None, *ROLES)}
    for method, route in ROUTES:
        if route.role != "anyone":
            path, rank = filled_in(route), ROLES.index(route.role)
            refusal = clients[None].request(method, path, content="{")
            assert refusal.status_code == 401, path
            assert "192.0.2." not in refusal.text
            for role in ROLES[:rank]:
                assert clients[role].request(method, path, content="{").status_code == 403, path
            assert clients[route.role].request(method, path).status_code not in (401, 403, 500)


@pytest.mark.parametrize("path", ["/docs", "/redoc", "/openapi.json", "/static/../desk.py"])
def test_there_is_nothing_beside_the_routes(console, path):
    assert console.client().get(path).status_code == 404


def test_a_cookie_reads_but_only_writes_with_its_key(console):
    client, key = logged_in(console, "administrator")
    _, other_key = logged_in(console, "administrator")
    assert key["X-Write-Key"] not in client.get("/users").text
    for headers, status in (({}, 403), (other_key, 403), (key, 201)):
        assert client.post("/api/v1/users", json=NEWCOMER, headers=headers).status_code == status


def test_the_cookie_is_hidden_from_scripts_and_is_not_the_token(console):
    token = console.tokens["viewer"]
    cookie = console.client().post("/api/v1/session", json={"token": f" {token}\n"})
    assert "HttpOnly" in cookie.headers["set-cookie"]
    assert "SameSite=lax" in cookie.headers["set-cookie"]
    assert token not in cookie.headers["set-cookie"] + cookie.text


@pytest.mark.parametrize(
    "foreign",
    [
        {"Origin": "https://evil.example"},
        {"Origin": "http://127.0.0.1:9999"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "same-site"},
    ],
)
def test_another_site_cannot_write_or_log_in(console, foreign):
    client, key = logged_in(console, "administrator")
    assert client.post("/api/v1/users", json=NEWCOMER, headers=key | foreign).status_code == 403
    credentials = {"token": console.tokens["viewer"]}
    assert client.post("/api/v1/session", json=credentials, headers=foreign).status_code == 403


def test_a_foreign_host_header_is_refused(console):
    client = console.client("viewer")
    foreign = ("evil.example", "localhost.evil.example", "evil.example@localhost", "localhost/x")
    for host in (*foreign, "localhost:x", "[", ""):
        assert client.get("/", headers={"Host": host}).status_code == 400, host
    for host in ("localhost:8480", "LOCALHOST:9000", "[::1]:8480"):  # as through `ssh -L`
        assert client.get("/", headers={"Host": host}).status_code == 200, host


def test_every_answer_has_a_strict_policy(console):
    for role, path in ((None, "/"), ("viewer", "/"), ("viewer", "/nope"), (None, "/api/v1/risk")):
        headers = console.client(role).get(path).headers
        assert headers["content-security-policy"].startswith("default-src 'none'")
        assert "unsafe" not in headers["content-security-policy"]
        assert (headers["cache-control"], headers["x-frame-options"]) == ("no-store", "DENY")


def test_guessing_is_limited_by_address_and_for_a_minute(console, monkeypatch):
    inside, _ = logged_in(console, "viewer")
    guesser, good = console.client(), {"token": console.tokens["viewer"]}
    for n in range(5):
        assert guesser.post("/api/v1/session", json={"token": f"{n}"}).status_code == 401
        assert guesser.get("/", headers={"Authorization": f"Bearer {n}"}).status_code == 401
    locked = guesser.post("/api/v1/session", json=good, headers={"X-Forwarded-For": "192.0.2.1"})
    assert locked.status_code == 429
    assert 0 < int(locked.headers["retry-after"]) <= 60
    assert inside.get("/").status_code == 200
    elsewhere = console.client(client=("192.0.2.5", 1))
    assert elsewhere.post("/api/v1/session", json=good).status_code == 200

    later = SimpleNamespace(time=time.time, monotonic=lambda: time.monotonic() + 61)
    monkeypatch.setattr(logins, "time", later)
    assert guesser.post("/api/v1/session", json=good).status_code == 200


def test_a_session_ends_by_logging_out_by_removal_and_by_age(console, monkeypatch):
    leaver, key = logged_in(console, "viewer")
    copy = console.client(cookies=dict(leaver.cookies))
    assert copy.get("/").status_code == 200
    leaver.delete("/api/v1/session", headers=key)
    assert copy.get("/").status_code == 401

    removed, _ = logged_in(console, "analyst")
    console.client("administrator").delete("/api/v1/users/analyst")
    assert removed.get("/").status_code == console.client("analyst").get("/").status_code == 401

    lingerer, _ = logged_in(console, "viewer")
    monkeypatch.setattr(logins, "time", SimpleNamespace(time=lambda: time.time() + 13 * 3600))
    assert lingerer.get("/").status_code == 401


def test_a_large_or_endless_body_is_refused_unread(console):
    client = console.client()
    assert client.post("/api/v1/session", content=b" " * (MAX_BODY + 1)).status_code == 413
    assert client.post("/api/v1/session", content=iter([b"{}"])).status_code == 411


def test_a_body_that_is_not_json_is_said_to_be(console):
    kind = {"Content-Type": "application/json"}
    answer = console.client().post("/api/v1/session", content='{"token": x', headers=kind)
    assert answer.json()["detail"] == "the body is not JSON: see character 10"


def test_actions_and_refusals_are_audited_without_secrets(console):
    key = scene.fill(console.database)
    analyst, write = logged_in(console, "analyst")
    analyst.post(f"/api/v1/incidents/{key}/blocks", headers=write)
    analyst.put(f"/api/v1/incidents/{key}/verdict", json={"attack": False}, headers=write)
    analyst.get("/api/v1/incidents/export")
    analyst.get("/api/v1/audit")
    console.client().post("/api/v1/session", json={"token": "my other password"})
    trail = console.client("administrator").get("/api/v1/audit")
    assert [(deed["actor"], deed["action"], deed["allowed"]) for deed in trail.json()] == [
        ("", "log in", False),
        ("analyst", "GET", False),
        ("analyst", "export incidents", True),
        ("analyst", "call incident false", True),
        ("analyst", "block", True),
        ("analyst", "log in", True),
    ]
    assert "password" not in trail.text


def test_the_openapi_document_names_every_route_and_its_role(console):
    paths = console.client("viewer").get("/api/v1/openapi.json").json()["paths"]
    documented = {(m.upper(), p, one["x-role"]) for p in paths for m, one in paths[p].items()}
    assert documented == {(m, r.path, r.role) for m, r in ROUTES if r.path.startswith("/api/")}


@settings(derandomize=True, deadline=None, max_examples=300, database=None)
@given(
    st.lists(st.sampled_from([*"@:/[]#?\\ \t.8", "localhost", "evil.example", "::1"]), max_size=6)
)
def test_no_host_header_passes_for_ours_with_another_name_in_it(pieces):
    host = "".join(pieces)
    if _name_in(host) == "localhost":
        assert re.fullmatch(r"localhost(:8*)?", host)
