"""A job's transitions while a worker has it. Each is one conditional UPDATE, fenced by the attempt's number."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from sqlalchemy import ColumnElement, Connection, and_, bindparam, exc, or_, select, update

from trtfarm.db import dispatch, settle
from trtfarm.db.database import Database
from trtfarm.db.schema.engines import engines
from trtfarm.db.schema.jobs import QUEUED, RUNNING, attempts, diagnostics, jobs, logs
from trtfarm.db.schema.recipes import models, recipes
from trtfarm.db.sql import AnyRow, now
from trtfarm.diagnostics import Diagnostic
from trtfarm.states import Failure, State

MAX_CRASHES = 3
MAX_LOSSES = 10
BACKOFF_SECONDS = 1.0


@dataclass(frozen=True)
class Lease:
    job_id: int
    attempt: int


class LeaseLost(Exception):
    """The job was cancelled, or has changed hands."""


@dataclass(frozen=True)
class Claim:
    """A lease, with all that its build needs to know."""

    lease: Lease
    name: str
    options: dict[str, Any]
    gpu_arch: str
    force: bool
    model_digest: str
    model_bytes: int


def claim(database: Database, job_id: int, queue: str, worker_id: int, host: str, seconds: float) -> Claim | None:
    """Take a job. None where there is nothing to build: a second message, a cancelled job, a key built meanwhile."""
    try:
        with database.write() as conn:
            job = conn.execute(_CLAIM, {"job": job_id, "line": queue, "worker": worker_id, "seconds": seconds}).first()
            if job is None:
                dispatch.unpublish(conn, [job_id])
                return None
            # Asked only now: while this job is the one that runs its key, no other can commit an engine for it.
            digest, size, engine_id = conn.execute(_CLAIMED, {"job": job_id}).one()
            lease = Lease(job_id, job.attempt)
            if engine_id is not None:
                _release(conn, lease, state=State.QUEUED, attempt=job.attempt - 1, started_at=None)
                settle.record_successes(conn, settle.answer_from_store(conn, jobs.c.id == job_id))
                return None
            conn.execute(
                attempts.insert(), {"job_id": job_id, "number": job.attempt, "worker_id": worker_id, "host": host}
            )
            return Claim(lease, job.name, job.options, job.gpu_arch, job.force, digest, size)
    except exc.IntegrityError:  # Another job with this key was claimed in the same instant.
        with database.write() as conn:
            dispatch.unpublish(conn, [job_id])
        return None


def renew(conn: Connection, held: Collection[Lease], seconds: float) -> None:
    if held:
        conn.execute(update(jobs).where(_held(*held)).values(lease_until=now() + seconds))


def lost(conn: Connection, held: Collection[Lease]) -> set[Lease]:
    """Those of these leases whose jobs were cancelled or given to another worker."""
    if not held:
        return set()
    return set(held) - {Lease(*row) for row in conn.execute(select(jobs.c.id, jobs.c.attempt).where(_held(*held)))}


def report(conn: Connection, lease: Lease, log: str, phase: str | None = None) -> None:
    """Add to an attempt's log, which stays its own even after the lease has gone, and show its phase."""
    if phase is not None:
        conn.execute(update(jobs).where(_held(lease)).values(phase=phase))
    if log:
        conn.execute(logs.insert(), {"job_id": lease.job_id, "attempt": lease.attempt, "text": log})


def succeed(conn: Connection, lease: Lease, engine: Mapping[str, Any]) -> None:
    """Link a stored engine (its columns of `engines`, less what the job knows) unless the job has changed hands."""
    job = conn.execute(select(jobs).where(_held(lease)).with_for_update(key_share=True)).first()
    if job is None:
        raise LeaseLost(lease)
    current = and_(engines.c.build_key == job.build_key, engines.c.is_current)
    if job.staged:
        is_current = conn.scalar(select(engines.c.id).where(current)) is None
    else:
        is_current = True
        conn.execute(update(engines).where(current).values(is_current=False))
    known = {name: job._mapping[name] for name in ("build_key", "toolchain", "platform", "gpu_arch", "verify_key")}
    row = {**engine, **known, "is_current": is_current, "built_by": job.id}
    engine_id = conn.execute(engines.insert().returning(engines.c.id), row).scalar_one()
    _release(conn, lease, state=State.SUCCEEDED, engine_id=engine_id, failure=None, error=None, finished_at=now())
    end_attempt(conn, lease, "succeeded")
    settle.record_successes(conn, [job.id, *settle.answer_from_store(conn, jobs.c.build_key == job.build_key)])


