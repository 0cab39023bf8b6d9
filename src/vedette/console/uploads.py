"""Scanning uploaded captures, one at a time and each in a process of its own.

An upload is a file without a name, so it is gone once it is closed, even if the console is killed.
"""

import json
import secrets
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import IO, Literal

from fastapi import HTTPException

from vedette.config import Settings

MOST_UNFINISHED = 4
MOST_KEPT = 20


@dataclass(slots=True)
class Progress:
    id: str
    name: str
    owner: str
    time: int
    size: int
    sha256: str = ""
    state: Literal["receiving", "waiting", "scanning", "done", "failed"] = "receiving"
    share: float = 0  # of the file that has been read
    packets: int = 0
    incidents: int | None = None
    severity: int | None = None  # the worst
    note: str = ""  # why it failed, or why the result is partial

    @property
    def finished(self) -> bool:
        return self.state in ("done", "failed")


@dataclass(slots=True)
class Job:
    progress: Progress
    capture: IO[bytes] = field(default_factory=tempfile.TemporaryFile)
    process: subprocess.Popen[bytes] | None = None
    report: str = ""
    result: str = ""  # as `vedette scan --json` gives it
    discarded: bool = False


class Uploads:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._jobs: dict[str, Job] = {}
        self._lock = threading.Lock()
        self._worker = ThreadPoolExecutor(1, "scan")

    def jobs(self) -> list[Job]:
        """The latest first."""
        with self._lock:
            return list(reversed(self._jobs.values()))

    @contextmanager
    def receiving(self, name: str, size: int, owner: str, now: int) -> Iterator[Job]:
        """Give a job whose capture is to be written. It is scanned if the block succeeds."""
        with self._lock:
            finished = [id for id, job in self._jobs.items() if job.progress.finished]
            if len(self._jobs) - len(finished) >= MOST_UNFINISHED:
                raise HTTPException(429, f"{MOST_UNFINISHED} captures are waiting. Try again soon.")
            for id in finished[: 1 - MOST_KEPT]:
                del self._jobs[id]
            job = Job(Progress(secrets.token_hex(8), name, owner, now, size))
            self._jobs[job.progress.id] = job
        try:
            yield job
            job.capture.seek(0)
        except BaseException:
            self.discard(job)
            job.capture.close()
            raise
        job.progress.state = "waiting"
        self._worker.submit(self._run, job)

    def discard(self, job: Job) -> None:
        with self._lock:
            job.discarded = True
            self._jobs.pop(job.progress.id, None)
            if job.process:
                job.process.kill()
            elif job.progress.state == "waiting":
                job.capture.close()

    def close(self) -> None:
        for job in self.jobs():
            self.discard(job)
        self._worker.shutdown()

    def _run(self, job: Job) -> None:
        progress = job.progress
        try:
            with job.capture:
                self._scan(job)
        except (OSError, ValueError) as error:
            progress.note = f"The scan failed: {error}"
        progress.state = "done" if job.report else "failed"

    def _scan(self, job: Job) -> None:
        progress = job.progress
        parts = self._settings.model_dump(mode="json", include={"detection", "network", "risk"})
        task = {"settings": parts, "input": [progress.name, progress.size, progress.sha256]}
        with tempfile.TemporaryFile() as brief, self._lock:
            if job.discarded:
                return
            brief.write(json.dumps(task).encode())
            brief.seek(0)
            process = job.process = subprocess.Popen(
                [sys.executable, "-P", "-m", "vedette.console.scanner", str(brief.fileno())],
                stdin=job.capture,
                stdout=subprocess.PIPE,
                pass_fds=[brief.fileno()],
                start_new_session=True,  # Ctrl-C is the console's to handle
            )
        progress.state = "scanning"
        minutes = self._settings.console.scan_minutes
        deadline = threading.Timer(minutes * 60, process.kill)
        deadline.start()
        with process:
            try:
                for line in process.stdout or ():
                    for name, value in json.loads(line).items():
                        setattr(job if name in ("report", "result") else progress, name, value)
            finally:
                late = deadline.finished.is_set() or not deadline.is_alive()
                deadline.cancel()
        if not (job.report or progress.note):
            slow = f"It was stopped after {minutes:g} min. Use `vedette scan` for this capture."
            progress.note = slow if late else f"The scan ended with status {process.returncode}."
