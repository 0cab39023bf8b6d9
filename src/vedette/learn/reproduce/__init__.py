"""The papers' experiments, one module a paper.

A module has `run(study: Study) -> Iterator[Finding]`, and its name is in the command's `Paper`.
`datasets` finds the published tables in the user's folders. A claim that does not reproduce is a
finding, not a failure.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean, stdev
from typing import Any

from vedette.learn.sheets import Sheet


@dataclass(frozen=True, slots=True)
class Study:
    data: Sequence[Path]
    seeds: Sequence[int]
    quick: bool = False  # few rows and little training: the figures mean nothing
    full: bool = False  # every row, where a study would otherwise take a sample


@dataclass(slots=True)
class Finding:
    """One experiment: a row for each method, and in each cell a figure from every seed."""

    title: str
    notes: list[str] = field(default_factory=list)  # the protocol first
    formats: dict[str, str] = field(default_factory=dict)  # of the columns that are not shares
    cells: dict[str, dict[str, list[float]]] = field(default_factory=dict)

    def record(self, row: str, figures: Mapping[str, float | None]) -> None:
        """Add one run's figures to a row. Rows and columns appear in the order first recorded."""
        for column, figure in figures.items():
            runs = self.cells.setdefault(row, {}).setdefault(column, [])
            runs += [] if figure is None else [float(figure)]

    def mean(self, row: str, column: str) -> float:
        return fmean(self.cells[row][column])

    def sheet(self) -> Sheet:
        """Each cell as its mean, and the standard deviation over the seeds."""
        columns = list(dict.fromkeys(column for row in self.cells.values() for column in row))
        rows = [
            [name, *(self._text(column, row.get(column, [])) for column in columns)]
            for name, row in self.cells.items()
        ]
        headings = [column if column in self.formats else f"{column} %" for column in columns]
        return Sheet(self.title, ["", *headings], rows, self.notes)

    def as_json(self) -> dict[str, Any]:
        return {"title": self.title, "notes": self.notes, "rows": self.cells}

    def _text(self, column: str, runs: list[float]) -> str:
        style = self.formats.get(column, ".2f")
        runs = runs if column in self.formats else [100 * share for share in runs]
        if len(set(runs)) < 2:
            return f"{runs[0]:{style}}" if runs else ""
        return f"{fmean(runs):{style}} ±{stdev(runs):{style}}"
