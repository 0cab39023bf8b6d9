"""The process that scans one upload.

The capture is its standard input, and its task is in the file descriptor that its argument names.
It writes a line of JSON for each change in its progress, and so ends when the console does.
"""

import json
import os
import signal
import sys
from collections.abc import Iterator
from dataclasses import replace

from vedette.capture import Captures
from vedette.config import Settings
from vedette.detect.model import load_model
from vedette.errors import VedetteError, explain
from vedette.outputs.views.report import Input, render_report
from vedette.records.packets import Table
from vedette.sensor.pipeline import Pipeline
from vedette.sensor.report import Reporter
from vedette.sensor.scan import run_scan
from vedette.sensor.summary import as_json

_UNNAMED = "standard input"


def scan(settings: Settings, upload: Input) -> None:
    reader, folder = Captures("-"), settings.detection.model
    pipeline = Pipeline(load_model(folder), settings.detection, updates=False)
    reporter = Reporter(reader, folder, settings)

    def batches() -> Iterator[Table]:
        for batch in reporter.watching(reader):
            yield batch
            _tell(share=reader.progress[0] / (upload.size or 1), packets=reader.tally.packets)

    result = run_scan(reader, batches(), pipeline, settings)
    tally = result.tally
    tally.warnings[:] = [warning.replace(_UNNAMED, upload.name) for warning in tally.warnings]
    _tell(
        share=1,
        packets=tally.packets,
        incidents=len(result.incidents),
        severity=min((incident.severity for incident in result.incidents), default=None),
        note=tally.warnings[0] if tally.warnings else "",
        result=json.dumps(as_json(result) | {"captures": [upload.name]}),
        report=render_report(replace(reporter.report(result), inputs=[upload]), settings),
    )


def _tell(**changes: object) -> None:
    print(json.dumps(changes), flush=True)


def main() -> None:
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    os.nice(10)  # a sensor on the same host comes first
    with os.fdopen(int(sys.argv[1])) as brief:
        task = json.load(brief)
    upload = Input(*task["input"])
    try:
        scan(Settings.model_validate(task["settings"]), upload)
    except (OSError, VedetteError) as error:
        _tell(note=explain(error).replace(_UNNAMED, upload.name))


if __name__ == "__main__":
    main()
