"""The backend that works on the database itself. Any thread may call it."""

import logging
from collections.abc import Callable, Collection, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from sqlalchemy import ColumnElement, Connection, func, or_, select, true

from trtfarm.client import intake, serving, views
from trtfarm.client.direct_rollouts import DirectRollouts
from trtfarm.client.direct_tokens import DirectTokens
from trtfarm.client.requests import EngineQuery, JobQuery, Submission
from trtfarm.client.results import Attempt, Engine, Engines, LogPage, Report, Status, Workers
from trtfarm.core import digests, ids
from trtfarm.core.errors import Conflict, NotFound, Unavailable
from trtfarm.core.roles import Caller
from trtfarm.core.settings import Settings
from trtfarm.core.states import IN_FLIGHT, State
from trtfarm.core.toolchains import matches
from trtfarm.db import blobs, control, dispatch, queries, submit
from trtfarm.db.database import Database
from trtfarm.db.rollouts import advancing
from trtfarm.db.schema.engines import engines
from trtfarm.db.schema.jobs import diagnostics, jobs
from trtfarm.db.schema.recipes import names
from trtfarm.db.sql import AnyRow

if TYPE_CHECKING:
    from trtfarm.workers.broker import Publisher

_LOG_ROWS = 200

log = logging.getLogger(__name__)


