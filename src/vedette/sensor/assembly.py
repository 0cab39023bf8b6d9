"""Putting a live sensor together, with every refusal made before the first packet."""

import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from importlib import import_module

import numpy as np

from vedette.config import Settings
from vedette.config.detection import DetectionSettings
from vedette.detect.model import Model
from vedette.errors import VedetteError
from vedette.knowledge.state import StateFolder
from vedette.knowledge.windows import next_traffic_number
from vedette.records import packets as p
from vedette.respond.host import Inspector, check_on_path
from vedette.respond.nftables import Nftables
from vedette.respond.responder import Responder
from vedette.risk import RiskModel
from vedette.sensor.feeds import Feed, Interfaces, Pipe
from vedette.sensor.learning import Follower
from vedette.sensor.live import Sensor
from vedette.sensor.pipeline import Pipeline

PIPE = "-"


def check_settings(settings: Settings, *, enforce: bool) -> None:
    """Refuse what is valid key by key but cannot be run."""
    RiskModel(settings)
    if enforce and not settings.network.home_networks:
        raise VedetteError(
            "--enforce needs to know what it defends: set home_networks under [network] in the "
            "file given with --config"
        )


@contextmanager
def open_sensor(
    settings: Settings,
    interfaces: Sequence[str],
    folder: StateFolder,
    model: Model,
    *,
    enforce: bool = False,
    given: Feed | None = None,  # in place of interfaces
) -> Iterator[Sensor]:
    check_settings(settings, enforce=enforce)
    with ExitStack() as stack:
        feed: Feed
        if given:
            feed = given
        elif PIPE in interfaces:
            if enforce:
                raise VedetteError("cannot enforce: a piped capture may come from anywhere")
            feed = Pipe(settings.sensor)
        else:
            feed = stack.enter_context(closing(Interfaces(interfaces, settings.sensor)))
        inspect, firewall = Inspector(interfaces, strict=enforce), None
        if enforce:
            check_on_path(inspect(), interfaces, settings.network.home_networks)
            firewall = Nftables(settings.response.table)
            firewall.check_access()
            firewall.claim()
            stack.callback(firewall.release)
        stack.enter_context(folder.held())
        _warm_up(model)
        first = next_traffic_number(folder, time.time_ns())
        pipeline = Pipeline(model, settings.detection, first_number=first)
        responder = Responder(settings, inspect, firewall, piped=PIPE in interfaces)
        sensor = Sensor(settings, folder, feed, pipeline, responder)
        follower = Follower(pipeline, sensor.database, folder, sensor.origin, time.time_ns)
        follower.begin()
        sensor.add_filter(follower.silencer.sift)
        sensor.add_service("learning", partial(follower.run, sensor))
        sensor.add_check(follower.faults)
        yield sensor


def _warm_up(model: Model) -> None:
    """Load now what a first attack would otherwise wait for: kernels, graphs and libraries."""
    burst = np.zeros(5000, p.PACKET)  # more connections than the tables hold
    burst["time"] = p.SECOND + np.arange(len(burst)) * 1_000_000
    burst["src_lo"], burst["dst_lo"] = p.IPV4_MAPPED + 1, p.IPV4_MAPPED + 2
    burst["src_port"], burst["dst_port"] = 1024 + np.arange(len(burst)), 80
    burst["protocol"], burst["flags"], burst["length"] = p.TCP, p.SYN, 60
    pipeline = Pipeline(model, DetectionSettings(max_connections=4096, max_windows=4096))
    pipeline.feed(burst)
    pipeline.finish()
    for name, stage in model.manifest.stages.items():
        model.scorers[name](np.zeros((1, len(stage.columns)), np.float32))
    import_module("polars")
