from tests import scenes
from vedette.config.sensor import SensorSettings
from vedette.records.packets import SECOND
from vedette.sensor import feeds


def test_time_runs_on_in_a_silent_pipe_but_waits_for_a_writer_that_buffers(monkeypatch):
    packets, clock, horizons = scenes.visits(scenes.SCANNER).packets, [0], []
    first = int(packets["time"][0])

    def writer():
        for number in range(2):
            late = packets[:1].copy()
            late["time"] += number * SECOND
            yield late
            pipe.take()
            clock[0] += 30 * SECOND
            horizons.append((pipe.take().horizon - first) // SECOND)

    monkeypatch.setattr(feeds, "Captures", lambda _: writer())
    monkeypatch.setattr(feeds.time, "monotonic_ns", lambda: clock[0])
    pipe = feeds.Pipe(SensorSettings())
    pipe.run()
    assert horizons[0] == 28 and horizons[1] <= 1


def test_one_packet_from_the_future_does_not_move_a_pipes_clock(monkeypatch):
    packets = scenes.visits(scenes.SCANNER).packets[:2].copy()
    packets["time"][1] += 86_400 * SECOND
    horizons = []

    def writer():
        for number in range(2):
            yield packets[number : number + 1]
            pipe.take()
        horizons.append(pipe.take().horizon)

    monkeypatch.setattr(feeds, "Captures", lambda _: writer())
    pipe = feeds.Pipe(SensorSettings())
    pipe.run()
    assert abs(horizons[0] - packets["time"][0]) < 600 * SECOND
