"""Batches, each with the counts of its jobs."""

from sqlalchemy import ColumnElement

from trtfarm.client.wire import Batch, Batches
from trtfarm.core import ids
from trtfarm.core.errors import NotFound
from trtfarm.db import overview
from trtfarm.db.database import Database
from trtfarm.db.schema.jobs import batches


def page(database: Database, limit: int, cursor: str | None = None) -> Batches:
    found = _load(database, *([batches.c.id < ids.parse("batch", cursor)] if cursor else []), limit=limit + 1)
    return Batches(batches=found[:limit], next_cursor=found[limit - 1].id if len(found) > limit else None)


def one(database: Database, ref: str) -> Batch:
    batch_id = ids.parse("batch", ref)
    for batch in _load(database, batches.c.id == batch_id, limit=1):
        return batch
    raise NotFound(f"there is no {ids.show('batch', batch_id)}")


def _load(database: Database, *which: ColumnElement[bool], limit: int) -> list[Batch]:
    with database.read() as conn:
        rows = overview.batch_rows(conn, *which, limit=limit)
        counts = overview.batch_counts(conn, [row.id for row in rows])
    return [
        Batch.model_validate(row._asdict() | {"id": ids.show("batch", row.id), "counts": counts[row.id]})
        for row in rows
    ]
