"""The sensors that a centre has enrolled, and what each last said of its machine."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from enum import StrEnum
from typing import Any

from sqlalchemy import (
    JSON,
    BigInteger,
    Column,
    Connection,
    Text,
    UniqueConstraint,
    func,
    select,
    update,
)

from vedette.knowledge.bulk import replace_rows
from vedette.knowledge.database import decoding
from vedette.knowledge.schema import Origin, origin_table, required
from vedette.records.health import Vitals

members = origin_table(
    "members",
    *required(Text, "role", "identity", "certificate"),
    *required(BigInteger, "enrolled"),
    Column("revoked", BigInteger),
    UniqueConstraint("site", "sensor"),
)

vitals = origin_table("vitals", *required(JSON, "readings"), UniqueConstraint("site", "sensor"))


class MemberRole(StrEnum):
    SENSOR = "sensor"
    GUEST = "guest"  # its reports are stored and shown, but sway no other sensor


@dataclass(frozen=True, slots=True)
class Member:
    origin: Origin
    role: MemberRole
    identity: str  # by which the broker knows its key
    certificate: str
    enrolled: int
    revoked: int | None = None


def put_member(connection: Connection, member: Member, now: int) -> None:
    values = {name: getattr(member, name) for name in Member.__slots__ if name != "origin"}
    replace_rows(connection, members, [member.origin.row(now, **values)])


def replace_certificate(connection: Connection, member: Member, text: str, now: int) -> None:
    """It cannot undo a revocation or an enrolment that came since `member` was read."""
    same = update(members).where(member.origin.owns(members), members.c.identity == member.identity)
    connection.execute(same.values(certificate=text, stored=now))


@decoding()
def find_members(connection: Connection) -> dict[Origin, Member]:
    found = {}
    for row in connection.execute(select(members).order_by(members.c.site, members.c.sensor)):
        origin, role = Origin(row.site, row.sensor), MemberRole(row.role)
        found[origin] = Member(
            origin, role, row.identity, row.certificate, row.enrolled, row.revoked
        )
    return found


class Roster:
    """The members, read again only when one has changed."""

    def __init__(self) -> None:
        self.members: dict[Origin, Member] = {}
        self._stamp: Any = None

    def refresh(self, connection: Connection) -> None:
        stamp = connection.execute(select(func.count(), func.sum(members.c.stored % 10**12))).one()
        if stamp != self._stamp:
            self.members, self._stamp = find_members(connection), stamp

    def current(self) -> list[Member]:
        return [member for member in self.members.values() if member.revoked is None]

    def trusts(self, origin: Origin) -> bool:
        """Whether what a sensor says may reach the others."""
        member = self.members.get(origin)
        return bool(member and member.revoked is None and member.role is MemberRole.SENSOR)


def record_vitals(connection: Connection, latest: Mapping[Origin, Vitals], now: int) -> None:
    rows = [origin.row(now, readings=asdict(one)) for origin, one in latest.items()]
    replace_rows(connection, vitals, rows)


@decoding()
def find_vitals(connection: Connection) -> dict[Origin, tuple[int, Vitals]]:
    """Each comes with when it was heard, by the centre's clock."""
    return {
        Origin(row.site, row.sensor): (row.stored, Vitals(**row.readings))
        for row in connection.execute(select(vitals))
    }
