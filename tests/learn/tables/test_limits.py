"""Past a limit comes a refusal, within a cap on memory and on processor time."""

import resource
import subprocess
import sys
import zipfile

import polars as pl
import pytest

from tests.caps import capped
from tests.flow_tables import saved
from vedette.capture.compression import zstd
from vedette.errors import VedetteError
from vedette.learn import fit_columns, read_table

READ_EACH = """
import sys
from vedette.errors import VedetteError
from vedette.learn.tables import read_table
for path in sys.argv[1:]:
    try:
        read_table(path)
    except VedetteError as error:
        print(error)
"""


def caps():
    capped(megabytes=3000, seconds=20)()
    resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 28, 1 << 28))


def test_bombs_are_refused(tmp_path):
    piece = b"1,2,benign\n" * 1_000_000
    (tmp_path / "rows.zst").write_bytes(zstd.compress(piece) * 40)
    with zipfile.ZipFile(tmp_path / "rows.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("rows.csv", piece)
        archive.getinfo("rows.csv").file_size = 1 << 31
    pl.select(**dict.fromkeys("abcd", pl.repeat(False, 12_000_000))).write_parquet(
        tmp_path / "rows.parquet", row_group_size=12_000_000
    )
    long = pl.Series("text", ["x" * 100_000], pl.Categorical).gather([0] * 200_000)
    long.to_frame().with_columns(n=1).write_parquet(tmp_path / "text.parquet")
    with (tmp_path / "sparse.csv").open("wb") as file:
        file.truncate(17 << 30)
    paths = sorted(tmp_path.iterdir())
    command = [sys.executable, "-c", READ_EACH, *paths]
    done = subprocess.run(command, capture_output=True, text=True, preexec_fn=caps, check=True)
    for path, line in zip(paths, done.stdout.splitlines(), strict=True):
        assert line.startswith(str(path)) and "allowed" in line


def test_too_many_columns_labels_or_categories_are_refused(tmp_path):
    wide = pl.DataFrame({f"c{place}": [1, 2] for place in range(2001)})
    with pytest.raises(VedetteError, match="2000 columns allowed"):
        read_table(saved(wide, tmp_path / "wide.csv"))
    labels = pl.DataFrame({"x": range(300), "label": [f"kind{n}" for n in range(300)]})
    with pytest.raises(VedetteError, match="200 labels allowed"):
        read_table(saved(labels, tmp_path / "labels.csv"))
    halves = [saved(labels[n::2], tmp_path / f"{n}.csv") for n in (0, 1)]
    with pytest.raises(VedetteError, match="200 labels allowed"):
        read_table(*halves)
    typed = labels.rename({"label": "type"}).with_columns(label=1)
    assert set(read_table(saved(typed, tmp_path / "typed.csv")).subtypes) == {"attack"}
    with pytest.raises(VedetteError, match="5,000 are allowed"):
        fit_columns(dict.fromkeys(map(str, range(51)), labels["label"]))
