"""Whatever is done to a table's file, it is read or refused by name."""

import bz2
import gzip
import io
import lzma
import zipfile

import numpy as np
import pytest

from tests.flow_tables import kdd_text, plain
from vedette.errors import VedetteError
from vedette.learn.tables import read_table, screen
from vedette.learn.tables.sources import zstd

FRAME = plain(8)
TEXT = FRAME.write_csv().encode()
LETTERS = list(b",;\"'\t\n\r@%\xff.-e9 ")


def zipped():
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr(zipfile.ZipInfo("flows.csv"), TEXT, zipfile.ZIP_DEFLATED)
    return file.getvalue()


def parquet():
    FRAME.write_parquet(file := io.BytesIO())
    return file.getvalue()


def arff():
    header = "".join(f"@attribute {name} real\n" for name in FRAME.columns)
    return f"@relation flows\n{header}@data\n{FRAME.write_csv(include_header=False)}".encode()


SEEDS = {
    "csv": TEXT,
    "decimal commas": FRAME.write_csv(separator=";", decimal_comma=True).encode(),
    "arff": arff(),
    "kdd": kdd_text(3).encode(),
    "parquet": parquet(),
    "gzip": gzip.compress(TEXT, mtime=0),
    "bzip2": bz2.compress(TEXT),
    "xz": lzma.compress(TEXT),
    "zstd": zstd.compress(TEXT),
    "zip": zipped(),
}


@pytest.mark.parametrize("kind", SEEDS)
def test_mutated_files_are_read_or_refused_by_name(kind, tmp_path):
    random, path, refusals = np.random.default_rng(0), tmp_path / "fuzzed", []
    for _ in range(500 if kind == "zip" else 60):
        data = bytearray(SEEDS[kind])
        for place in random.integers(len(data) - 8, size=random.integers(1, 4)):
            size = 1 if kind == "zip" else random.integers(3)  # or its directory is never reached
            letters = random.choice(LETTERS, 1 if kind == "zip" else random.integers(3))
            data[place : place + size] = bytes(letters.tolist())
        path.write_bytes(data)
        try:
            assert len(screen(read_table(path)))
        except VedetteError as error:
            refusals.append(str(error))
    assert refusals
    assert [refusal for refusal in refusals if "fuzzed" not in refusal] == []
