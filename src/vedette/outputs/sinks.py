"""The outputs that the settings ask for. Each is sent the same EVE record."""

import socket
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from hashlib import sha256
from pathlib import Path

from vedette.config import Settings
from vedette.outputs.eve import alert_record, eve_line
from vedette.outputs.logfile import LogFile
from vedette.outputs.syslog import Syslog
from vedette.records.responses import Action, Notice

Sink = Callable[[Notice], None]
LineSink = Callable[[str, int], None]  # an EVE record and its severity


def eve_writer(settings: Settings, interfaces: Sequence[str]) -> Callable[[Notice], str]:
    named = "name" in settings.sensor.model_fields_set
    host = settings.sensor.name if named else socket.gethostname()

    def line(notice: Notice) -> str:
        record = alert_record(
            notice.event.incident,
            phase=notice.event.phase,
            time=notice.event.time,
            blocked=notice.response is Action.ENFORCE,
            response=notice.response,
            direction=notice.direction,
            host=host,
            interface=interfaces[0] if len(interfaces) == 1 else None,
        )
        return eve_line(record)

    return line


def open_sinks(
    settings: Settings, line: Callable[[Notice], str], eve: Path | None, stack: ExitStack
) -> dict[str, Sink]:
    def sink(send: LineSink) -> Sink:
        return lambda notice: send(line(notice), notice.event.incident.severity)

    return {name: sink(send) for name, send in open_line_sinks(settings, eve, stack).items()}


def open_line_sinks(settings: Settings, eve: Path | None, stack: ExitStack) -> dict[str, LineSink]:
    outputs = settings.outputs
    sinks: dict[str, LineSink] = {}
    if path := eve or outputs.eve:
        file = stack.enter_context(closing(LogFile(path)))
        sinks["eve"] = lambda line, _: file.write(line)
    if outputs.syslog:
        sinks["syslog"] = stack.enter_context(closing(Syslog(outputs.syslog))).send
    if outputs.webhook:
        from vedette.outputs.webhook import Webhook

        token = outputs.webhook_token.get_secret_value() if outputs.webhook_token else None
        webhook = Webhook(outputs.webhook.get_secret_value(), token)
        sinks["webhook"] = lambda line, _: webhook.post(
            line, sha256(line.encode()).hexdigest()[:32]
        )
    return sinks
