"""Scanning captures."""

import os
import warnings
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from vedette.capture import Captures, CaptureWarning, Paths, Tally
from vedette.config import Settings
from vedette.detect.model import load_model
from vedette.records.incidents import Incident, Phase
from vedette.records.judgements import Coverage, Findings
from vedette.records.packets import Table
from vedette.risk import RiskPicture, assess
from vedette.sensor.pipeline import Pipeline


@dataclass(frozen=True, slots=True)
class Scan:
    incidents: list[Incident]  # the most severe first, then by time
    risk: RiskPicture  # at its peak
    tally: Tally  # what was read, and what was skipped
    coverage: Coverage
    files: list[Path]
    model: str
    silenced: int = 0  # incidents left out, as the silences of a state folder ask


def scan(
    captures: Paths,
    *,
    model: str | os.PathLike[str] | None = None,
    settings: Settings | None = None,
) -> Scan:
    """Find the incidents in a capture, a folder of them or several of either.

    A capture that is cut off or damaged gives what came before the fault and a `CaptureWarning`.
    """
    settings = settings or Settings()
    chosen = load_model(Path(model) if model else settings.detection.model)
    reader = Captures(captures)
    result = run_scan(reader, reader, Pipeline(chosen, settings.detection, updates=False), settings)
    for message in reader.tally.warnings:
        warnings.warn(message, CaptureWarning, stacklevel=2)
    return result


def run_scan(
    reader: Captures,
    batches: Iterable[Table],
    pipeline: Pipeline,
    settings: Settings,
    keep: Callable[[Findings], None] = lambda findings: None,
) -> Scan:
    """Scan a reader's batches, showing `keep` everything that the pipeline finds on the way."""
    incidents = []
    for findings in findings_in(batches, pipeline):
        keep(findings)
        incidents += [event.incident for event in findings.events if event.phase is Phase.END]
    incidents.sort(key=lambda incident: (incident.severity, incident.start, incident.id))
    risk = assess(incidents, settings)
    return Scan(incidents, risk, reader.tally, pipeline.coverage, reader.files, pipeline.model.name)


def findings_in(batches: Iterable[Table], pipeline: Pipeline) -> Iterator[Findings]:
    yield from pipeline.stream(batches)
    yield pipeline.finish()
