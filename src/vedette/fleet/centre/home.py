"""The centre's folder: its settings, its keys, and the sensors that it enrols."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, Self, cast

from cryptography.hazmat.primitives.asymmetric.ec import EllipticCurvePrivateKey
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.serialization import load_pem_private_key
from pydantic import BaseModel
from sqlalchemy import Connection, update

from vedette.config import Settings, load_settings
from vedette.config.fleet import CentreSettings, host_and_port
from vedette.config.knowledge import KnowledgeSettings
from vedette.config.sensor import NAME
from vedette.errors import VedetteError
from vedette.files import write_private
from vedette.fleet.certificates import Authority, Certificate, key_text, new_key
from vedette.fleet.enrolment import Enrolment
from vedette.knowledge.database import Database
from vedette.knowledge.members import Member, MemberRole, find_members, put_member
from vedette.knowledge.schema import Origin, incidents
from vedette.knowledge.state import StateFolder

SETTINGS, _KEYS = "centre.toml", "keys.json"
_LOOPBACK = ("localhost:", "127.", "[::1]:")
CENTRE = Origin("vedette", "centre")  # its name at the broker, in an account of its own


class _Keys(BaseModel):
    format: Literal[1]
    authority: str
    authority_key: str
    signer: str
    centre_key: str


@dataclass(frozen=True)
class Home:
    folder: StateFolder
    settings: Settings
    authority: Authority
    signer: Ed25519PrivateKey
    key: EllipticCurvePrivateKey  # that the centre shows the broker

    @classmethod
    def create(cls, path: Path, centre: CentreSettings, database: str | None, now: int) -> Self:
        """Nothing is made unless the database can be used."""
        if path.exists() and (not path.is_dir() or any(path.iterdir())):
            what = "already holds a centre" if (path / _KEYS).exists() else "is not an empty folder"
            raise VedetteError(f"{path} {what}, and is left as it is")
        folder = StateFolder(path)
        if database:
            _check_unused(
                Database.of(folder, KnowledgeSettings.model_validate({"database": database}))
            )
        authority = Authority.create(now)
        keys = _Keys(
            format=1,
            authority=authority.certificate.text,
            authority_key=key_text(authority.key),
            signer=key_text(Ed25519PrivateKey.generate()),
            centre_key=key_text(new_key()),
        )
        with folder.held():
            if not database:
                _check_unused(Database.of(folder, KnowledgeSettings(), create=True))
            write_private(path / SETTINGS, _settings_text(centre, database))
            write_private(path / _KEYS, keys.model_dump_json(indent=1) + "\n")
        return cls.open(path, None)

    @classmethod
    def open(cls, state: Path | None, config: Path | None) -> Self:
        settings = load_settings(config)
        if config and "addresses" not in settings.centre.model_fields_set:
            raise VedetteError(
                f"{config} does not give centre.addresses: begin from the {SETTINGS} that "
                "`vedette centre init` wrote"
            )
        path = state or settings.knowledge.state or default_path()
        if not (path / _KEYS).is_file():
            raise VedetteError(
                f"{path} holds no centre: make one with `vedette centre init`, or name its folder "
                "with --state"
            )
        try:
            keys = _Keys.model_validate_json((path / _KEYS).read_bytes())
            authority = Authority.of(keys.authority_key, keys.authority)
            signer, key = (
                load_pem_private_key(text.encode(), None) for text in (keys.signer, keys.centre_key)
            )
        except ValueError as error:
            raise VedetteError(f"{path / _KEYS} is damaged, or from a later Vedette") from error
        return cls(
            StateFolder(path.resolve()),
            settings if config else load_settings(path / SETTINGS),
            authority,
            cast(Ed25519PrivateKey, signer),
            cast(EllipticCurvePrivateKey, key),
        )

    def database(self) -> Database:
        return Database.of(self.folder, self.settings.knowledge)

    def credentials(self, now: int) -> Enrolment:
        """The centre's own, made afresh for each connection."""
        own = self._enrolment(CENTRE, self.key, now)
        if listen := self.settings.centre.listen:
            near = re.sub(r"^(0\.0\.0\.0|\[::\]):", "localhost:", listen)
            return own.model_copy(update={"addresses": (near,)})
        return own

    def enrol(
        self, connection: Connection, origin: Origin, role: MemberRole, now: int, *, again: bool
    ) -> Enrolment:
        """Enrolling a name `again` shuts its old key out. The centre keeps no copy of the key."""
        old = find_members(connection).get(origin)
        if old and old.revoked is None and not again:
            raise VedetteError(
                f"{name_of(origin)} is already enrolled; add --force to give it a new key and "
                "shut the old one out"
            )
        if old:
            _end_incidents(connection, origin)
        return self.admit(connection, origin, role, now)

    def admit(
        self, connection: Connection, origin: Origin, role: MemberRole, now: int
    ) -> Enrolment:
        enrolment = self._enrolment(origin, new_key(), now)
        identity = Certificate.of(enrolment.certificate).identity
        put_member(connection, Member(origin, role, identity, enrolment.certificate, now), now)
        return enrolment

    def renewal(self, member: Member, now: int) -> str:
        key, days = Certificate.of(member.certificate).key, self.settings.centre.certificate_days
        return self.authority.certify(key, name_of(member.origin), now, days).text

    def _enrolment(self, origin: Origin, key: EllipticCurvePrivateKey, now: int) -> Enrolment:
        centre = self.settings.centre
        days = centre.certificate_days
        return Enrolment(
            site=origin.site,
            sensor=origin.sensor,
            addresses=centre.addresses,
            authority=self.authority.certificate.text,
            signer=self.signer.public_key().public_bytes_raw().hex(),
            certificate=self.authority.certify(key.public_key(), name_of(origin), now, days).text,
            key=key_text(key),
        )


