"""The audit trail: what people did, or tried to do."""

from dataclasses import asdict, dataclass

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Connection,
    Index,
    Integer,
    Table,
    Text,
    delete,
    insert,
    select,
)

from vedette.knowledge.schema import metadata, required
from vedette.records.wording import printable

_MAX_TEXT = 500

audit = Table(
    "audit",
    metadata,
    Column("key", BigInteger().with_variant(Integer(), "sqlite"), primary_key=True),
    *required(BigInteger, "time"),
    *required(Text, "actor", "client", "action", "subject"),
    *required(Boolean, "allowed"),
    Index(None, "time"),
)


@dataclass(frozen=True, slots=True)
class Deed:
    time: int
    actor: str  # empty if nobody was logged in
    client: str  # an address, or "command line"
    action: str
    subject: str = ""
    allowed: bool = True


def record_deed(connection: Connection, deed: Deed) -> None:
    """Record it in the transaction that does it, so that neither is kept without the other."""
    subject = printable(deed.subject[:_MAX_TEXT])
    connection.execute(insert(audit), asdict(deed) | {"subject": subject})


def find_deeds(connection: Connection, *, limit: int = 100, offset: int = 0) -> list[Deed]:
    """The latest first."""
    statement = select(*(audit.c[name] for name in Deed.__slots__)).order_by(audit.c.key.desc())
    return [Deed(*row) for row in connection.execute(statement.limit(limit).offset(offset))]


def expire_refusals(connection: Connection, before: int) -> None:
    """Strangers can make any number of these. What was really done is never deleted."""
    connection.execute(delete(audit).where(audit.c.time < before, ~audit.c.allowed))
