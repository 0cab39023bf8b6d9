"""Users, the audit trail, current risk, and indexes that cover every search for incidents."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

KEY = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
FILTERS = ["open", "family", "subtype", "site", "sensor", "direction", "end"]


def upgrade() -> None:
    op.create_table(
        "users",
        *_required(sa.Text(), "name", "role", "digest"),
        *_required(sa.BigInteger(), "created"),
        sa.PrimaryKeyConstraint("name", name="users_primary"),
        sa.UniqueConstraint("digest", name="users_unique"),
    )
    op.create_table(
        "audit",
        *_required(KEY, "key"),
        *_required(sa.BigInteger(), "time"),
        *_required(sa.Text(), "actor", "client", "action", "subject"),
        *_required(sa.Boolean(), "allowed"),
        sa.PrimaryKeyConstraint("key", name="audit_primary"),
    )
    op.create_index("audit_by_time", "audit", ["time"])
    op.create_table(
        "standings",
        *_required(KEY, "key"),
        *_required(sa.Text(), "site", "sensor", "level", "name", "label", "parent"),
        *_required(sa.BigInteger(), "stored", "time"),
        *_required(sa.Double(), "importance", "pressure", "value"),
        *_required(sa.JSON(), "parts"),
        sa.PrimaryKeyConstraint("key", name="standings_primary"),
        sa.UniqueConstraint("site", "sensor", "level", "name", name="standings_unique"),
    )
    op.create_index("standings_by_stored", "standings", ["stored"])
    op.create_index("standings_by_level_value", "standings", ["level", "value"])
    op.create_index("incidents_in_time", "incidents", ["severity", "start", "key", *FILTERS])
    op.create_index(
        "incidents_in_size", "incidents", ["packets", "key", "severity", "start", *FILTERS]
    )
    op.create_index("incidents_by_open_severity", "incidents", ["open", "severity"])
    op.drop_index("incidents_by_severity_start")
    op.create_index("blocks_by_start", "blocks", ["start"])


def _required(kind: Any, *names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, nullable=False) for name in names]
