"""Rollouts, and the record of who switched what."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "rollouts",
        sa.Column("id", ID, nullable=False),
        sa.Column("platform", sa.Text(), nullable=False),
        sa.Column("from_toolchain", sa.Text(), nullable=False),
        sa.Column("to_toolchain", sa.Text(), nullable=False),
        sa.Column("batch_id", ID, nullable=False),
        sa.Column("patterns", sa.JSON(), nullable=False),
        sa.Column("canaries", sa.JSON(), nullable=False),
        sa.Column("max_slowdown", sa.Double(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("closed_at", sa.Double()),
        sa.CheckConstraint(
            "(state IN ('canary', 'paused', 'building')) = (closed_at IS NULL)", name="rollouts_closed_has_time"
        ),
        sa.CheckConstraint(
            "state IN ('canary', 'paused', 'building', 'promoted', 'rolled-back', 'aborted')",
            name="rollouts_state_is_known",
        ),
        sa.ForeignKeyConstraint(["batch_id"], ["batches.id"], name="rollouts_batch_id_fk"),
        sa.PrimaryKeyConstraint("id", name="rollouts_pk"),
        sqlite_autoincrement=True,
    )
    op.create_index(
        "rollouts_one_open",
        "rollouts",
        ["platform", "to_toolchain"],
        unique=True,
        sqlite_where=sa.text("closed_at IS NULL"),
        postgresql_where=sa.text("closed_at IS NULL"),
    )
    op.create_table(
        "events",
        sa.Column("id", ID, nullable=False),
        sa.Column("action", sa.Text(), nullable=False),
        sa.Column("actor", sa.Text(), nullable=False),
        sa.Column("rollout_id", ID),
        sa.Column("name", sa.Text()),
        sa.Column("revision", sa.Integer()),
        sa.Column("at", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(["rollout_id"], ["rollouts.id"], name="events_rollout_id_fk"),
        sa.PrimaryKeyConstraint("id", name="events_pk"),
        sqlite_autoincrement=True,
    )
    op.create_index("events_name", "events", ["name"])
    op.create_index("events_rollout_id", "events", ["rollout_id"])
    op.create_table(
        "rollout_items",
        sa.Column("id", ID, nullable=False),
        sa.Column("rollout_id", ID, nullable=False),
        sa.Column("recipe_id", ID, nullable=False),
        sa.Column("gpu_arch", sa.Text(), nullable=False),
        sa.Column("job_id", ID, nullable=False),
        sa.Column("old_state", sa.Text(), nullable=False),
        sa.Column("old_engine_id", ID),
        sa.CheckConstraint(
            "(old_state = 'built') = (old_engine_id IS NOT NULL)", name="rollout_items_built_has_engine"
        ),
        sa.CheckConstraint(
            "old_state IN ('built', 'failed', 'building', 'none')", name="rollout_items_old_state_is_known"
        ),
        sa.ForeignKeyConstraint(["job_id"], ["jobs.id"], name="rollout_items_job_id_fk"),
        sa.ForeignKeyConstraint(["old_engine_id"], ["engines.id"], name="rollout_items_old_engine_id_fk"),
        sa.ForeignKeyConstraint(["recipe_id"], ["recipes.id"], name="rollout_items_recipe_id_fk"),
        sa.ForeignKeyConstraint(
            ["rollout_id"], ["rollouts.id"], name="rollout_items_rollout_id_fk", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name="rollout_items_pk"),
        sa.UniqueConstraint(
            "rollout_id", "recipe_id", "gpu_arch", name="rollout_items_rollout_id_recipe_id_gpu_arch_unique"
        ),
        sqlite_autoincrement=True,
    )
    op.create_index("rollout_items_job_id", "rollout_items", ["job_id"])
    op.create_index("rollout_items_old_engine_id", "rollout_items", ["old_engine_id"])
    op.create_index("rollout_items_recipe_id", "rollout_items", ["recipe_id"])
