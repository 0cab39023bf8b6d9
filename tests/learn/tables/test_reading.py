import bz2
import csv
import gzip
import lzma
import zipfile
from collections import Counter

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from tests.flow_tables import cic_flows, kdd_text, plain, saved
from vedette.errors import VedetteError
from vedette.features.flows.meter import SCHEMA
from vedette.learn.tables import Meter, cic, read_table, screen
from vedette.learn.tables.labels import family_of, subtype_of
from vedette.learn.tables.writing import spreadsheet_safe

FRAME = plain(60)
TEXT = FRAME.write_csv()
HEADER, *LINES = TEXT.splitlines(keepends=True)
SAVED_OTHERWISE = {
    "bom": b"\xef\xbb\xbf" + TEXT.encode(),
    "crlf": TEXT.replace("\n", "\r\n").encode(),
    "cr": TEXT.replace("\n", "\r").encode(),
    "tabs": TEXT.replace(",", "\t").encode(),
    "decimal commas": FRAME.write_csv(separator=";", decimal_comma=True).encode(),
    "quoted": FRAME.write_csv(quote_style="always").encode(),
    "spaces": TEXT.replace(",", ", ").encode(),
    "upper case": TEXT.upper().encode(),
    "blank rows": "".join([HEADER, "\n", *LINES[:9], ",,,,,,,\n", *LINES[9:], "\n\n"]).encode(),
    "title": f"Flows of Monday\n\n{TEXT}".encode(),
    "padded title": f"Flows of Monday,,,,,,,\n{TEXT}".encode(),
    "repeated header": "".join([HEADER, *LINES[:30], HEADER, *LINES[30:]]).encode(),
    "windows dash": TEXT.replace("DoS ", "DoS \u2013 ").encode("cp1252"),
    "full width": TEXT.replace("N", "\uff2e").replace("dns", "\uff44ns").encode(),
    "no last newline": TEXT.rstrip().encode(),
    "gzip": gzip.compress(TEXT.encode()),
    "xz": lzma.compress(TEXT.encode()),
    "bzip2": bz2.compress(TEXT.encode()),
}


def contents(table):
    return pl.DataFrame({**table.features, "subtype": table.subtypes})


@pytest.fixture
def clean(tmp_path):
    return contents(read_table(saved(FRAME, tmp_path / "clean.csv")))


def test_a_clean_file_gives_its_values(tmp_path):
    table = read_table(saved(FRAME, tmp_path / "flows [1].csv"))
    assert table.features["rate"].to_list() == pytest.approx(FRAME["rate"].to_list())
    assert table.attack.tolist() == (FRAME["Label"] != "BENIGN").to_list()
    assert table.left_out == {"src_ip": "identifier"}
    assert table.families["dos-hulk"] == "dos"


@pytest.mark.parametrize("way", SAVED_OTHERWISE)
def test_a_file_saved_otherwise_reads_as_the_clean_one(way, clean, tmp_path):
    (path := tmp_path / "other.csv").write_bytes(SAVED_OTHERWISE[way])
    assert_frame_equal(contents(read_table(path)), clean)


