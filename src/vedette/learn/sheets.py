"""Results as small tables of text, which the terminal and the report both show."""

from dataclasses import dataclass, field

from vedette.learn.evaluation import MEANINGS, Evaluation
from vedette.learn.metrics import Detection, Interval, Naming
from vedette.learn.model import TableManifest
from vedette.learn.tables import listed
from vedette.records.wording import counted

_FIGURES = {
    "accuracy": "Accuracy",
    "balanced_accuracy": "Balanced accuracy",
    "precision": "Precision",
    "recall": "Recall",
    "f1": "F1",
    "false_alarm_rate": "False-alarm rate",
}


@dataclass(frozen=True, slots=True)
class Sheet:
    title: str
    headings: list[str]  # the first column names each row, and the rest are figures
    rows: list[list[str]]
    notes: list[str] = field(default_factory=list)


def percent(share: float | None) -> str:
    return "n/a" if share is None else f"{share:.2%}"


def between(interval: Interval | None) -> str:
    return "" if interval is None else f"{100 * interval[0]:.2f} to {100 * interval[1]:.2f}"


def training_lines(manifest: TableManifest) -> list[str]:
    """What was learnt from, and what was left out."""
    reasons: dict[str, list[str]] = {}
    for name, reason in manifest.left_out.items():
        reasons.setdefault(reason, []).append(name)
    meter = f", meter {manifest.meter}" if manifest.meter else ""
    return [
        f"Trained {', then '.join(manifest.methods)} on {manifest.rows:,} rows and "
        f"{len(manifest.columns)} columns of {listed(manifest.sources, 3)} "
        f"({manifest.dataset}{meter}).",
        *(f"Left out ({reason}): {listed(names, 20)}." for reason, names in reasons.items()),
        *manifest.notes,
        f"A row is an attack when it scores above {manifest.threshold:.3g}.",
    ]


def protocol_lines(result: Evaluation) -> list[str]:
    return [
        f"Protocol: {result.protocol} ({MEANINGS[result.protocol]}).",
        f"Tested on {result.rows:,} rows of {listed(result.tested_on, 3)}.",
        *result.notes,
    ]


def detection_sheet(result: Detection, title: str = "Attack against benign") -> Sheet:
    (quiet, false), (missed, caught) = result.confusion
    rows = [
        [name, percent(getattr(result, key)), between(result.intervals.get(key))]
        for key, name in _FIGURES.items()
    ]
    counts = (
        f"Missed {missed:,} of {missed + caught:,} attacks; "
        f"{false:,} false alarms in {false + quiet:,} benign rows."
    )
    return Sheet(title, ["", "Figure", "95% interval"], rows, [counts])


def comparison_sheet(title: str, results: dict[str, Detection]) -> Sheet:
    rows = [
        [name, *(percent(getattr(result, key)) for result in results.values())]
        for key, name in _FIGURES.items()
    ]
    return Sheet(title, ["", *map(str.capitalize, results)], rows)


def evaluation_sheets(result: Evaluation, *, full: bool) -> list[Sheet]:
    """Without `full`, attack types are only summed up."""
    sheets = [detection_sheet(result)]
    levels = {
        "Family, end to end": result.families,
        "Subtype, end to end": result.subtypes,
        "Family, among true attacks": result.attack_families,
        "Subtype, among true attacks": result.attack_subtypes,
    }
    rows = [[name, *_summary(naming)] for name, naming in levels.items() if naming]
    if rows:
        sheets.append(Sheet("Naming", ["", "Accuracy", "Interval", "Macro-F1", "Interval"], rows))
    if result.families:
        sheets.append(_class_sheet("Each family, end to end", result.families))
    if full and result.subtypes:
        sheets.append(_class_sheet("Each subtype, end to end", result.subtypes))
    if full and result.caught:
        rows = [
            [
                one.subtype,
                f"{one.rows:,}",
                percent(one.recall),
                between(one.interval),
                "yes" if one.trained_on else "no",
            ]
            for one in result.caught
        ]
        headings = ["", "Rows", "Caught", "Interval", "In training"]
        sheets.append(Sheet("Each attack type's alarms, under any name", headings, rows))
    if (unseen := result.unseen_recall) is not None:
        count = sum(not one.trained_on for one in result.caught)
        sheets[0].notes.append(
            f"Caught {percent(unseen)} of {counted(count, 'type')} not in training."
        )
    return sheets


def _summary(naming: Naming) -> list[str]:
    return [
        text
        for key in ("accuracy", "macro_f1")
        for text in (percent(getattr(naming, key)), between(naming.intervals[key]))
    ]


def _class_sheet(title: str, naming: Naming) -> Sheet:
    rows = [
        [
            one.name,
            f"{one.rows:,}",
            *map(percent, (one.precision, one.recall, one.f1)),
            between(one.intervals["f1"]),
        ]
        for one in sorted(naming.classes, key=lambda one: -one.rows)
    ]
    return Sheet(title, ["", "Rows", "Precision", "Recall", "F1", "F1's interval"], rows)
