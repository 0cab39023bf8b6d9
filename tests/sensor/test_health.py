import numpy as np
import pytest

from tests import scenes
from vedette.config.sensor import SensorSettings
from vedette.records.health import Link
from vedette.records.packets import SECOND
from vedette.records.recordings import Recording
from vedette.sensor.health import Health, Reading, count_copies
from vedette.sensor.pipeline import Pipeline

VISITS = scenes.visits("198.51.100.20")


def faults_of(packets, seconds=30, **link):
    pipeline = Pipeline(scenes.model(), scenes.SMALL)
    health = Health(SensorSettings(), Reading(0, [Link("eth0")], pipeline.coverage))
    pipeline.feed(packets)
    links = [Link("eth0", **{"packets": len(packets), **link})]
    reading = Reading(seconds * SECOND, links, pipeline.coverage, *count_copies(packets))
    return health, reading, [fault.kind for fault in health.faults(reading)]


@pytest.mark.parametrize(
    ("packets", "options", "kinds"),
    [
        (VISITS.packets, {}, []),
        (scenes.syn_flood(source=scenes.SCANNER).packets, {}, []),
        (VISITS.packets[VISITS.packets["dst_port"] == 80], {}, ["one-way"]),
        (VISITS.packets[VISITS.packets["src_port"] == 80], {}, ["one-way"]),
        (Recording.merged([VISITS, VISITS.shifted(5000)]).packets, {}, ["duplicated"]),
        (np.repeat(scenes.syn_flood(1).packets, 500), {}, []),
        (VISITS.packets[:0], {"seconds": 120}, ["silent"]),
        (VISITS.packets, {"dropped": 1}, ["drops"]),
        (VISITS.packets, {"trouble": "is down"}, ["down"]),
    ],
)
def test_a_feed_that_blinds_the_sensor_is_a_fault_and_an_attack_is_not(packets, options, kinds):
    assert faults_of(packets, **options)[2] == kinds


def test_a_fault_is_over_a_minute_after_its_cause():
    health, reading, _ = faults_of(VISITS.packets, dropped=5)
    later = [
        bool(health.faults(Reading(second * SECOND, reading.links, reading.coverage)))
        for second in (60, 89, 91)
    ]
    assert later == [True, True, False]
