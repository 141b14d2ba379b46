"""Private: the schema, its migrations, state transitions and the blob store."""
