"""What follows from an engine: the jobs that it answers, and the names that then switch."""

from collections.abc import Collection, Sequence

from sqlalchemy import ColumnElement, Connection, Select, and_, bindparam, exists, or_, select, update

from trtfarm.db import recipes as recipe_store
from trtfarm.db.schema.blobs import BlobState, blobs
from trtfarm.db.schema.engines import builds, engines
from trtfarm.db.schema.jobs import QUEUED, jobs
from trtfarm.db.schema.recipes import recipes
from trtfarm.db.sql import now, pieces, upsert
from trtfarm.states import State


def answering_engine() -> Select[int]:
    """The stored engine that gives a row of `jobs` all that it asks for, as a correlated subquery."""
    verified = and_(engines.c.verified != "no", engines.c.verify_key == jobs.c.verify_key)
    return (
        select(engines.c.id)
        .join(blobs, blobs.c.digest == engines.c.digest)
        .where(engines.c.build_key == jobs.c.build_key, engines.c.is_current, blobs.c.state == BlobState.COMPLETE)
        .where(or_(jobs.c.verify_key.is_(None), verified))
        .where(or_(~jobs.c.force, engines.c.created_at > jobs.c.created_at))
        .with_for_update(of=engines, read=True, key_share=True)  # Against `gc`.
        .correlate(jobs)
    )


def answer_from_store(conn: Connection, *which: ColumnElement[bool]) -> list[int]:
    """Let those of these queued jobs succeed whose key has been built."""
    engine = answering_engine()
    answered = conn.scalars(
        update(jobs)
        .where(QUEUED, *which, engine.exists())
        .values(
            state=State.SUCCEEDED,
            engine_id=engine.scalar_subquery(),
            cached=True,
            failure=None,
            error=None,
            finished_at=now(),
        )
        .returning(jobs.c.id)
    )
    return list(answered)


def record_successes(conn: Connection, job_ids: Collection[int]) -> None:
    """Note each job's build with its recipe, and switch the names whose submission has now built in full."""
    done = [row for piece in pieces(job_ids) for row in conn.execute(select(*_BUILD).where(jobs.c.id.in_(piece)))]
    if not done:
        return
    # The lock comes first, so that of two targets that finish at once, the later one sees the other.
    recipe_store.lock_names(conn, (row.name for row in done))
    insert = upsert(conn, builds)
    conn.execute(
        insert.on_conflict_do_update(index_elements=builds.primary_key, set_={"build_key": insert.excluded.build_key}),
        [{column.name: row._mapping[column.name] for column in builds.c} for row in done],
    )
    for piece in pieces(row.id for row in done if row.serves):
        recipe_store.serve(conn, [(name, revision, at) for name, revision, at in conn.execute(_READY, {"ids": piece})])


def make_current(conn: Connection, engine_ids: Sequence[int]) -> None:
    """Let these engines, each of another key, replace the current ones of their keys."""
    for piece in pieces(engine_ids):
        chosen = engines.alias()
        keys = select(chosen.c.build_key).where(chosen.c.id.in_(piece))
        conn.execute(update(engines).where(engines.c.build_key.in_(keys)).values(is_current=False))
        conn.execute(update(engines).where(engines.c.id.in_(piece)).values(is_current=True))


_BUILD = (jobs.c.id, jobs.c.name, jobs.c.serves, *(jobs.c[column.name] for column in builds.c))
_sibling = jobs.alias("sibling")
_READY = (
    select(jobs.c.name, recipes.c.revision, jobs.c.created_at)
    .join_from(jobs, recipes)
    .where(jobs.c.id.in_(bindparam("ids", expanding=True)))
    .where(
        ~exists().where(
            _sibling.c.recipe_id == jobs.c.recipe_id,
            _sibling.c.batch_id == jobs.c.batch_id,
            _sibling.c.state != State.SUCCEEDED,
        )
    )
    .order_by(jobs.c.id)
)
