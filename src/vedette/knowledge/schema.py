"""The tables. Any change needs a new file in `migrations/versions`, numbered in order.

Times are nanoseconds since the epoch. `stored` is the wall clock at writing, by which rows age: a
capture scanned today is kept as long as today's traffic.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    ColumnElement,
    Double,
    ForeignKey,
    Index,
    Integer,
    MetaData,
    Table,
    Text,
    UniqueConstraint,
)

from vedette.records.health import Status

MIGRATIONS = Path(__file__).with_name("migrations")
REVISION = max(path.name[1:5] for path in (MIGRATIONS / "versions").glob("r[0-9]*.py"))

metadata = MetaData(
    naming_convention={
        "ix": "%(table_name)s_by_%(column_0_N_name)s",
        "uq": "%(table_name)s_unique",
        "pk": "%(table_name)s_primary",
        "fk": "%(table_name)s_to_%(referred_table_name)s",
    }
)

# SQLite numbers rows by itself only in a column declared INTEGER, which there has 64 bits.
_Key = BigInteger().with_variant(Integer(), "sqlite")
_Ordered = Text().with_variant(Text(collation="C"), "postgresql")


@dataclass(frozen=True, slots=True)
class Origin:
    """Who saw something. Addresses are comparable only within one site."""

    site: str
    sensor: str

    @classmethod
    def of(cls, status: Status) -> Self:
        return cls(status.site, status.sensor)

    def owns(self, table: Table) -> ColumnElement[bool]:
        return (table.c.site == self.site) & (table.c.sensor == self.sensor)

    def row(self, now: int, **values: Any) -> dict[str, Any]:
        return {"site": self.site, "sensor": self.sensor, "stored": now, **values}


ANY = "*"  # in place of a site or a sensor: what a fleet's centre made of them all
FLEET = Origin(ANY, ANY)


def sensor_named(table: Table, name: str) -> ColumnElement[bool]:
    """The rows of a sensor that a user gave as NAME or as SITE/NAME."""
    site, _, sensor = name.rpartition("/")
    return Origin(site, sensor).owns(table) if site else table.c.sensor == sensor


def required(kind: Any, *names: str) -> list[Column[Any]]:
    return [Column(name, kind, nullable=False) for name in names]


def origin_table(name: str, *parts: Any) -> Table:
    """A table whose rows have a key, an origin and the time at which they were stored."""
    key = Column("key", _Key, primary_key=True)
    origin = [*required(Text, "site", "sensor"), *required(BigInteger, "stored")]
    return Table(name, metadata, key, *origin, *parts, Index(None, "stored"))


def _of_incident() -> Column[int]:
    return Column("incident", ForeignKey("incidents.key", ondelete="CASCADE"), primary_key=True)


_FILTERS = ("open", "family", "subtype", "site", "sensor", "direction", "end")

incidents = origin_table(
    "incidents",
    *required(_Ordered, "id"),
    *required(Text, "family", "subtype", "source", "target"),
    *required(BigInteger, "start", "end", "updated", "packets"),
    *required(Integer, "severity"),
    *required(Double, "confidence"),
    *required(Boolean, "open"),
    Column("direction", Text),
    Column("body", Text, nullable=False, info={"json": True}),  # the whole `Incident`, on one line
    UniqueConstraint("id", "site", "sensor"),
    Index(None, "start"),
    Index(None, "end"),
    Index(None, "open", "start"),
    Index(None, "family", "start"),
    Index(None, "subtype", "start"),
    Index(None, "sensor", "start"),
    Index(None, "open", "severity"),
    # These hold every column that can be searched, so that no search reads a body in vain.
    Index("incidents_in_time", "severity", "start", "key", *_FILTERS),
    Index("incidents_in_size", "packets", "key", "severity", "start", *_FILTERS),
)

incident_hosts = Table(
    "incident_hosts",
    metadata,
    _of_incident(),
    Column("address", _Ordered, primary_key=True),  # 32 hex digits, so a prefix is a range
    Column("role", Text, primary_key=True),  # "attacker" or "target"
    Index(None, "address", "role", "incident"),
    sqlite_with_rowid=False,
)

timelines = origin_table(
    "timelines",
    Column("incident", ForeignKey("incidents.key", ondelete="CASCADE"), nullable=False),
    *required(BigInteger, "time", "packets", "bytes", "attackers"),
    *required(Text, "phase", "subtype"),
    UniqueConstraint("incident", "time", "phase"),
)

blocks = origin_table(
    "blocks",
    *required(Text, "id", "incident", "measure", "target", "note"),
    Column("source", Text),
    Column("port", Integer),
    *required(BigInteger, "start", "expires", "dropped_packets", "dropped_bytes"),
    *required(Integer, "offence"),
    *required(Boolean, "enforced"),
    Column("lifted", BigInteger),
    UniqueConstraint("id", "site", "sensor"),
    Index(None, "start"),
    Index(None, "expires"),
    Index(None, "incident"),
)

responses = origin_table(
    "responses",
    *required(Text, "id", "action", "incident", "detail", "actor"),
    Column("block", Text),
    *required(BigInteger, "time"),
    UniqueConstraint("id", "site", "sensor"),
    Index(None, "incident"),
)

orders = origin_table("orders", *required(Text, "action", "subject", "actor"))

risk = origin_table(
    "risk",
    *required(Text, "level", "name", "parent"),
    *required(BigInteger, "time"),
    *required(Double, "value"),
    *required(JSON, "parts"),
    UniqueConstraint("level", "name", "time", "site", "sensor"),
    Index(None, "level", "time"),
)

resources = origin_table(
    "resources",
    *required(BigInteger, "time", "packets", "bytes", "dropped", "memory", "disk"),
    Column("first_number", BigInteger),
    Column("last_number", BigInteger),
    *required(Double, "span", "cpu"),
    *required(JSON, "seconds"),
    UniqueConstraint("time", "site", "sensor"),
    Index(None, "last_number"),
)

sensors = origin_table("sensors", *required(Text, "status"), UniqueConstraint("site", "sensor"))
