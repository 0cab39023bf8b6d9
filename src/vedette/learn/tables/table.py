"""A table in memory, and reading one from any number of files."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from vedette.errors import VedetteError
from vedette.learn.choices import Meter
from vedette.learn.tables import cic
from vedette.learn.tables.files import Columns, Part, read_part
from vedette.learn.tables.labels import (
    ATTACK,
    BENIGN,
    LABEL_COLUMNS,
    TYPE_COLUMNS,
    family_of,
    subtypes_of,
)
from vedette.learn.tables.layouts import IDENTIFIER, LEAK, UNSW, Layout
from vedette.learn.tables.sources import list_files, unpack
from vedette.records.wording import counted

MAX_ATTACK_TYPES = 200
_MOST_SPELLINGS = 10 * MAX_ATTACK_TYPES  # a column of more is refused without reading each


@dataclass(frozen=True, slots=True)
class Table:
    """Rows in the order of their files. A row without a label has a null subtype."""

    features: Columns  # Float32 or String
    identifiers: Columns  # text: addresses, ports, times and row numbers
    subtypes: pl.Series  # "benign", or the attack's name
    layout: Layout
    sources: list[str] = field(default_factory=list)
    left_out: dict[str, str] = field(default_factory=dict)  # column to reason
    notes: list[str] = field(default_factory=list)  # what else the user should be told
    label: str | None = None  # the label column and its benign values, where the user gave them
    benign: list[str] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.subtypes)

    @property
    def attack(self) -> NDArray[np.bool_]:
        return (self.subtypes != BENIGN).fill_null(False).to_numpy()

    @property
    def families(self) -> dict[str, str]:
        """The family of each subtype present."""
        names = sorted(self.subtypes.unique().drop_nulls())
        return {name: family_of(name, self.layout.dataset) for name in names}

    @property
    def kinds(self) -> dict[str, bool]:
        """Whether each feature is a number."""
        return {name: cells.dtype != pl.String for name, cells in self.features.items()}

    def take(self, rows: NDArray[Any]) -> "Table":
        """The rows at these positions, or where this mask is true."""
        places = pl.Series(np.flatnonzero(rows) if rows.dtype == bool else rows)
        return replace(
            self,
            features={name: cells.gather(places) for name, cells in self.features.items()},
            identifiers={name: cells.gather(places) for name, cells in self.identifiers.items()},
            subtypes=self.subtypes.gather(places),
        )

    def without(self, reasons: Mapping[str, str]) -> "Table":
        features = {name: cells for name, cells in self.features.items() if name not in reasons}
        return replace(self, features=features, left_out={**self.left_out, **reasons})

    def shared_with(self, test: "Table") -> "Table":
        lacking = [name for name in self.features if name not in test.features]
        if len(lacking) == len(self.features):
            raise VedetteError(
                f"{listed(self.sources)} and {listed(test.sources)} share no feature"
            )
        return self.without(dict.fromkeys(lacking, "not in the test table"))

    def labelled(self) -> "Table":
        if not (missing := self.subtypes.null_count()):
            return self
        if missing == len(self):
            raise VedetteError(
                f"{listed(self.sources)}: no row has a label. Name the column that holds them with "
                f"--label; there are {listed([*reversed(self.features), *self.left_out])}"
            )
        table = self.take(self.subtypes.is_not_null().to_numpy())
        return replace(
            table, notes=[*self.notes, f"Left out {counted(missing, 'row')} without a label."]
        )

    def finite(self) -> "Table":
        """Without the rows that hold a missing or infinite number, as the papers clean them."""
        good = np.ones(len(self), bool)
        for cells in self.features.values():
            if cells.dtype == pl.Float32:
                good &= np.isfinite(cells.to_numpy())
        return self.take(good)


def read_table(
    *paths: Path | str,
    label: str | None = None,
    benign: Collection[str] = (),
    meter: Meter | None = None,
    keep: Collection[str] = (),
    drop: Collection[str] = (),
    numeric: Mapping[str, bool] | None = None,
    labels: bool = True,
) -> Table:
    """Read files and folders as one table, of the columns that all of them have.

    `label` names the label column and `benign` its benign values, where they are unusual. `keep`
    and `drop` overrule which columns are features. `numeric` gives the only features wanted,
    and whether each is a number. Without `labels`, every row counts as unlabelled.
    """

    def reason(layout: Layout, name: str) -> str | None:
        if label and name == layout.name(label):
            return LEAK
        if name in map(layout.name, drop):
            return "by request"
        if name in map(layout.name, keep) or name in (numeric or ()):
            return None
        unwanted = None if numeric is None else "not used by the model"
        return layout.reason_to_leave_out(name) or unwanted

    def read(known: Mapping[str, bool]) -> list[Part]:
        def kinds(layout: Layout, name: str) -> bool | None:
            return False if reason(layout, name) else known.get(name)

        files = list_files([Path(path) for path in paths])
        return [read_part(plain, name, kinds) for file in files for name, plain in unpack(file)]

    parts = read(numeric or {})
    columns = [column for part in parts for column in part.columns.items()]
    text = {name: False for name, cells in columns if cells.dtype == pl.String}
    if any(name in text and cells.dtype != pl.String for name, cells in columns):
        parts = read(text)  # a column of text that happens to be empty or numbers in one file

    layout = _common_layout(parts, meter)
    names = list(dict.fromkeys(name for name, _ in columns))
    if unknown := [name for name in (*keep, *drop) if layout.name(name) not in names]:
        raise VedetteError(f"there is no column {unknown[0]!r}; there are {listed(names)}")
    shared = [name for name in names if all(name in part.columns for part in parts)]
    reasons = {
        name: reason(layout, name) or (None if name in shared else "not in every file")
        for name in names
    }
    if not any(reasons[name] is None for name in shared) and numeric is None:
        raise VedetteError(f"{listed([part.name for part in parts])}: no column can be learnt from")

    def joined(name: str) -> pl.Series:
        return pl.concat([part.columns[name] for part in parts]).alias(name)

    wanted = ([label] if label else LABEL_COLUMNS) if labels else ()
    subtypes = pl.concat([_subtypes(part, wanted, benign) for part in parts])
    if not len(subtypes):
        raise VedetteError(f"{parts[0].name} has no rows")
    if subtypes.n_unique() > MAX_ATTACK_TYPES:
        raise VedetteError(
            f"together, the files have more than the {MAX_ATTACK_TYPES} labels allowed"
        )
    used = {_label_column(part, [label] if label else LABEL_COLUMNS) for part in parts}
    cut = [Path(part.name).name for part in parts if part.cut]
    return Table(
        features={name: _tidy(joined(name)) for name in shared if reasons[name] is None},
        identifiers={
            name: joined(name) for name in shared if layout.reason_to_leave_out(name) == IDENTIFIER
        },
        subtypes=subtypes,
        layout=layout,
        sources=[Path(part.name).name for part in parts],
        left_out={name: why for name, why in reasons.items() if why and name not in used},
        notes=[f"The last row is cut short in {listed(cut, 3)}."] if cut else [],
        label=label,
        benign=list(benign),
    )


def listed(names: Sequence[str], limit: int = 8) -> str:
    more = f" and {len(names) - limit} more" if len(names) > limit else ""
    return ", ".join(names[:limit]) + more


def _common_layout(parts: list[Part], declared: Meter | None) -> Layout:
    first = parts[0]
    if declared and not first.layout.meter:
        raise VedetteError(f"--meter is for CICFlowMeter columns, and {first.name} has none")
    for part in parts:
        differing = cic.incomparable(first.layout.meter, part.layout.meter, part.columns)
        if differing and not declared:
            raise VedetteError(
                f"{first.name} is from the meter {first.layout.meter} and {part.name} from "
                f"{part.layout.meter}, which disagree about {listed(differing, 3)}. Use them "
                "apart, or declare their one origin with --meter"
            )
        same_kind = first.layout.meter and part.layout.meter
        if not same_kind and part.layout.dataset != first.layout.dataset:
            raise VedetteError(
                f"{first.name} ({first.layout.dataset}) and {part.name} ({part.layout.dataset}) "
                "have different columns: use them apart"
            )
    datasets = " + ".join(sorted({part.layout.dataset for part in parts}))
    return Layout(datasets, declared or first.layout.meter)


def _label_column(part: Part, wanted: Sequence[str]) -> str | None:
    return next((name for name in map(part.layout.name, wanted) if name in part.columns), None)


def _subtypes(part: Part, wanted: Sequence[str], benign: Collection[str]) -> pl.Series:
    columns, name = part.columns, _label_column(part, wanted)
    if name is None:
        return pl.Series("subtype", dtype=pl.String).extend_constant(None, part.rows)
    cells = columns[name]
    if part.layout.dataset == UNSW and name == "attack_cat":
        cells = cells.fill_null("normal")
    if (
        cells.n_unique() > _MOST_SPELLINGS
        or (found := subtypes_of(cells, benign)).n_unique() > MAX_ATTACK_TYPES
    ):
        raise VedetteError(
            f"{part.name}: column {name!r} has more than the {MAX_ATTACK_TYPES} labels allowed; "
            "name the label column with --label"
        )
    if wanted is not LABEL_COLUMNS or not set(found.unique()) <= {BENIGN, ATTACK, None}:
        return found
    is_attack = found == ATTACK
    for other in TYPE_COLUMNS:
        if other != name and other in columns and columns[other].dtype == pl.String:
            if columns[other].n_unique() > MAX_ATTACK_TYPES:
                continue
            types = subtypes_of(columns[other].fill_null(BENIGN), benign).fill_null(BENIGN)
            if ((types != BENIGN) == is_attack).all():
                return types.zip_with(found.is_not_null(), found)
    return found


def _tidy(cells: pl.Series) -> pl.Series:
    if cells.dtype != pl.String:
        return cells
    return cells.str.normalize("NFKC").str.strip_chars().str.to_lowercase()
