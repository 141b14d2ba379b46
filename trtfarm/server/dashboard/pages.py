"""The pages about the fleet, batches, jobs, operators and engines."""

from collections import defaultdict
from typing import Annotated, Literal

from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse
from pydantic import BeforeValidator

from trtfarm.api.batches import GetBatch, ListBatches
from trtfarm.api.engines import ListEngines, ServedEngine
from trtfarm.api.fields import BatchId, Cursor, JobId, LogCursor, Search
from trtfarm.api.fleet import ListWorkers
from trtfarm.api.jobs import (
    CancelBatch,
    CancelJob,
    GetJob,
    GetLog,
    GetReport,
    ListAttempts,
    ListJobs,
    LogPage,
    RetryBatch,
    RetryJob,
)
from trtfarm.core import ids
from trtfarm.core.diagnostics import grouped
from trtfarm.core.errors import NotFound
from trtfarm.core.states import IN_FLIGHT, State
from trtfarm.server import downloads
from trtfarm.server.access import OWN_FORM, SUBMIT, Farm
from trtfarm.server.dashboard import charts, reference
from trtfarm.server.dashboard.rendering import ASSETS, render
from trtfarm.service import fleet

ROWS = 50
_SPANS = {"15m": 900, "1h": 3600, "6h": 21600, "24h": 86400, "7d": 604800}
_OPERATORS = 200
_PATHS: dict[ids.Kind, str] = {"job": "jobs", "batch": "batches", "rollout": "rollouts"}

router = APIRouter(include_in_schema=False)

OneState = Annotated[State | None, BeforeValidator(lambda text: text or None)]


@router.get("/")
def fleet_page(request: Request, farm: Farm, span: Literal["15m", "1h", "6h", "24h", "7d"] = "1h") -> Response:
    running = farm.ask(ListJobs(state=(State.RUNNING,), limit=ROWS))
    activity = fleet.activity(farm, _SPANS[span], sum(running.counts.get(state, 0) for state in IN_FLIGHT))
    return render(
        request,
        "fleet.html",
        running=running,
        queues=activity.queues,
        rollouts=activity.open_rollouts,
        fleet=farm.ask(ListWorkers()),
        batches=farm.ask(ListBatches(limit=6)).batches,
        history=charts.History(activity.steps, _SPANS[span]),
        span=span,
        spans=_SPANS,
    )


@router.get("/batches")
def batches_page(request: Request, farm: Farm, cursor: Cursor = None) -> Response:
    return render(request, "batches.html", page=farm.ask(ListBatches(limit=ROWS, cursor=cursor)))


@router.get("/batches/{ref}")
def batch_page(
    request: Request, farm: Farm, ref: str, q: Search = None, state: OneState = None, cursor: Cursor = None
) -> Response:
    batch = farm.ask(GetBatch(batch=ref))
    status = farm.ask(ListJobs(ref=batch.id, state=(state,) if state else (), name=q, limit=ROWS, cursor=cursor))
    operators = farm.ask(GetReport(ref=batch.id, limit=0)).operators if not status.ok else []
    return render(request, "batch.html", batch=batch, status=status, operators=operators)


@router.get("/jobs")
def jobs_page(
    request: Request, farm: Farm, q: Search = None, state: OneState = None, cursor: Cursor = None
) -> Response:
    for kind, path in _PATHS.items():
        if q and (number := ids.match(kind, q)) is not None:
            return RedirectResponse(f"/{path}/{kind}-{number}", 303)
    status = farm.ask(ListJobs(state=(state,) if state else (), name=q and q.strip(), limit=ROWS, cursor=cursor))
    return render(request, "jobs.html", status=status)


@router.get("/jobs/{ref}")
def job_page(request: Request, farm: Farm, ref: str) -> Response:
    job, attempts, log = farm.ask(GetJob(job=ref)), farm.ask(ListAttempts(job=ref)).attempts, farm.ask(GetLog(job=ref))
    return render(request, "job.html", job=job, problems=grouped(job.diagnostics), attempts=attempts, log=log)


@router.get("/jobs/{ref}/log")
def more_log(farm: Farm, ref: str, cursor: LogCursor = 0) -> LogPage:
    return farm.ask(GetLog(job=ref, cursor=cursor))


@router.get("/download/{digest}")
def download(request: Request, farm: Farm, digest: str, name: Search = None) -> Response:
    return downloads.send(request, farm, digest, name or "engine")


@router.post("/batches/{ref}/{action}", dependencies=SUBMIT + OWN_FORM)
def change_batch(farm: Farm, ref: BatchId, action: Literal["cancel", "retry"]) -> Response:
    farm.ask(CancelBatch(batch=ref) if action == "cancel" else RetryBatch(batch=ref))
    return RedirectResponse(f"/batches/{ref}", 303)


@router.post("/jobs/{ref}/{action}", dependencies=SUBMIT + OWN_FORM)
def change_job(farm: Farm, ref: JobId, action: Literal["cancel", "retry"]) -> Response:
    farm.ask(CancelJob(job=ref) if action == "cancel" else RetryJob(job=ref))
    return RedirectResponse(f"/jobs/{ref}", 303)


@router.get("/operators")
def operators_page(request: Request, farm: Farm) -> Response:
    operators = farm.ask(GetReport(limit=0)).operators
    return render(request, "operators.html", operators=operators[:_OPERATORS], total=len(operators))


@router.get("/engines")
def engines_page(request: Request, farm: Farm, q: Search = None, cursor: Cursor = None) -> Response:
    page = farm.ask(ListEngines(name=q and q.strip(), limit=ROWS, cursor=cursor))
    grid: dict[str, dict[tuple[str, str], list[ServedEngine]]] = defaultdict(lambda: defaultdict(list))
    for engine in page.engines:
        grid[engine.name][engine.platform, engine.toolchain].append(engine)
    current = farm.ask(ListWorkers()).current_toolchains
    columns = sorted({*current.items(), *((engine.platform, engine.toolchain) for engine in page.engines)})
    return render(request, "engines.html", page=page, grid=grid, columns=columns, current=current)


@router.get("/docs")
def api_page(request: Request) -> Response:
    return render(request, "api.html", api=reference.Reference(request.app.openapi()))


@router.get("/static/{name}")
async def asset(name: str) -> Response:
    if name not in ASSETS:
        raise NotFound("there is nothing at this address")
    kind = "text/css" if name.endswith(".css") else "text/javascript"
    return Response(ASSETS[name], headers={"Cache-Control": "private, max-age=86400"}, media_type=kind)
