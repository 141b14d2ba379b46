"""From a rollout's rows to its results."""

import statistics
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

from sqlalchemy import ColumnElement, Connection, func, select

from trtfarm.client.rollout_types import Change, Event, Measures, Rollout, RolloutModel, RolloutSummary
from trtfarm.core import ids
from trtfarm.core.diagnostics import Diagnostic
from trtfarm.core.states import IN_FLIGHT, RolloutVerdict
from trtfarm.db import queries
from trtfarm.db.rollouts import verdicts
from trtfarm.db.rollouts.verdicts import Judged
from trtfarm.db.schema.fleet import offers, workers
from trtfarm.db.schema.jobs import jobs
from trtfarm.db.schema.rollouts import events
from trtfarm.db.sql import AnyRow
from trtfarm.db.targets import LIVE
from trtfarm.options import BuildOptions
from trtfarm.workers.builder.support import unsupported_options

_EVENTS = 100


def recent_events(conn: Connection, which: ColumnElement[bool]) -> list[Event]:
    rows = conn.execute(select(events).where(which).order_by(events.c.id.desc()).limit(_EVENTS)).all()
    return [Event.model_validate(row._asdict()) for row in reversed(rows)]


def summary(conn: Connection, rollout: AnyRow) -> RolloutSummary:
    return RolloutSummary(**_fields(rollout, verdicts.by_name(verdicts.judge(conn, rollout))))


def _fields(rollout: AnyRow, worst: dict[str, RolloutVerdict]) -> dict[str, Any]:
    counts, state = Counter(worst.values()), rollout.state
    if state == "building" and not counts[RolloutVerdict.PENDING]:
        state = "blocked" if counts[RolloutVerdict.REGRESSED] else "ready"
    return {
        "rollout": ids.show("rollout", rollout.id),
        "state": state,
        "to": rollout.to_toolchain,
        "from_toolchain": rollout.from_toolchain,
        "platform": rollout.platform,
        "names": rollout.patterns,
        "max_slowdown": rollout.max_slowdown,
        "batch": ids.show("batch", rollout.batch_id),
        "counts": counts,
        "created_at": rollout.created_at,
    }


def whole(conn: Connection, rollout: AnyRow, limit: int | None = None, *, dry_run: bool = False) -> Rollout:
    """`limit` bounds the names that are listed. The counts cover them all."""
    judged = verdicts.judge(conn, rollout)
    worst = verdicts.by_name(judged)
    listed = sorted(worst, key=lambda name: (worst[name].rank(), name))[:limit]
    changes = _changes(conn, rollout, judged, set(listed), dry_run)
    canaries = set(rollout.canaries)
    models = [
        RolloutModel(
            name=name,
            verdict=worst[name],
            targets=sorted({change.target for change in changes[name]}),
            canary=name in canaries,
            changes=changes[name],
        )
        for name in listed
    ]
    left = [one.item for one in judged if one.item.state in IN_FLIGHT]
    slots = _live_slots(conn)
    unserved = sorted({item.gpu_arch for item in left if item.queue not in slots})
    unsaved: dict[str, Any] = {"rollout": None, "batch": None, "state": "planned"} if dry_run else {}
    return Rollout(
        **_fields(rollout, worst) | unsaved,
        models=models,
        events=[] if dry_run else recent_events(conn, events.c.rollout_id == rollout.id),
        moving=not dry_run and any(not item.withheld for item in left),
        waiting=[f"no live worker offers {rollout.to_toolchain} for {arch} on {rollout.platform}" for arch in unserved],
        estimate_seconds=None if unserved else _estimate(judged, left, slots),
    )


def _changes(
    conn: Connection, rollout: AnyRow, judged: Sequence[Judged], names: set[str], dry_run: bool
) -> dict[str, list[Change]]:
    judged = [one for one in judged if one.item.name in names]
    engine_ids = {
        engine_id for one in judged for engine_id in (one.item.old_engine_id, one.item.engine_id) if engine_id
    }
    engines = queries.engine_rows(conn, engine_ids)
    problems = queries.diagnostic_rows(conn, [one.item.job_id for one in judged if one.item.failure])
    refused = _refused_options(conn, rollout) if dry_run else {}
    changes = defaultdict(list)
    for one in judged:
        item, old, new = one.item, engines.get(one.item.old_engine_id), engines.get(one.item.engine_id)
        found = [Diagnostic(**row) for row in new.warnings] if new else list(map(_diagnostic, problems[item.job_id]))
        known = {(row["code"], row["op"], row["node"]) for row in (old.warnings if old else ())}
        found = refused.get(item.job_id) or [d for d in found if (d.code, d.op, d.node) not in known]
        changes[item.name].append(
            Change(
                target=f"{rollout.to_toolchain}/{rollout.platform}/{item.gpu_arch}",
                gpu_arch=item.gpu_arch,
                revision=item.revision,
                job=None if dry_run else ids.show("job", item.job_id),
                verdict=one.verdict,
                cause=_cause(one, found),
                detail=one.detail,
                cached=item.cached,
                before=_measures(old),
                after=_measures(new),
                diagnostics=found,
            )
        )
    return changes


def _diagnostic(row: AnyRow) -> Diagnostic:
    return Diagnostic(row.code, row.message, row.hint, row.op, row.node, row.severity)


def _cause(one: Judged, found: Sequence[Diagnostic]) -> str | None:
    error = next((diagnostic for diagnostic in found if diagnostic.severity == "error"), None)
    return " in ".join(filter(None, (error.code, error.op))) if error else one.cause


def _measures(engine: AnyRow | None) -> Measures | None:
    return None if engine is None else Measures.model_validate(engine.verification | engine._asdict())


def _refused_options(conn: Connection, rollout: AnyRow) -> dict[int, list[Diagnostic]]:
    query = select(jobs.c.id, jobs.c.options).where(jobs.c.rollout_id == rollout.id, jobs.c.state.in_(IN_FLIGHT))
    return {
        job_id: unsupported_options(rollout.to_toolchain, BuildOptions.from_json(options))
        for job_id, options in conn.execute(query)
    }


def _live_slots(conn: Connection) -> dict[str, int]:
    query = select(offers.c.queue, func.sum(offers.c.slots)).join_from(offers, workers).where(LIVE)
    return {queue: slots for queue, slots in conn.execute(query.group_by(offers.c.queue)) if slots}


def _estimate(judged: Sequence[Judged], left: Sequence[AnyRow], slots: dict[str, int]) -> float | None:
    """Each build takes as long as it did before, or else the median. No queue ends before its longest build."""
    past = [one.item.old_build_seconds for one in judged if one.item.old_engine_id]
    if left and not past:
        return None
    usual, by_queue = statistics.median(past or [0.0]), defaultdict(list)
    for item in left:
        by_queue[item.queue].append(item.old_build_seconds or usual)
    return float(max((max(sum(times) / slots[queue], *times) for queue, times in by_queue.items()), default=0))
