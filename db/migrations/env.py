"""Runs migrations on the connection, and in the transaction, that the caller holds."""

from alembic import context

from trtfarm.db import schema, versions

context.configure(
    connection=context.config.attributes["connection"],
    target_metadata=schema.whole(),
    version_table=versions.VERSION_TABLE,
    transactional_ddl=True,
)
context.run_migrations()
