"""A centre's members and conclusions, and a sensor's spool."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"

KEY = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    _create(
        "members",
        ("site", "sensor"),
        *_required(sa.Text(), "role", "identity", "certificate"),
        *_required(sa.BigInteger(), "enrolled"),
        sa.Column("revoked", sa.BigInteger()),
    )
    _create("vitals", ("site", "sensor"), *_required(sa.JSON(), "readings"))
    _create(
        "spool",
        (),
        *_required(sa.Boolean(), "routine"),
        *_required(sa.Integer(), "size"),
        *_required(sa.LargeBinary(), "message"),
    )
    _create(
        "memos",
        ("name", "site", "sensor"),
        *_required(sa.Text(), "name"),
        *_required(sa.LargeBinary(), "value"),
    )
    _create(
        "attack_parts", ("incident", "site", "sensor"), *_required(sa.Text(), "incident", "attack")
    )
    op.create_index("attack_parts_by_attack", "attack_parts", ["attack"])
    _create(
        "attackers",
        ("address",),
        *_required(sa.Text(), "address", "incident", "subtype"),
        *_required(sa.BigInteger(), "time", "expires"),
    )


def _create(name: str, unique: tuple[str, ...], *columns: sa.Column[Any]) -> None:
    op.create_table(
        name,
        *_required(KEY, "key"),
        *_required(sa.Text(), "site", "sensor"),
        *_required(sa.BigInteger(), "stored"),
        *columns,
        sa.PrimaryKeyConstraint("key", name=f"{name}_primary"),
        *([sa.UniqueConstraint(*unique, name=f"{name}_unique")] if unique else []),
    )
    op.create_index(f"{name}_by_stored", name, ["stored"])


def _required(kind: Any, *names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, nullable=False) for name in names]
