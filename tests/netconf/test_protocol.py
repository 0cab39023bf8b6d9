import subprocess
import sys
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.windows import judgements
from vedette.knowledge.windows import write_windows
from vedette.netconf.framing import Framer, ProtocolError
from vedette.netconf.messages import BASE, NOTIFICATION, hello, parse
from vedette.netconf.session import MOST_REQUEST_BYTES, YANG, Session
from vedette.netconf.windows import notification, windows_in
from vedette.records.taxonomy import Family

seeded = settings(derandomize=True, max_examples=150, deadline=None, database=None)
SUBSCRIBE = f'<create-subscription xmlns="{NOTIFICATION}">%s</create-subscription>'


def greeted():
    session = Session(1)
    assert session.receive(hello() + b"]]>]]>") == b""
    return session


def ask(session, operation, attributes='message-id="7"'):
    rpc = f'<rpc xmlns="{BASE}" {attributes}>{operation}</rpc>'
    return session.receive(session.framer.frame(rpc.encode())).decode()


@seeded
@given(st.lists(st.binary(min_size=1, max_size=40), max_size=4), st.integers(1, 9), st.booleans())
def test_messages_survive_any_split(messages, step, chunked):
    messages = messages if chunked else [message.replace(b"]", b"x") for message in messages]
    framer, found = Framer(40), []
    framer.chunked = chunked
    stream = b"".join(map(framer.frame, messages))
    for start in range(0, len(stream), step):
        framer.feed(stream[start : start + step])
        found += iter(framer.take, None)
    assert found == messages


@pytest.mark.parametrize(
    "data", [b"\n#0\n", b"\n#01\nx", b"\n##\n", b"x", b"\n#99999999999\n", b"\n#1\nxy", b"\n#-1\n"]
)
def test_broken_chunks_end_the_session(data):
    session = greeted()
    assert b"malformed-message" in session.receive(data)
    assert session.ended


def test_an_oversized_message_is_refused_before_it_is_read():
    assert b"too-big" in greeted().receive(b"\n#4294967295\n")
    assert b"too-big" in greeted().receive(b"\n#1\nx" * (MOST_REQUEST_BYTES + 1))
    early = Session(1)
    early.receive(b" " * (MOST_REQUEST_BYTES + 10))
    assert "may have 65,536 bytes" in early.fault


def test_entities_are_refused(tmp_path):
    (own := tmp_path / "own.txt").write_text("private")
    for definition in ('"text"', f'SYSTEM "{own.as_uri()}"'):
        session = greeted()
        text = f'<!DOCTYPE r [<!ENTITY e {definition}>]><rpc xmlns="{BASE}" message-id="&e;"/>'
        reply = session.receive(session.framer.frame(text.encode()))
        assert b"entities are refused" in reply and b"private" not in reply
        assert session.ended


def test_attributes_are_echoed_as_text():
    reply = ask(greeted(), "<get/>", 'message-id="&lt;body /&gt;&quot;" xmlns:x="urn:x" x:who="a"')
    assert parse(reply.split("\n")[2].encode()).attrib == {
        "message-id": '<body />"',
        "{urn:x}who": "a",
    }


@pytest.mark.parametrize(
    ("operation", "tag"),
    [
        ("<edit-config/>", "operation-not-supported"),
        (SUBSCRIBE % "<stream>other</stream>", "invalid-value"),
        (SUBSCRIBE % "<startTime>2026-01-01T00:00:00Z</startTime>", "operation-failed"),
        (SUBSCRIBE % '<filter type="xpath" select="/x"/>', "operation-not-supported"),
    ],
)
def test_what_is_not_offered_is_an_error_that_keeps_the_session(operation, tag):
    session = greeted()
    assert f"<error-tag>{tag}<" in ask(session, operation)
    assert "<ok/>" in ask(session, SUBSCRIBE % "")
    assert "already has" in ask(session, SUBSCRIBE % "")


def test_windows_come_back_as_they_were_sent():
    sent = judgements(5)
    back, dropped = windows_in(parse(notification(sent, range(5), 3, 0)))
    assert (dropped, back.columns) == (3, sent.columns)
    for name in ("numbers", "features", "gate", "scores", "verdicts"):
        np.testing.assert_allclose(getattr(back, name), getattr(sent, name), rtol=1e-6)
    for name in ("time", "src_hi", "src_lo", "dst_hi", "dst_lo", "protocol", "port"):
        assert back.windows[name].tolist() == sent.windows[name].tolist()


@seeded
@given(st.data())
def test_damaged_messages_raise_only_protocol_errors(data):
    request = f'<rpc xmlns="{BASE}" message-id="1">{SUBSCRIBE % ""}</rpc>'.encode()
    pieces = st.sampled_from([b"", b"-", b"9" * 30, b"nan", b"<", b"\xff", b"e99", b"&#0;", b"x"])

    def damaged(message):
        at = data.draw(st.integers(0, len(message)))
        return message[:at] + data.draw(pieces) + message[at + data.draw(st.integers(0, 3)) :]

    session = greeted()
    assert b"rpc-reply" in session.receive(session.framer.frame(damaged(request)))
    with suppress(ProtocolError):
        found = windows_in(parse(damaged(notification(judgements(2), range(2), 0, 0))))
        assert found is None or np.isfinite(found[0].features).all()


@seeded
@given(
    st.lists(st.sampled_from([b"\n", b"#", b"\n#", b"\n##\n", b"0", b"3", b"x", b"]]>"])),
    st.booleans(),
)
def test_any_stream_gives_messages_within_the_limit_or_a_protocol_error(pieces, chunked):
    framer = Framer(8)
    framer.chunked = chunked
    with suppress(ProtocolError):
        for piece in pieces:
            framer.feed(piece)
            assert all(len(message) <= 8 for message in iter(framer.take, None))
            assert len(framer._buffer) < 20


@pytest.mark.parametrize("name", ["time", "verdict", "traffic_number", "gate"])
def test_a_column_may_be_named_as_a_stored_one_is(name, state):
    sent = judgements(2)
    names = (name, *sent.columns[1:])
    back, _ = windows_in(parse(notification(replace(sent, columns=names), range(2), 0, 0)))
    assert write_windows(state, [back], 0)


def test_the_module_is_valid_yang_and_names_every_leaf_that_is_sent():
    command = [f"{sys.prefix}/bin/pyang", "--strict", "-Werror", "-f", "tree", YANG]
    tree = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    body = parse(notification(judgements(5), range(5), 0, 0))[1]
    leaves = {line.split("+--ro ")[1].split()[0].rstrip("*?") for line in tree.split("\n")[4:-1]}
    assert {part.tag.partition("}")[2] for part in body.iter()} == {"windows", *leaves}
    assert all(f"enum {family};" in YANG.read_text() for family in Family)
