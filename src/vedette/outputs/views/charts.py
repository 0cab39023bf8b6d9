"""The geometry of charts. Positions are percentages; the templates draw them."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby

from vedette.outputs.views.entries import Entry
from vedette.records.incidents import Driver
from vedette.records.taxonomy import Family
from vedette.records.times import DAY, HOUR, MINUTE, SECOND
from vedette.records.wording import moment

_STEPS = (
    *(n * SECOND // 1000 for n in (1, 2, 5, 10, 20, 50, 100, 200, 500)),
    *(n * unit for unit in (SECOND, MINUTE) for n in (1, 2, 5, 10, 15, 30)),
    *(n * HOUR for n in (1, 2, 3, 6, 12)),
    *(n * DAY for n in (1, 2, 7, 14, 30, 90, 365, 3650, 36_500)),
)
_MOST_TICKS = 8


def compact(number: float) -> str:
    """Three digits at most, such as 0.25, 480 or 1.2M."""
    rounded = float(f"{number:.3g}")
    for power, suffix in ((12, "T"), (9, "G"), (6, "M"), (3, "k")):
        if abs(rounded) >= 10**power:
            return f"{rounded / 10**power:.3g}{suffix}"
    return f"{round(rounded, 4):g}"


@dataclass(frozen=True, slots=True)
class Axis:
    """A span of time, cut into equal columns."""

    start: int
    width: int  # of a column, in nanoseconds
    columns: int

    @property
    def end(self) -> int:
        return self.start + self.width * self.columns

    def place(self, time: int) -> float:
        return round(min(max((time - self.start) / (self.end - self.start), 0), 1) * 100, 2)

    def ticks(self) -> list[tuple[float, str]]:
        span = self.end - self.start
        step = next(step for step in _STEPS if span / step <= _MOST_TICKS)
        times = range(-(-self.start // step) * step, self.end, step)
        return [(at, _tick(time, step)) for time in times if 2 < (at := self.place(time)) < 98]


def _tick(time: int, step: int) -> str:
    if step < SECOND:
        return f"{moment(time):%M:%S.%f}"[:-3]
    if step >= 30 * DAY:
        return f"{moment(time):%b %Y}"
    if step >= HOUR and time % DAY == 0:
        return f"{moment(time).day} {moment(time):%b}"
    return f"{moment(time):%H:%M}" if step >= MINUTE else f"{moment(time):%H:%M:%S}"


@dataclass(frozen=True, slots=True)
class Plot:
    """A value for each column of an axis. None is a gap, where nothing was measured."""

    kind: str  # "traffic" or "risk"
    title: str
    values: Sequence[float | None]
    absence: str = "Nothing was recorded in this span"  # shown if it is all gaps

    @property
    def peak(self) -> float:
        return max((value for value in self.values if value is not None), default=0)

    @property
    def top(self) -> float:
        if self.kind == "risk" or not self.peak:
            return 1
        unit: float = 10 ** math.floor(math.log10(self.peak))
        return next(unit * n for n in (1, 1.5, 2, 3, 4, 6, 8, 10, 15) if unit * n >= self.peak)

    @property
    def readings(self) -> list[str | None]:
        text = "{:.2f}".format if self.kind == "risk" else compact
        return [None if value is None else text(value) for value in self.values]

    def paths(self) -> tuple[str, str]:
        """The line and the area under it, in a box as wide as the columns and 100 high."""
        lines, areas, top = [], [], self.top
        heights = [None if v is None else round(100 - 100 * v / top, 1) for v in self.values]
        for gap, run in groupby(enumerate(heights), lambda point: point[1] is None):
            if not gap:
                points = list(run)
                (left, first), (right, last) = points[0], points[-1]
                middle = " ".join(f"{x}.5,{y}" for x, y in points)
                lines.append(f"M{left},{first} {middle} {right + 1},{last}")
                areas.append(f"{lines[-1]}V100H{left}Z")
        return "".join(lines), "".join(areas)


def held(axis: Axis, changes: Iterable[tuple[int, float]]) -> list[float | None]:
    """Each column's highest value, where a value holds until the next. Times must rise."""
    values: list[float | None] = []
    current: float | None = None
    highest = current
    for time, value in changes:
        column = min((time - axis.start) // axis.width, axis.columns - 1)
        while len(values) < column:
            values.append(highest)
            highest = current
        current = value
        highest = value if column < 0 else max(highest or 0, value)
    return [*values, highest, *[current] * (axis.columns - len(values) - 1)]


@dataclass(frozen=True, slots=True)
class Mark:
    entry: Entry
    left: float
    width: float


@dataclass(frozen=True, slots=True)
class Figure:
    """Plots and incidents over one axis."""

    axis: Axis
    plots: Sequence[Plot]
    entries: Sequence[Entry] = ()

    def marks(self) -> list[Mark]:
        """The worst last, so that they are drawn on top."""
        marks = []
        for entry in sorted(self.entries, key=lambda entry: -entry.incident.severity):
            left, right = map(self.axis.place, (entry.incident.start, entry.incident.end))
            marks.append(Mark(entry, left, round(right - left, 2)))
        return marks

    def lanes(self) -> dict[Family, list[Mark]]:
        marks = self.marks()
        lanes = {f: [mark for mark in marks if mark.entry.incident.family is f] for f in Family}
        return {family: lane for family, lane in lanes.items() if lane}

    def readout(self) -> dict[str, object]:
        """What the pointer's tooltip needs."""
        return {
            "start": self.axis.start // 10**6,
            "width": self.axis.width / 10**6,
            "plots": [[plot.title, plot.readings] for plot in self.plots],
        }


def ruler(driver: Driver) -> tuple[float, float, float]:
    """Where a feature's normal range begins and ends, and its value. Large ones go by logarithm."""
    points = [math.asinh(x) for x in (driver.normal_low, driver.normal_high, driver.value)]
    least = min(0, *points)
    span = max(*points, math.asinh(1)) - least
    low, high, value = (round(3 + 94 * (point - least) / span, 1) for point in points)
    return low, high, value
