"""How each of a rollout's builds compares with the one that it would replace."""

import json
from collections.abc import Iterable
from dataclasses import dataclass

from sqlalchemy import JSON, ColumnElement, Connection, Text, cast, select

from trtfarm.core.states import FARM_FAULTS, IN_FLIGHT, RolloutVerdict, State
from trtfarm.db.rollouts import plan
from trtfarm.db.schema.blobs import BlobState, blobs
from trtfarm.db.schema.engines import engines
from trtfarm.db.schema.jobs import jobs
from trtfarm.db.schema.recipes import recipes
from trtfarm.db.schema.rollouts import rollout_items as items
from trtfarm.db.sql import AnyRow

_old, _new = engines.alias("old"), engines.alias("new")
# JSON comes as text. Nearly always both sides are the same, and parsing them would be most of the work.
_COMPARED = [
    (cast(side.c[name], Text) if isinstance(side.c[name].type, JSON) else side.c[name]).label(f"{side.name}_{name}")
    for side in (_old, _new)
    for name in ("inputs", "outputs", "verification", "build_seconds", "importer_version")
]
_JOB = ("name", "state", "failure", "error", "withheld", "cached", "force", "engine_id", "queue")
_ITEMS = (
    select(items, *(jobs.c[name] for name in _JOB), recipes.c.revision, recipes.c.stands_in_for, recipes.c.held)
    .add_columns(*_COMPARED)
    .add_columns(blobs.c.state.label("blob_state"), _new.c.build_key)
    .select_from(items.join(jobs, jobs.c.id == items.c.job_id).join(recipes, recipes.c.id == items.c.recipe_id))
    .outerjoin(_old, _old.c.id == items.c.old_engine_id)
    .outerjoin(_new, _new.c.id == jobs.c.engine_id)
    .outerjoin(blobs, blobs.c.digest == _new.c.digest)
)


@dataclass(frozen=True)
class Judged:
    item: AnyRow
    verdict: RolloutVerdict
    cause: str | None = None  # The same words for the same kind of trouble.
    detail: str | None = None
    stuck: bool = False  # It is pending, and only `continue` will move it.


def judge(conn: Connection, rollout: AnyRow, *which: ColumnElement[bool]) -> list[Judged]:
    importer = plan.newest_importer(conn, rollout) if rollout.closed_at is None else 0
    rows = conn.execute(_ITEMS.where(items.c.rollout_id == rollout.id, *which).order_by(items.c.id)).all()
    return [_built(row, rollout.max_slowdown, importer) if row.engine_id else _unbuilt(row) for row in rows]


def by_name(judged: Iterable[Judged]) -> dict[str, RolloutVerdict]:
    """Each name has the worst verdict of its targets."""
    worst: dict[str, RolloutVerdict] = {}
    for one in judged:
        worst[one.item.name] = min(one.verdict, worst.get(one.item.name, one.verdict), key=RolloutVerdict.rank)
    return worst


def _unbuilt(item: AnyRow) -> Judged:
    if item.state in IN_FLIGHT:
        return Judged(item, RolloutVerdict.PENDING)
    if item.state == State.CANCELLED or item.failure in FARM_FAULTS:
        return Judged(item, RolloutVerdict.PENDING, item.failure or "cancelled", item.error, stuck=True)
    if item.old_state == "building":
        return Judged(item, RolloutVerdict.PENDING, "it failed, and the old toolchain has yet to try it", item.error)
    verdict = RolloutVerdict.REGRESSED if item.old_state == "built" else RolloutVerdict.STILL_FAILING
    return Judged(item, verdict, item.failure, item.error)


def _built(item: AnyRow, max_slowdown: float, importer: int) -> Judged:
    if item.blob_state != BlobState.COMPLETE:
        return Judged(item, RolloutVerdict.PENDING, "the new engine is damaged", stuck=True)
    if item.force and (item.new_importer_version or importer) < importer:
        return Judged(item, RolloutVerdict.PENDING, "a worker with an older importer built it", stuck=True)
    if item.old_state != "built":
        return Judged(item, RolloutVerdict.FIXED if item.old_state == "failed" else RolloutVerdict.REBUILT)
    changes = [
        *_changes("input", item.old_inputs, item.new_inputs),
        *_changes("output", item.old_outputs, item.new_outputs),
    ]
    if changes:
        return Judged(item, RolloutVerdict.REGRESSED, "inputs or outputs changed", "; ".join(changes))
    if item.old_verification == item.new_verification:
        return Judged(item, RolloutVerdict.REBUILT)
    old, new = json.loads(item.old_verification), json.loads(item.new_verification)
    before, after = old.get("latency_ms"), new.get("latency_ms")
    if before and after and old["gpu"] == new["gpu"] and after > before * max_slowdown:
        detail = f"{after:.3g} ms, up from {before:.3g} ms, on {new['gpu']}"
        return Judged(item, RolloutVerdict.REGRESSED, "slower", detail)
    return Judged(item, RolloutVerdict.REBUILT)


def _changes(kind: str, old: str, new: str) -> list[str]:
    if old == new:
        return []
    before, after = (
        {spec["name"]: f"{spec['type']}{spec['shape']}" for spec in specs} for specs in map(json.loads, (old, new))
    )
    return [
        f"{kind} {name} was {before.get(name, 'absent')}, and is {after.get(name, 'absent')}"
        for name in before | after
        if before.get(name) != after.get(name)
    ]
