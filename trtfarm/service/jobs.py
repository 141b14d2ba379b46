"""Jobs: their status, logs and reports, and cancelling and retrying them."""

from collections.abc import Callable

from sqlalchemy import ColumnElement, Connection, func, or_, select, true

from trtfarm.api import jobs as api
from trtfarm.core import ids
from trtfarm.core.errors import Conflict, NotFound
from trtfarm.core.states import IN_FLIGHT, State
from trtfarm.db import queries
from trtfarm.db.jobs import cancel_retry
from trtfarm.db.schema.engines import engines
from trtfarm.db.schema.jobs import diagnostics, jobs
from trtfarm.db.sql import AnyRow
from trtfarm.service import views
from trtfarm.service.base import Service, answers

_LOG_ROWS = 200


@answers
def status(farm: Service, asked: api.ListJobs) -> api.Status:
    filters: list[ColumnElement[bool]] = []
    if asked.state:
        filters.append(jobs.c.state.in_(asked.state))
    if asked.name:
        filters.append(jobs.c.name.icontains(asked.name, autoescape=True))
    if asked.finished_since:
        filters.append(jobs.c.finished_at >= asked.finished_since.timestamp())
    if asked.cursor:
        filters.append(jobs.c.id < ids.parse("job", asked.cursor))
    with farm.database.read() as conn:
        batch, scope = _scope(conn, asked.ref)
        # Counted first: if the counts say that all is done, the rows that follow are final.
        counts = {State(state): count for state, count in queries.state_counts(conn, scope).items()}
        rows = queries.job_rows(conn, scope, *filters, limit=asked.limit + 1) if asked.limit else []
        page = views.Views(conn).jobs(rows[: asked.limit])
    return api.Status(batch=batch, counts=counts, jobs=page, next_cursor=page[-1].id if len(rows) > len(page) else None)


@answers
def one(farm: Service, asked: api.GetJob) -> api.Job:
    with farm.database.read() as conn:
        return views.Views(conn).jobs([job_row(conn, asked.job)])[0]


@answers
def attempts(farm: Service, asked: api.ListAttempts) -> api.Attempts:
    with farm.database.read() as conn:
        return api.Attempts(attempts=views.attempts(queries.attempt_rows(conn, job_row(conn, asked.job).id)))


@answers
def log(farm: Service, asked: api.GetLog) -> api.LogPage:
    with farm.database.read() as conn:
        row = job_row(conn, asked.job)
        source, preface = row.id, ""
        if row.cached and not row.attempt:
            source = queries.engine_rows(conn, [row.verification_id])[row.verification_id].built_by
            preface = f"[trtfarm] Nothing was built: the engine is that of {ids.show('job', source)}.\n"
        elif row.error and not row.attempt:
            preface = f"[trtfarm] {row.error}\n"
        parts = queries.log_rows(conn, source, asked.cursor, _LOG_ROWS)
    more = len(parts) == _LOG_ROWS
    text = ("" if asked.cursor else preface) + "".join(part.text for part in parts)
    done = not more and row.state not in IN_FLIGHT
    return api.LogPage(text=text, cursor=parts[-1].id if parts else asked.cursor, more=more, done=done)


@answers
def report(farm: Service, asked: api.GetReport) -> api.Report:
    failed = jobs.c.state.in_((State.UNSUPPORTED, State.FAILED))
    warned = select(engines.c.id).where(engines.c.id == jobs.c.engine_id)
    warned = warned.where(func.json_array_length(engines.c.warnings) > 0)
    noted = select(diagnostics.c.job_id).where(diagnostics.c.job_id == jobs.c.id).correlate(jobs)
    with farm.database.read() as conn:
        batch, scope = _scope(conn, asked.ref)
        if asked.ref is None:
            which = [failed, queries.in_latest_batch_of_name()]
        elif ids.match("job", asked.ref) is None:
            which = [scope, or_(failed, warned.exists(), noted.exists())]
        else:
            which = [scope]
        operators = views.blockers(queries.blocking_operators(conn, *which))
        shown = views.Views(conn).jobs(queries.job_rows(conn, *which, limit=asked.limit))
    return api.Report(batch=batch, operators=operators, jobs=sorted(shown, key=lambda job: job.name))


@answers
def cancel_job(farm: Service, asked: api.CancelJob) -> api.Changed:
    return _change(farm, asked.job, cancel_retry.cancel)


@answers
def cancel_batch(farm: Service, asked: api.CancelBatch) -> api.Changed:
    return _change(farm, asked.batch, cancel_retry.cancel)


@answers
def retry_job(farm: Service, asked: api.RetryJob) -> api.Changed:
    with farm.database.read() as conn:
        if job_row(conn, asked.job).recipe_id is None:
            raise Conflict(f"the files of {asked.job} could not be stored. Mend them, and submit the model again")
    return _change(farm, asked.job, cancel_retry.retry)


@answers
def retry_batch(farm: Service, asked: api.RetryBatch) -> api.Changed:
    return _change(farm, asked.batch, cancel_retry.retry)


def _change(farm: Service, ref: str, change: Callable[..., list[int]]) -> api.Changed:
    with farm.database.write() as conn:
        scope = _scope(conn, ref)[1]
        if farm.caller.names:
            farm.caller.require_names(conn.scalars(select(jobs.c.name).where(scope)).all())
        changed = change(conn, farm.caller.name, scope)
    farm.announce()
    return api.Changed(jobs=[ids.show("job", job_id) for job_id in sorted(changed)])


def _scope(conn: Connection, ref: str | None) -> tuple[str | None, ColumnElement[bool]]:
    """The batch that an id belongs to, and the jobs that it stands for."""
    if ref is None:
        return None, true()
    kind, number = ids.parse_batch_or_job(ref)
    if kind == "batch":
        if queries.batch_row(conn, number) is None:
            raise NotFound(f"there is no {ids.show(kind, number)}")
        return ids.show(kind, number), jobs.c.batch_id == number
    job = job_row(conn, ref)
    return ids.show("batch", job.batch_id), jobs.c.id == job.id


def job_row(conn: Connection, ref: str) -> AnyRow:
    job_id = ids.parse("job", ref)
    for row in queries.job_rows(conn, jobs.c.id == job_id, limit=1):
        return row
    raise NotFound(f"there is no {ids.show('job', job_id)}")
