import gzip
import hashlib
import tempfile
from pathlib import Path

import psutil
import pytest

from tests.console.scene import HOSTILE
from tests.lab import wait_for
from vedette.console.uploads import MOST_UNFINISHED, Uploads


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    """Gives the uploads that still exist, with or without a name."""
    folder = tmp_path / "uploads"
    folder.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))

    def held():
        links = [link.readlink() for link in Path("/proc/self/fd").iterdir() if link.exists()]
        return [*folder.iterdir(), *(link for link in links if link.is_relative_to(folder))]

    return held


def scanned(client, content, name="capture"):
    sent = client.post("/api/v1/scans", params={"name": name}, content=content).raise_for_status()
    path = f"/api/v1/scans/{sent.json()['id']}"
    wait_for(lambda: client.get(path).json()["state"] in ("done", "failed"), 300)
    return path, client.get(path).json()


def test_an_upload_is_scanned_reported_and_deleted(console, port_scan, scratch):
    client, content = console.client("analyst"), gzip.compress(port_scan.read_bytes())
    path, progress = scanned(client, content, f"../{HOSTILE}")
    assert (progress["state"], progress["incidents"], progress["share"]) == ("done", 1, 1)
    assert scratch() == []
    assert client.get(f"{path}/result").json()["incidents"][0]["subtype"] == "port-scan"
    report = client.get(f"{path}/report")
    assert hashlib.sha256(content).hexdigest() in report.text
    assert "sha256-" in report.headers["content-security-policy"]
    for page in (
        report.text,
        client.get("/scans").text,
        console.client("administrator").get("/audit").text,
    ):
        assert "&lt;img" in page
        assert "<img" not in page
    assert client.get("/api/v1/incidents").json()["total"] == 0

    made = console.client("administrator").post(
        "/api/v1/users", json={"name": "b", "role": "analyst"}
    )
    console.tokens["other"] = made.json()["token"]
    assert console.client("other").get(f"{path}/report").status_code == 404
    client.delete(path).raise_for_status()
    assert client.get(path).status_code == 404


def test_what_is_no_capture_fails_by_its_name(console, scratch):
    client = console.client("analyst")
    path, progress = scanned(client, b"Dear all, " * 20, "letter.txt")
    assert progress["state"] == "failed"
    assert progress["note"].startswith("letter.txt is not a pcap")
    assert client.get(f"{path}/report").status_code == 409
    assert scratch() == []


def test_an_upload_past_the_limit_is_refused_unread(console, scratch):
    client = console.client("analyst")
    assert client.post("/api/v1/scans", content=bytes(10**6 + 1)).status_code == 413
    assert client.post("/api/v1/scans", content=iter([b"endless"])).status_code == 411
    assert client.post("/api/v1/scans", files={"file": b"form"}).status_code == 415
    assert (client.get("/api/v1/scans").json(), scratch()) == ([], [])


def test_the_queue_is_bounded_and_stopping_leaves_nothing(console, scratch):
    client, before = console.client("analyst"), set(psutil.Process().children())
    sent = []
    console.desk.uploads._worker.submit(wait_for, lambda: not console.desk.uploads.jobs() and sent)

    sent += [client.post("/api/v1/scans", content=b"x").status_code for _ in range(5)]
    assert sent == [202] * MOST_UNFINISHED + [429]
    assert len(scratch()) == MOST_UNFINISHED
    console.desk.uploads.close()
    assert (scratch(), set(psutil.Process().children())) == ([], before)


def test_a_scan_that_takes_too_long_is_stopped(console, port_scan, scratch):
    settings = console.desk.settings
    hasty = settings.console.model_copy(update={"scan_minutes": 0.0001})
    console.desk.uploads = Uploads(settings.model_copy(update={"console": hasty}))
    _, progress = scanned(console.client("analyst"), port_scan.read_bytes())
    assert (progress["state"], scratch()) == ("failed", [])
    assert "was stopped after" in progress["note"]
