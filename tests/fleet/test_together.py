"""Sensors and a centre working together, through the real broker."""

import asyncio
import json
import sys
import time

import numpy as np

from tests import scenes
from tests.fleets import read, recent, until
from tests.incidents import event
from vedette.config.learning import LearningSettings
from vedette.detect.model import DEFAULT_MODEL, load_model
from vedette.fleet.centre.management import call_round
from vedette.fleet.centre.overview import survey
from vedette.fleet.centre.publishing import publish
from vedette.fleet.certificates import Certificate
from vedette.fleet.enrolment import Enrolment
from vedette.knowledge.attacks import find_attackers, find_attacks
from vedette.knowledge.incidents import Query, find_incidents
from vedette.knowledge.members import MemberRole, find_vitals
from vedette.knowledge.responses import find_blocks, pending_orders
from vedette.knowledge.schema import ANY, FLEET, Origin
from vedette.knowledge.silences import find_silences, revoke_silence
from vedette.knowledge.standings import find_standings
from vedette.knowledge.verdicts import find_verdicts, give_verdict, report_miss
from vedette.knowledge.versions import active_version, version_folder
from vedette.records import packets as p
from vedette.records.incidents import Phase, Standing
from vedette.records.packets import SECOND
from vedette.records.recordings import Recording
from vedette.records.taxonomy import Family
from vedette.risk import Level
from vedette.simulate.pcap import write_pcap

DAY = 86_400 * SECOND


def hosts_at_risk(centre, site):
    found = centre.read(find_standings, Origin(site, ANY), Level.HOST)
    return {score.name: score.value for _, score in found}


def eve_of(centre, host):
    whole_lines = (centre.path / "eve.json").read_text().split("\n")[:-1]
    return [record for record in map(json.loads, whole_lines) if record["host"] == host]


def block_of(sensor, made):
    sensor.detect(event(made))
    return until(lambda: read(sensor, find_blocks, incident=made.id))[0][1]


def test_three_commands_take_a_capture_from_a_sensor_to_the_centre(centre, vedette, tmp_path):
    packets = Recording.merged([scenes.guessing(), scenes.port_scan()]).packets
    packets["time"] += time.time_ns() - packets["time"][-1]
    write_pcap(packets, tmp_path / "attack.pcap")
    file, state = tmp_path / "gateway.json", ("--state", centre.path)
    assert vedette("centre", "enrol", "lyon.fr/gateway", "-o", file, *state).returncode == 0
    assert file.stat().st_mode & 0o777 == 0o600

    def watch():  # on a busy machine, what is left in the spool goes with the next run
        with (tmp_path / "attack.pcap").open("rb") as capture:
            done = vedette("watch", "-", "--fleet", file, "--state", tmp_path / "s", stdin=capture)
        assert done.returncode == 0, done.stderr
        return "will go to the centre" not in done.stderr

    until(watch)
    until(lambda: len(centre.incidents(site="lyon.fr", open=False)) == 2)
    until(lambda: scenes.SERVER in hosts_at_risk(centre, "lyon.fr"))
    assert {one.incident.subtype for one in centre.incidents(site="lyon.fr")} == {
        "guessing",
        "port-scan",
    }
    until(lambda: scenes.GUESSER in [a.address for a in centre.read(find_attackers, 0)])
    assert scenes.GUESSER in vedette("centre", "attackers", *state).stdout
    until(
        lambda: (
            {r["src_ip"] for r in eve_of(centre, "lyon.fr/gateway") if "alert" in r}
            == {scenes.GUESSER, scenes.SCANNER}
        )
    )
    until(lambda: "unknown" in [one.state for one in centre.read(survey, time.time_ns()).sensors])

    shown = vedette("centre", *state, "status", "--json", "--check")
    site = json.loads(shown.stdout)["sites"]["lyon.fr"]
    assert (shown.returncode, site["risk"], site["unknown_sensors"]) == (1, None, 1)
    assert site["risk_at_least"] > 0.3
    assert "unknown, at least 0." in vedette("centre", "status", *state).stdout
    assert "It may be higher: 1 sensor cannot be trusted" in vedette("risk", *state).stdout
    assert len(centre.incidents(sensor="lyon.fr/gateway")) == 2


