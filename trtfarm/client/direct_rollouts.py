"""Releases and rollouts, on the database itself."""

from abc import ABC, abstractmethod

from sqlalchemy import Connection, select

from trtfarm.client import intake, rollout_views, views
from trtfarm.client.requests import EventQuery, Submission, check_glob
from trtfarm.client.results import Status
from trtfarm.client.rollout_types import (
    Events,
    History,
    Protection,
    Protections,
    RebuildRequest,
    Revision,
    Rollout,
    Rollouts,
    Switch,
)
from trtfarm.core import ids
from trtfarm.core.names import matches, normal
from trtfarm.core.roles import Caller
from trtfarm.db import events as event_log
from trtfarm.db import queries, recipes
from trtfarm.db.database import Database
from trtfarm.db.releases import by_hand, ledger, protection, serving
from trtfarm.db.rollouts import steps, switch
from trtfarm.db.schema.events import Kind, events
from trtfarm.db.schema.jobs import jobs
from trtfarm.db.schema.rollouts import rollouts
from trtfarm.options import InputError


class DirectRollouts(ABC):
    database: Database

    @abstractmethod
    def announce(self) -> None: ...

    def history(self, name: str) -> History:
        with self.database.snapshot() as conn:
            return _history(conn, normal(name))

    def release(
        self,
        name: str,
        revision: int,
        *,
        build: bool = False,
        allow_breaking: bool = False,
        reason: str | None = None,
        by: Caller | None = None,
    ) -> History:
        by, name = by or Caller.local(), normal(name)
        by.require_names([name])
        with self.database.write() as conn:
            done = by_hand.release(
                conn, name, revision, by.name, reason=reason, build=build, allow_breaking=allow_breaking
            )
            history = _history(conn, name)
        self.announce()
        batch = done.batch_id and ids.show("batch", done.batch_id)
        return history.model_copy(update={"batch": batch, "warnings": list(map(str, done.breaks))})

    def retire(self, name: str, *, undo: bool = False, reason: str | None = None, by: Caller | None = None) -> History:
        by, name = by or Caller.local(), normal(name)
        by.require_names([name])
        with self.database.write() as conn:
            by_hand.retire(conn, name, by.name, undo=undo, reason=reason)
            history = _history(conn, name)
        self.announce()
        return history

    def protections(self) -> Protections:
        with self.database.read() as conn:
            return Protections(protected=[Protection(**row._asdict()) for row in protection.every(conn)])

    def protect(self, pattern: str, *, undo: bool = False, by: Caller | None = None) -> Protections:
        by, pattern = by or Caller.local(), check_glob(pattern)
        by.require_glob(pattern)
        with self.database.write() as conn:
            (protection.unprotect if undo else protection.protect)(conn, pattern, by.name)
        return self.protections()

    def events(self, query: EventQuery) -> Events:
        with self.database.read() as conn:
            rows, cursor = event_log.page(conn, query.after, query.limit)
        # A promotion or a rollback changes what every name serves.
        wanted = [
            row
            for row in rows
            if query.name is None or row.kind == Kind.TOOLCHAIN or (row.name and matches(row.name, normal(query.name)))
        ]
        return Events(events=list(map(views.event, wanted)), cursor=cursor, more=len(rows) == query.limit)

    def rebuild(self, request: RebuildRequest, *, by: Caller | None = None) -> Rollout:
        with self.database.write() as conn:
            rollout_id = steps.start(
                conn,
                request.to,
                (by or Caller.local()).name if request.dry_run else _operator(by),
                platform=request.platform,
                patterns=list(map(normal, request.names)),
                canaries=request.canary,
                max_slowdown=request.max_slowdown,
                dry_run=request.dry_run,
            )
            if request.dry_run:  # It is the real thing, undone, so the two cannot disagree.
                planned = rollout_views.whole(conn, steps.load(conn, rollout_id), dry_run=True)
                conn.rollback()
                return planned
        return self._after_change(rollout_id)

    def rollouts(self, *, limit: int = 100, cursor: str | None = None) -> Rollouts:
        older = [rollouts.c.id < ids.parse("rollout", cursor)] if cursor else []
        with self.database.read() as conn:
            rows = conn.execute(select(rollouts).where(*older).order_by(rollouts.c.id.desc()).limit(limit + 1)).all()
            page = [rollout_views.summary(conn, row) for row in rows[:limit]]
        return Rollouts(rollouts=page, next_cursor=page[-1].rollout if len(rows) > limit else None)

    def rollout(self, ref: str, *, limit: int | None = None) -> Rollout:
        with self.database.snapshot() as conn:
            return rollout_views.whole(conn, steps.load(conn, ids.parse("rollout", ref)), limit)

    def continue_rollout(self, ref: str, *, by: Caller | None = None) -> Rollout:
        with self.database.write() as conn:
            steps.resume(conn, ids.parse("rollout", ref), _operator(by))
        return self._after_change(ids.parse("rollout", ref))

    def abort_rollout(self, ref: str, *, by: Caller | None = None) -> Rollout:
        with self.database.write() as conn:
            steps.abort(conn, ids.parse("rollout", ref), _operator(by))
        return self._after_change(ids.parse("rollout", ref))

    def promote(self, ref: str, *, force: bool = False, by: Caller | None = None) -> Switch:
        rollout_id = ids.parse("rollout", ref)
        _operator(by)
        self.announce()  # By itself, so that what it queues outlasts a refusal.
        with self.database.write() as conn:
            without_engine = switch.promote(conn, rollout_id, _operator(by), force=force)
        return Switch(**dict(self._after_change(rollout_id)), without_engine=without_engine, newer=[])

    def rollback(self, ref: str, *, by: Caller | None = None) -> Switch:
        rollout_id = ids.parse("rollout", ref)
        with self.database.write() as conn:
            without_engine, newer = switch.rollback(conn, rollout_id, _operator(by))
        return Switch(**dict(self._after_change(rollout_id)), without_engine=without_engine, newer=newer)

    def repair(self, ref: str, submission: Submission, *, by: Caller | None = None) -> Status:
        by = by or Caller.local()
        by.require_names(model.name for model in submission.models)
        for model in submission.models:
            if model.problem:
                raise InputError(f"{model.name}: {model.problem.message} {model.problem.hint}")
            if model.hold or model.force or model.toolchain or model.platform or model.gpu_archs or model.priority:
                raise InputError(
                    "a repair is built as its rollout says, so it takes no "
                    "--hold, --force, --priority, --toolchain, --platform or --gpu-arch"
                )
        with self.database.write() as conn:
            new = list(map(intake.new_recipe, submission.models))
            job_ids = steps.repair(conn, ids.parse("rollout", ref), new, by.name)
            found = views.Views(conn).jobs(queries.job_rows(conn, jobs.c.id.in_(job_ids), limit=len(job_ids)))
        self.announce()
        return Status.of(found)

    def _after_change(self, rollout_id: int) -> Rollout:
        self.announce()
        return self.rollout(ids.show("rollout", rollout_id))


def _operator(by: Caller | None) -> str:
    """A rollout changes what every name serves."""
    by = by or Caller.local()
    by.require_whole_farm()
    return by.name


def _history(conn: Connection, name: str) -> History:
    revisions, held = recipes.revisions(conn, name).values(), ledger.held(conn, name)
    released, bound = ledger.released(conn, [name]).get(name), ledger.bindings(conn, (row.id for row in revisions))
    current = ledger.on_current(serving.served(conn, [name]).get(name, {}), ledger.current_toolchains(conn))
    served = {row.repair_id or row.recipe_id for row in current.values()} or {released.id if released else None}
    return History(
        name=name,
        served_revision=released.revision if released else None,
        retired=name in ledger.retired(conn),
        revisions=[
            Revision(
                **row._asdict(),
                served=row.id in served,
                held=row.id in held,
                targets=sorted(map("/".join, bound[row.id].own)),
            )
            for row in revisions
        ],
        events=views.recent_events(conn, events.c.name == name, events.c.by_hand),
        releases=views.recent_events(conn, events.c.name == name, events.c.kind.in_((Kind.RELEASE, Kind.HOLD))),
    )
