"""What follows from an engine: the jobs that it answers, and the names that then switch."""

from collections.abc import Sequence

from sqlalchemy import ColumnElement, Connection, Executable, Select, and_, bindparam, or_, select, update

from trtfarm.core.states import State
from trtfarm.db import recipes as recipe_store
from trtfarm.db.schema.blobs import BlobState, blobs
from trtfarm.db.schema.engines import builds, engines
from trtfarm.db.schema.jobs import QUEUED, jobs
from trtfarm.db.schema.recipes import names, recipes
from trtfarm.db.sql import AnyRow, now, pieces, upsert_replacing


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


def answering(*which: ColumnElement[bool]) -> Executable:
    """The statement that lets these queued jobs succeed, where their key has been built."""
    return _ANSWER.where(*which)


def answer_from_store(conn: Connection, *which: ColumnElement[bool]) -> None:
    record_successes(conn, conn.execute(answering(*which)).all())


def record_successes(conn: Connection, done: Sequence[AnyRow]) -> None:
    """Note each job's build with its recipe, and switch the names whose submission has now built in full.

    Each row has the columns of `SUCCESS`.
    """
    if not done:
        return
    # The lock comes first, so that of two targets that finish at once, the later one sees the other.
    recipe_store.lock_names(conn, (row.name for row in done))
    rows = [{column.name: row._mapping[column.name] for column in builds.c} for row in done]
    conn.execute(upsert_replacing(conn, builds, _BUILD_KEY, "build_key"), rows)
    if serving := sorted((row.id, row.name) for row in done if row.serves):
        conn.execute(_SWITCH, [{"job": job_id, "its_name": name} for job_id, name in serving])


def make_current(conn: Connection, engine_ids: Sequence[int]) -> None:
    """Let these engines, each of another key, replace the current ones of their keys."""
    for piece in pieces(engine_ids):
        chosen = engines.alias()
        keys = select(chosen.c.build_key).where(chosen.c.id.in_(piece))
        conn.execute(update(engines).where(engines.c.build_key.in_(keys)).values(is_current=False))
        conn.execute(update(engines).where(engines.c.id.in_(piece)).values(is_current=True))


SUCCESS = (jobs.c.id, jobs.c.name, jobs.c.serves, *(jobs.c[column.name] for column in builds.c))

_BUILD_KEY = tuple(column.name for column in builds.primary_key)
_ANSWER = (
    update(jobs)
    .where(QUEUED, answering_engine().scalar_subquery().is_not(None))
    .values(
        state=State.SUCCEEDED,
        engine_id=answering_engine().scalar_subquery(),
        cached=True,
        failure=None,
        error=None,
        finished_at=now(),
    )
    .returning(*SUCCESS)
)
_sibling = jobs.alias("sibling")
_unbuilt_sibling = select(_sibling.c.id).where(
    _sibling.c.recipe_id == jobs.c.recipe_id,
    _sibling.c.batch_id + 0 == jobs.c.batch_id,  # The sum keeps the planner off the batch's far larger index.
    _sibling.c.engine_id.is_(None),
)
_revision = select(recipes.c.revision).where(recipes.c.id == jobs.c.recipe_id).correlate(jobs).scalar_subquery()
_SWITCH = recipe_store.switching(_revision, jobs.c.created_at).where(
    jobs.c.id == bindparam("job"),
    names.c.name == bindparam("its_name"),
    names.c.name == jobs.c.name,
    _unbuilt_sibling.limit(1).correlate(jobs).scalar_subquery().is_(None),
)
