"""The ledger, verifications as rows, protected names, and tokens for some names."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"

ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
WHY = "as it stood when the ledger began"
EVENT_COLUMNS: dict[str, Any] = {
    **dict.fromkeys(("kind", "reason", "toolchain", "platform", "gpu_arch", "digest"), sa.Text()),
    **dict.fromkeys(("recipe_id", "batch_id", "job_id", "engine_id", "verification_id", "repair_id"), ID),
    "by_hand": sa.Boolean(),
}

Row = dict[str, Any]


def upgrade() -> None:
    _add_columns()
    _add_tables()
    _copy_facts()
    ledger = [*_toolchains(), *_bindings(), *_releases()]
    columns = [*EVENT_COLUMNS, "action", "actor", "at", "name", "revision", "rollout_id"]
    defaults = dict.fromkeys(columns) | {"actor": "trtfarm", "reason": WHY, "by_hand": False}
    op.bulk_insert(sa.table("events", *map(sa.column, columns)), [defaults | row for row in ledger])
    _drop_what_the_ledger_replaces()


def _add_columns() -> None:
    for name, kind in EVENT_COLUMNS.items():
        op.add_column("events", sa.Column(name, kind))
    op.add_column("engines", sa.Column("precision", sa.JSON()))
    op.add_column("jobs", sa.Column("declined", sa.Text()))
    op.add_column("jobs", sa.Column("verification_id", ID))
    op.add_column("recipes", sa.Column("triton", sa.JSON()))
    op.add_column("recipes", sa.Column("submitted_by", sa.Text()))
    op.add_column("rollouts", sa.Column("seen_event", ID))
    op.add_column("rollout_items", sa.Column("old_verification_id", ID))
    op.add_column("tokens", sa.Column("names", sa.JSON()))
    op.add_column("workers", sa.Column("broker_fault", sa.Text()))
    op.drop_index("jobs_in_line", "jobs")
    op.drop_index("jobs_queued_by_key", "jobs")
    for name, columns, condition in (
        ("events_releases", "name id", "kind = 'release'"),
        ("events_toolchains", "platform id", "kind = 'toolchain'"),
        ("events_bindings", "recipe_id id", "kind = 'engine'"),
        ("events_by_engine", "engine_id", "kind = 'engine'"),
        ("events_holds", "name id", "kind = 'hold'"),
        ("events_retirements", "name id", "kind = 'retirement'"),
        ("jobs_in_line", "queue lane turn id", "state = 'queued' AND NOT withheld AND declined IS NULL"),
        ("jobs_queued_by_key", "build_key state", "state = 'queued'"),
        ("jobs_declined", "queue id", "state = 'queued' AND declined IS NOT NULL"),
    ):
        where = sa.text(condition)
        op.create_index(name, name.partition("_")[0], columns.split(), sqlite_where=where, postgresql_where=where)


def _add_tables() -> None:
    def needed(name: str, kind: Any) -> sa.Column[Any]:
        return sa.Column(name, kind, nullable=False)

    def link(table: str, column: str, target: str, ondelete: str = "CASCADE") -> sa.ForeignKeyConstraint:
        return sa.ForeignKeyConstraint([column], [f"{target}.id"], name=f"{table}_{column}_fk", ondelete=ondelete)

    op.create_table(
        "verifications",
        needed("id", ID),
        needed("engine_id", ID),
        needed("verified", sa.Text()),
        sa.Column("verify_key", sa.Text()),
        needed("verification", sa.JSON()),
        needed("created_at", sa.Double()),
        sa.CheckConstraint("verified IN ('gpu', 'cpu', 'no')", name="verifications_verified_is_known"),
        link("verifications", "engine_id", "engines"),
        sa.PrimaryKeyConstraint("id", name="verifications_pk"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "release_requests",
        needed("id", ID),
        needed("name", sa.Text()),
        needed("recipe_id", ID),
        sa.Column("batch_id", ID),
        needed("actor", sa.Text()),
        needed("reason", sa.Text()),
        needed("by_hand", sa.Boolean()),
        needed("allow_breaking", sa.Boolean()),
        link("release_requests", "recipe_id", "recipes"),
        link("release_requests", "batch_id", "batches", "SET NULL"),
        sa.PrimaryKeyConstraint("id", name="release_requests_pk"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "rollout_repairs",
        needed("rollout_id", ID),
        needed("recipe_id", ID),
        needed("repair_id", ID),
        needed("carried", sa.Boolean()),
        link("rollout_repairs", "rollout_id", "rollouts"),
        link("rollout_repairs", "recipe_id", "recipes"),
        link("rollout_repairs", "repair_id", "recipes"),
        sa.PrimaryKeyConstraint("rollout_id", "recipe_id", name="rollout_repairs_pk"),
    )
    op.create_table(
        "selftests",
        needed("toolchain", sa.Text()),
        needed("platform", sa.Text()),
        needed("importer_version", sa.Integer()),
        needed("gpu_arch", sa.Text()),
        needed("gpu", sa.Text()),
        needed("verdict", sa.Text()),
        needed("failed", sa.JSON()),
        needed("tested_at", sa.Double()),
        sa.CheckConstraint("verdict IN ('passed', 'parser-preferred', 'failed')", name="selftests_verdict_is_known"),
        sa.PrimaryKeyConstraint("toolchain", "platform", "importer_version", "gpu_arch", "gpu", name="selftests_pk"),
    )
    op.create_table(
        "protections",
        needed("pattern", sa.Text()),
        needed("created_by", sa.Text()),
        needed("created_at", sa.Double()),
        sa.PrimaryKeyConstraint("pattern", name="protections_pk"),
    )
    op.create_table(
        "stores",
        needed("url", sa.Text()),
        needed("turn", sa.Integer()),
        needed("folder", sa.Text()),
        sa.PrimaryKeyConstraint("url", name="stores_pk"),
    )
    op.create_table(
        "store_files",
        needed("key", sa.Text()),
        needed("store_url", sa.Text()),
        sa.Column("blob_id", ID),
        sa.Column("checksums", sa.LargeBinary()),
        needed("touched_at", sa.Double()),
        link("store_files", "blob_id", "blobs", "SET NULL"),
        sa.ForeignKeyConstraint(["store_url"], ["stores.url"], name="store_files_store_url_fk"),
        sa.PrimaryKeyConstraint("key", name="store_files_pk"),
        sa.UniqueConstraint("blob_id", name="store_files_blob_id_unique"),
    )
    op.create_table(
        "plans",
        needed("key", sa.Text()),
        sa.Column("planner_version", sa.Integer(), nullable=False, autoincrement=False),
        needed("model_digest", sa.Text()),
        needed("data", sa.LargeBinary()),
        needed("created_at", sa.Double()),
        sa.ForeignKeyConstraint(["model_digest"], ["models.digest"], name="plans_model_digest_fk", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("key", "planner_version", name="plans_pk"),
    )
    op.create_table(
        "labels",
        needed("id", ID),
        needed("recipe_id", ID),
        needed("label", sa.Text()),
        link("labels", "recipe_id", "recipes"),
        sa.PrimaryKeyConstraint("id", name="labels_pk"),
        sa.UniqueConstraint("recipe_id", "label", name="labels_recipe_id_label_unique"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "event_horizon",
        sa.Column("event_id", ID, nullable=False, autoincrement=False),
        sa.PrimaryKeyConstraint("event_id", name="event_horizon_pk"),
    )
    for table, columns in {
        "verifications": ["engine_id"],
        "plans": ["model_digest"],
        "labels": ["label"],
        "release_requests": ["name", "recipe_id", "batch_id"],
        "rollout_repairs": ["recipe_id", "repair_id"],
    }.items():
        for column in columns:
            op.create_index(f"{table}_{column}", table, [column])


def _copy_facts() -> None:
    op.execute(
        "INSERT INTO verifications (id, engine_id, verified, verify_key, verification, created_at) "
        "SELECT id, id, verified, verify_key, verification, created_at FROM engines"
    )
    if op.get_bind().dialect.name == "postgresql":
        op.execute("SELECT setval(pg_get_serial_sequence('verifications', 'id'), max(id)) FROM verifications")
    op.execute("UPDATE jobs SET verification_id = engine_id WHERE engine_id IS NOT NULL")
    op.execute("UPDATE rollout_items SET old_verification_id = old_engine_id")
    op.execute("UPDATE events SET by_hand = (name IS NOT NULL)")
    op.execute(
        "UPDATE recipes SET submitted_by = (SELECT b.submitted_by FROM jobs j JOIN batches b ON b.id = j.batch_id "
        "WHERE j.recipe_id = recipes.id AND j.rollout_id IS NULL ORDER BY j.id LIMIT 1)"
    )
    op.execute(
        "INSERT INTO rollout_repairs (rollout_id, recipe_id, repair_id, carried) "
        "SELECT o.id, base.id, max(r.id), false FROM rollouts o JOIN rollout_items i ON i.rollout_id = o.id "
        "JOIN recipes r ON r.id = i.recipe_id "
        "JOIN recipes base ON base.name = r.name AND base.revision = r.stands_in_for "
        "WHERE o.closed_at IS NULL GROUP BY o.id, base.id"
    )
    enqueue = "INSERT INTO release_requests (name, recipe_id, batch_id, actor, reason, by_hand, allow_breaking) "
    # The submissions that would still switch their names, were their jobs to succeed.
    op.execute(
        f"{enqueue} SELECT j.name, j.recipe_id, b.id, coalesce(b.submitted_by, 'trtfarm'), "
        "'submitted in batch-' || b.id, false, false "
        "FROM jobs j JOIN batches b ON b.id = j.batch_id JOIN names n ON n.name = j.name "
        "WHERE j.serves AND j.engine_id IS NULL AND j.recipe_id IS NOT NULL AND j.created_at >= n.chosen_at "
        "GROUP BY j.name, j.recipe_id, b.id, b.submitted_by ORDER BY min(j.id)"
    )
    # A name that has never built is released by the promotion that builds it.
    op.execute(
        f"{enqueue} SELECT r.name, r.id, NULL, coalesce(r.submitted_by, 'trtfarm'), 'submitted', false, false "
        "FROM recipes r JOIN names n ON n.name = r.name WHERE n.served_revision IS NULL AND NOT r.held "
        "AND r.revision = (SELECT max(revision) FROM recipes WHERE name = r.name AND stands_in_for IS NULL) "
        "AND r.id NOT IN (SELECT recipe_id FROM release_requests) ORDER BY r.id"
    )


def _rows(query: str) -> list[Row]:
    return [row._asdict() for row in op.get_bind().execute(sa.text(query))]


def _toolchains() -> Iterator[Row]:
    for row in _rows(
        "SELECT p.name AS platform, p.current_toolchain AS toolchain, coalesce(t.first_seen_at, 0) AS at "
        "FROM platforms p LEFT JOIN toolchains t ON t.platform = p.name AND t.name = p.current_toolchain "
        "ORDER BY p.name"
    ):
        yield row | {"action": "first-toolchain", "kind": "toolchain"}


def _bindings() -> Iterator[Row]:
    """Each build has its key's current engine. Where rollouts on one toolchain replaced others, those come first."""
    engine = "e.id AS engine_id, e.id AS verification_id, e.digest, e.created_at AS at"
    refreshed: dict[str, list[Row]] = defaultdict(list)
    for column, rollout in (("i.old_engine_id", "NULL"), ("j.engine_id", "o.id")):
        for row in _rows(
            f"SELECT {engine}, {rollout} AS rollout_id, j.build_key, o.id AS step FROM rollout_items i "
            "JOIN rollouts o ON o.id = i.rollout_id JOIN jobs j ON j.id = i.job_id "
            f"JOIN engines e ON e.id = {column} WHERE o.state = 'promoted' AND j.force AND j.engine_id IS NOT NULL "
            "ORDER BY o.closed_at"
        ):
            key, step = row.pop("build_key"), row.pop("step")
            if not refreshed[key] or (row["rollout_id"] and refreshed[key][-1]["rollout_id"] != step):
                refreshed[key].append(row)
    promotion = (
        "SELECT min(o.id) FROM rollouts o WHERE o.platform = b.platform AND o.to_toolchain = b.toolchain "
        "AND o.state IN ('promoted', 'rolled-back') AND o.closed_at >= r.created_at"
    )
    # In order of revision, so that of several repairs the last one is bound last.
    for row in _rows(
        f"SELECT {engine}, r.name, r.revision, b.recipe_id, b.toolchain, b.platform, b.gpu_arch, b.build_key, "
        f"base.id AS base_id, base.revision AS base_revision, ({promotion}) AS promotion, p.current_toolchain "
        "FROM builds b JOIN recipes r ON r.id = b.recipe_id "
        "JOIN engines e ON e.build_key = b.build_key AND e.is_current "
        "LEFT JOIN recipes base ON base.name = r.name AND base.revision = r.stands_in_for "
        "LEFT JOIN platforms p ON p.name = b.platform ORDER BY r.name, r.revision, e.id"
    ):
        steps = refreshed[row.pop("build_key")]
        base = {"recipe_id": row.pop("base_id"), "revision": row.pop("base_revision"), "repair_id": row["recipe_id"]}
        promoted, current = row.pop("promotion"), row.pop("current_toolchain")
        row.update(action="bind", kind="engine")
        own = [row | step for step in steps]
        if not own or own[-1]["engine_id"] != row["engine_id"]:
            own.append(row)
        yield from own
        # A repair that no promotion accepted stays only where callers are getting it today.
        if base["recipe_id"] and (promoted or current == row["toolchain"]):
            yield from (one | base | {"rollout_id": one.get("rollout_id") or promoted} for one in own)


