"""Who may use the console. A token is 256 random bits, and only its SHA-256 is kept."""

import hashlib
import re
import secrets
from dataclasses import dataclass
from enum import StrEnum

from sqlalchemy import BigInteger, Column, Connection, Table, Text, UniqueConstraint, delete, select

from vedette.errors import VedetteError
from vedette.knowledge.database import decoding, upsert
from vedette.knowledge.schema import metadata, required

_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._@-]{0,62}")

users = Table(
    "users",
    metadata,
    Column("name", Text, primary_key=True),
    *required(Text, "role", "digest"),
    *required(BigInteger, "created"),
    UniqueConstraint("digest"),
)


class Role(StrEnum):
    """Each may do all that the one before it may."""

    VIEWER = "viewer"
    ANALYST = "analyst"
    ADMINISTRATOR = "administrator"


@dataclass(frozen=True, slots=True)
class User:
    name: str
    role: Role
    created: int

    def may(self, needed: str) -> bool:
        ranks = list(Role)
        return ranks.index(self.role) >= ranks.index(Role(needed))


def new_token() -> str:
    return f"vdt1_{secrets.token_urlsafe(32)}"


def digest_of(token: str) -> str:
    return hashlib.sha256(token.strip().encode(errors="replace")).hexdigest()


def add_user(connection: Connection, name: str, role: Role, now: int) -> str:
    """Give the new user's token, which cannot be shown again."""
    if not _NAME.fullmatch(name):
        raise VedetteError(
            f"{name!r} cannot be a user's name: use up to 63 letters, digits and . _ @ -, "
            "beginning with a letter or digit"
        )
    token = new_token()
    row = {"name": name, "role": role.value, "digest": digest_of(token), "created": now}
    statement = upsert(connection, users).values(row).on_conflict_do_nothing()
    if not connection.scalar(statement.returning(users.c.name)):
        raise VedetteError(f"there is already a user {name}; remove it first to change it")
    return token


def remove_user(connection: Connection, name: str) -> None:
    named = delete(users).where(users.c.name == name)
    if not (_NAME.fullmatch(name) and connection.execute(named).rowcount):
        raise VedetteError(f"there is no user {name!r}")


@decoding()
def find_users(connection: Connection, *, digest: str | None = None) -> list[User]:
    statement = select(users).order_by(users.c.name)
    if digest is not None:
        statement = statement.where(users.c.digest == digest)
    return [User(row.name, Role(row.role), row.created) for row in connection.execute(statement)]
