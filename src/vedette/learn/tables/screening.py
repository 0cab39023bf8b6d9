"""Finding, by their values, the columns that a model must not or need not learn from."""

from collections.abc import Collection

import polars as pl

from vedette.errors import VedetteError
from vedette.learn.tables.layouts import IDENTIFIER, LEAK
from vedette.learn.tables.table import Table, listed

_ENOUGH_ROWS = 50  # below this, a coincidence could pass for a pattern
_PROBE_ROWS = 20_000
_ADDRESS_OR_DATE = r"^(\d+(\.\d+){3}|[0-9a-f]*(:[0-9a-f]*){2,}$|\d+[-/.]\d+[-/.]\d+)"


def screen(table: Table, keep: Collection[str] = ()) -> Table:
    """Leave out constants, and the identifiers and copies of the label that no name betrayed."""
    kept = set(map(table.layout.name, keep))
    reasons = {
        name: reason
        for name, cells in table.features.items()
        if name not in kept and (reason := _reason(cells, table.subtypes))
    }
    if len(reasons) == len(table.features):
        found = listed([f"{name} ({reason})" for name, reason in reasons.items()])
        raise VedetteError(
            f"{listed(table.sources, 3)}: no column is left to learn from: {found}. "
            "Use one with --keep"
        )
    return table.without(reasons)


def _reason(cells: pl.Series, subtypes: pl.Series) -> str | None:
    if cells.min() == cells.max() and cells.null_count() in (0, len(cells)):
        return "constant"
    if len(cells) < _ENOUGH_ROWS:
        return None
    step = 1 + len(cells) // _PROBE_ROWS
    probe = cells.gather_every(step)
    if cells.dtype == pl.String:
        addresses = probe.str.contains(_ADDRESS_OR_DATE).sum()
        if 2 * max(probe.n_unique(), addresses) > len(probe):
            return IDENTIFIER
    elif probe.n_unique() == len(probe) and (probe.diff() > 0).sum() >= 0.99 * (len(probe) - 1):
        return IDENTIFIER  # a row number or a clock
    if _is_recoding(probe, subtypes.gather_every(step)) and _is_recoding(cells, subtypes):
        return LEAK
    return None


def _is_recoding(cells: pl.Series, subtypes: pl.Series) -> bool:
    """Whether the label alone decides the column, and the column tells attack from benign."""
    pairs = pl.DataFrame({"cell": cells, "subtype": subtypes}).unique()
    sides = pairs.select("cell", pl.col("subtype") == "benign").unique()
    # Text may also be finer than the label, as the names of attacks are beside 0 and 1.
    benign_values = sides["subtype"].sum()
    decided = pairs["subtype"].n_unique() == pairs.height
    finer = cells.dtype == pl.String and benign_values == 1
    return (decided or finer) and sides["cell"].n_unique() == sides.height
