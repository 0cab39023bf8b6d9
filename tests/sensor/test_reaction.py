import numpy as np
import pytest

from tests import scenes
from vedette.records.packets import SECOND
from vedette.simulate import tcp
from vedette.simulate.dice import Dice
from vedette.simulate.scenarios import EPOCH, labelled
from vedette.simulate.wire import Calls, Talk, each


def request_flood(rate=1000):
    dice = Dice((7, 7))
    dice.round_trip, dice.segment, dice.bandwidth = 0.001, 1448, 1e7
    ends = map(scenes.number, (scenes.GUESSER, scenes.SERVER))
    calls = Calls.of(dice, np.arange(3 * rate) / rate, *ends, 80)
    return labelled(tcp.converse(dice, calls, Talk(each(calls), 65, 640)), "benign").shifted(EPOCH)


@pytest.mark.parametrize("flood", [request_flood, scenes.syn_flood])
def test_a_flood_is_flagged_within_two_seconds_wherever_in_a_second_it_starts(flood):
    for tenth in range(10):
        packets = flood().shifted(tenth * SECOND // 10).packets
        packets = packets.take(np.argsort(packets["time"], kind="stable"))
        (incident, *_) = (event.incident for event in scenes.events_in(packets))
        assert incident.detected - packets["time"][0] <= 2 * SECOND
