"""Blobs, recipes, engines, jobs and workers."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def _only(condition: str) -> dict[str, Any]:
    return {"sqlite_where": sa.text(condition), "postgresql_where": sa.text(condition)}


def upgrade() -> None:
    op.create_table(
        "batches",
        sa.Column("id", ID, nullable=False),
        sa.Column("submitted_by", sa.Text()),
        sa.Column("idempotency_key", sa.Text()),
        sa.Column("request_digest", sa.Text()),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="batches_pk"),
        sa.UniqueConstraint("idempotency_key", name="batches_idempotency_key_unique"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "blobs",
        sa.Column("id", ID, nullable=False),
        sa.Column("digest", sa.Text()),
        sa.Column("bytes", sa.BigInteger(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("touched_at", sa.Double(), nullable=False),
        sa.CheckConstraint("(digest IS NOT NULL) = (state IN ('complete', 'damaged'))", name="blobs_whole_has_digest"),
        sa.CheckConstraint("state IN ('writing', 'complete', 'damaged', 'deleting')", name="blobs_state_is_known"),
        sa.PrimaryKeyConstraint("id", name="blobs_pk"),
        sa.UniqueConstraint("digest", name="blobs_digest_unique"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "models",
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("main_file", sa.Text(), nullable=False),
        sa.Column("bytes", sa.BigInteger(), nullable=False),
        sa.Column("operators", sa.JSON()),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("digest", name="models_pk"),
    )
    op.create_table(
        "names",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("latest_revision", sa.Integer(), nullable=False),
        sa.Column("served_revision", sa.Integer()),
        sa.Column("previous_revision", sa.Integer()),
        sa.Column("chosen_at", sa.Double(), nullable=False),
        sa.Column("retired_at", sa.Double()),
        sa.CheckConstraint("previous_revision <> served_revision", name="names_previous_differs"),
        sa.CheckConstraint("served_revision BETWEEN 1 AND latest_revision", name="names_serve_a_revision"),
        sa.PrimaryKeyConstraint("name", name="names_pk"),
    )
    op.create_table(
        "platforms",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("current_toolchain", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("name", name="platforms_pk"),
    )
    op.create_table(
        "toolchains",
        sa.Column("platform", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("first_seen_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("platform", "name", name="toolchains_pk"),
    )
    op.create_table(
        "workers",
        sa.Column("id", ID, nullable=False),
        sa.Column("host", sa.Text(), nullable=False),
        sa.Column("pid", sa.Integer(), nullable=False),
        sa.Column("release", sa.Text(), nullable=False),
        sa.Column("toolchain", sa.Text(), nullable=False),
        sa.Column("platform", sa.Text(), nullable=False),
        sa.Column("importer_version", sa.Integer(), nullable=False),
        sa.Column("gpu_archs", sa.JSON(), nullable=False),
        sa.Column("plugins", sa.JSON(), nullable=False),
        sa.Column("gpus", sa.JSON(), nullable=False),
        sa.Column("slots", sa.Integer(), nullable=False),
        sa.Column("batch_id", ID),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("started_at", sa.Double(), nullable=False),
        sa.Column("heartbeat_at", sa.Double(), nullable=False),
        sa.Column("expires_at", sa.Double(), nullable=False),
        sa.CheckConstraint("state IN ('active', 'draining', 'stopped')", name="workers_state_is_known"),
        sa.PrimaryKeyConstraint("id", name="workers_pk"),
        sqlite_autoincrement=True,
    )
    op.create_index("workers_expires_at", "workers", ["expires_at"])
    op.create_table(
        "chunks",
        sa.Column("blob_id", ID, nullable=False),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("checksum", sa.LargeBinary(), nullable=False),
        sa.Column("data", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(["blob_id"], ["blobs.id"], name="chunks_blob_id_fk", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("blob_id", "number", name="chunks_pk"),
    )
    op.create_table(
        "engines",
        sa.Column("id", ID, nullable=False),
        sa.Column("build_key", sa.Text(), nullable=False),
        sa.Column("is_current", sa.Boolean(), nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("bytes", sa.BigInteger(), nullable=False),
        sa.Column("toolchain", sa.Text(), nullable=False),
        sa.Column("platform", sa.Text(), nullable=False),
        sa.Column("gpu_arch", sa.Text(), nullable=False),
        sa.Column("importer", sa.Text(), nullable=False),
        sa.Column("importer_version", sa.Integer()),
        sa.Column("inputs", sa.JSON(), nullable=False),
        sa.Column("outputs", sa.JSON(), nullable=False),
        sa.Column("warnings", sa.JSON(), nullable=False),
        sa.Column("verified", sa.Text(), nullable=False),
        sa.Column("verify_key", sa.Text()),
        sa.Column("verification", sa.JSON(), nullable=False),
        sa.Column("build_seconds", sa.Double(), nullable=False),
        sa.Column("peak_memory", sa.BigInteger(), nullable=False),
        sa.Column("built_by", ID, nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.CheckConstraint("verified IN ('gpu', 'cpu', 'no')", name="engines_verified_is_known"),
        sa.ForeignKeyConstraint(["digest"], ["blobs.digest"], name="engines_digest_fk"),
        sa.PrimaryKeyConstraint("id", name="engines_pk"),
        sqlite_autoincrement=True,
    )
    op.create_index("engines_build_key", "engines", ["build_key"])
    op.create_index("engines_digest", "engines", ["digest"])
    op.create_index("engines_one_current_per_key", "engines", ["build_key"], unique=True, **_only("is_current"))
    op.create_table(
        "model_files",
        sa.Column("model_digest", sa.Text(), nullable=False),
        sa.Column("path", sa.Text(), nullable=False),
        sa.Column("blob_digest", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["blob_digest"], ["blobs.digest"], name="model_files_blob_digest_fk"),
        sa.ForeignKeyConstraint(
            ["model_digest"], ["models.digest"], name="model_files_model_digest_fk", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("model_digest", "path", name="model_files_pk"),
    )
    op.create_index("model_files_blob_digest", "model_files", ["blob_digest"])
    op.create_table(
        "offers",
        sa.Column("worker_id", ID, nullable=False),
        sa.Column("queue", sa.Text(), nullable=False),
        sa.Column("gpu_arch", sa.Text(), nullable=False),
        sa.Column("plugins", sa.JSON(), nullable=False),
        sa.Column("slots", sa.Integer(), nullable=False),
        sa.ForeignKeyConstraint(["worker_id"], ["workers.id"], name="offers_worker_id_fk", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("worker_id", "queue", name="offers_pk"),
    )
    op.create_index("offers_queue", "offers", ["queue"])
    op.create_table(
        "recipes",
        sa.Column("id", ID, nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("revision", sa.Integer(), nullable=False),
        sa.Column("model_digest", sa.Text(), nullable=False),
        sa.Column("options", sa.JSON(), nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("held", sa.Boolean(), nullable=False),
        sa.Column("only_toolchain", sa.Text()),
        sa.Column("stands_in_for", sa.Integer()),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.CheckConstraint(
            "(only_toolchain IS NULL) = (stands_in_for IS NULL)", name="recipes_stand_in_on_a_toolchain"
        ),
        sa.ForeignKeyConstraint(["model_digest"], ["models.digest"], name="recipes_model_digest_fk"),
        sa.ForeignKeyConstraint(["name"], ["names.name"], name="recipes_name_fk"),
        sa.PrimaryKeyConstraint("id", name="recipes_pk"),
        sa.UniqueConstraint("name", "revision", name="recipes_name_revision_unique"),
        sqlite_autoincrement=True,
    )
    op.create_index("recipes_model_digest", "recipes", ["model_digest"])
    op.create_table(
        "timing_caches",
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.ForeignKeyConstraint(["digest"], ["blobs.digest"], name="timing_caches_digest_fk"),
        sa.PrimaryKeyConstraint("key", "digest", name="timing_caches_pk"),
    )
    op.create_table(
        "builds",
        sa.Column("recipe_id", ID, nullable=False),
        sa.Column("toolchain", sa.Text(), nullable=False),
        sa.Column("platform", sa.Text(), nullable=False),
        sa.Column("gpu_arch", sa.Text(), nullable=False),
        sa.Column("build_key", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["recipe_id"], ["recipes.id"], name="builds_recipe_id_fk", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("recipe_id", "toolchain", "platform", "gpu_arch", name="builds_pk"),
    )
    op.create_index("builds_build_key", "builds", ["build_key"])
    op.create_table(
        "jobs",
        sa.Column("id", ID, nullable=False),
        sa.Column("batch_id", ID, nullable=False),
        sa.Column("rollout_id", ID),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("recipe_id", ID),
        sa.Column("options", sa.JSON(), nullable=False),
        sa.Column("wanted_toolchain", sa.Text()),
        sa.Column("wanted_arch", sa.Text()),
        sa.Column("wanted_platform", sa.Text()),
        sa.Column("verify_key", sa.Text()),
        sa.Column("force", sa.Boolean(), nullable=False),
        sa.Column("serves", sa.Boolean(), nullable=False),
        sa.Column("staged", sa.Boolean(), nullable=False),
        sa.Column("priority", sa.Integer(), nullable=False),
        sa.Column("toolchain", sa.Text()),
        sa.Column("platform", sa.Text()),
        sa.Column("gpu_arch", sa.Text()),
        sa.Column("queue", sa.Text()),
        sa.Column("build_key", sa.Text()),
        sa.Column("lane", sa.Integer(), nullable=False),
        sa.Column("turn", sa.BigInteger(), nullable=False),
        sa.Column("withheld", sa.Boolean(), nullable=False),
        sa.Column("not_before", sa.Double(), nullable=False),
        sa.Column("published_at", sa.Double()),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("attempt", sa.Integer(), nullable=False),
        sa.Column("excused", sa.Integer(), nullable=False),
        sa.Column("crashes", sa.Integer(), nullable=False),
        sa.Column("losses", sa.Integer(), nullable=False),
        sa.Column("worker_id", ID),
        sa.Column("lease_until", sa.Double()),
        sa.Column("phase", sa.Text()),
        sa.Column("engine_id", ID),
        sa.Column("cached", sa.Boolean(), nullable=False),
        sa.Column("failure", sa.Text()),
        sa.Column("error", sa.Text()),
        sa.Column("unchecked", sa.Integer(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("started_at", sa.Double()),
        sa.Column("finished_at", sa.Double()),
        sa.CheckConstraint("(state = 'running') = (lease_until IS NOT NULL)", name="jobs_running_has_lease"),
        sa.CheckConstraint("(state = 'succeeded') = (engine_id IS NOT NULL)", name="jobs_success_has_engine"),
        sa.CheckConstraint("(state IN ('queued', 'running')) = (finished_at IS NULL)", name="jobs_finished_has_time"),
        sa.CheckConstraint("recipe_id IS NOT NULL OR state = 'failed'", name="jobs_have_recipe"),
        sa.CheckConstraint(
            "state IN ('queued', 'running', 'succeeded', 'unsupported', 'failed', 'cancelled')",
            name="jobs_state_is_known",
        ),
        sa.CheckConstraint("state NOT IN ('running', 'succeeded') OR build_key IS NOT NULL", name="jobs_built_has_key"),
        sa.CheckConstraint("(queue IS NULL) = (build_key IS NULL)", name="jobs_key_has_queue"),
        sa.CheckConstraint("priority BETWEEN 0 AND 9", name="jobs_priority_in_range"),
        sa.ForeignKeyConstraint(["batch_id"], ["batches.id"], name="jobs_batch_id_fk"),
        sa.ForeignKeyConstraint(["engine_id"], ["engines.id"], name="jobs_engine_id_fk"),
        sa.ForeignKeyConstraint(["recipe_id"], ["recipes.id"], name="jobs_recipe_id_fk"),
        sa.PrimaryKeyConstraint("id", name="jobs_pk"),
        sqlite_autoincrement=True,
    )
    op.create_index("jobs_by_batch", "jobs", ["batch_id", "id"])
    op.create_index("jobs_by_batch_state", "jobs", ["batch_id", "state", "lane", "turn"])
    op.create_index("jobs_by_engine", "jobs", ["engine_id"], **_only("engine_id IS NOT NULL"))
    op.create_index("jobs_by_finish", "jobs", ["finished_at"], **_only("finished_at IS NOT NULL"))
    op.create_index("jobs_by_name", "jobs", ["name", "id"])
    op.create_index("jobs_by_recipe", "jobs", ["recipe_id", "batch_id"])
    op.create_index("jobs_by_rollout", "jobs", ["rollout_id"], **_only("rollout_id IS NOT NULL"))
    op.create_index("jobs_by_state", "jobs", ["state", "id"])
    op.create_index(
        "jobs_in_line", "jobs", ["queue", "lane", "turn", "id"], **_only("state = 'queued' AND NOT withheld")
    )
    op.create_index("jobs_one_running_per_key", "jobs", ["build_key"], unique=True, **_only("state = 'running'"))
    op.create_index(
        "jobs_published", "jobs", ["queue", "published_at"], **_only("state = 'queued' AND published_at IS NOT NULL")
    )
    op.create_index("jobs_queued_by_key", "jobs", ["build_key"], **_only("state = 'queued'"))
    op.create_table(
        "recipe_files",
        sa.Column("recipe_id", ID, nullable=False),
        sa.Column("blob_digest", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["blob_digest"], ["blobs.digest"], name="recipe_files_blob_digest_fk"),
        sa.ForeignKeyConstraint(["recipe_id"], ["recipes.id"], name="recipe_files_recipe_id_fk", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("recipe_id", "blob_digest", name="recipe_files_pk"),
    )
    op.create_index("recipe_files_blob_digest", "recipe_files", ["blob_digest"])
    op.create_table(
        "attempts",
        sa.Column("job_id", ID, nullable=False),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("worker_id", ID, nullable=False),
        sa.Column("host", sa.Text(), nullable=False),
        sa.Column("outcome", sa.Text()),
        sa.Column("error", sa.Text()),
        sa.Column("started_at", sa.Double(), nullable=False),
        sa.Column("finished_at", sa.Double()),
        sa.ForeignKeyConstraint(["job_id"], ["jobs.id"], name="attempts_job_id_fk", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("job_id", "number", name="attempts_pk"),
    )
    op.create_index("attempts_one_success", "attempts", ["job_id"], unique=True, **_only("outcome = 'succeeded'"))
    op.create_table(
        "diagnostics",
        sa.Column("job_id", ID, nullable=False),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("severity", sa.Text(), nullable=False),
        sa.Column("code", sa.Text(), nullable=False),
        sa.Column("op", sa.Text()),
        sa.Column("node", sa.Text()),
        sa.Column("message", sa.Text(), nullable=False),
        sa.Column("hint", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["job_id"], ["jobs.id"], name="diagnostics_job_id_fk", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("job_id", "number", name="diagnostics_pk"),
    )
    op.create_table(
        "logs",
        sa.Column("id", ID, nullable=False),
        sa.Column("job_id", ID, nullable=False),
        sa.Column("attempt", sa.Integer(), nullable=False),
        sa.Column("text", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["job_id"], ["jobs.id"], name="logs_job_id_fk", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id", name="logs_pk"),
        sqlite_autoincrement=True,
    )
    op.create_index("logs_by_job", "logs", ["job_id", "id"])
