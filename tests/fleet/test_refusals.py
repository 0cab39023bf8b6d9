"""What the broker, the centre and a sensor refuse. Each refusal is logged, and the rest goes on."""

import asyncio
import json
import socket
import ssl
import time
from dataclasses import replace

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from tests.fleets import read, recent, send, talk, until
from tests.incidents import event
from vedette.detect.model import DEFAULT_MODEL
from vedette.fleet import subjects as s
from vedette.fleet.centre.streams import Poster
from vedette.fleet.certificates import BROKER_NAME, Authority, Certificate
from vedette.fleet.codec import encode
from vedette.fleet.connection import LinkError, connected, hand_over
from vedette.fleet.notices import Orders, Release, seal
from vedette.fleet.releases import PART_BYTES, pack
from vedette.fleet.reports import Beat, Report
from vedette.knowledge.audit import find_deeds
from vedette.knowledge.history import statuses
from vedette.knowledge.journal import Changes
from vedette.knowledge.memos import find_memo
from vedette.knowledge.schema import Origin
from vedette.knowledge.versions import active_version
from vedette.records.health import Status, Vitals
from vedette.records.packets import SECOND


def report_of(made):
    return encode(Report(1, Changes((event(made),))))


def still_works(centre, enrolment):
    made = recent("port-scan")
    send(enrolment, report_of(made))
    until(lambda: centre.incidents(id=made.id))


def refusal_of(enrolment):
    async def attempt():
        async with connected(enrolment) as client:
            await client.flush()

    try:
        asyncio.run(attempt())
    except LinkError as error:
        return str(error)
    return ""


def as_centre(centre, conversation):
    return talk(centre.home.credentials(time.time_ns()), conversation)


def test_a_client_without_a_certificate_is_refused(centre):
    context = ssl.create_default_context(cadata=centre.home.authority.certificate.text)
    with socket.create_connection(("127.0.0.1", centre.port), 30) as plain:
        assert json.loads(plain.makefile().readline()[5:])["tls_verify"]
        with (
            pytest.raises((ssl.SSLError, ConnectionError)),
            context.wrap_socket(plain, server_hostname=BROKER_NAME) as secure,
        ):
            secure.sendall(b"CONNECT {}\r\nPING\r\n")
            secure.recv(100)
    until(lambda: "didn't provide a certificate" in centre.said())


def test_foreign_and_expired_certificates_are_refused(centre):
    own, now = centre.enrol("foreign/a"), time.time_ns()
    still_works(centre, own)
    stranger, key = Authority.create(now), Certificate.of(own.certificate).key
    foreign = stranger.certify(key, "foreign/a", now, 1).text
    expired = centre.home.authority.certify(key, "foreign/a", now - 10**6 * SECOND, 1).text
    for certificate in (foreign, expired):
        assert refusal_of(own.model_copy(update={"certificate": certificate}))
    until(lambda: "unknown authority" in centre.said() and "has expired" in centre.said())
    misled = own.model_copy(update={"authority": stranger.certificate.text})
    assert "is not this fleet's" in refusal_of(misled)
    still_works(centre, own)


def test_a_revoked_sensor_is_cut_off_and_its_old_key_stays_out(centre, sensors, vedette):
    sensor, other = sensors("gone/a"), centre.enrol("gone/b")
    old = sensor.link._follower.enrolment
    assert vedette("centre", "revoke", "gone/a", "--state", centre.path).returncode == 0
    until(lambda: any("refuses this certificate" in f.message for f in sensor.status.faults))
    until(lambda: "authentication error" in centre.said())
    still_works(centre, other)

    async def past_a_broker_that_was_not_reloaded(client):
        await hand_over(client, s.sent_by(s.REPORT, old.origin), report_of(recent()))

    as_centre(centre, past_a_broker_that_was_not_reloaded)
    until(lambda: "from gone/a: its sender is revoked" in centre.said())
    assert not centre.incidents(site="gone", sensor="a")
    still_works(centre, centre.enrol("gone/a"))
    assert "refuses this certificate" in refusal_of(old)


