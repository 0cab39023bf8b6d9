"""Settings of the web console."""

from pathlib import Path
from typing import Annotated, Self

from pydantic import Field, StringConstraints, model_validator

from vedette.config.section import Section

_HostName = Annotated[
    str,
    StringConstraints(
        strip_whitespace=True,
        to_lower=True,
        pattern=r"^([\w.-]+|[0-9a-fA-F.]*(:[0-9a-fA-F.]*){2,})$",
    ),
]


class ConsoleSettings(Section):
    """Where `vedette console` listens, and its limits."""

    host: _HostName = Field(
        default="127.0.0.1", description="The address to listen on. Any but loopback needs TLS."
    )
    port: int = Field(default=8480, ge=0, le=65_535, description="0 takes any free port.")
    certificate: Path | None = Field(default=None, description="A PEM certificate chain, for TLS.")
    key: Path | None = Field(default=None, description="Its private key, without a passphrase.")
    names: tuple[_HostName, ...] = Field(
        default=(),
        description="Host names by which people reach it, besides `localhost` and its own address.",
    )
    session_hours: float = Field(default=12, gt=0, le=720, description="How long a login lasts.")
    login_attempts: int = Field(
        default=10, ge=1, le=1000, description="Wrong tokens that one address may try in a minute."
    )
    upload_megabytes: int = Field(
        default=2000, ge=0, description="The largest capture that may be uploaded. 0 allows none."
    )
    scan_minutes: float = Field(
        default=30, gt=0, le=1440, description="The scan of an upload is stopped after this long."
    )

    @model_validator(mode="after")
    def _key_has_its_certificate(self) -> Self:
        if self.key and not self.certificate:
            raise ValueError("key is set, but certificate is not")
        return self
