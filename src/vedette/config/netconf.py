"""Settings of publishing windows over NETCONF."""

from pathlib import Path
from typing import Self
from urllib.parse import urlsplit

from pydantic import Field, field_validator, model_validator

from vedette.config.section import Section

NETCONF_PORT = 830


def host_and_port(text: str) -> tuple[str, int]:
    try:
        url = urlsplit(f"//{text}")
        whole = url.netloc == text and url.username is None and " " not in text
        if whole and url.hostname and url.hostname.encode("idna") and url.port != 0:
            return url.hostname, url.port or NETCONF_PORT
    except ValueError:
        pass
    raise ValueError("write HOST or HOST:PORT, such as 127.0.0.1:830 or [::1]:830")


class NetconfSettings(Section):
    """`vedette watch` can publish its windows as NETCONF notifications. It is off until set."""

    listen: str | None = Field(
        default=None, description="Where to listen for subscribers, such as `127.0.0.1:830`."
    )
    host_key: Path | None = Field(default=None, description="The sensor's private SSH key.")
    authorized_keys: Path | None = Field(
        default=None, description="The subscribers' public keys, in OpenSSH's format."
    )
    windows_per_second: int = Field(
        default=500,
        ge=1,
        le=20_000,
        description="The most to publish. Past it, benign windows are left out first.",
    )

    @field_validator("listen")
    @classmethod
    def _listen(cls, value: str | None) -> str | None:
        if value is not None:
            host_and_port(value)
        return value

    @model_validator(mode="after")
    def _has_keys(self) -> Self:
        if self.listen and not (self.host_key and self.authorized_keys):
            raise ValueError("listen needs both host_key and authorized_keys")
        return self
