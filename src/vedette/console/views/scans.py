"""Scanning a capture that someone drops on the page."""

import asyncio
import hashlib
import shutil
import tempfile
from typing import Annotated

from fastapi import HTTPException, Query, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import HTMLResponse
from starlette.requests import ClientDisconnect

from vedette.console.access import ANALYST, Done, routers
from vedette.console.desk import Visit, Visiting
from vedette.console.uploads import MOST_KEPT, Job, Progress
from vedette.knowledge.users import Role
from vedette.outputs.views.report import report_policy
from vedette.records.wording import printable, size_text

pages, api = routers("Scans")

_PATIENCE = 60  # seconds between two parts of an upload
_SPARE_BYTES = 200_000_000  # left free for everything else on the disk
_BINARY = {"schema": {"type": "string", "format": "binary"}}
_UPLOAD = {"requestBody": {"required": True, "content": {"application/octet-stream": _BINARY}}}


@api.post("/scans", openapi_extra=ANALYST | _UPLOAD, status_code=202)
async def upload_capture(
    visit: Visiting, name: Annotated[str, Query(min_length=1, max_length=255)] = "capture"
) -> Progress:
    """Scan the capture that is the request's body. It is deleted as soon as it has been read."""
    name = printable(name)
    with visit.desk.uploads.receiving(name, _size(visit), visit.actor, visit.now) as job:
        digest, parts = hashlib.sha256(), aiter(visit.request.stream())
        try:
            while part := await asyncio.wait_for(anext(parts, b""), _PATIENCE):
                digest.update(part)
                await run_in_threadpool(job.capture.write, part)
        except (TimeoutError, ClientDisconnect) as error:
            raise HTTPException(408, "The upload was cut off.") from error
        job.progress.sha256 = digest.hexdigest()
        await run_in_threadpool(visit.note, "scan", f"{name} (SHA-256 {job.progress.sha256})")
    return job.progress


@api.get("/scans", openapi_extra=ANALYST)
def list_scans(visit: Visiting) -> list[Progress]:
    """Your recent scans, the latest first. An administrator sees everyone's."""
    return [job.progress for job in _visible(visit)]


@api.get("/scans/{id}", openapi_extra=ANALYST)
def scan_progress(visit: Visiting, id: str) -> Progress:
    """How far a scan has come."""
    return _job(visit, id).progress


@api.get("/scans/{id}/result", openapi_extra=ANALYST)
def scan_result(visit: Visiting, id: str) -> Response:
    """What a finished scan found, as `vedette scan --json` gives it."""
    return Response(_finished(visit, id).result, media_type="application/json")


@api.get("/scans/{id}/report", openapi_extra=ANALYST, response_class=HTMLResponse)
def scan_report(visit: Visiting, id: str, download: bool = False) -> Response:
    """A finished scan's report, as one HTML file."""
    headers = {"Content-Security-Policy": f"{report_policy()}; frame-ancestors 'none'"}
    if download:
        headers["Content-Disposition"] = 'attachment; filename="vedette-report.html"'
    return HTMLResponse(_finished(visit, id).report, headers=headers)


@api.delete("/scans/{id}", openapi_extra=ANALYST)
def discard_scan(visit: Visiting, id: str) -> Done:
    """Stop a scan, or forget its result."""
    job = _job(visit, id)
    visit.note("discard scan", job.progress.name)
    visit.desk.uploads.discard(job)
    return Done(message="Discarded.")


@pages.get("/scans", openapi_extra=ANALYST)
def scans_page(visit: Visiting) -> Response:
    scans = [scan for scan in list_scans(visit) if scan.state != "receiving"]
    return visit.page("scans.html", scans=scans, most_kept=MOST_KEPT)


def _size(visit: Visit) -> int:
    headers, most = visit.request.headers, visit.desk.settings.console.upload_megabytes * 10**6
    if "content-length" not in headers or "transfer-encoding" in headers:
        raise HTTPException(411, "An upload needs a Content-Length.")
    if headers.get("content-type", "").startswith("multipart/"):
        raise HTTPException(415, "Send the capture itself as the body, not a form.")
    size = int(headers["content-length"])
    if size > most:
        raise HTTPException(
            413, f"An upload may have {size_text(most)} (console.upload_megabytes)."
        )
    arriving = [job.progress for job in visit.desk.uploads.jobs()]
    promised = sum(other.size for other in arriving if other.state == "receiving")
    if size + promised + _SPARE_BYTES > shutil.disk_usage(tempfile.gettempdir()).free:
        raise HTTPException(507, "The console's temporary folder has no room for this capture.")
    return size


def _visible(visit: Visit) -> list[Job]:
    everything = visit.user and visit.user.may(Role.ADMINISTRATOR)
    return [
        job for job in visit.desk.uploads.jobs() if everything or job.progress.owner == visit.actor
    ]


def _job(visit: Visit, id: str) -> Job:
    for job in _visible(visit):
        if job.progress.id == id:
            return job
    raise HTTPException(404, "There is no such scan. Results are kept until the console stops.")


def _finished(visit: Visit, id: str) -> Job:
    job = _job(visit, id)
    if job.progress.state != "done":
        raise HTTPException(409, job.progress.note or "The scan has not finished.")
    return job
