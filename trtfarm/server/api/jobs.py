"""Batches, jobs, logs, reports and workers."""

from collections.abc import AsyncIterator
from typing import Annotated

import anyio
from fastapi import Header, Query
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse
from pydantic import AwareDatetime

from trtfarm.client.requests import MAX_LIMIT, EventQuery, JobQuery, Submission
from trtfarm.client.results import Job, LogPage, Report, Status, Workers
from trtfarm.client.rollout_types import Events
from trtfarm.client.wire import Attempts, Batch, Batches, Changed
from trtfarm.core import ids
from trtfarm.core.states import State
from trtfarm.options import InputError
from trtfarm.server import batches
from trtfarm.server.access import READ, SUBMIT, Farm, Who
from trtfarm.server.api.common import BatchId, Cursor, JobId, Limit, LogCursor, Ref, Search, router

_FOLLOW_SECONDS = 0.3

batch_routes, job_routes, fleet_routes = router("batches"), router("jobs"), router("fleet")


@batch_routes.post("/batches", dependencies=SUBMIT, status_code=201)
def create_batch(
    farm: Farm,
    caller: Who,
    submission: Submission,
    idempotency_key: Annotated[str | None, Header(max_length=200, description="As in the body.")] = None,
) -> Batch:
    """Queue models whose files the farm holds. The same request under the same key gives the same batch."""
    if idempotency_key:
        if submission.idempotency_key not in (None, idempotency_key):
            raise InputError("the header and the body give different idempotency keys")
        submission = submission.model_copy(update={"idempotency_key": idempotency_key})
    return batches.one(farm.database, farm.create_batch(submission, by=caller))


@batch_routes.get("/batches", dependencies=READ)
def list_batches(farm: Farm, limit: Limit = 100, cursor: Cursor = None) -> Batches:
    """Batches, newest first."""
    return batches.page(farm.database, limit, cursor)


@batch_routes.get("/batches/{batch}", dependencies=READ)
def get_batch(farm: Farm, batch: BatchId) -> Batch:
    """A batch, with how many of its jobs are in each state."""
    return batches.one(farm.database, batch)


@batch_routes.post("/batches/{batch}/cancel", dependencies=SUBMIT)
def cancel_batch(farm: Farm, caller: Who, batch: BatchId) -> Changed:
    """Stop the jobs of a batch that have not ended."""
    return Changed(jobs=farm.cancel(ids.show("batch", ids.parse("batch", batch)), by=caller))


@batch_routes.post("/batches/{batch}/retry", dependencies=SUBMIT)
def retry_batch(farm: Farm, caller: Who, batch: BatchId) -> Changed:
    """Queue again the jobs of a batch that gave no engine."""
    return Changed(jobs=farm.retry(ids.show("batch", ids.parse("batch", batch)), by=caller))


@job_routes.get("/jobs", dependencies=READ)
def list_jobs(
    farm: Farm,
    state: Annotated[list[State], Query(default_factory=list, description="Repeat it for several.")],
    ref: Ref = None,
    name: Search = None,
    finished_since: AwareDatetime | None = None,
    limit: Annotated[int, Query(ge=0, le=MAX_LIMIT)] = 100,
    cursor: Cursor = None,
) -> Status:
    """Jobs, newest first, as `trtfarm status --json` gives them."""
    query = JobQuery(ref=ref, states=tuple(state), name=name, finished_since=finished_since, limit=limit, cursor=cursor)
    return farm.status(query)


@job_routes.get("/jobs/{job}", dependencies=READ)
def get_job(farm: Farm, job: JobId) -> Job:
    """A job, with its engine or its diagnostics."""
    return farm.status(JobQuery(ref=_job(job), limit=1)).jobs[0]


@job_routes.get("/jobs/{job}/attempts", dependencies=READ)
def list_attempts(farm: Farm, job: JobId) -> Attempts:
    """Where and when each attempt ran, and how it ended."""
    return Attempts(attempts=farm.attempts(job))


@job_routes.get("/jobs/{job}/log", dependencies=READ)
def get_log(farm: Farm, job: JobId, cursor: LogCursor = 0) -> LogPage:
    """The next piece of a job's log."""
    return farm.log(job, cursor)


@job_routes.get(
    "/jobs/{job}/log/follow",
    dependencies=READ,
    response_class=StreamingResponse,
    responses={200: {"content": {"text/plain": {}}}},
)
def follow_log(farm: Farm, job: JobId) -> StreamingResponse:
    """The whole log as plain text, sent as it is written, until the job ends."""

    async def pieces(page: LogPage) -> AsyncIterator[str]:
        yield page.text
        while not page.done:
            await anyio.sleep(0 if page.more else _FOLLOW_SECONDS)
            page = await run_in_threadpool(farm.log, job, page.cursor)
            yield page.text

    return StreamingResponse(pieces(farm.log(job)), media_type="text/plain", headers={"X-Accel-Buffering": "no"})


@job_routes.post("/jobs/{job}/cancel", dependencies=SUBMIT)
def cancel_job(farm: Farm, caller: Who, job: JobId) -> Changed:
    """Stop a job, unless it has ended."""
    return Changed(jobs=farm.cancel(_job(job), by=caller))


@job_routes.post("/jobs/{job}/retry", dependencies=SUBMIT)
def retry_job(farm: Farm, caller: Who, job: JobId) -> Changed:
    """Queue a job again, if it gave no engine."""
    return Changed(jobs=farm.retry(_job(job), by=caller))


@fleet_routes.get("/report", dependencies=READ)
def get_report(farm: Farm, ref: Ref = None, limit: Limit = 100) -> Report:
    """What did not convert, with operators ranked by the models that they block."""
    return farm.report(ref, limit=limit)


@fleet_routes.get("/events", dependencies=READ)
def list_events(farm: Farm, query: Annotated[EventQuery, Query()]) -> Events:
    """What has happened, oldest first. Give the `cursor` of one answer as the next `after`, and none is missed."""
    return farm.events(query)


@fleet_routes.get("/workers", dependencies=READ)
def list_workers(farm: Farm) -> Workers:
    """Workers, with their GPUs and what they are building."""
    return farm.workers()


def _job(text: str) -> str:
    """The backend would take a batch's id too."""
    return ids.show("job", ids.parse("job", text))
