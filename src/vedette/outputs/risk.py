"""A picture of risk, for a terminal."""

from collections.abc import Sequence

from rich.console import RenderableType
from rich.table import Table
from rich.text import Text

from vedette.outputs.listings import grid
from vedette.records.wording import printable
from vedette.risk import Level, Part, RiskPicture, Score
from vedette.risk.ahp import MAX_CONSISTENCY_RATIO, Priorities

_STYLES = {"critical": "bold red", "high": "red", "moderate": "yellow", "low": "", "none": "dim"}
_PARTS_SHOWN = 3


def risk_view(picture: RiskPicture, *, limit: int = 5, title: str = "Risk") -> RenderableType:
    """The network and the worst `limit` of each level, with what each score is made of.

    A level with a single unnamed member is left out: it would repeat the line above.
    """
    table = Table(box=None, pad_edge=False, header_style="bold")
    table.add_column(Text(title), overflow="fold")
    table.add_column("Score", justify="right", no_wrap=True)
    table.add_column("", no_wrap=True)
    table.add_column("Made of", overflow="fold")
    levels = [
        scores
        for scores in (picture.areas, picture.subnets)
        if len(scores) > 1 or any(score.label for score in scores)
    ]
    levels = [(picture.network,), *levels, picture.hosts]
    for depth, scores in enumerate(levels):
        for score in scores[:limit]:
            style = _STYLES[score.band]
            table.add_row(
                Text(" " * depth + _name(score)),
                Text(f"{score.value:.2f}", style),
                Text(score.band, style),
                Text(_explained(score, picture)),
            )
        if (hidden := len(scores) - limit) > 0:
            noun = scores[0].level + "s" * (hidden > 1)
            table.add_row(Text(f"{' ' * depth}and {hidden:,} more {noun}", "dim"))
    return table


def _name(score: Score) -> str:
    name = f"area {score.name}" if score.level == "area" else score.name
    return printable(f"{name} ({score.label})" if score.label else name)


def _explained(score: Score, picture: RiskPicture) -> str:
    if score is picture.network and len(picture.areas) == 1:
        score = picture.areas[0]
    return made_of(score.level, score.parts)


def made_of(level: Level, parts: Sequence[Part]) -> str:
    texts = []
    for part in parts[:_PARTS_SHOWN]:
        weighted = level is not Level.HOST and abs(part.weight - 1) > 0.005
        texts.append(f"{part.name} {part.share:.0%}" + f" (weight {part.weight:.2g})" * weighted)
    if (rest := sum(part.share for part in parts[:_PARTS_SHOWN])) < 0.995 and texts:
        texts.append(f"others {1 - rest:.0%}")
    return ", ".join(texts) or "no incidents"


def weights_view(key: str, priorities: Priorities) -> RenderableType:
    ranked = sorted(priorities.weights.items(), key=lambda item: -item[1])
    rows = [(name, f"{weight:.3f}") for name, weight in ranked]
    ratio = f"{priorities.consistency_ratio:.3f} (at most {MAX_CONSISTENCY_RATIO:.2f})"
    return grid([*rows, ("consistency ratio", ratio)], f"risk.{key}", "Weight")
