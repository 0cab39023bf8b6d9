"""Attacks side by side stay apart, and one attack's many sides stay together."""

from dataclasses import replace

import pytest

from tests import scenes
from tests.scenes import incidents_in
from vedette.detect.case import Case
from vedette.detect.grouping import Grouper
from vedette.records import packets as p
from vedette.records.packets import SECOND
from vedette.records.taxonomy import Family


@pytest.fixture
def sighting_of(monkeypatch):
    seen, add = [], Case.add
    monkeypatch.setattr(Case, "add", lambda case, one: seen.append(one) or add(case, one))
    return lambda recording: incidents_in(recording) and seen[-1]


def subtypes_of(*sightings):
    grouper = Grouper(scenes.model(), updates=False)
    return sorted(event.incident.subtype for event in grouper.take(sightings) + grouper.close(0))


def test_a_bombed_subnet_and_its_errors_are_one_incident():
    (attack,) = incidents_in(scenes.carpet())
    assert (attack.subtype, attack.target_count) == ("ntp", 60)


def test_a_flood_of_random_ports_does_not_hide_a_scan():
    incidents = incidents_in(scenes.syn_flood(20_000, any_port=True), scenes.port_scan(after=5))
    assert sorted(incident.subtype for incident in incidents) == ["port-scan", "syn-flood"]


def test_guessing_at_a_swept_port_is_its_own_incident(sighting_of):
    guessing = sighting_of(scenes.guessing())
    sweep = replace(guessing, family=Family.SCAN, subtype="host-sweep", time=guessing.time - SECOND)
    assert subtypes_of(sweep, guessing) == ["guessing", "host-sweep"]


@pytest.mark.parametrize(
    ("later", "protocol", "apart"), [(1, p.TCP, False), (1, p.UDP, True), (800, p.TCP, True)]
)
def test_a_scan_hides_only_unknown_traffic_that_is_part_of_it(sighting_of, later, protocol, apart):
    scan, flood = sighting_of(scenes.port_scan()), sighting_of(scenes.syn_flood())
    odd = replace(flood, family=Family.UNKNOWN, subtype="unknown", time=scan.time + later * SECOND)
    odd = replace(odd, pattern=odd.pattern._replace(protocol=protocol))
    assert subtypes_of(scan, odd) == ["port-scan"] + ["unknown"] * apart
