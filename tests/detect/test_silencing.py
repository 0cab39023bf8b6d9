from dataclasses import replace

import pytest

from tests.incidents import T0, event, incident
from vedette.detect.silencing import Silencer
from vedette.records.packets import SECOND
from vedette.records.verdicts import Behaviour, Silence

LATER, EXPIRY = T0 + 3600 * SECOND, T0 + 86_400 * SECOND


def silencer(judged=None, now=LATER):
    behaviour = Behaviour.of(judged or incident())
    made = Silencer(lambda: now)
    made.replace([Silence(1, "local", "local", "abc", behaviour, 3, "ann", T0, EXPIRY)])
    return made


def test_the_same_behaviour_is_held_back_and_recorded_however_long_it_lasts():
    sieve, again = silencer(), incident(start=LATER, end=LATER + 1000 * SECOND, packets=500_000)
    assert sieve.sift(event(again)) is None
    assert [(match.silence, match.incident) for match in sieve.matches] == [(1, again.id)]
    assert silencer(now=EXPIRY).sift(event(again))


@pytest.mark.parametrize(
    "change",
    [
        {"source": "198.51.100.8"},
        {"source": ["198.51.100.7", "198.51.100.8"]},
        {"target": "192.0.2.11"},
        {"subtype": "slow-headers"},
        {"port": 443},
    ],
)
def test_other_hosts_and_other_behaviour_pass_and_leave_the_silence_alone(change):
    sieve = silencer()
    assert sieve.sift(event(incident(**change)))
    assert not sieve.breaches and sieve.sift(event(incident())) is None


@pytest.mark.parametrize(
    ("change", "why"),
    [
        ({"peak_packet_rate": 2048.0}, "peak packet rate grew 4.0 times"),
        ({"peak_bit_rate": 1e7}, "peak bit rate"),
        ({"packets": 20_000}, "its packet rate"),
        ({"severity": 1}, "more severe"),
    ],
)
def test_growth_breaks_a_silence_for_good(change, why):
    sieve = silencer()
    assert sieve.sift(event(incident(**change)))
    assert why in sieve.breaches[0].reason
    assert sieve.sift(event(incident()))


def test_a_crowd_may_change_its_members_but_not_its_target():
    first, second = (incident(source=[f"203.0.{net}.{n}" for n in range(20)]) for net in (1, 2))
    assert silencer(first).sift(event(second)) is None
    assert silencer(first).sift(event(replace(second, targets=("192.0.2.11",))))