def first_settings(given: Sequence[str], listen: str | None, *, cluster: bool) -> CentreSettings:
    """Its own broker listens everywhere, unless told where or reached only over loopback."""
    try:
        addresses = tuple(map(host_and_port, given))
        port = addresses[0].rpartition(":")[2]
        if listen:
            has_port = ":" in listen.rpartition("]")[2]
            listen = host_and_port(listen if has_port else f"{listen}:{port}")
        elif not cluster:
            private = all(address.startswith(_LOOPBACK) for address in addresses)
            listen = addresses[0] if private else f"0.0.0.0:{port}"
    except ValueError as error:
        raise VedetteError(str(error)) from error
    copies = 3 if cluster and len(addresses) >= 3 else 1
    return CentreSettings(addresses=addresses, listen=listen, replicas=copies)


def default_path() -> Path:
    """Beside a sensor's, so that one machine can run both."""
    return KnowledgeSettings().folder().with_name("vedette-centre")


def name_of(origin: Origin) -> str:
    return f"{origin.site}/{origin.sensor}"


def origin_named(text: str) -> Origin:
    site, _, sensor = text.partition("/")
    if not (re.fullmatch(NAME, site) and re.fullmatch(NAME, sensor)):
        raise VedetteError(
            f"{text!r} is not SITE/NAME, such as paris/gateway: each is up to 63 letters, digits "
            "and . _ -, beginning with a letter or digit"
        )
    return Origin(site, sensor)


def current_member(connection: Connection, origin: Origin) -> Member:
    member = find_members(connection).get(origin)
    if member is None or member.revoked is not None:
        state = "is already revoked" if member else "is not enrolled"
        raise VedetteError(f"{name_of(origin)} {state}; `vedette centre status` lists the sensors")
    return member


def revoke(connection: Connection, origin: Origin, now: int) -> None:
    put_member(connection, replace(current_member(connection, origin), revoked=now), now)
    _end_incidents(connection, origin)


def _end_incidents(connection: Connection, origin: Origin) -> None:
    unfinished = update(incidents).where(origin.owns(incidents), incidents.c.open)
    connection.execute(unfinished.values(open=False))  # their ends will never come


def _check_unused(database: Database) -> None:
    try:
        with database.transaction() as connection:
            if find_members(connection):
                raise VedetteError(
                    "that database belongs to another centre; for a second worker, copy its folder"
                )
    finally:
        database.close()


def _settings_text(centre: CentreSettings, database: str | None) -> str:
    lines = ["# The centre's settings. `vedette config --reference` lists every key.", ""]
    lines += ["[centre]", f"addresses = {json.dumps(centre.addresses)}"]
    lines += [f'listen = "{centre.listen}"'] if centre.listen else [f"replicas = {centre.replicas}"]
    lines += ["", "[knowledge]", 'state = "."']
    lines += [f"database = {json.dumps(database, ensure_ascii=False)}"] if database else []
    return "\n".join(lines) + "\n"