def test_an_attacker_proven_at_one_site_is_known_at_another(centre, sensors):
    fixed = {"response": {"max_block_seconds": 10**6}, "fleet": {"follow_defence": False}}
    oslo, rome = sensors("oslo/a"), sensors("rome/a", {"response": fixed["response"]})
    guest, aloof = sensors("bern/a", role=MemberRole.GUEST), sensors("rome/b", fixed)
    guest.detect(event(recent(source="198.51.100.21")))
    until(lambda: centre.incidents(site="bern"))
    oslo.detect(
        event(recent(source="10.9.9.9")),
        event(recent("syn-flood", source="198.51.100.22", standing=Standing.UNVERIFIED)),
        event(recent("guessing", source="198.51.100.23")),
    )
    known = rome.link._follower.attackers
    until(lambda: "198.51.100.23" in known and rome.link._follower.stance == "high")
    assert not any(other in known for other in ("10.9.9.9", "198.51.100.21", "198.51.100.22"))
    late = sensors("oslo/late")
    until(lambda: "198.51.100.23" in late.link._follower.attackers)

    again, stranger = recent(source="198.51.100.23"), recent(source="198.51.100.24")
    blocks = block_of(rome, again), block_of(rome, stranger), block_of(aloof, again)
    assert [(block.expires - block.start) // SECOND for block in blocks] == [9600, 2400, 600]
    told = read(rome, find_incidents, Query(id=again.id))[0].incident
    assert told.evidence.endswith("198.51.100.23 was proven hostile at oslo (guessing).")


def test_a_sensors_own_rules_outrank_the_centre(centre, sensors):
    rules = {"allow": ["198.51.100.31"], "max_block_seconds": 700}
    careful = sensors("kiel/a", {"response": rules})
    sensors("linz/a").detect(event(recent(source=["198.51.100.31", "198.51.100.32"])))
    follower = careful.link._follower
    until(lambda: "198.51.100.31" in follower.attackers and follower.stance == "high")
    careful.detect(event(recent(source="198.51.100.31")))
    careful.detect(event(recent(source="198.51.100.32", confidence=0.45)))
    block = block_of(careful, recent("guessing", source="198.51.100.32"))
    assert block.expires - block.start == 700 * SECOND
    assert len(read(careful, find_blocks)) == 1


def test_one_attack_counts_once_and_private_addresses_stay_apart(centre, sensors):
    critical = {"network": {"assets": [{"address": "192.168.1.10", "importance": "critical"}]}}
    front, back, far = sensors("york/front", critical), sensors("york/back"), sensors("bath/a")
    flood = recent("syn-flood", target="192.168.1.10", standing=Standing.UNVERIFIED)
    for sensor in (front, back, far):
        sensor.detect(event(flood))

    def merged():
        attacks = centre.read(find_attacks).values()
        return [{p.origin for p in parts} for parts in attacks if parts[0].incident.id == flood.id]

    assert until(merged) == [{front.origin, back.origin}]
    york, bath = (until(lambda s=site: hosts_at_risk(centre, s)) for site in ("york", "bath"))
    assert abs(york["192.168.1.10"] - bath["192.168.1.10"]) < 0.02

    def totals():
        return {s.name: s.value for _, s in centre.read(find_standings, FLEET, Level.AREA)}

    until(lambda: totals().get("york", 0) > totals().get("bath", 1) + 0.1)


def test_a_false_verdict_at_the_centre_lifts_silences_and_pardons(centre, sensors):
    seer, peer, far = sensors("graz/a"), sensors("graz/b"), sensors("pisa/a")
    made = recent(source="198.51.100.41")
    block_of(seer, made)
    until(lambda: centre.read(find_blocks, seer.origin) and hosts_at_risk(centre, "graz"))
    until(lambda: "198.51.100.41" in far.link._follower.attackers)
    with centre.database.transaction(write=True) as connection:
        (stored,) = find_incidents(connection, Query(site="graz"))
        terms = False, None, "our load test", "ana", time.time_ns(), LearningSettings()
        silence = give_verdict(connection, stored, *terms).silence

    until(lambda: centre.read(find_blocks, seer.origin)[0][1].lifted)
    until(lambda: not centre.read(pending_orders, seer.origin))
    until(lambda: "198.51.100.41" not in far.link._follower.attackers)
    until(lambda: not hosts_at_risk(centre, "graz"))
    assert [verdict.note for verdict in read(seer, find_verdicts)] == ["our load test"]
    assert until(lambda: read(peer, find_silences))[0].behaviour == silence.behaviour
    assert not read(far, find_silences)

    with centre.database.transaction(write=True) as connection:
        revoke_silence(connection, silence.key, "ana", time.time_ns())
    until(lambda: read(peer, find_silences)[0].ending == "revoked")


def test_a_verdict_at_a_sensor_is_shown_at_the_centre_but_silences_no_other(centre, sensors):
    seer, made = sensors("riga/a"), recent(source="198.51.100.51")
    seer.detect(event(made), event(made, Phase.END))
    (stored,) = until(lambda: read(seer, find_incidents, Query()))
    with seer.database.transaction(write=True) as connection:
        give_verdict(connection, stored, False, None, "backup", "bo", time.time_ns())
    seer.link._reporter.summarise(time.time_ns())
    assert until(lambda: centre.read(find_verdicts, seer.origin))[0].note == "backup"
    assert not centre.read(find_silences, site="riga")


def test_a_signed_model_becomes_a_version_at_its_site(centre, sensors):
    taker, other = sensors("nice/a"), sensors("metz/a")
    refuser = sensors("nice/b", {"fleet": {"follow_models": False}})
    release = asyncio.run(publish(centre.home, DEFAULT_MODEL, "nice", time.time_ns()))
    for sensor in (taker, sensors("nice/late")):
        version = until(lambda s=sensor: read(s, active_version, s.origin))
        assert release.digest[:12] in version.summary
        copy = load_model(version_folder(sensor.folder, version.number))
        assert copy.manifest == load_model().manifest
    assert not read(other, active_version, other.origin)
    assert not read(refuser, active_version, refuser.origin)


def test_an_ageing_certificate_is_renewed_unasked(centre, sensors):
    sensor = sensors("cork/a", now=time.time_ns() - 300 * DAY)
    path = sensor.folder.path / "enrolment.json"
    until(path.exists)
    assert Certificate.of(Enrolment.read(path).certificate).expires > time.time_ns() + 364 * DAY
    _, vitals = centre.read(find_vitals)[sensor.origin]
    assert vitals.processes > 1
    assert 0 < vitals.memory < 1


LEARNER = """
import json, pathlib, sys, time
open(sys.argv[1], "a").write(sys.argv[sys.argv.index("--tuning") + 1] + "\\n")
for _ in range(3000):  # neither reports before the other has chosen, or it would be copied at once
    if all(pathlib.Path(sys.argv[1]).with_name(name).exists() for name in "ab"):
        break
    time.sleep(0.01)
print(json.dumps({"version": {"active": True, "summary": "done"}, "accuracy": float(sys.argv[2])}))
"""


def test_the_best_hyper_parameters_of_a_round_are_shared(centre, sensors, tmp_path):
    def learner(name, accuracy):
        def prepare(sensor):
            trainer = sensor.link._trainer
            trainer.command = [sys.executable, "-c", LEARNER, tmp_path / name, accuracy]
            trainer._random.random = lambda: 0.25  # it adopts whatever is broadcast
            trainer._random.choice = lambda values: values["ab".index(name)]
            with sensor.database.transaction(write=True) as connection:
                report_miss(connection, sensor.origin, Family.SCAN, "::1", None, (0, 1), "", "", 1)

        return sensors(f"ulm/{name}", prepare=prepare)

    def round_of_training(number):
        with centre.database.transaction(write=True) as connection:
            call_round(connection, time.time_ns())
        until(lambda: centre.said().count(" retrained, to an accuracy") == 2 * number)
        return [json.loads((tmp_path / n).read_text().splitlines()[-1]) for n in "ab"]

    fleet = learner("a", "0.9"), learner("b", "0.95")
    worse, better = round_of_training(1)
    assert worse != better
    until(lambda: all(one.link._trainer._done.record == 0.95 for one in fleet))
    assert round_of_training(2) == [better, better]


def test_probes_from_several_sensors_make_a_sweep_at_the_centre(centre, sensors):
    for number, name in enumerate(("gent/a", "gent/b", "lund/a")):
        sensor, tries = sensors(name), np.zeros(9, p.PACKET)
        tries["protocol"], tries["flags"], tries["dst_port"] = p.TCP, p.SYN, 3389
        tries["src_lo"] = p.address_halves("198.51.100.61")[1]
        tries["dst_lo"] = p.address_halves(f"10.0.{number}.1")[1] + np.arange(9)
        tries["time"] = time.time_ns() + np.arange(-8, 1) * 5 * SECOND
        sensor.link._reporter.probes.tap(tries)
        sensor.link._reporter.summarise(time.time_ns())
    until(lambda: len(centre.incidents(sensor=ANY, subtype="host-sweep")) == 2)
    assert "198.51.100.61 tried TCP port 3389 on 20 hosts" in centre.said()


def test_a_sensor_that_stops_is_an_alert_in_the_centres_outputs(centre, sensors):
    sensors("bonn/a").stop()

    until(lambda: "unheard" in [record["sensor"]["fault"] for record in eve_of(centre, "bonn/a")])
    assert "bonn/a: it was stopped at" in centre.said()
