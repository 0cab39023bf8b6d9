"""What the centre tells sensors. Each notice is the whole state of one topic, and is signed.

The signature covers the subject and a serial number, so that whoever controls the broker can
neither forge a notice, nor move one to another audience, nor bring back an old one.
"""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Annotated, Literal

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from pydantic import Field

from vedette.fleet.codec import MessageError
from vedette.knowledge.attacks import KnownAttacker
from vedette.knowledge.schema import Origin
from vedette.records.responses import Order
from vedette.records.verdicts import Silence, Verdict

MOST_ATTACKERS = 4000
MOST_VERDICTS = 200

_SIGNATURE, _SERIAL = 64, 8  # bytes


class Stance(StrEnum):
    NORMAL = "normal"
    RAISED = "raised"
    HIGH = "high"


@dataclass(frozen=True, slots=True)
class Defence:
    format: Literal[1]
    stance: Stance
    expires: int  # a sensor that hears no more goes back to normal


@dataclass(frozen=True, slots=True)
class Attackers:
    format: Literal[1]
    known: tuple[KnownAttacker, ...]


@dataclass(frozen=True, slots=True)
class Orders:
    format: Literal[1]
    pending: tuple[tuple[Order, int], ...]  # each with its time, since keys can be used again


@dataclass(frozen=True, slots=True)
class Verdicts:
    format: Literal[1]
    latest: tuple[Verdict, ...]  # the latest first


@dataclass(frozen=True, slots=True)
class Silences:
    format: Literal[1]
    active: tuple[Silence, ...]


@dataclass(frozen=True, slots=True)
class Renewal:
    format: Literal[1]
    certificate: str


@dataclass(frozen=True, slots=True)
class Training:
    format: Literal[1]
    round: int = 0  # when it was called; 0 if none has been
    record: float | None = None  # the accuracy of `shared`, if it was shared in this round
    shared: dict[str, float] = field(default_factory=dict)
    winner: Origin | None = None  # the sensor that holds the record
    last_winner: Origin | None = None  # of the round before; it sits this one out


@dataclass(frozen=True, slots=True)
class Release:
    """A model folder, as a zip archive in parts."""

    format: Literal[1]
    name: str
    digest: Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]
    parts: Annotated[int, Field(ge=1, le=1000)]
    time: int


@dataclass(frozen=True, slots=True)
class Opened:
    serial: int
    body: bytes


def seal(key: Ed25519PrivateKey, subject: str, serial: int, body: bytes) -> bytes:
    rest = serial.to_bytes(_SERIAL) + body
    return key.sign(subject.encode() + b"\0" + rest) + rest


def unseal(signer: str, subject: str, sealed: bytes) -> Opened:
    signature, rest = sealed[:_SIGNATURE], sealed[_SIGNATURE:]
    try:
        key = Ed25519PublicKey.from_public_bytes(bytes.fromhex(signer))
        key.verify(signature, subject.encode() + b"\0" + rest)
    except InvalidSignature:
        raise MessageError("it does not bear the centre's signature") from None
    return Opened(int.from_bytes(rest[:_SERIAL]), rest[_SERIAL:])
