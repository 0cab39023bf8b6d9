"""Printing a scan's result."""

import json

from vedette.sensor.scan import Scan
from vedette.sensor.summary import as_json, what_was_read


def print_scan(scan: Scan, *, in_json: bool = False) -> None:
    if in_json:
        print(json.dumps(as_json(scan), indent=1))
        return

    from vedette.cli.printing import print_views
    from vedette.outputs.risk import risk_view
    from vedette.outputs.terminal import incidents_view

    parts = ["\n".join(what_was_read(scan)), incidents_view(scan.incidents)]
    if scan.incidents:
        parts.append(risk_view(scan.risk, title="Risk at its peak"))
    print_views(*parts)
