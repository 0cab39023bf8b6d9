import hashlib
import os
import subprocess
import sys

import numpy as np
import pytest

from tests.incidents import T0, incident
from vedette.config import Settings
from vedette.outputs.views.advice import TECHNIQUES, next_steps
from vedette.outputs.views.charts import Axis, compact, held
from vedette.outputs.views.report import MOST_TOLD, Input, Report, render_report
from vedette.outputs.views.traffic import Traffic
from vedette.records.packets import PACKET, SECOND
from vedette.records.taxonomy import SUBTYPES
from vedette.risk import assess


@pytest.fixture(scope="module")
def capture(tmp_path_factory, vedette):
    path = tmp_path_factory.mktemp("report") / "scan.pcap"
    vedette("simulate", "port-scan", "-o", path, check=True)
    return path


def rendered(incidents, partial=False):
    source = Input("a.pcap", 1, "0" * 64)
    report = Report(
        *(incidents, assess(incidents, Settings()), Traffic(), T0, T0 + 3600 * SECOND, 9),
        *([source], [], ["damaged"] * partial, partial, source, T0),
    )
    return render_report(report, Settings())


def test_a_report_says_what_was_read_from_a_file_and_a_pipe(capture, vedette, tmp_path):
    odd = tmp_path / os.fsdecode(b"<b>\xff.pcap")
    odd.write_bytes(capture.read_bytes())
    report, digest = tmp_path / "report.html", hashlib.sha256(odd.read_bytes()).hexdigest()
    vedette("scan", odd, "--report", report, check=True)
    page = report.read_text()
    assert all(fact in page for fact in (digest, "&lt;b&gt;?.pcap", "Skipped:", "Port scan"))
    assert "--force" in vedette("scan", odd, "--report", report).stderr

    command = [sys.executable, "-m", "vedette", "scan", "-", "--report", report, "--force"]
    subprocess.run(command, input=odd.read_bytes(), check=True, capture_output=True)
    assert digest in report.read_text()


def test_a_damaged_capture_is_not_called_clean():
    assert "No incidents found</h1>" in rendered([])
    assert "in the part that could be read" in rendered([], partial=True)


def test_a_report_of_very_many_incidents_tells_the_worst_and_lists_the_rest():
    page = rendered([incident(start=T0 + n * SECOND) for n in range(MOST_TOLD + 50)])
    assert (page.count("<article"), page.count("data-words")) == (MOST_TOLD, MOST_TOLD + 50)


@pytest.mark.parametrize("subtype", SUBTYPES)
def test_every_subtype_has_advice_and_a_named_technique(subtype):
    assert len(next_steps(incident(subtype))) >= 2
    assert SUBTYPES[subtype].technique in {*TECHNIQUES, ""}


def test_traffic_keeps_every_packet_however_long_the_span():
    packets, traffic = np.zeros(50_000, PACKET), Traffic()
    packets["time"] = T0 + np.random.default_rng(0).integers(0, 10**15, len(packets))
    for part in np.split(packets, 5):
        traffic.add(part)
    axis, plot = traffic.between(T0, T0 + 10**15, 240)
    assert axis.columns <= 240
    assert sum(plot.values) * axis.width / SECOND == pytest.approx(len(packets))


def test_a_held_value_shows_its_peak_and_lasts_until_the_next():
    assert held(Axis(0, 10, 5), [(12, 0.9), (14, 0.2), (35, 0.1)]) == [None, 0.9, 0.2, 0.2, 0.1]


def test_compact_numbers_have_three_digits():
    assert list(map(compact, (0, 0.25, 999, 999.9, 1_234_567))) == [
        "0",
        "0.25",
        "999",
        "1k",
        "1.23M",
    ]
