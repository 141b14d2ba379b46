"""Releases and rollouts, on the database itself."""

import unicodedata
from abc import ABC, abstractmethod
from collections import defaultdict

from sqlalchemy import Connection, select

from trtfarm.client import intake, rollout_views, views
from trtfarm.client.requests import Submission
from trtfarm.client.results import Status
from trtfarm.client.rollout_types import History, RebuildRequest, Revision, Rollout, Rollouts, Switch
from trtfarm.client.users import local_user
from trtfarm.core import ids
from trtfarm.db import queries, releases
from trtfarm.db.database import Database
from trtfarm.db.rollouts import canary, plan, steps, switch
from trtfarm.db.schema.jobs import jobs
from trtfarm.db.schema.rollouts import events, rollouts
from trtfarm.options import InputError


class DirectRollouts(ABC):
    database: Database

    @abstractmethod
    def announce(self) -> None: ...

    def history(self, name: str) -> History:
        with self.database.read() as conn:
            return _history(conn, _normal(name))

    def release(self, name: str, revision: int, *, build: bool = False, by: str | None = None) -> History:
        with self.database.write() as conn:
            batch_id = releases.release(conn, _normal(name), revision, by or local_user(), build=build)
            history = _history(conn, _normal(name))
        if batch_id is None:
            return history
        self.announce()
        return history.model_copy(update={"batch": ids.show("batch", batch_id)})

    def retire(self, name: str, *, undo: bool = False, by: str | None = None) -> History:
        with self.database.write() as conn:
            releases.retire(conn, _normal(name), by or local_user(), undo=undo)
            return _history(conn, _normal(name))

    def rebuild(self, request: RebuildRequest, *, by: str | None = None) -> Rollout:
        with self.database.write() as conn:
            rollout_id = steps.start(
                conn,
                request.to,
                by or local_user(),
                platform=request.platform,
                patterns=list(map(_normal, request.names)),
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
        rollout_id = ids.parse("rollout", ref)
        self._catch_up(rollout_id)
        canary.advance(self.database)
        with self.database.read() as conn:
            return rollout_views.whole(conn, steps.load(conn, rollout_id), limit)

    def continue_rollout(self, ref: str, *, by: str | None = None) -> Rollout:
        with self.database.write() as conn:
            steps.resume(conn, ids.parse("rollout", ref), by or local_user())
        return self._after_change(ids.parse("rollout", ref))

    def abort_rollout(self, ref: str, *, by: str | None = None) -> Rollout:
        with self.database.write() as conn:
            steps.abort(conn, ids.parse("rollout", ref), by or local_user())
        return self._after_change(ids.parse("rollout", ref))

    def promote(self, ref: str, *, force: bool = False, by: str | None = None) -> Switch:
        rollout_id = ids.parse("rollout", ref)
        self._catch_up(rollout_id)  # By itself, so that what it queues outlasts a refusal.
        with self.database.write() as conn:
            without_engine = switch.promote(conn, rollout_id, by or local_user(), force=force)
        return Switch(**dict(self._after_change(rollout_id)), without_engine=without_engine, newer=[])

    def rollback(self, ref: str, *, by: str | None = None) -> Switch:
        rollout_id = ids.parse("rollout", ref)
        with self.database.write() as conn:
            without_engine, newer = switch.rollback(conn, rollout_id, by or local_user())
        return Switch(**dict(self._after_change(rollout_id)), without_engine=without_engine, newer=newer)

    def repair(self, ref: str, submission: Submission, *, by: str | None = None) -> Status:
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
            job_ids = steps.repair(conn, ids.parse("rollout", ref), new, by or local_user())
            found = views.Views(conn).jobs(queries.job_rows(conn, jobs.c.id.in_(job_ids), limit=len(job_ids)))
        self.announce()
        return Status.of(found)

    def _catch_up(self, rollout_id: int) -> None:
        """Take in what has been submitted, released or retired since the rollout was last looked at."""
        with self.database.read() as conn:
            rollout = steps.load(conn, rollout_id)
            if rollout.closed_at is not None or not plan.difference(conn, rollout):
                return
        with self.database.write() as conn:
            rollout = steps.lock(conn, rollout_id)
            if rollout.closed_at is None:
                plan.synchronize(conn, rollout)
        self.announce()

    def _after_change(self, rollout_id: int) -> Rollout:
        canary.advance(self.database)
        self.announce()
        with self.database.read() as conn:
            return rollout_views.whole(conn, steps.load(conn, rollout_id))


def _normal(name: str) -> str:
    return unicodedata.normalize("NFC", name)


def _history(conn: Connection, name: str) -> History:
    row, targets = releases.known(conn, name), defaultdict(list)
    for build in releases.built(conn, name):
        targets[build.revision].append(f"{build.toolchain}/{build.platform}/{build.gpu_arch}")
    return History(
        name=name,
        served_revision=row.served_revision,
        retired=row.retired_at is not None,
        revisions=[
            Revision(
                **recipe._asdict(), served=recipe.revision == row.served_revision, targets=targets[recipe.revision]
            )
            for recipe in releases.revisions(conn, name)
        ],
        events=rollout_views.recent_events(conn, events.c.name == name),
    )
