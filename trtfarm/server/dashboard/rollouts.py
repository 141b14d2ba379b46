"""The pages about rollouts, and about one name's revisions."""

from collections import defaultdict
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import RedirectResponse

from trtfarm.api.base import Verb
from trtfarm.api.fields import MAX_LIMIT, Cursor, Name
from trtfarm.api.names import GetHistory
from trtfarm.api.rollouts import (
    AbortRollout,
    Change,
    ContinueRollout,
    GetRollout,
    ListRollouts,
    Promote,
    Rollback,
    Rollout,
    Switch,
)
from trtfarm.core.diagnostics import grouped
from trtfarm.core.states import RolloutVerdict
from trtfarm.server.access import ADMIN, OWN_FORM, Farm
from trtfarm.server.dashboard.rendering import render

router = APIRouter(include_in_schema=False)

Action = Literal["continue", "abort", "promote", "force-promote", "rollback"]


@router.get("/rollouts")
def rollouts_page(request: Request, farm: Farm, cursor: Cursor = None) -> Response:
    return render(request, "rollouts.html", page=farm.ask(ListRollouts(limit=10, cursor=cursor)))


@router.get("/rollouts/{ref}")
def rollout_page(
    request: Request, farm: Farm, ref: str, limit: Annotated[int, Query(ge=1, le=MAX_LIMIT)] = 100
) -> Response:
    rollout = farm.ask(GetRollout(rollout=ref, limit=limit))
    more = min(limit * 5, MAX_LIMIT)
    return render(request, "rollout.html", rollout=rollout, causes=_regressions(rollout), grouped=grouped, more=more)


@router.post("/rollouts/{ref}/{action}", dependencies=ADMIN + OWN_FORM)
def change_rollout(request: Request, farm: Farm, ref: str, action: Action) -> Response:
    steps: dict[Action, Verb[Any]] = {
        "continue": ContinueRollout(rollout=ref),
        "abort": AbortRollout(rollout=ref),
        "promote": Promote(rollout=ref),
        "force-promote": Promote(rollout=ref, force=True),
        "rollback": Rollback(rollout=ref),
    }
    rollout = farm.ask(steps[action])
    if isinstance(rollout, Switch) and (rollout.without_engine or rollout.newer):
        return render(request, "switched.html", rollout=rollout)
    return RedirectResponse(f"/rollouts/{rollout.rollout}", 303)


@router.get("/engines/history")
def history_page(request: Request, farm: Farm, name: Name) -> Response:
    return render(request, "history.html", history=farm.ask(GetHistory(name=name)))


def _regressions(rollout: Rollout) -> list[tuple[str | None, list[tuple[str, Change]]]]:
    """By cause, the most common first."""
    causes = defaultdict(list)
    for model in rollout.models:
        for change in model.changes:
            if change.verdict is RolloutVerdict.REGRESSED:
                causes[change.cause].append((model.name, change))
    return sorted(causes.items(), key=lambda cause: -len(cause[1]))