def test_a_folder_joins_parquet_and_archives_in_order(clean, tmp_path):
    (folder := tmp_path / "days").mkdir()
    FRAME[:20].write_parquet(folder / "1.parquet")
    with zipfile.ZipFile(folder / "2.zip", "w") as archive:
        archive.writestr("a.csv", FRAME[20:40].write_csv())
        archive.writestr("b.csv", FRAME[40:].select(reversed(FRAME.columns)).write_csv())
    (folder / "README.md").write_text("notes")
    assert_frame_equal(contents(read_table(folder)), clean)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "not a table"),
        (HEADER.encode(), "no rows"),
        (TEXT.encode("utf-16"), "UTF-8"),
        ("".join(LINES).encode(), "no header"),
        (gzip.compress(TEXT.encode())[:-40], "damaged"),
        (b"PAR1" + bytes(40), "cannot be read"),
        ((TEXT + "1,2,3,4,5,dns,192.0.2.1,BENIGN,9\n").encode(), "more cells"),
        ((TEXT + "1,5%,3,4,5,dns,192.0.2.1,BENIGN\n").encode(), "'5%' in the column of numbers"),
        (TEXT.replace("idle", "Rate").encode(), "two columns named"),
        (b"bytes;packets;label\n1,234;2;benign\n12,500;3;dos\n", "decimals or thousands"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_refused_with_its_cause(data, cause, tmp_path):
    (path := tmp_path / "bad.csv").write_bytes(data)
    with pytest.raises(VedetteError, match=f"bad.csv.*{cause}"):
        read_table(path)


def test_kdd_needs_no_header_and_loses_its_difficulty(tmp_path):
    (path := tmp_path / "KDDTrain+.txt").write_text(kdd_text(60))
    table = read_table(path)
    assert (len(table.features), table.left_out) == (41, {"difficulty": "gives the label away"})
    assert table.families == {
        "benign": "benign",
        "neptune": "dos",
        "satan": "probe",
        "smurf": "dos",
    }


def test_every_spelling_of_a_cic_column_is_one_column(tmp_path):
    old, new = (
        saved(cic_flows(20, 0, year), tmp_path / f"{year}.csv") for year in ("2017", "2018")
    )
    assert_frame_equal(contents(read_table(old)), contents(read_table(new)))
    assert SCHEMA.names()[:83] == cic.NAMES


def test_files_of_two_meters_join_only_when_declared_alike(tmp_path):
    for release in ("2017", "corrected"):
        saved(cic_flows(20, 0, release), tmp_path / f"{release}.csv")
    with pytest.raises(VedetteError, match="disagree about"):
        read_table(tmp_path)
    assert len(read_table(tmp_path, meter=Meter.CIC_2017)) == 40


def test_leaks_are_found_under_innocent_names(tmp_path):
    frame = plain(200).with_row_index("n")
    frame = frame.with_columns(
        colour=pl.col("Label").rank("dense"), peer=pl.col("src_ip"), version=pl.lit(4)
    )
    table = read_table(saved(frame, tmp_path / "t.csv"))
    assert screen(table).left_out == {
        "src_ip": "identifier",
        "n": "identifier",
        "colour": "gives the label away",
        "peer": "identifier",
        "version": "constant",
    }
    assert "colour" in screen(table, keep=["Colour"]).features


@pytest.mark.parametrize(
    ("label", "subtype", "family"),
    [
        ("normal.", "benign", "benign"),
        ("0.0", "benign", "benign"),
        ("DoS Hulk - Attempted", "benign", "benign"),
        ("anomaly", "attack", "attack"),
        ("Web Attack \ufffd XSS", "web-attack-xss", "web-attack"),
        ("Web Attack â€“ XSS", "web-attack-xss", "web-attack"),
        ("DrDoS_NTP", "drdos-ntp", "reflection-ddos"),
        ("syn-flood", "syn-flood", "network-ddos"),
    ],
)
def test_labels_have_a_subtype_and_a_family(label, subtype, family):
    assert (subtype_of(label), family_of(subtype, "table")) == (subtype, family)


def test_written_text_is_no_formula():
    frame = pl.DataFrame({"=A1": ["=1+1", " @sum", "-x", "\tx", "a=b"], "n": [-1] * 5})
    assert spreadsheet_safe(frame).to_dict(as_series=False) == {
        "'=A1": ["'=1+1", "' @sum", "'-x", "'\tx", "a=b"],
        "n": [-1] * 5,
    }


def test_every_published_table_has_the_labels_that_its_manifest_counts(corpus):
    with (corpus / "tables/MANIFEST.tsv").open(encoding="utf-8", newline="") as file:
        entries = list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))
    assert len(entries) > 50
    for entry in entries:
        expected = Counter()
        for label, count in (pair.rsplit("=", 1) for pair in entry["label_counts"].split("; ")):
            expected[None if label == "(cut line)" else subtype_of(label)] += int(count)
        table = read_table(corpus / "tables" / entry["file"])
        assert dict(table.subtypes.value_counts().iter_rows()) == expected, entry["file"]
        assert len(table.features) > 35, entry["file"]
