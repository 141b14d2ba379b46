"""Workers, and what they can build for."""

from sqlalchemy import JSON, Column, Double, ForeignKey, Integer, Table, Text

from trtfarm.db.schema.base import metadata, one_of
from trtfarm.db.schema.blobs import blobs
from trtfarm.db.sql import AnyText, Id, now

workers = Table(
    "workers",
    metadata,
    Column("id", Id, primary_key=True),
    Column("host", AnyText, nullable=False),
    Column("pid", Integer, nullable=False),
    Column("release", Text, nullable=False),
    Column("toolchain", Text, nullable=False),
    Column("platform", Text, nullable=False),
    Column("importer_version", Integer, nullable=False),
    Column("gpu_archs", JSON, nullable=False),
    Column("plugins", JSON, nullable=False),  # Digests by file name.
    Column("gpus", JSON, nullable=False),
    Column("slots", Integer, nullable=False),
    Column("batch_id", Id),  # Set for the private worker of a `convert`, which offers nothing to other batches.
    Column("state", Text, nullable=False, default="active"),
    Column("broker_fault", AnyText),  # Why no job can reach it.
    Column("started_at", Double, nullable=False, default=now()),
    Column("heartbeat_at", Double, nullable=False, default=now()),
    Column("expires_at", Double, nullable=False, index=True),
    one_of("workers", "state", ("active", "draining", "stopped")),
    sqlite_autoincrement=True,
)

# One row for each queue that a worker takes jobs from: a target, with a set of plugins.
offers = Table(
    "offers",
    metadata,
    Column("worker_id", Id, ForeignKey(workers.c.id, ondelete="CASCADE"), primary_key=True),
    Column("queue", Text, primary_key=True, index=True),
    Column("gpu_arch", Text, nullable=False),
    Column("plugins", JSON, nullable=False),
    Column("slots", Integer, nullable=False),
)

# Every toolchain that a worker has ever offered.
toolchains = Table(
    "toolchains",
    metadata,
    Column("platform", Text, primary_key=True),
    Column("name", Text, primary_key=True),
    Column("first_seen_at", Double, nullable=False, default=now()),
)

# Rows to lock. The ledger has each platform's current toolchain.
platforms = Table("platforms", metadata, Column("name", Text, primary_key=True))

# A key has several rows while workers add to it side by side. The next build merges them.
timing_caches = Table(
    "timing_caches",
    metadata,
    Column("key", Text, primary_key=True),
    Column("digest", Text, ForeignKey(blobs.c.digest), primary_key=True),
    Column("created_at", Double, nullable=False, default=now()),
)
