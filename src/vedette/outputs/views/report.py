"""A scan as one HTML file that needs nothing else."""

import base64
import hashlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from vedette.config import Settings
from vedette.outputs.views.charts import Axis, Figure, Plot, held
from vedette.outputs.views.entries import Entry, asset_names, milestones
from vedette.outputs.views.export import csv_lines
from vedette.outputs.views.pages import STATIC, environment
from vedette.outputs.views.traffic import Traffic
from vedette.outputs.views.tree import branches
from vedette.records.addresses import direction_of, prefix_set
from vedette.records.incidents import Incident
from vedette.records.times import SECOND
from vedette.risk import RiskModel, RiskPicture

MOST_TOLD = 200  # incidents with a section of their own
MOST_LISTED = 2000
_MOST_SCORES = 300
_COLUMNS = 240
_RISK_BUDGET = 30_000  # pairs of incident and host weighed for the chart of risk


@dataclass(frozen=True, slots=True)
class Input:
    name: str
    size: int | None
    sha256: str | None


@dataclass(frozen=True, slots=True)
class Report:
    incidents: Sequence[Incident]  # the most severe first
    risk: RiskPicture
    traffic: Traffic
    start: int
    end: int
    packets: int
    inputs: Sequence[Input]
    account: Sequence[str]  # sentences on what was read, skipped and shed
    warnings: Sequence[str]
    partial: bool  # some of the input could not be read
    model: Input  # the digest is its manifest's, which lists those of its other files
    written: int


def render_report(report: Report, settings: Settings) -> str:
    names, home = asset_names(settings.network), prefix_set(settings.network.home_networks)
    entries = [
        Entry(one, names, f"#incident-{one.id}" * (rank < MOST_TOLD), direction_of(one, home))
        for rank, one in enumerate(report.incidents)
    ]
    told, risk, model = entries[:MOST_TOLD], report.risk, RiskModel(settings)
    axis, traffic = report.traffic.between(report.start, report.end, _COLUMNS)
    shown = [*risk.areas, *risk.subnets[: _MOST_SCORES // 3], *risk.hosts[:_MOST_SCORES]]
    style, script = _assets()
    page = environment().get_template("report.html")
    return page.render(
        report=report,
        entries=entries[:MOST_LISTED],
        stories=[(entry, _around(entry, report), milestones(entry)) for entry in told],
        hosts=[("", score) for score in risk.hosts[:6]],
        severities=Counter(incident.severity for incident in report.incidents),
        figure=Figure(axis, [_risk_plot(report, model, axis), traffic], told),
        branches=branches(risk.network, shown, Counter((s.level, s.parent) for s in risk)),
        incident_links={entry.incident.id: entry.link for entry in told},
        model=model,
        csv=base64.b64encode(csv_lines(entries).encode()).decode(),
        style=style,
        script=script,
        policy=report_policy(),
    )


def report_policy() -> str:
    """A content security policy that admits the report's own style and script and nothing else."""
    style, script = (base64.b64encode(hashlib.sha256(a.encode()).digest()) for a in _assets())
    return (
        f"default-src 'none'; style-src 'sha256-{style.decode()}'; "
        f"script-src 'sha256-{script.decode()}'; img-src data:; base-uri 'none'; form-action 'none'"
    )


def _assets() -> list[str]:
    bundles = (("base.css", "views.css"), ("views.js", "report.js"))
    return ["".join((STATIC / name).read_text("utf-8") for name in names) for names in bundles]


def _around(entry: Entry, report: Report) -> Figure:
    incident = entry.incident
    margin = max((incident.end - incident.start) // 2, 15 * SECOND)
    start, end = max(incident.start - margin, report.start), min(incident.end + margin, report.end)
    axis, plot = report.traffic.between(start, max(start, end), _COLUMNS // 3)
    return Figure(axis, [Plot(plot.kind, "All packets a second", plot.values)], [entry])


def _risk_plot(report: Report, model: RiskModel, axis: Axis) -> Plot:
    """Risk at as many moments as the budget allows, and at its peak."""
    weighed = sum(len(incident.targets) for incident in report.incidents) + 1
    moments = min(_RISK_BUDGET // weighed, axis.columns)
    times = [axis.start + (axis.end - axis.start) * n // moments for n in range(moments)]
    changes = {time: model.at(report.incidents, time).network.value for time in times}
    if report.incidents:
        changes[report.risk.network.time] = report.risk.network.value
    return Plot("risk", "Network risk", held(axis, sorted(changes.items())))
