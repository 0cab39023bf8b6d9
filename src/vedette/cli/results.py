"""Printing a scan's result."""

import json

from vedette.sensor.scan import Scan
from vedette.sensor.summary import as_json, what_was_read


def print_scan(scan: Scan, *, in_json: bool = False) -> None:
    if in_json:
        print(json.dumps(as_json(scan), indent=1))
        return

    from rich.console import Console

    from vedette.outputs.risk import risk_view
    from vedette.outputs.terminal import incidents_view

    console = Console(highlight=False, markup=False)
    if not console.is_terminal:
        console.width = 500  # so that a filter is one line, to be copied or searched for
    parts = ["\n".join(what_was_read(scan)), incidents_view(scan.incidents)]
    if scan.incidents:
        parts.append(risk_view(scan.risk, title="Risk at its peak"))
    with console.capture() as shown:
        for part in parts:
            console.print(part)
            console.line()
    print("\n".join(line.rstrip() for line in shown.get().rstrip().split("\n")))
