"""The one file that makes a sensor part of a fleet. It holds a private key."""

import ssl
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Literal, Self

from pydantic import Field, ValidationError

from vedette.config.fleet import Address
from vedette.config.reading import describe_faults
from vedette.config.section import Section
from vedette.config.sensor import NAME
from vedette.errors import VedetteError
from vedette.files import write_private
from vedette.fleet.certificates import Certificate
from vedette.knowledge.schema import Origin

_MAX_BYTES = 64 << 10


class Enrolment(Section):
    format: Literal[1] = 1
    site: str = Field(pattern=NAME)
    sensor: str = Field(pattern=NAME)
    addresses: tuple[Address, ...] = Field(min_length=1)
    authority: str  # the only one that the broker's certificate may come from
    signer: str = Field(pattern=r"^[0-9a-f]{64}$")  # the Ed25519 key that signs every notice
    certificate: str
    key: str = Field(repr=False)

    @classmethod
    def read(cls, path: Path) -> Self:
        with path.open("rb") as file:
            data = file.read(_MAX_BYTES)
        try:
            enrolment = cls.model_validate_json(data.decode("utf-8-sig"))
            enrolment.tls()
        except (ValueError, ssl.SSLError) as error:
            cause = describe_faults(error) if isinstance(error, ValidationError) else error
            raise VedetteError(
                f"{path} is not a file from `vedette centre enrol`, or is damaged: "
                + str(cause).removeprefix(": ")
            ) from error
        return enrolment

    def write(self, path: Path) -> None:
        write_private(path, self.model_dump_json(indent=1) + "\n")

    @property
    def origin(self) -> Origin:
        return Origin(self.site, self.sensor)

    def renewed(self, text: str) -> Self:
        """With another certificate, if that is for the same key and lasts longer."""
        old, new = Certificate.of(self.certificate), Certificate.of(text)
        if new.identity == old.identity and new.expires > old.expires:
            return self.model_copy(update={"certificate": text})
        return self

    def tls(self) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.minimum_version = ssl.TLSVersion.TLSv1_3
        context.load_verify_locations(cadata=self.authority)
        with NamedTemporaryFile("w") as chain:  # `ssl` takes a key only from a file
            chain.write(self.certificate + self.key)
            chain.flush()
            context.load_cert_chain(chain.name, password="")
        return context
