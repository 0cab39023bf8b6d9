"""Time `vedette train` and `vedette predict` on a large table, as whole processes.

    python -m benchmarks.tables SAMPLE... [--rows N] [--keep DIR]

The table is drawn from the sample's rows. Its numbers are scaled by a few percent at random, so
that few rows are duplicates, which training would leave out. Needs GNU time.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

from vedette.learn import read_table

COLUMNS = 80
_PIECE_ROWS = 250_000


def write_tables(sample, rows, folder):
    """The same rows as Parquet and as CSV: numbers, then the label."""
    table, random = read_table(*sample).labelled().finite(), np.random.default_rng(0)
    source = pl.DataFrame(table.features).select(pl.col(pl.Float32).cast(pl.Float64))
    names = [*source.columns, *(f"extra {n}" for n in range(COLUMNS))][: COLUMNS - 1]
    with (folder / "table.csv").open("wb") as file:
        for start in range(0, rows, _PIECE_ROWS):
            drawn = random.integers(len(table), size=min(_PIECE_ROWS, rows - start))
            columns = {}
            for place, name in enumerate(names):
                cells = source[:, place % source.width]
                scaled = cells.gather(drawn) * random.uniform(0.97, 1.03, len(drawn))
                whole = (cells == cells.round()).all()
                columns[name] = scaled.round().cast(pl.Int64) if whole else scaled.round(4)
            piece = pl.DataFrame({**columns, "Label": table.subtypes.gather(drawn)})
            piece.write_csv(file, include_header=not start)
    pl.scan_csv(folder / "table.csv").sink_parquet(folder / "table.parquet")


def timed(title, rows, folder, *arguments):
    command = ["/usr/bin/time", "-f", "%e %U %S %M", sys.executable, "-m", "vedette", *arguments]
    done = subprocess.run([*command, "--force"], cwd=folder, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    wall, user, system, peak = map(float, done.stderr.splitlines()[-1].split())
    print(
        f"{title:<28}{wall:6.1f} s{user + system:7.1f} s of CPU{peak * 1024 / 1e9:6.2f} GB"
        f"{rows / wall:10,.0f} rows a second",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("sample", nargs="+")
    parser.add_argument("--rows", type=int, default=3_000_000)
    parser.add_argument("--keep", type=Path, help="a folder for the tables, to use them again")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = given.keep or Path(scratch)
        folder.mkdir(exist_ok=True)
        if not (folder / "table.parquet").exists():
            write_tables(given.sample, given.rows, folder)
        rows = pl.scan_parquet(folder / "table.parquet").select(pl.len()).collect().item()
        timed("train, CSV", rows, folder, "train", "table.csv", "-o", "model")
        for kind in ("csv", "parquet"):
            files = f"table.{kind}", "-o", f"verdicts.{kind}"
            timed(f"predict, {kind} to {kind}", rows, folder, "predict", "model", *files)


if __name__ == "__main__":
    main()
