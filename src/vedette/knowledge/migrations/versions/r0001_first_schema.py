"""The first schema."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

KEY = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
ORDERED = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.create_table(
        "blocks",
        sa.Column("key", KEY, nullable=False),
        sa.Column("site", sa.Text(), nullable=False),
        sa.Column("sensor", sa.Text(), nullable=False),
        sa.Column("stored", sa.BigInteger(), nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("incident", sa.Text(), nullable=False),
        sa.Column("measure", sa.Text(), nullable=False),
        sa.Column("target", sa.Text(), nullable=False),
        sa.Column("note", sa.Text(), nullable=False),
        sa.Column("source", sa.Text(), nullable=True),
        sa.Column("port", sa.Integer(), nullable=True),
        sa.Column("start", sa.BigInteger(), nullable=False),
        sa.Column("expires", sa.BigInteger(), nullable=False),
        sa.Column("dropped_packets", sa.BigInteger(), nullable=False),
        sa.Column("dropped_bytes", sa.BigInteger(), nullable=False),
        sa.Column("offence", sa.Integer(), nullable=False),
        sa.Column("enforced", sa.Boolean(), nullable=False),
        sa.Column("lifted", sa.BigInteger(), nullable=True),
        sa.PrimaryKeyConstraint("key", name="blocks_primary"),
        sa.UniqueConstraint("id", "site", "sensor", name="blocks_unique"),
    )
    op.create_index("blocks_by_expires", "blocks", ["expires"])
    op.create_index("blocks_by_incident", "blocks", ["incident"])
    op.create_index("blocks_by_stored", "blocks", ["stored"])
    op.create_table(
        "incidents",
        sa.Column("key", KEY, nullable=False),
        sa.Column("site", sa.Text(), nullable=False),
        sa.Column("sensor", sa.Text(), nullable=False),
        sa.Column("stored", sa.BigInteger(), nullable=False),
        sa.Column("id", ORDERED, nullable=False),
        sa.Column("family", sa.Text(), nullable=False),
        sa.Column("subtype", sa.Text(), nullable=False),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("target", sa.Text(), nullable=False),
        sa.Column("start", sa.BigInteger(), nullable=False),
        sa.Column("end", sa.BigInteger(), nullable=False),
        sa.Column("updated", sa.BigInteger(), nullable=False),
        sa.Column("packets", sa.BigInteger(), nullable=False),
        sa.Column("severity", sa.Integer(), nullable=False),
        sa.Column("confidence", sa.Double(), nullable=False),
        sa.Column("open", sa.Boolean(), nullable=False),
        sa.Column("direction", sa.Text(), nullable=True),
        sa.Column("body", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("key", name="incidents_primary"),
        sa.UniqueConstraint("id", "site", "sensor", name="incidents_unique"),
    )
    op.create_index("incidents_by_end", "incidents", ["end"])
    op.create_index("incidents_by_family_start", "incidents", ["family", "start"])
    op.create_index("incidents_by_open_start", "incidents", ["open", "start"])
    op.create_index("incidents_by_sensor_start", "incidents", ["sensor", "start"])
    op.create_index("incidents_by_severity_start", "incidents", ["severity", "start"])
    op.create_index("incidents_by_start", "incidents", ["start"])
    op.create_index("incidents_by_stored", "incidents", ["stored"])
    op.create_index("incidents_by_subtype_start", "incidents", ["subtype", "start"])
    op.create_table(
        "orders",
        sa.Column("key", KEY, nullable=False),
        sa.Column("site", sa.Text(), nullable=False),
        sa.Column("sensor", sa.Text(), nullable=False),
        sa.Column("stored", sa.BigInteger(), nullable=False),
        sa.Column("action", sa.Text(), nullable=False),
        sa.Column("subject", sa.Text(), nullable=False),
        sa.Column("actor", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("key", name="orders_primary"),
    )
    op.create_index("orders_by_stored", "orders", ["stored"])
    op.create_table(
        "resources",
        sa.Column("key", KEY, nullable=False),
        sa.Column("site", sa.Text(), nullable=False),
        sa.Column("sensor", sa.Text(), nullable=False),
        sa.Column("stored", sa.BigInteger(), nullable=False),
        sa.Column("time", sa.BigInteger(), nullable=False),
        sa.Column("packets", sa.BigInteger(), nullable=False),
        sa.Column("bytes", sa.BigInteger(), nullable=False),
        sa.Column("dropped", sa.BigInteger(), nullable=False),
        sa.Column("memory", sa.BigInteger(), nullable=False),
        sa.Column("disk", sa.BigInteger(), nullable=False),
        sa.Column("first_number", sa.BigInteger(), nullable=True),
        sa.Column("last_number", sa.BigInteger(), nullable=True),
        sa.Column("span", sa.Double(), nullable=False),
        sa.Column("cpu", sa.Double(), nullable=False),
        sa.Column("seconds", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("key", name="resources_primary"),
        sa.UniqueConstraint("time", "site", "sensor", name="resources_unique"),
    )
    op.create_index("resources_by_last_number", "resources", ["last_number"])
    op.create_index("resources_by_stored", "resources", ["stored"])
    op.create_table(
        "responses",
        sa.Column("key", KEY, nullable=False),
        sa.Column("site", sa.Text(), nullable=False),
        sa.Column("sensor", sa.Text(), nullable=False),
        sa.Column("stored", sa.BigInteger(), nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("action", sa.Text(), nullable=False),
        sa.Column("incident", sa.Text(), nullable=False),
        sa.Column("detail", sa.Text(), nullable=False),
        sa.Column("actor", sa.Text(), nullable=False),
        sa.Column("block", sa.Text(), nullable=True),
        sa.Column("time", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("key", name="responses_primary"),
        sa.UniqueConstraint("id", "site", "sensor", name="responses_unique"),
    )
    op.create_index("responses_by_incident", "responses", ["incident"])
    op.create_index("responses_by_stored", "responses", ["stored"])
    op.create_table(
        "risk",
        sa.Column("key", KEY, nullable=False),
        sa.Column("site", sa.Text(), nullable=False),
        sa.Column("sensor", sa.Text(), nullable=False),
        sa.Column("stored", sa.BigInteger(), nullable=False),
        sa.Column("level", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("parent", sa.Text(), nullable=False),
        sa.Column("time", sa.BigInteger(), nullable=False),
        sa.Column("value", sa.Double(), nullable=False),
        sa.Column("parts", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("key", name="risk_primary"),
        sa.UniqueConstraint("level", "name", "time", "site", "sensor", name="risk_unique"),
    )
    op.create_index("risk_by_level_time", "risk", ["level", "time"])
    op.create_index("risk_by_stored", "risk", ["stored"])
    op.create_table(
        "sensors",
        sa.Column("key", KEY, nullable=False),
        sa.Column("site", sa.Text(), nullable=False),
        sa.Column("sensor", sa.Text(), nullable=False),
        sa.Column("stored", sa.BigInteger(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("key", name="sensors_primary"),
        sa.UniqueConstraint("site", "sensor", name="sensors_unique"),
    )
    op.create_index("sensors_by_stored", "sensors", ["stored"])
    op.create_table(
        "incident_hosts",
        sa.Column("incident", KEY, nullable=False),
        sa.Column("address", ORDERED, nullable=False),
        sa.Column("role", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(
            ["incident"], ["incidents.key"], name="incident_hosts_to_incidents", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("incident", "address", "role", name="incident_hosts_primary"),
        sqlite_with_rowid=False,
    )
    op.create_index(
        "incident_hosts_by_address_role_incident", "incident_hosts", ["address", "role", "incident"]
    )
    op.create_table(
        "timelines",
        sa.Column("key", KEY, nullable=False),
        sa.Column("site", sa.Text(), nullable=False),
        sa.Column("sensor", sa.Text(), nullable=False),
        sa.Column("stored", sa.BigInteger(), nullable=False),
        sa.Column("incident", KEY, nullable=False),
        sa.Column("time", sa.BigInteger(), nullable=False),
        sa.Column("packets", sa.BigInteger(), nullable=False),
        sa.Column("bytes", sa.BigInteger(), nullable=False),
        sa.Column("attackers", sa.BigInteger(), nullable=False),
        sa.Column("phase", sa.Text(), nullable=False),
        sa.Column("subtype", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(
            ["incident"], ["incidents.key"], name="timelines_to_incidents", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("key", name="timelines_primary"),
        sa.UniqueConstraint("incident", "time", "phase", name="timelines_unique"),
    )
    op.create_index("timelines_by_stored", "timelines", ["stored"])
