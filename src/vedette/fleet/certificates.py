"""The fleet's certificate authority.

The broker knows a client by the e-mail address in its certificate. That address is a digest of the
key, so a renewal changes nothing at the broker, and a name can be enrolled again with a new key
while the old one stays shut out.
"""

import hashlib
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property, lru_cache
from typing import Self, cast

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519
from cryptography.hazmat.primitives.serialization import Encoding, PrivateFormat, PublicFormat
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from vedette.records.packets import SECOND
from vedette.records.wording import duration_text, moment, time_text

BROKER_NAME = "broker.vedette.invalid"  # whatever its address, which can then change freely

_AUTHORITY_DAYS = 20 * 365
_SLOW_CLOCKS = timedelta(days=1)
_LONGEST_WARNING = 30 * 86_400 * SECOND


def new_key() -> ec.EllipticCurvePrivateKey:
    return ec.generate_private_key(ec.SECP256R1())


def key_text(key: ec.EllipticCurvePrivateKey | ed25519.Ed25519PrivateKey) -> str:
    plain = serialization.NoEncryption()
    return key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, plain).decode()


@dataclass(frozen=True)
class Certificate:
    parsed: x509.Certificate

    @staticmethod
    @lru_cache(maxsize=20_000)  # a centre looks at every member's each few seconds
    def of(text: str) -> "Certificate":
        return Certificate(x509.load_pem_x509_certificate(text.encode()))

    @property
    def text(self) -> str:
        return self.parsed.public_bytes(Encoding.PEM).decode()

    @property
    def key(self) -> ec.EllipticCurvePublicKey:
        return cast(ec.EllipticCurvePublicKey, self.parsed.public_key())

    @property
    def identity(self) -> str:
        return _identity(self.key)

    @cached_property
    def issued(self) -> int:
        return int((self.parsed.not_valid_before_utc + _SLOW_CLOCKS).timestamp()) * SECOND

    @cached_property
    def expires(self) -> int:
        return int(self.parsed.not_valid_after_utc.timestamp()) * SECOND

    def due(self, now: int) -> bool:
        """Whether it is time to renew it."""
        return self.expires - now < self._life / 3

    def warning(self, whose: str, now: int) -> str:
        """Empty, unless it is near its end and so has missed its renewal."""
        left = self.expires - now
        if left <= 0:
            return f"the certificate of {whose} expired at {time_text(self.expires)} UTC"
        if left < min(self._life / 6, _LONGEST_WARNING):
            return f"the certificate of {whose} expires in {duration_text(left)}"
        return ""

    @property
    def _life(self) -> int:
        return self.expires - self.issued


@dataclass(frozen=True)
class Authority:
    key: ec.EllipticCurvePrivateKey
    certificate: Certificate

    @classmethod
    def create(cls, now: int) -> Self:
        key = new_key()
        public = key.public_key()
        name = _name(f"Vedette fleet {_identity(public)[:8]}")
        usage = x509.KeyUsage(False, False, False, False, False, True, True, False, False)
        draft = (
            _draft(name, name, public, now, _AUTHORITY_DAYS)
            .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
            .add_extension(usage, critical=True)  # to sign certificates and revocation lists
        )
        return cls(key, Certificate(draft.sign(key, hashes.SHA256())))

    @classmethod
    def of(cls, key: str, certificate: str) -> Self:
        loaded = serialization.load_pem_private_key(key.encode(), None)
        return cls(cast(ec.EllipticCurvePrivateKey, loaded), Certificate.of(certificate))

    def certify(
        self,
        key: ec.EllipticCurvePublicKey,
        name: str,
        now: int,
        days: float,
        *,
        broker: bool = False,
    ) -> Certificate:
        """A client's certificate cannot serve as the broker's, nor the reverse."""
        known_as = x509.DNSName(BROKER_NAME) if broker else x509.RFC822Name(_identity(key))
        use = ExtendedKeyUsageOID.SERVER_AUTH if broker else ExtendedKeyUsageOID.CLIENT_AUTH
        issuer = x509.AuthorityKeyIdentifier.from_issuer_public_key(self.key.public_key())
        draft = (
            _draft(_name(name), self.certificate.parsed.subject, key, now, days)
            .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
            .add_extension(x509.ExtendedKeyUsage([use]), critical=False)
            .add_extension(x509.SubjectAlternativeName([known_as]), critical=False)
            .add_extension(issuer, critical=False)
        )
        return Certificate(draft.sign(self.key, hashes.SHA256()))


def _identity(key: ec.EllipticCurvePublicKey) -> str:
    encoded = key.public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)
    return f"{hashlib.sha256(encoded).hexdigest()[:32]}@vedette.invalid"


def _name(text: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, text[-64:])])


def _draft(
    subject: x509.Name, issuer: x509.Name, key: ec.EllipticCurvePublicKey, now: int, days: float
) -> x509.CertificateBuilder:
    return x509.CertificateBuilder(
        issuer_name=issuer,
        subject_name=subject,
        public_key=key,
        serial_number=x509.random_serial_number(),
        not_valid_before=moment(now) - _SLOW_CLOCKS,
        not_valid_after=moment(now) + timedelta(days=days),
    ).add_extension(x509.SubjectKeyIdentifier.from_public_key(key), critical=False)
