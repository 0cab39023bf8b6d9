"""Listening, with TLS anywhere but on loopback."""

import gc
import logging
import signal
import socket
import ssl
import sys
from contextlib import closing
from ipaddress import ip_address

import uvicorn

from vedette.config import Settings
from vedette.config.console import ConsoleSettings
from vedette.console.app import make_app
from vedette.console.desk import Desk
from vedette.errors import VedetteError
from vedette.knowledge.database import Database


def listen(settings: ConsoleSettings) -> socket.socket:
    """Every refusal comes here, before anything else is done."""
    try:
        family, *_, address = socket.getaddrinfo(
            settings.host, settings.port, type=socket.SOCK_STREAM
        )[0]
    except (OSError, UnicodeError) as error:
        raise VedetteError(f"cannot listen on {settings.host}: it is not an address") from error
    if settings.certificate:
        _check_certificate(settings)
    elif not ip_address(address[0]).is_loopback:
        raise VedetteError(
            f"{settings.host} is not loopback, so it needs TLS: set certificate and key under "
            "[console] in the file given with --config. Or leave it on loopback and use ssh -L"
        )
    try:
        listener = socket.create_server(address, family=family)
    except OSError as error:
        cause = (error.strerror or "").partition(" (")[0].lower()
        raise VedetteError(
            f"cannot listen on {settings.host} port {settings.port}: {cause}"
        ) from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def serve(listener: socket.socket, settings: Settings, database: Database) -> None:
    """Answer until Ctrl-C or SIGTERM."""
    desk, console = Desk(settings, database), settings.console
    config = uvicorn.Config(
        make_app(desk),
        ssl_certfile=console.certificate,
        ssl_keyfile=console.key,
        ws="none",
        lifespan="off",
        log_level="error",
        proxy_headers=False,  # or any local client could choose its address, and so evade limits
        server_header=False,
        timeout_graceful_shutdown=1,
    )
    server = uvicorn.Server(config)
    # Requests that stopping cuts short are no faults.
    logging.getLogger("uvicorn.error").addFilter(lambda _: not server.should_exit)

    def stop(*_: object) -> None:
        server.should_exit = True

    for number in (signal.SIGINT, signal.SIGTERM):  # Uvicorn raises them again once it has stopped
        signal.signal(number, stop)
    address = _address(listener, console)
    if token := desk.logins.starting_token():
        note = "This link logs you in as administrator until it stops; `vedette users` adds people."
        print(f"The console is running. {note}", file=sys.stderr)
        address += f"#token={token}"
    else:
        print("The console is running. Log in with a token from `vedette users`.", file=sys.stderr)
    print(address, flush=True)
    for name in desk.pages.list_templates():  # or each page's first visit would wait
        desk.pages.get_template(name)
    gc.freeze()
    with closing(desk.uploads):
        server.run([listener])


def _address(listener: socket.socket, settings: ConsoleSettings) -> str:
    host, port = listener.getsockname()[:2]
    bound = ip_address(host)
    if settings.names and not bound.is_loopback:
        host = settings.names[0]
    elif bound.is_unspecified:
        host = "localhost"
    scheme = "https" if settings.certificate else "http"
    return f"{scheme}://{f'[{host}]' if ':' in host else host}:{port}/"


def _check_certificate(settings: ConsoleSettings) -> None:
    assert settings.certificate
    for path in filter(None, [settings.certificate, settings.key]):
        path.open("rb").close()
    try:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(settings.certificate, settings.key, password="")
    except ssl.SSLError as error:
        raise VedetteError(
            f"cannot use {settings.certificate} with the key in "
            f"{settings.key or settings.certificate}: they must be PEM files that belong together, "
            "and the key must have no passphrase"
        ) from error
