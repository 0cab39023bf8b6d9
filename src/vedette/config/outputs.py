"""Settings of a live sensor's outputs."""

from pathlib import Path
from urllib.parse import urlsplit

from pydantic import Field, SecretStr, field_validator

from vedette.config.endpoints import split_endpoint
from vedette.config.section import Section


def _names_a_server(url: str, *schemes: str) -> bool:
    try:
        parts = urlsplit(url)
        split_endpoint(parts.netloc, usual_port=1)  # any will do: the scheme gives one
    except ValueError:
        return False
    return parts.scheme in schemes and _is_plain(url)


def _is_plain(text: str) -> bool:
    return text.isascii() and text.isprintable() and " " not in text


class OutputSettings(Section):
    """Where `vedette watch` sends its events. All are off until set."""

    eve: Path | None = Field(
        default=None, description="A file to append EVE records to. `--eve` overrides it."
    )
    syslog: str | None = Field(
        default=None, description="`/dev/log`, `udp://HOST:PORT` or `tcp://HOST:PORT`."
    )
    webhook: SecretStr | None = Field(default=None, description="A URL to POST each record to.")
    webhook_token: SecretStr | None = Field(
        default=None, description="Sent to the webhook as a bearer token."
    )
    metrics: str | None = Field(
        default=None, description="Where to serve Prometheus metrics, such as `127.0.0.1:9477`."
    )

    @field_validator("syslog")
    @classmethod
    def _syslog(cls, value: str | None) -> str | None:
        if value is None or value.startswith("/") or _names_a_server(value, "udp", "tcp"):
            return value
        raise ValueError("write /dev/log, udp://HOST:PORT or tcp://HOST:PORT")

    @field_validator("webhook")
    @classmethod
    def _webhook(cls, value: SecretStr | None) -> SecretStr | None:
        if value is None or _names_a_server(value.get_secret_value(), "http", "https"):
            return value
        raise ValueError("write an http:// or https:// URL, with no spaces and no user name")

    @field_validator("webhook_token")
    @classmethod
    def _token(cls, value: SecretStr | None) -> SecretStr | None:
        if value is None or _is_plain(value.get_secret_value()):
            return value
        raise ValueError("a token is ASCII, with no spaces")

    @field_validator("metrics")
    @classmethod
    def _metrics(cls, value: str | None) -> str | None:
        if value is not None:
            split_endpoint(value)
        return value