def test_a_sensor_can_neither_pose_as_another_nor_issue_policy(centre, caplog):
    poser, victim = centre.enrol("pose/a"), centre.enrol("posed/b")
    forbidden = [
        s.sent_by(s.REPORT, victim.origin),
        s.sent_by(s.BEAT, victim.origin),
        s.post(s.EVERYONE, "defence"),
        s.DIGEST,
        f"$JS.API.STREAM.PURGE.{s.REPORTS}",
        f"{s.GET}.{s.post(s.for_sensor(victim.origin), 'orders')}",
    ]
    beat = Beat(1, Status("b", 0, 0, False, site="posed"), Vitals(0, 0, 0, 1, "1"))

    async def overreach(client):
        for subject in forbidden:
            await client.publish(subject, report_of(recent()))
        for subject in (f"{s.BEAT}.>", s.post(s.for_site("posed"), ">"), "_INBOX.>"):
            await client.subscribe(subject)
        await client.publish(s.sent_by(s.BEAT, poser.origin), encode(beat))
        # The broker answers wherever it is told to, so name the victim's subject for that.
        await client.publish(s.sent_by(s.REPORT, poser.origin), encode(Report(1)), forbidden[0])
        await hand_over(client, s.sent_by(s.REPORT, poser.origin), encode(Report(1)))

    talk(poser, overreach)
    assert caplog.text.count("permissions violation") >= len(forbidden) + 3
    until(lambda: "Publish Violation" in centre.said())
    until(lambda: "from pose/a: it claims to be another sensor's" in centre.said())
    still_works(centre, poser)
    assert not centre.incidents(site="posed")
    assert not {poser.origin, victim.origin} & centre.read(statuses).keys()


def test_malformed_messages_are_refused_and_their_neighbours_stored(centre):
    sender, good = centre.enrol("bad/a"), recent("port-scan")
    twisted = [
        b"\x80\x04cos\nsystem\n.",
        b"",
        report_of(good)[:-40],
        report_of(good).replace(b'"format":1', b'"format":2'),
        report_of(replace(good, targets=("nowhere",))),
        report_of(replace(good, evidence="\x1b[2J\0")),
        report_of(replace(good, packets=2**64)),
    ]
    send(sender, *twisted, report_of(good))

    async def with_the_brokers_own_header(client):
        subject = s.sent_by(s.REPORT, sender.origin)
        await client.request(subject, report_of(recent()), 30, headers={"Status": "503"})

    talk(sender, with_the_brokers_own_header)
    until(lambda: len(centre.incidents(site="bad")) == 2)
    assert centre.incidents(id=good.id)[0].incident == good
    assert centre.said().count("refused a message from bad/a") == len(twisted)
    deeds = [deed for deed in centre.read(find_deeds) if deed.actor == "bad/a"]
    assert [deed.allowed for deed in deeds] == [False] * len(twisted)


def test_a_model_that_the_centre_did_not_sign_is_refused(centre, sensors, caplog):
    sensor, archive = sensors("unsigned/a"), pack(DEFAULT_MODEL)
    subject = s.post(s.for_site("unsigned"), "model")
    parts = [archive[at : at + PART_BYTES] for at in range(0, len(archive), PART_BYTES)]
    release = Release(1, "swapped", "0" * 64, len(parts), time.time_ns())

    async def without_the_key(client):
        await hand_over(client, subject, encode(release))
        await hand_over(client, subject, seal(Ed25519PrivateKey.generate(), subject, 1, b"{}"))

    async def with_other_files(client):
        for number, part in enumerate(parts):
            await hand_over(client, s.model_part(release.digest, number), part)
        await Poster(client, centre.home).post(subject, release)

    as_centre(centre, without_the_key)
    until(lambda: "does not bear the centre's signature" in caplog.text)
    as_centre(centre, with_other_files)
    until(lambda: "refused the model swapped: its files are not the ones" in caplog.text)
    assert not read(sensor, active_version, sensor.origin)
    sensor.detect(event(recent()))
    until(lambda: centre.incidents(site="unsigned"))


def test_a_notice_cannot_be_replayed_or_moved(centre, sensors, caplog):
    sensor, key, body = sensors("replay/a"), centre.home.signer, encode(Orders(1, ()))
    subject = s.post(s.for_sensor(sensor.origin), "orders")
    elsewhere = s.post(s.for_sensor(Origin("replay", "b")), "orders")
    new, old = seal(key, subject, 2, body), seal(key, subject, 1, body)
    as_centre(centre, lambda client: hand_over(client, subject, new))
    until(lambda: read(sensor, find_memo, sensor.origin, subject))
    sensor.link._follower.follow(subject, old, time.time_ns())
    as_centre(centre, lambda client: hand_over(client, subject, seal(key, elsewhere, 3, body)))
    until(lambda: f"refused a notice on {subject}" in caplog.text)
    assert read(sensor, find_memo, sensor.origin, subject) == new
