"""Servers as people write them: HOST, HOST:PORT or [IPV6]:PORT."""

from urllib.parse import urlsplit


def split_endpoint(text: str, usual_port: int | None = None) -> tuple[str, int]:
    """The host, in ASCII, and the port. Without a usual one, the port must be given."""
    try:
        parts = urlsplit(f"//{text.strip()}")
        host = (parts.hostname or "").encode("idna").decode()
        port = usual_port if parts.port is None else parts.port
    except ValueError:
        host, port = "", None
    plain = host.translate(dict.fromkeys(map(ord, ".-_:%"))).isalnum() or host == "::"
    if not (plain and port) or parts.netloc != text.strip() or "@" in text:
        form = "HOST or HOST:PORT" if usual_port else "HOST:PORT"
        raise ValueError(f"{text!r} is not {form}; put an IPv6 address in [brackets]")
    return host, port
