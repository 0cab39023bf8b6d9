"""An evaluation as one HTML page, which holds its plots and loads nothing."""

import base64
import io
import warnings
from dataclasses import dataclass
from importlib.resources import files
from typing import Any

import jinja2
import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter, StrMethodFormatter

from vedette.learn.evaluation import Evaluation
from vedette.learn.model import Curve, TableManifest
from vedette.learn.sheets import evaluation_sheets, protocol_lines, training_lines

_MAX_CLASSES = 15
_MAX_FEATURES = 20
_STYLE: Any = {
    "axes.spines.right": False,
    "axes.spines.top": False,
    "font.size": 9,
    "svg.hashsalt": "vedette",
    "text.parse_math": False,  # a column's name is text, whatever dollar signs it holds
}


@dataclass(frozen=True, slots=True)
class Plot:
    title: str
    caption: str
    svg: str  # in Base64


def render_report(manifest: TableManifest, result: Evaluation) -> str:
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        plots = [_confusion("Attack against benign", ["benign", "attack"], result.confusion)]
        if naming := result.families:
            names = [one.name for one in naming.classes]
            plots.append(_confusion("Families", names, naming.confusion))
        plots += [_curve(curve) for curve in manifest.curves]
        plots.append(_ranking(manifest))
    source = files("vedette.learn").joinpath("templates/evaluation.html").read_text("utf-8")
    template: jinja2.Template = jinja2.Template(source, autoescape=True)
    return template.render(
        protocol=protocol_lines(result),
        training=training_lines(manifest),
        sheets=evaluation_sheets(result, full=True),
        plots=plots,
    )


def _confusion(title: str, names: list[str], confusion: list[list[int]]) -> Plot:
    whole = np.array(confusion)
    shown = np.sort(np.argsort(-whole.sum(1), kind="stable")[:_MAX_CLASSES])
    counts, labels = whole[np.ix_(shown, shown)], [names[place][:30] for place in shown]
    shares = counts / np.maximum(whole.sum(1)[shown, None], 1)
    axes = _axes(max(3.6, 0.36 * len(shown) + 1.2))
    axes.pcolormesh(shares, cmap="Blues", vmin=0, vmax=1)
    for (row, column), count in np.ndenumerate(counts):
        colour = "white" if shares[row, column] > 0.55 else "black"
        size = 9 if len(shown) < 8 else 6
        text = f"{count:,}" if count else ""
        axes.text(column + 0.5, row + 0.5, text, ha="center", va="center", color=colour, size=size)
    middles = np.arange(len(shown)) + 0.5
    axes.set_xticks(middles, labels, rotation=35, ha="right", rotation_mode="anchor")
    axes.set_yticks(middles, labels)
    axes.set(xlabel="Predicted", ylabel="True")
    axes.invert_yaxis()
    cut = f" Only the {len(shown)} largest classes are shown." if len(shown) < len(names) else ""
    return _plot(f"Confusion: {title.lower()}", f"Shaded by share of the true class.{cut}", axes)


def _curve(curve: Curve) -> Plot:
    axes = _axes(3.6)
    for name, points in curve.series.items():
        if points:
            axes.plot(
                *zip(*points, strict=True), marker="." if len(points) < 20 else "", label=name
            )
            axes.legend(frameon=False, loc="lower right")
    axes.set(xlabel=curve.x, ylabel=curve.y)
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.grid(alpha=0.25)
    return _plot(f"Learning curve: {curve.x.lower()}", "Measured within the training rows.", axes)


def _ranking(manifest: TableManifest) -> Plot:
    best = list(manifest.ranking.items())[:_MAX_FEATURES][::-1]
    axes = _axes(max(2, 0.2 * len(best) + 0.6))
    axes.barh(range(len(best)), [score for _, score in best])
    axes.set_yticks(range(len(best)), [name[:40] for name, _ in best])
    axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.set(xlabel="Share of the importance")
    return _plot("Feature ranking", f"By {manifest.ranked_by}.", axes)


def _axes(height: float) -> Axes:
    return Figure((5.6, height), layout="constrained").subplots()


def _plot(title: str, caption: str, axes: Axes) -> Plot:
    file, figure = io.BytesIO(), axes.get_figure(root=True)
    assert figure is not None
    figure.savefig(file, format="svg", metadata={"Date": None})
    return Plot(title, caption, base64.b64encode(file.getvalue()).decode())
