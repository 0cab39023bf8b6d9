"""Messages, notices and enrolments, without a broker."""

import json
import subprocess
import sys
from contextlib import suppress
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.caps import capped
from tests.incidents import T0, event, incident
from tests.odd_values import with_each_odd_value
from vedette.errors import VedetteError
from vedette.fleet.centre.overview import Area, Fleet, status_views
from vedette.fleet.centre.status import Condition
from vedette.fleet.certificates import Authority, new_key
from vedette.fleet.codec import MAX_BYTES, MessageError, decode, encode
from vedette.fleet.enrolment import Enrolment
from vedette.fleet.notices import Stance
from vedette.fleet.reports import SCORES, Beat, Probe, Report, Trial, messages_of, read_report
from vedette.knowledge.journal import Changes
from vedette.knowledge.members import Member, MemberRole
from vedette.knowledge.schema import Origin
from vedette.knowledge.versions import Version
from vedette.outputs.eve import alert_record, eve_line
from vedette.outputs.listings import notice_line
from vedette.records.addresses import Direction
from vedette.records.health import Fault, Link, Status, Vitals
from vedette.records.packets import SECOND
from vedette.records.responses import Action, Block, Measure, Notice, Response, Rule

MADE = incident()
BLOCK = Block("b1", MADE.id, Rule(Measure.BLOCK, "192.0.2.10", "198.51.100.7"), T0, T0 + 1, 1)
RESPONSE = Response("r1", T0, Action.DECIDE, MADE.id, "b1", "blocked")
PARAMETERS = {"learning_rate": 0.003, "hidden": 64.0, "batch_size": 256.0, "entropy": 0.2}
REPORT = Report(
    1,
    Changes((event(MADE),), {MADE.id: Direction.INBOUND}, (BLOCK,), (RESPONSE,)),
    probes=(Probe("2001:db8::1", "2001:db8::2", None),),
    trial=Trial(1, 0.9, PARAMETERS),
    network='{"home_networks": ["192.0.2.0/24"]}',
    versions=(Version(1, 0, "", "learned", "", "ana", dict.fromkeys(SCORES, 9), True, T0),),
)
DAY = 86_400 * SECOND


def test_a_report_comes_back_whole_and_keys_from_a_later_release_are_ignored():
    assert read_report(encode(REPORT)) == REPORT
    assert read_report(b'{"later": 1, ' + encode(REPORT)[1:]) == REPORT


def test_any_odd_value_is_refused_or_can_be_shown():
    refused = 0
    for data in with_each_odd_value(encode(REPORT)):
        try:
            report = read_report(data)
        except MessageError:
            refused += 1
            continue
        for one in report.changes.events:
            assert notice_line(Notice(one)).isprintable()
            assert eve_line(alert_record(one.incident, time=one.time))
    assert refused > 1000


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.integers(0, len(encode(REPORT))), st.integers(0, 9), st.binary(max_size=9))
def test_damaged_bytes_raise_nothing_but_a_refusal(at, cut, noise):
    data = encode(REPORT)
    with suppress(MessageError):
        assert read_report(data[:at] + noise + data[at + cut :]).format == 1


@pytest.mark.parametrize("bad", [{"loss_cost": 1.0}, {"hidden": 1e9}])
def test_a_trial_cannot_carry_what_is_not_shared(bad):
    with pytest.raises(MessageError, match="trial"):
        read_report(encode(Report(1, trial=Trial(1, 0.9, PARAMETERS | bad))))


def test_changes_too_large_for_the_broker_are_split_and_nothing_is_dropped():
    events = tuple(event(replace(MADE, id=f"{n:x}", evidence="x" * 90_000)) for n in range(25))
    ways = {one.incident.id: Direction.INBOUND for one in events}
    messages = list(messages_of(Changes(events, ways, (BLOCK,), (RESPONSE,))))
    parts = [read_report(message).changes for message in messages]
    assert max(map(len, messages)) <= MAX_BYTES < sum(map(len, messages))
    assert sorted(id for part in parts for id in part.directions) == sorted(ways)
    assert sum(map(len, parts)) == 27


def test_a_certificate_is_renewed_well_before_it_warns():
    made = Authority.create(T0).certify(new_key().public_key(), "a", T0, 365)
    assert [made.due(T0 + day * DAY) for day in (240, 245)] == [False, True]
    assert made.warning("a", T0 + 330 * DAY) == ""
    assert made.warning("a", T0 + 355 * DAY) == "the certificate of a expires in 10 days"
    assert "expired at 2027-01-02" in made.warning("a", T0 + 366 * DAY)


@pytest.mark.parametrize("text", ["", "[]", '{"format": 2}', "\udcff", '{"site": "a"}'])
def test_a_file_that_is_no_enrolment_is_refused_by_name(text, tmp_path):
    (tmp_path / "x.json").write_text(text, errors="surrogateescape")
    with pytest.raises(VedetteError, match=r"x\.json is not a file from `vedette centre enrol`"):
        Enrolment.read(tmp_path / "x.json")


def test_a_block_id_cannot_be_a_path():
    with pytest.raises(MessageError, match="bad id"):
        read_report(encode(Report(1, Changes(blocks=(replace(BLOCK, id="../users/ana"),)))))


def test_a_long_list_of_assets_is_taken():
    assets = [{"address": f"10.0.{n // 256}.{n % 256}", "name": "a\xa0b"} for n in range(3000)]
    report = Report(1, network=json.dumps({"assets": assets}))
    assert read_report(encode(report)) == report


READ_EACH = """
import pathlib, sys
from vedette.fleet.reports import MessageError, read_report
for path in sys.argv[1:]:
    try:
        read_report(pathlib.Path(path).read_bytes())
    except MessageError as error:
        print(str(error)[:50])
"""


def test_messages_built_to_cost_memory_are_refused_under_a_cap(tmp_path):
    def packed(value):
        return json.dumps(value, separators=(",", ":"))

    bombs = {
        "it is larger than": {"later": "x" * MAX_BYTES},
        "resources.0.time": {"resources": [{}] * 330_000},
        "changes.directions.0": {"changes": {"directions": dict.fromkeys(range(90_000), 1)}},
        "network: it has more than": {"network": packed({"home_networks": [1] * 450_000})},
        "network: it has 59,000 faults": {"network": packed({"assets": [{}] * 59_000})},
    }
    for number, bomb in enumerate(bombs.values()):
        (tmp_path / str(number)).write_text(packed({"format": 1, **bomb}))
    command = [sys.executable, "-c", READ_EACH, *sorted(tmp_path.iterdir())]
    said = subprocess.check_output(command, text=True, preexec_fn=capped(), timeout=300)
    for cause, line in zip(bombs, said.splitlines(), strict=True):
        assert line.startswith(cause)


def test_any_odd_value_in_a_heartbeat_is_refused_or_can_be_shown():
    status = Status("a", T0, T0, True, links=(Link("wan"),), faults=(Fault("drops", "", "x"),))
    certificate = Authority.create(T0).certify(new_key().public_key(), "a", T0, 365).text
    member, shown = Member(Origin("s", "a"), MemberRole.SENSOR, "", certificate, T0), 0
    for data in with_each_odd_value(encode(Beat(1, status, Vitals(0.1, 0.1, 0, 9, "1")))):
        with suppress(MessageError):
            beat = decode(Beat, data)
            sensor = Condition(member, "faulty", T0, beat.status, beat.vitals, beat.status.faults)
            shown += bool(status_views(Fleet(Area(0, 1, 0), Stance.NORMAL, {}, [sensor])))
    assert shown > 50
