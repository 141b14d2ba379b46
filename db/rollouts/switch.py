"""Promotion and rollback. Each is one transaction, and builds nothing."""

from collections import defaultdict
from collections.abc import Collection, Sequence

from sqlalchemy import Connection, select, update

from trtfarm.core import ids
from trtfarm.core.errors import Blocked, Conflict
from trtfarm.core.states import IN_FLIGHT, RolloutVerdict
from trtfarm.db import control, queries, settle
from trtfarm.db import recipes as recipe_store
from trtfarm.db.rollouts import plan, steps, verdicts
from trtfarm.db.rollouts.verdicts import Judged
from trtfarm.db.schema.fleet import platforms
from trtfarm.db.schema.jobs import jobs
from trtfarm.db.schema.recipes import names
from trtfarm.db.schema.rollouts import events, rollouts
from trtfarm.db.sql import AnyRow, now


def promote(conn: Connection, rollout_id: int, actor: str, *, force: bool = False) -> list[str]:
    """Gives the names that had an engine, and now lack one."""
    rollout = steps.lock_open(conn, rollout_id)
    plan.synchronize(conn, rollout)
    judged = verdicts.judge(conn, rollout)
    obstacles = _obstacles(conn, rollout, judged)
    if obstacles and not force:
        shown = ids.show("rollout", rollout_id)
        raise Blocked(
            f"{shown} is not ready: {'; '.join(obstacles)}. See `trtfarm rollout show {shown}`, or add --force"
        )
    _set_current(conn, rollout, rollout.to_toolchain)
    staged = {one.item.build_key: one.item.engine_id for one in judged if one.item.force and _is_usable(one)}
    settle.make_current(conn, list(staged.values()))
    _serve_newcomers(conn, judged)
    # After a forced promotion, what is left still builds. A refresh's engine would never be switched in.
    control.cancel(conn, jobs.c.rollout_id == rollout_id, jobs.c.force)
    control.withhold(conn, False, jobs.c.rollout_id == rollout_id)
    steps.close(conn, rollout, "promoted")
    steps.record(conn, rollout, "force-promote" if obstacles else "promote", actor)
    return _without_engine(conn, rollout.platform, rollout.from_toolchain, rollout.to_toolchain)


def rollback(conn: Connection, rollout_id: int, actor: str) -> tuple[list[str], list[str]]:
    """Gives the names that now lack an engine, and those that were submitted or released after the promotion."""
    rollout, shown = steps.lock(conn, rollout_id), ids.show("rollout", rollout_id)
    if rollout.state != "promoted":
        raise Conflict(f"{shown} is {rollout.state}, and only a promoted rollout can be rolled back")
    promoted = select(rollouts.c.id).where(rollouts.c.platform == rollout.platform, rollouts.c.state == "promoted")
    if (last := conn.scalar(promoted.order_by(rollouts.c.closed_at.desc(), rollouts.c.id.desc()))) != rollout_id:
        raise Conflict(f"{ids.show('rollout', last or 0)} was promoted after {shown}. Roll that back first")
    if conn.scalar(select(events.c.id).where(events.c.rollout_id == rollout_id, events.c.action == "expire")):
        raise Conflict(f"gc has removed what {shown} replaced. Use `trtfarm rebuild --to {rollout.from_toolchain}`")
    _set_current(conn, rollout, rollout.from_toolchain)
    replaced = [one.item for one in verdicts.judge(conn, rollout) if one.item.force and one.item.engine_id]
    settle.make_current(conn, list({item.build_key: item.old_engine_id for item in replaced}.values()))
    control.cancel(conn, jobs.c.rollout_id == rollout_id)
    conn.execute(update(rollouts).where(rollouts.c.id == rollout_id).values(state="rolled-back"))
    steps.record(conn, rollout, "rollback", actor)
    switched = select(names.c.name).where(names.c.chosen_at > rollout.closed_at)
    coming = select(jobs.c.name).where(
        jobs.c.state.in_(IN_FLIGHT), jobs.c.serves, jobs.c.created_at > rollout.closed_at
    )
    newer = sorted(conn.scalars(switched.union(coming)))
    return _without_engine(conn, rollout.platform, rollout.to_toolchain, rollout.from_toolchain), newer


def _set_current(conn: Connection, rollout: AnyRow, toolchain: str) -> None:
    conn.execute(update(platforms).where(platforms.c.name == rollout.platform).values(current_toolchain=toolchain))
    # The platform's other rollouts are now held against this one.
    others = (rollouts.c.platform == rollout.platform, rollouts.c.closed_at.is_(None), rollouts.c.id != rollout.id)
    conn.execute(update(rollouts).where(*others).values(from_toolchain=toolchain))


def _obstacles(conn: Connection, rollout: AnyRow, judged: Sequence[Judged]) -> list[str]:
    worst = verdicts.by_name(judged)
    groups = {
        verdict.value: [name for name, found in worst.items() if found is verdict]
        for verdict in (RolloutVerdict.REGRESSED, RolloutVerdict.PENDING)
    }
    if "*" not in rollout.patterns:
        unbuilt = {one.name for one in plan.wanted(conn, rollout) if one.old_state != "failed" and not one.is_built}
        groups["left out by its name filter"] = list(unbuilt - worst.keys())
    return [f"{len(found):,} {what} ({_some(found)})" for what, found in groups.items() if found]


def _some(found: Collection[str]) -> str:
    return ", ".join(sorted(found)[:5]) + (", ..." if len(found) > 5 else "")


def _is_usable(one: Judged) -> bool:
    return one.item.engine_id is not None and not one.stuck


def _serve_newcomers(conn: Connection, judged: Sequence[Judged]) -> None:
    """A revision that the old toolchain had not built is served from now on, if the new one has built all of it."""
    revisions = defaultdict(list)
    for one in judged:
        revisions[one.item.name, one.item.stands_in_for or one.item.revision].append(one)
    ready = [
        key
        for key, group in revisions.items()
        if all(_is_usable(one) and not one.item.held for one in group)
        and any(one.item.old_state != "built" for one in group)
    ]
    recipe_store.lock_names(conn, (name for name, _ in ready))
    at = conn.execute(select(now())).scalar_one()
    recipe_store.serve(conn, [(name, revision, at) for name, revision in sorted(ready)])


def _without_engine(conn: Connection, platform: str, left: str, entered: str) -> list[str]:
    archs: dict[str, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
    for row in queries.served_engines(
        conn, conn.scalars(select(names.c.name).where(names.c.retired_at.is_(None))).all()
    ):
        if row.platform == platform:
            archs[row.name][row.toolchain].add(row.gpu_arch)
    return sorted(name for name, has in archs.items() if not has[entered] or has[left] - has[entered] - {"portable"})
