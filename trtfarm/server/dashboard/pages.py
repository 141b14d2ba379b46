"""The pages about the fleet, batches, jobs, operators and engines."""

from collections import defaultdict
from typing import Annotated, Literal

from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse
from pydantic import BeforeValidator

from trtfarm.client.requests import EngineQuery, JobQuery
from trtfarm.client.results import LogPage, ServedEngine
from trtfarm.core import ids
from trtfarm.core.diagnostics import grouped
from trtfarm.core.errors import NotFound
from trtfarm.core.states import IN_FLIGHT, State
from trtfarm.db import overview
from trtfarm.db.releases import ledger
from trtfarm.server import batches, downloads
from trtfarm.server.access import OWN_FORM, SUBMIT, Farm, Who
from trtfarm.server.api.common import Cursor, LogCursor, Search
from trtfarm.server.dashboard import charts, reference
from trtfarm.server.dashboard.rendering import ASSETS, render

ROWS = 50
_SPANS = {"15m": 900, "1h": 3600, "6h": 21600, "24h": 86400, "7d": 604800}
_OPERATORS = 200
_PATHS: dict[ids.Kind, str] = {"job": "jobs", "batch": "batches", "rollout": "rollouts"}

router = APIRouter(include_in_schema=False)

OneState = Annotated[State | None, BeforeValidator(lambda text: text or None)]


@router.get("/")
def fleet_page(request: Request, farm: Farm, span: Literal["15m", "1h", "6h", "24h", "7d"] = "1h") -> Response:
    running = farm.status(JobQuery(states=(State.RUNNING,), limit=ROWS))
    with farm.database.read() as conn:
        queues, rollouts = overview.queues(conn), overview.open_rollouts(conn)
        steps = overview.timeline(conn, _SPANS[span], sum(running.counts.get(state, 0) for state in IN_FLIGHT))
    return render(
        request,
        "fleet.html",
        running=running,
        queues=queues,
        rollouts={ids.show("rollout", row.id): row for row in rollouts},
        fleet=farm.workers(),
        batches=batches.page(farm.database, 6).batches,
        history=charts.History(steps, _SPANS[span]),
        span=span,
        spans=_SPANS,
    )


@router.get("/batches")
def batches_page(request: Request, farm: Farm, cursor: Cursor = None) -> Response:
    return render(request, "batches.html", page=batches.page(farm.database, ROWS, cursor))


@router.get("/batches/{ref}")
def batch_page(
    request: Request, farm: Farm, ref: str, q: Search = None, state: OneState = None, cursor: Cursor = None
) -> Response:
    batch = batches.one(farm.database, ref)
    status = farm.status(JobQuery(ref=batch.id, states=(state,) if state else (), name=q, limit=ROWS, cursor=cursor))
    operators = farm.report(batch.id, limit=0).operators if not status.ok else []
    return render(request, "batch.html", batch=batch, status=status, operators=operators)


@router.get("/jobs")
def jobs_page(
    request: Request, farm: Farm, q: Search = None, state: OneState = None, cursor: Cursor = None
) -> Response:
    for kind, path in _PATHS.items():
        if q and (number := ids.match(kind, q)) is not None:
            return RedirectResponse(f"/{path}/{kind}-{number}", 303)
    status = farm.status(JobQuery(states=(state,) if state else (), name=q and q.strip(), limit=ROWS, cursor=cursor))
    return render(request, "jobs.html", status=status)


@router.get("/jobs/{ref}")
def job_page(request: Request, farm: Farm, ref: str) -> Response:
    job = farm.status(JobQuery(ref=ids.show("job", ids.parse("job", ref)), limit=1)).jobs[0]
    problems = grouped(job.diagnostics)
    return render(request, "job.html", job=job, problems=problems, attempts=farm.attempts(ref), log=farm.log(ref))


@router.get("/jobs/{ref}/log")
def more_log(farm: Farm, ref: str, cursor: LogCursor = 0) -> LogPage:
    return farm.log(ref, cursor)


@router.get("/download/{digest}")
def download(request: Request, farm: Farm, digest: str, name: Search = None) -> Response:
    return downloads.send(request, farm.database, digest, name or "engine")


@router.post("/batches/{ref}/{action}", dependencies=SUBMIT + OWN_FORM)
@router.post("/jobs/{ref}/{action}", dependencies=SUBMIT + OWN_FORM)
def change_jobs(farm: Farm, caller: Who, ref: str, action: Literal["cancel", "retry"]) -> Response:
    (farm.cancel if action == "cancel" else farm.retry)(ref, by=caller)
    return RedirectResponse(f"/{'batches' if ids.match('job', ref) is None else 'jobs'}/{ref.strip()}", 303)


@router.get("/operators")
def operators_page(request: Request, farm: Farm) -> Response:
    operators = farm.report(limit=0).operators
    return render(request, "operators.html", operators=operators[:_OPERATORS], total=len(operators))


@router.get("/engines")
def engines_page(request: Request, farm: Farm, q: Search = None, cursor: Cursor = None) -> Response:
    page = farm.engines(EngineQuery(name=q and q.strip(), limit=ROWS, cursor=cursor))
    grid: dict[str, dict[tuple[str, str], list[ServedEngine]]] = defaultdict(lambda: defaultdict(list))
    for engine in page.engines:
        grid[engine.name][engine.platform, engine.toolchain].append(engine)
    with farm.database.read() as conn:
        current = ledger.current_toolchains(conn)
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
