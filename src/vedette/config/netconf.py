"""Settings of publishing windows over NETCONF."""

from pathlib import Path
from typing import Self

from pydantic import Field, field_validator, model_validator

from vedette.config.endpoints import split_endpoint
from vedette.config.section import Section

NETCONF_PORT = 830


def host_and_port(text: str) -> tuple[str, int]:
    return split_endpoint(text, NETCONF_PORT)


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
