"""The versions of a sensor's model. Each is a folder in the state folder, and none is deleted.

Version 0 is the model that they all descend from: the one that ships, or the one that the settings
name. It has no row, and is in use when no other is.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sqlalchemy import (
    JSON,
    Boolean,
    Connection,
    Integer,
    Text,
    UniqueConstraint,
    insert,
    select,
    update,
)

from vedette.errors import VedetteError
from vedette.knowledge.schema import Origin, origin_table, required
from vedette.knowledge.state import StateFolder

models = origin_table(
    "models",
    *required(Integer, "number", "parent"),
    *required(Text, "base", "summary", "objection", "actor"),
    *required(JSON, "scores"),
    *required(Boolean, "active"),
    UniqueConstraint("number", "site", "sensor"),
)


@dataclass(frozen=True, slots=True)
class Version:
    number: int
    parent: int  # the version in use when it was made
    base: str  # the fingerprint of version 0
    summary: str  # what it learned
    objection: str  # why it failed the reference set; empty if it passed
    actor: str
    scores: dict[str, Any]  # "attacks", "found", "harmless" and "alerting" on the reference set
    active: bool
    stored: int


def version_folder(folder: StateFolder, number: int) -> Path:
    return folder.path / "models" / str(number)


def next_number(folder: StateFolder, known: Iterable[Version]) -> int:
    """A learner that was killed may have left a folder with no record."""
    number = 1 + max((version.number for version in known), default=0)
    while version_folder(folder, number).exists():
        number += 1
    return number


def find_versions(connection: Connection, origin: Origin | None) -> list[tuple[Origin, Version]]:
    """The latest first."""
    statement = select(models).order_by(models.c.key.desc())
    return [
        (Origin(row.site, row.sensor), Version(*(getattr(row, name) for name in Version.__slots__)))
        for row in connection.execute(statement.where(origin.owns(models)) if origin else statement)
    ]


def active_version(connection: Connection, origin: Origin) -> Version | None:
    """None stands for version 0."""
    statement = select(*(models.c[name] for name in Version.__slots__))
    row = connection.execute(statement.where(origin.owns(models), models.c.active)).first()
    return Version(*row) if row else None


def record_version(connection: Connection, origin: Origin, version: Version) -> None:
    """Keep a new version, and promote it if it says that it is active."""
    values = {name: getattr(version, name) for name in Version.__slots__} | {"active": False}
    connection.execute(insert(models), origin.row(version.stored, **values))
    if version.active:
        roll_back(connection, origin, version.number)


def roll_back(connection: Connection, origin: Origin, number: int | None = None) -> int:
    """Use another version, by default the one before. A running sensor follows within seconds."""
    if number is None:
        if (active := active_version(connection, origin)) is None:
            raise VedetteError("version 0 is in use, and there is none before it")
        number = active.parent
    known = {version.number: version for _, version in find_versions(connection, origin)}
    if number and number not in known:
        raise VedetteError(f"there is no version {number}; `vedette models` lists them")
    if number and (objection := known[number].objection):
        raise VedetteError(f"version {number} failed the reference set: {objection}")
    statement = update(models).where(origin.owns(models))
    connection.execute(statement.values(active=models.c.number == number))
    return number
