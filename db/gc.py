"""Removing what nothing needs, beside running workers and submissions.

A row stays while any table refers to it by a foreign key that does not cascade. So a table that is added later
keeps what it needs just by referring to it.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from typing import Any

from sqlalchemy import ColumnElement, Connection, Table, and_, delete, exists, or_, select, update

from trtfarm.db import blobs as blob_store
from trtfarm.db import events, plans, queries, schema
from trtfarm.db import recipes as recipe_store
from trtfarm.db.database import Database
from trtfarm.db.releases import ledger
from trtfarm.db.rollouts import expiry
from trtfarm.db.schema.blobs import BlobState, blobs
from trtfarm.db.schema.engines import engines
from trtfarm.db.schema.fleet import timing_caches, workers
from trtfarm.db.schema.jobs import QUEUED, batches, jobs
from trtfarm.db.schema.recipes import models, names, recipes
from trtfarm.db.schema.releases import release_requests
from trtfarm.db.sql import now, pieces

# A blob is stored before the row that refers to it, and a batch of `convert` before its jobs.
GRACE_SECONDS = 3600.0

Transaction = Callable[[], AbstractContextManager[Connection]]

_ANSWERS_A_JOB = exists().where(QUEUED, jobs.c.build_key == engines.c.build_key)
_later = release_requests.alias("later")
_IS_REPEATED = and_(
    release_requests.c.batch_id.is_(None),
    exists().where(_later.c.recipe_id == release_requests.c.recipe_id, _later.c.id > release_requests.c.id),
)


def collect(database: Database, retention: float, *, dry_run: bool = False) -> dict[str, int]:
    """Gives how many jobs, revisions, engines, models, blobs and bytes went."""
    if dry_run:
        with database.write() as conn:
            removed = _sweep(lambda: nullcontext(conn), retention)
            conn.rollback()
        return removed
    removed = _sweep(database.write, retention)
    with database.read() as conn:
        doomed = conn.scalars(select(blobs.c.id).where(blobs.c.state == BlobState.DELETING)).all()
    for blob_id in doomed:
        blob_store.discard(database, blob_id)
    database.shrink()
    return removed


def _sweep(transaction: Transaction, retention: float) -> dict[str, int]:
    old, settled = now() - retention, now() - max(retention, GRACE_SECONDS)
    with transaction() as conn:
        expiry.expire(conn, old)
    removed = {
        "jobs": _remove(transaction, jobs, _job_is_history(old)),
        "revisions": _remove(transaction, recipes, recipes.c.created_at <= old, keep=_standing_recipes),
        "engines": _remove(transaction, engines, engines.c.created_at <= old, ~_ANSWERS_A_JOB, keep=_bound_engines),
        "models": _remove(transaction, models),
    }
    _remove(transaction, batches, batches.c.created_at < settled)
    _remove(transaction, release_requests, _IS_REPEATED)
    _remove(transaction, workers, workers.c.expires_at < settled)
    with transaction() as conn:
        conn.execute(delete(timing_caches).where(timing_caches.c.created_at < settled))
        plans.remove_unused(conn)
        stale = events.prunable(conn, old)
    for piece in pieces(stale):
        with transaction() as conn:
            events.prune(conn, piece)
    return removed | _doom_blobs(transaction)


def _job_is_history(old: ColumnElement[float]) -> ColumnElement[bool]:
    """A name keeps its last submission. The jobs of one recipe in a batch go together, as they decide together."""
    sibling = jobs.alias("sibling")
    recent_sibling = exists().where(
        sibling.c.recipe_id == jobs.c.recipe_id,
        sibling.c.batch_id == jobs.c.batch_id,
        or_(sibling.c.finished_at.is_(None), sibling.c.finished_at > old),
    )
    superseded = or_(jobs.c.recipe_id.is_(None), ~queries.in_latest_batch_of_name())
    return and_(jobs.c.finished_at <= old, superseded, ~recent_sibling)


def _standing_recipes(conn: Connection, recipe_ids: Sequence[Any]) -> set[Any]:
    """A name's served, previous and newest revisions, with their repairs."""
    query = select(recipes.c.id, recipes.c.name, recipes.c.revision, recipes.c.stands_in_for, names.c.latest_revision)
    rows = conn.execute(query.join_from(recipes, names).where(recipes.c.id.in_(recipe_ids))).all()
    released = ledger.last_two_released(conn, {row.name for row in rows})
    return {row.id for row in rows if {row.revision, row.stands_in_for} & {row.latest_revision, *released[row.name]}}


def _bound_engines(conn: Connection, engine_ids: Sequence[Any]) -> set[Any]:
    return {row.engine_id for row in ledger.bound_among(conn, engine_ids)}


def _remove(
    transaction: Transaction,
    table: Table,
    *unneeded: ColumnElement[bool],
    keep: Callable[[Connection, Sequence[Any]], set[Any]] = lambda *_: set(),
) -> int:
    """`keep` gives those of some locked rows that the ledger needs."""
    (key,) = table.primary_key
    return sum(
        conn.execute(delete(table).where(key.in_(set(locked) - keep(conn, locked)), *conditions)).rowcount
        for conn, locked, conditions in _locked_pieces(transaction, table, *unneeded)
    )


def _doom_blobs(transaction: Transaction) -> dict[str, int]:
    sizes: list[int] = []
    stale = (blobs.c.touched_at < now() - GRACE_SECONDS, blobs.c.state != BlobState.DELETING)
    for conn, locked, conditions in _locked_pieces(transaction, blobs, *stale):
        doom = update(blobs).where(blobs.c.id.in_(locked), *conditions).values(state=BlobState.DELETING, digest=None)
        sizes += conn.scalars(doom.returning(blobs.c.bytes))
    return {"blobs": len(sizes), "bytes": sum(sizes)}


def _locked_pieces(
    transaction: Transaction, table: Table, *unneeded: ColumnElement[bool]
) -> Iterator[tuple[Connection, list[object], list[ColumnElement[bool]]]]:
    """Candidates, locked a few at a time. The caller tests the conditions again, now that nothing can change them."""
    (key,) = table.primary_key
    conditions = [*unneeded, *_unreferenced(table)]
    with transaction() as conn:
        candidates = conn.scalars(select(key).where(*conditions)).all()
    for piece in pieces(candidates, 500):
        with transaction() as conn:
            if table is recipes:
                recipe_store.lock_names(conn, conn.scalars(select(recipes.c.name).where(key.in_(piece))))
            yield (
                conn,
                list(conn.scalars(select(key).where(key.in_(piece)).with_for_update(skip_locked=True))),
                conditions,
            )


@cache
def _unreferenced(table: Table) -> list[ColumnElement[bool]]:
    return [
        ~exists().where(*(link.parent == link.column for link in constraint.elements)).correlate(table)
        for other in schema.whole().tables.values()
        for constraint in other.foreign_key_constraints
        if constraint.referred_table is table and constraint.ondelete is None
    ]
