"""A sensor as a process: its signals, its messages and what it tells systemd."""

import gc
import logging
import os
import signal
import sys
from collections.abc import Callable
from pathlib import Path

from vedette.cli.service import start_logging, tell_systemd
from vedette.config import load_settings
from vedette.errors import VedetteError, explain
from vedette.outputs.listings import notice_line
from vedette.records.incidents import Phase
from vedette.records.responses import Notice
from vedette.records.wording import counted
from vedette.sensor.assembly import check_settings
from vedette.sensor.live import Sensor

log = logging.getLogger("vedette")


def run_sensor(sensor: Sensor, config: Path | None) -> None:
    start_logging()

    def stop(number: int, _: object) -> None:
        signal.signal(number, signal.SIG_DFL)  # a second one does not wait
        sensor.stop()

    def hang_up(*_: object) -> None:
        sensor.between_ticks(lambda _: sensor.respond(lambda *_: _reload(sensor, config)))

    signal.signal(signal.SIGTERM, stop)
    signal.signal(signal.SIGINT, stop)
    signal.signal(signal.SIGHUP, hang_up)
    ready = False

    def on_second() -> None:
        nonlocal ready
        if not ready:
            ready = True
            names = ", ".join(link.name for link in sensor.status.links)
            mode = "enforcing" if sensor.status.enforcing else "deciding but not enforcing"
            log.info("watching %s, %s blocks; state is in %s", names, mode, sensor.folder.path)
        tell_systemd(b"READY=1\nWATCHDOG=1")

    gc.freeze()  # a full collection of everything imported would hold up capture
    sys.setswitchinterval(0.001)  # and so would waiting 5 ms for each turn at the interpreter
    sensor.run(on_second)
    status = sensor.status
    log.info(
        "stopped after %s (%s lost) and %s",
        counted(sum(link.packets for link in status.links), "packet"),
        f"{sum(link.dropped for link in status.links):,}",
        counted(sum(status.incidents.values()), "incident"),
    )


def terminal_sink(
    as_eve: Callable[[Notice], str] | None, on_closed_pipe: Callable[[], None]
) -> Callable[[Notice], None]:
    """People are shown an update only when the kind of attack or the response has changed."""
    shown: dict[str, object] = {}

    def show(notice: Notice) -> None:
        incident, phase = notice.event.incident, notice.event.phase
        headline = (incident.subtype, notice.response)
        if as_eve or phase is not Phase.UPDATE or shown.get(incident.id) != headline:
            data = f"{(as_eve or notice_line)(notice)}\n".encode()
            try:
                while data:  # unbuffered, so that a stuck reader cannot hold up the exit
                    data = data[os.write(1, data) :]
            except BrokenPipeError:
                on_closed_pipe()
        shown[incident.id] = headline
        if phase is Phase.END:
            del shown[incident.id]

    return show


def _reload(sensor: Sensor, config: Path | None) -> None:
    if config is None:
        return
    try:
        settings = load_settings(config)
        check_settings(settings, enforce=sensor.status.enforcing)
    except (OSError, VedetteError) as error:
        log.error("the settings stay as they were: %s", explain(error))
        return
    unset = {"name", "site"} - settings.sensor.model_fields_set  # an enrolment may have given them
    names = {key: getattr(sensor.settings.sensor, key) for key in unset}
    settings = settings.model_copy(update={"sensor": settings.sensor.model_copy(update=names)})
    waiting = sensor.reconfigure(settings)
    log.info("read %s again%s", config, f"; a restart applies {', '.join(waiting)}" * bool(waiting))
