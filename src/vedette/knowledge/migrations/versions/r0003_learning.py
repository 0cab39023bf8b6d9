"""Verdicts and their windows, silences, model versions, detectors' records, the feature graph."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

KEY = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    _origin_table(
        "verdicts",
        *_required(sa.Text(), "incident", "ruling", "behaviour", "note", "actor"),
        sa.Column("alerted", sa.Text()),
        sa.Column("family", sa.Text()),
        sa.Column("gathered", sa.BigInteger()),
    )
    op.create_index("verdicts_by_incident", "verdicts", ["incident"])
    op.create_table(
        "lessons",
        *_reference("lessons", "verdict", "verdicts"),
        *_required(sa.JSON(), "names"),
        *_required(sa.LargeBinary(), "features"),
        sa.PrimaryKeyConstraint("verdict", name="lessons_primary"),
    )
    _origin_table(
        "silences",
        *_required(sa.Text(), "incident", "behaviour", "actor", "ending", "reason"),
        *_required(sa.Double(), "growth"),
        *_required(sa.BigInteger(), "expires"),
    )
    op.create_index("silences_by_expires", "silences", ["expires"])
    _origin_table(
        "silenced",
        *_reference("silenced", "silence", "silences"),
        *_required(sa.Text(), "incident", "evidence"),
        *_required(sa.BigInteger(), "start", "end", "packets"),
        sa.UniqueConstraint("silence", "incident", "sensor", name="silenced_unique"),
    )
    _origin_table(
        "models",
        *_required(sa.Integer(), "number", "parent"),
        *_required(sa.Text(), "base", "summary", "objection", "actor"),
        *_required(sa.JSON(), "scores"),
        *_required(sa.Boolean(), "active"),
        sa.UniqueConstraint("number", "site", "sensor", name="models_unique"),
    )
    _origin_table(
        "detectors",
        *_required(sa.Text(), "family"),
        *_required(sa.Double(), "calls", "seconds", "claims", "upheld"),
        sa.UniqueConstraint("family", "site", "sensor", name="detectors_unique"),
    )
    op.create_table(
        "feature_edges",
        *_required(sa.Text(), "family", "subtype", "feature"),
        *_required(sa.Double(), "weight"),
    )


def _origin_table(name: str, *parts: Any) -> None:
    op.create_table(
        name,
        *_required(KEY, "key"),
        *_required(sa.Text(), "site", "sensor"),
        *_required(sa.BigInteger(), "stored"),
        *parts,
        sa.PrimaryKeyConstraint("key", name=f"{name}_primary"),
    )
    op.create_index(f"{name}_by_stored", name, ["stored"])


def _reference(table: str, column: str, other: str) -> list[Any]:
    name = f"{table}_to_{other}"
    return [
        *_required(KEY, column),
        sa.ForeignKeyConstraint([column], [f"{other}.key"], name=name, ondelete="CASCADE"),
    ]


def _required(kind: Any, *names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, nullable=False) for name in names]
