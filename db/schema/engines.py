"""Engines, and which recipes they belong to."""

from sqlalchemy import JSON, BigInteger, Boolean, Column, Double, ForeignKey, Index, Integer, Table, Text

from trtfarm.db.schema.base import metadata, one_of, only
from trtfarm.db.schema.blobs import blobs
from trtfarm.db.schema.recipes import recipes
from trtfarm.db.sql import Id, now

engines = Table(
    "engines",
    metadata,
    Column("id", Id, primary_key=True),
    Column("build_key", Text, nullable=False, index=True),
    # A key may be built again. Its current engine is the one that names serve and that answers new submissions.
    Column("is_current", Boolean, nullable=False),
    Column("digest", Text, ForeignKey(blobs.c.digest), nullable=False, index=True),
    Column("bytes", BigInteger, nullable=False),
    Column("toolchain", Text, nullable=False),
    Column("platform", Text, nullable=False),
    Column("gpu_arch", Text, nullable=False),
    Column("importer", Text, nullable=False),
    Column("importer_version", Integer),
    Column("inputs", JSON, nullable=False),
    Column("outputs", JSON, nullable=False),
    Column("warnings", JSON, nullable=False),
    Column("verified", Text, nullable=False),
    Column("verify_key", Text),  # Of the data and the tolerances that it was verified with.
    Column("verification", JSON, nullable=False),  # The error, the latency and the GPU's model, or why there are none.
    Column("build_seconds", Double, nullable=False),
    Column("peak_memory", BigInteger, nullable=False),
    Column("built_by", Id, nullable=False),  # A job, which may have been removed since.
    Column("created_at", Double, nullable=False, default=now()),
    Index("engines_one_current_per_key", "build_key", unique=True, **only("is_current")),
    one_of("engines", "verified", ("gpu", "cpu", "no")),
    sqlite_autoincrement=True,
)

# Each target that a recipe has built for. This outlives the jobs that built it.
builds = Table(
    "builds",
    metadata,
    Column("recipe_id", Id, ForeignKey(recipes.c.id, ondelete="CASCADE"), primary_key=True),
    Column("toolchain", Text, primary_key=True),
    Column("platform", Text, primary_key=True),
    Column("gpu_arch", Text, primary_key=True),
    Column("build_key", Text, nullable=False, index=True),
)
