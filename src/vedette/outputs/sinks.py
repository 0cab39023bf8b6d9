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
    outputs = settings.outputs
    sinks: dict[str, Sink] = {}
    if path := eve or outputs.eve:
        file = stack.enter_context(closing(LogFile(path.expanduser())))
        sinks["eve"] = lambda notice: file.write(line(notice))
    if outputs.syslog:
        syslog = stack.enter_context(closing(Syslog(outputs.syslog)))
        sinks["syslog"] = lambda notice: syslog.send(line(notice), notice.event.incident.severity)
    if outputs.webhook:
        from vedette.outputs.webhook import Webhook

        token = outputs.webhook_token.get_secret_value() if outputs.webhook_token else None
        webhook = Webhook(outputs.webhook.get_secret_value(), token)

        def post(notice: Notice) -> None:
            body = line(notice)
            webhook.post(body, sha256(body.encode()).hexdigest()[:32])

        sinks["webhook"] = post
    return sinks
