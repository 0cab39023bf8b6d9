"""Alembic's entry point. `Database` hands it a connection inside an open transaction.

A new revision is a file in `versions`, numbered in order. Released ones never change.
"""

from alembic import context

context.configure(
    connection=context.config.attributes["connection"],
    version_table="schema_version",
    transactional_ddl=True,
)
context.run_migrations()