def _releases() -> Iterator[Row]:
    recipe = "r.name, r.revision, r.id AS recipe_id, coalesce(r.submitted_by, 'trtfarm') AS actor"
    for row in _rows(f"SELECT {recipe}, r.created_at AS at FROM recipes r WHERE r.held ORDER BY r.id"):
        yield row | {"action": "hold", "kind": "hold"}
    by_hand = _rows("SELECT name, revision, actor FROM events WHERE action = 'release' ORDER BY id")
    actors = {(row["name"], row["revision"]): row["actor"] for row in by_hand}
    for column, at in (("previous_revision", "r.created_at"), ("served_revision", "n.chosen_at")):
        query = (
            f"SELECT {recipe}, {at} AS at FROM names n JOIN recipes r ON r.name = n.name AND r.revision = n.{column}"
        )
        for row in _rows(f"{query} ORDER BY r.id"):
            actor = actors.get((row["name"], row["revision"]), row["actor"])
            yield row | {"action": "release", "kind": "release", "actor": actor}
    for row in _rows("SELECT name, retired_at AS at FROM names WHERE retired_at IS NOT NULL ORDER BY name"):
        yield row | {"action": "retire", "kind": "retirement"}


def _drop_what_the_ledger_replaces() -> None:
    op.drop_table("builds")
    op.drop_index("engines_one_current_per_key", "engines")
    for table, column in (
        ("jobs", "serves"),
        ("jobs", "staged"),
        ("recipes", "held"),
        ("platforms", "current_toolchain"),
    ):
        op.execute(f"ALTER TABLE {table} DROP COLUMN {column}")
    with _altering("engines") as engines:
        engines.add_column(sa.Column("account", sa.JSON))
        engines.drop_constraint("engines_verified_is_known")
        for column in ("is_current", "verified", "verify_key", "verification"):
            engines.drop_column(column)
    with op.batch_alter_table("names") as names:
        names.drop_constraint("names_serve_a_revision")
        names.drop_constraint("names_previous_differs")
        for column in ("served_revision", "previous_revision", "chosen_at", "retired_at"):
            names.drop_column(column)
    with _altering("tokens") as tokens:
        tokens.drop_constraint("tokens_role_is_known")
        tokens.create_check_constraint("tokens_role_is_known", "role IN ('read', 'submit', 'release', 'admin')")


@contextmanager
def _altering(table: str) -> Iterator[Any]:
    """SQLite copies the table, and would forget the highest id that it has given."""
    is_sqlite = op.get_bind().dialect.name == "sqlite"
    counters = _rows(f"SELECT seq FROM sqlite_sequence WHERE name = '{table}'") if is_sqlite else []
    with op.batch_alter_table(table, table_kwargs={"sqlite_autoincrement": True}) as batch:
        yield batch
    if counters:
        op.execute(f"DELETE FROM sqlite_sequence WHERE name = '{table}'")
        op.execute(f"INSERT INTO sqlite_sequence VALUES ('{table}', {max(row['seq'] for row in counters):d})")