def fail(
    conn: Connection,
    lease: Lease,
    failure: Failure,
    error: str,
    problems: Sequence[Diagnostic] = (),
    *,
    state: State = State.FAILED,
    unchecked: int = 0,
) -> None:
    """End a job for good. Where the model is at fault, so end the jobs that waited for the same build."""
    result = {"state": state, "failure": failure, "error": error, "unchecked": unchecked, "finished_at": now()}
    job = _release(conn, lease, **result)
    end_attempt(conn, lease, failure, error)
    job_ids = [job.id]
    if failure is Failure.MODEL:
        same = and_(jobs.c.build_key == job.build_key, jobs.c.verify_key.is_not_distinct_from(job.verify_key))
        job_ids += conn.scalars(update(jobs).where(QUEUED, same).values(result).returning(jobs.c.id))
    if problems:
        rows = [{"number": number, **asdict(problem)} for number, problem in enumerate(problems)]
        conn.execute(diagnostics.insert(), [{"job_id": job_id, **row} for job_id in job_ids for row in rows])


def try_again(conn: Connection, lease: Lease, failure: Failure, error: str) -> State:
    """Queue a job again after a pause, or fail it once it has used up its attempts."""
    blameless = failure in (Failure.LOST, Failure.GPU)
    counter, limit = (jobs.c.losses, MAX_LOSSES) if blameless else (jobs.c.crashes, MAX_CRASHES)
    used = conn.scalar(update(jobs).where(_held(lease)).values({counter: counter + 1}).returning(counter))
    if used is None:
        raise LeaseLost(lease)
    if used >= limit:
        fail(conn, lease, failure, error)
        return State.FAILED
    pause = 0 if blameless else BACKOFF_SECONDS * 2 ** (used - 1)
    _release(conn, lease, state=State.QUEUED, failure=failure, error=error, not_before=now() + pause)
    end_attempt(conn, lease, failure, error)
    return State.QUEUED


def hand_back(conn: Connection, lease: Lease, reason: str) -> None:
    """Queue a job again at no cost to it."""
    _release(conn, lease, state=State.QUEUED, excused=jobs.c.excused + 1)
    end_attempt(conn, lease, "handed-back", reason)


def requeue_expired(database: Database) -> list[Lease]:
    """Take their jobs from workers that have gone silent."""
    expired = select(jobs.c.id, jobs.c.attempt, jobs.c.worker_id).where(RUNNING, jobs.c.lease_until < now())
    with database.read() as conn:
        if conn.execute(expired.limit(1)).first() is None:
            return []
    with database.write() as conn:
        rows = conn.execute(expired.with_for_update(skip_locked=True, key_share=True)).all()
        for job_id, attempt, worker_id in rows:
            try_again(conn, Lease(job_id, attempt), Failure.LOST, f"worker-{worker_id} went silent during the build")
    return [Lease(row.id, row.attempt) for row in rows]


def end_attempt(conn: Connection, lease: Lease, outcome: str, error: str | None = None) -> None:
    conn.execute(_END_ATTEMPT, {"job": lease.job_id, "attempt": lease.attempt, "outcome": outcome, "error": error})


def _held(*held: Lease) -> ColumnElement[bool]:
    return and_(RUNNING, or_(*(and_(jobs.c.id == one.job_id, jobs.c.attempt == one.attempt) for one in held)))


def _release(conn: Connection, lease: Lease, **values: object) -> AnyRow:
    statement = update(jobs).where(_held(lease)).values(lease_until=None, phase=None, **values)
    job = conn.execute(statement.returning(jobs.c.id, jobs.c.build_key, jobs.c.verify_key)).first()
    if job is None:
        raise LeaseLost(lease)
    return job


_CLAIM = (
    update(jobs)
    .where(jobs.c.id == bindparam("job"), jobs.c.queue == bindparam("line"), dispatch.CLAIMABLE)
    .values(
        state=State.RUNNING,
        attempt=jobs.c.attempt + 1,
        worker_id=bindparam("worker"),
        lease_until=now() + bindparam("seconds"),
        phase="starting",
        published_at=None,
        started_at=now(),
    )
    .returning(jobs.c.attempt, jobs.c.name, jobs.c.options, jobs.c.gpu_arch, jobs.c.force)
)
_CLAIMED = (
    select(models.c.digest, models.c.bytes, settle.answering_engine().scalar_subquery())
    .select_from(jobs.join(recipes).join(models))
    .where(jobs.c.id == bindparam("job"))
)
_END_ATTEMPT = (
    update(attempts)
    .where(attempts.c.job_id == bindparam("job"), attempts.c.number == bindparam("attempt"))
    .where(attempts.c.finished_at.is_(None))
    .values(finished_at=now())
)
