from ipaddress import ip_network

import pytest

from vedette.errors import VedetteError
from vedette.learn.captures.labels import MAX_BYTES, read_labels
from vedette.records.labels import Label
from vedette.records.packets import SECOND

CLEAN = """attackers,targets,start,end,family
198.51.100.7 2001:db8::7,192.0.2.0/24,2026-01-01 00:00:10,2026-01-01 00:05:00,scan
,192.0.2.10,,,syn-flood
"""
NEW_YEAR = 1_767_225_600 * SECOND
EXPECTED = [
    Label(
        "scan",
        (ip_network("198.51.100.7"), ip_network("2001:db8::7")),
        (ip_network("192.0.2.0/24"),),
        NEW_YEAR + 10 * SECOND,
        NEW_YEAR + 301 * SECOND - 1,
    ),
    Label("syn-flood", (), (ip_network("192.0.2.10"),)),
]


def read(tmp_path, text):
    path = tmp_path / "labels.csv"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_labels(path)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.upper().replace(",", " , "),
        "Attacks in January\n\n" + CLEAN.replace("scan\n", "scan\n,,,,\n# a remark\n"),
        CLEAN.replace("family", "family,seen by").replace("2026-01-01", "2026/01/01"),
        CLEAN.replace("syn-flood", "SYN flood"),
        CLEAN.replace("2026-01-01 00:00:10", "2026-01-01T01:00:10+01:00"),
        CLEAN.replace("2026-01-01 00:00:10", "1767225610"),
    ],
)
def test_labels_as_people_save_them(tmp_path, text):
    assert read(tmp_path, text) == EXPECTED


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "needs a header"),
        (CLEAN.splitlines()[0], "has no rows"),
        (CLEAN.replace("2026-01-01 00:00:10", "46023.5"), "spreadsheet's date"),
        (CLEAN.replace("scan", "exploit"), "line 2: 'exploit' is not"),
        (CLEAN.replace("192.0.2.10", "server"), "line 3: 'server'"),
        (CLEAN.replace("192.0.2.10", ""), "needs attackers, targets or both"),
        (CLEAN.replace("2026-01-01 00:00:10", "01/02/2026 00:00"), "write the time"),
        (CLEAN.replace("00:05:00", "00:00:05"), "ends before it starts"),
        (CLEAN.replace("start", "begin"), "column 'begin'"),
        (CLEAN.replace("198.51.100.7 ", "198.51.100.7,"), "more cells"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        (b"a" * (MAX_BYTES + 1), "larger than"),
    ],
    ids=lambda value: value if len(value) < 40 else "",
)
def test_a_bad_label_file_names_its_fault(tmp_path, text, cause):
    with pytest.raises(VedetteError, match=cause):
        read(tmp_path, text)