class Direct(DirectRollouts, DirectTokens):
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.database = Database.open(settings.database)
        self._publisher: Publisher | None = None

    def close(self) -> None:
        if self._publisher is not None:
            self._publisher.close()
        self.database.close()

    def missing_blobs(self, digests: Collection[str], *, verify: bool = False) -> list[str]:
        return blobs.missing(self.database, digests, verify=verify)

    def store_blobs(self, files: Mapping[str, Path]) -> None:
        blobs.put_files(self.database, files)

    def read_blob(self, digest: str, start: int = 0, stop: int | None = None) -> Iterator[bytes]:
        return blobs.read(self.database, digest, start, stop)

    def create_batch(self, submission: Submission, *, by: Caller | None = None) -> str:
        by = by or Caller.local()
        by.require_names(model.name for model in submission.models)
        key = submission.idempotency_key
        request = key and digests.of_bytes(submission.model_dump_json().encode())
        with self.database.write() as conn:
            batch_id, is_new = submit.open_batch(conn, by.name, key, request)
            if is_new:
                intake.add(conn, batch_id, submission.models, by.name)
        self.announce()
        return ids.show("batch", batch_id)

    def announce(self) -> None:
        """Tell workers of new jobs at once. They would find them anyway, so a broker that is down is no error."""
        advancing.advance(self.database)
        if self.settings.embedded:
            return
        with self.database.read() as conn:
            queues = dispatch.queues_with_work(conn)
        if not queues:
            return
        from trtfarm.workers.broker import Publisher

        self._publisher = self._publisher or Publisher(self.settings.broker_url)
        try:
            self._publisher.top_up(self.database, queues)
        except Unavailable as error:
            log.warning("The jobs are stored, and will start once the broker is back (%s)", error)

    def status(self, query: JobQuery) -> Status:
        filters: list[ColumnElement[bool]] = []
        if query.states:
            filters.append(jobs.c.state.in_(query.states))
        if query.name:
            filters.append(jobs.c.name.icontains(query.name, autoescape=True))
        if query.finished_since:
            filters.append(jobs.c.finished_at >= query.finished_since.timestamp())
        if query.cursor:
            filters.append(jobs.c.id < ids.parse("job", query.cursor))
        with self.database.read() as conn:
            batch, scope = _scope(conn, query.ref)
            # Counted first: if the counts say that all is done, the rows that follow are final.
            counts = {State(state): count for state, count in queries.state_counts(conn, scope).items()}
            rows = queries.job_rows(conn, scope, *filters, limit=query.limit + 1) if query.limit else []
            page = views.Views(conn).jobs(rows[: query.limit])
        return Status(batch=batch, counts=counts, jobs=page, next_cursor=page[-1].id if len(rows) > len(page) else None)

    def attempts(self, job: str) -> list[Attempt]:
        with self.database.read() as conn:
            return views.attempts(queries.attempt_rows(conn, _job(conn, job).id))

    def log(self, job: str, cursor: int = 0) -> LogPage:
        with self.database.read() as conn:
            row = _job(conn, job)
            source, preface = row.id, ""
            if row.cached and not row.attempt:
                source = queries.engine_rows(conn, [row.verification_id])[row.verification_id].built_by
                preface = f"[trtfarm] Nothing was built: the engine is that of {ids.show('job', source)}.\n"
            elif row.error and not row.attempt:
                preface = f"[trtfarm] {row.error}\n"
            parts = queries.log_rows(conn, source, cursor, _LOG_ROWS)
        more = len(parts) == _LOG_ROWS
        text = ("" if cursor else preface) + "".join(part.text for part in parts)
        done = not more and row.state not in IN_FLIGHT
        return LogPage(text=text, cursor=parts[-1].id if parts else cursor, more=more, done=done)

    def report(self, ref: str | None = None, *, limit: int = 1000) -> Report:
        failed = jobs.c.state.in_((State.UNSUPPORTED, State.FAILED))
        warned = select(engines.c.id).where(engines.c.id == jobs.c.engine_id)
        warned = warned.where(func.json_array_length(engines.c.warnings) > 0)
        noted = select(diagnostics.c.job_id).where(diagnostics.c.job_id == jobs.c.id).correlate(jobs)
        with self.database.read() as conn:
            batch, scope = _scope(conn, ref)
            if ref is None:
                which = [failed, queries.in_latest_batch_of_name()]
            else:
                which = (
                    [scope]
                    if ids.match("job", ref) is not None
                    else [scope, or_(failed, warned.exists(), noted.exists())]
                )
            operators = views.blockers(queries.blocking_operators(conn, *which))
            shown = views.Views(conn).jobs(queries.job_rows(conn, *which, limit=limit))
        return Report(batch=batch, operators=operators, jobs=sorted(shown, key=lambda job: job.name))

    def cancel(self, ref: str, *, by: Caller | None = None) -> list[str]:
        return self._change(ref, control.cancel, by or Caller.local())

    def retry(self, ref: str, *, by: Caller | None = None) -> list[str]:
        if ids.match("job", ref) is not None:
            with self.database.read() as conn:
                if _job(conn, ref).recipe_id is None:
                    raise Conflict(f"the files of {ref} could not be stored. Mend them, and submit the model again")
        return self._change(ref, control.retry, by or Caller.local())

    def engines(self, query: EngineQuery) -> Engines:
        filters = [names.c.name.icontains(query.name, autoescape=True)] if query.name else []
        if query.cursor:
            filters.append(names.c.name > query.cursor)
        with self.database.snapshot() as conn:
            found = queries.serving_names(conn, *filters, limit=query.limit + 1)
            served = views.Views(conn).served_engines(found[: query.limit])
        served = [engine for engine in served if not query.toolchain or matches(query.toolchain, engine.toolchain)]
        served.sort(key=lambda engine: (engine.name, engine.toolchain, engine.platform, engine.gpu_arch))
        return Engines(engines=served, next_cursor=found[query.limit - 1] if len(found) > query.limit else None)

    def find_engine(
        self, ref: str, *, toolchain: str | None = None, gpu_arch: str | None = None, platform: str | None = None
    ) -> Engine:
        with self.database.snapshot() as conn:
            return views.Views(conn).engine(serving.find(conn, ref, toolchain, gpu_arch, platform))

    def workers(self) -> Workers:
        with self.database.read() as conn:
            return views.Views(conn).workers()

    def _change(self, ref: str, change: Callable[..., list[int]], by: Caller) -> list[str]:
        with self.database.write() as conn:
            scope = _scope(conn, ref)[1]
            if by.names:
                by.require_names(conn.scalars(select(jobs.c.name).where(scope)).all())
            changed = change(conn, by.name, scope)
        self.announce()
        return [ids.show("job", job_id) for job_id in sorted(changed)]


def _scope(conn: Connection, ref: str | None) -> tuple[str | None, ColumnElement[bool]]:
    """The batch that an id belongs to, and the jobs that it stands for."""
    if ref is None:
        return None, true()
    kind, number = ids.parse_batch_or_job(ref)
    if kind == "batch":
        if queries.batch_row(conn, number) is None:
            raise NotFound(f"there is no {ids.show(kind, number)}")
        return ids.show(kind, number), jobs.c.batch_id == number
    job = _job(conn, ref)
    return ids.show("batch", job.batch_id), jobs.c.id == job.id


def _job(conn: Connection, ref: str) -> AnyRow:
    job_id = ids.parse("job", ref)
    for row in queries.job_rows(conn, jobs.c.id == job_id, limit=1):
        return row
    raise NotFound(f"there is no {ids.show('job', job_id)}")
