"""Gathering what a report says beyond a scan's result: the traffic, and what exactly was read."""

import hashlib
import time
from collections.abc import Iterable, Iterator
from multiprocessing.pool import ThreadPool
from pathlib import Path

from vedette.capture import Captures
from vedette.capture.sources import STANDARD_INPUT
from vedette.config import Settings
from vedette.detect.folder import MANIFEST
from vedette.detect.model import DEFAULT_MODEL
from vedette.files import whole_file
from vedette.outputs.views.report import Input, Report, render_report
from vedette.outputs.views.traffic import Traffic
from vedette.records.packets import Table
from vedette.sensor.scan import Scan
from vedette.sensor.summary import what_was_read


class Reporter:
    """Pass the reader's batches through `watching`, then ask for the report."""

    def __init__(self, reader: Captures, model: Path | None, settings: Settings) -> None:
        self.traffic = Traffic()
        self._reader, self._settings = reader, settings
        self._model = _digest((model or DEFAULT_MODEL) / MANIFEST)
        # Hashing takes as long as scanning. This pool's thread does not hold up an interruption.
        files = [path for path in reader.files if path != STANDARD_INPUT and path.is_file()]
        pool = ThreadPool(1)
        self._digests = {path: pool.apply_async(_digest, [path]) for path in files}
        pool.close()

    def watching(self, batches: Iterable[Table]) -> Iterator[Table]:
        for batch in batches:
            self.traffic.add(batch)
            yield batch

    def report(self, scan: Scan) -> Report:
        tally = scan.tally
        assert tally.first is not None
        assert tally.last is not None
        return Report(
            incidents=scan.incidents,
            risk=scan.risk,
            traffic=self.traffic,
            start=tally.first,
            end=tally.last,
            packets=tally.packets,
            inputs=[self._describe(path) for path in scan.files],
            account=what_was_read(scan),
            warnings=tally.warnings,
            partial=tally.damaged,
            model=Input(scan.model, None, self._model.sha256),
            written=time.time_ns(),
        )

    def write(self, report: Report, path: Path) -> None:
        # A file's name need not be valid UTF-8.
        page = render_report(report, self._settings).encode(errors="replace")
        with whole_file(path) as scratch:
            scratch.write_bytes(page)

    def _describe(self, path: Path) -> Input:
        if path in self._digests:
            return self._digests[path].get()
        name = "standard input" if path == STANDARD_INPUT else str(path)
        return Input(name, *self._reader.pipe_digests.get(path, (None, None)))


def _digest(path: Path) -> Input:
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
        return Input(str(path), file.tell(), digest)
