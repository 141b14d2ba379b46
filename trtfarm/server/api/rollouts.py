"""Names and their releases, and rollouts."""

from typing import Annotated

from fastapi import Path, Query

from trtfarm.client.requests import Submission
from trtfarm.client.results import Status
from trtfarm.client.rollout_types import History, Protections, RebuildRequest, Rollout, Rollouts, Switch
from trtfarm.server.access import ADMIN, READ, RELEASE, SUBMIT, Farm, Who
from trtfarm.server.api.common import Cursor, Limit, router

name_routes, rollout_routes = router("names"), router("rollouts")

# A name may hold slashes, so it is never part of a path.
Name = Annotated[str, Query(max_length=1000, description="A model's name.")]
Reason = Annotated[str | None, Query(max_length=1000, description="Why, for the name's history.")]
RolloutId = Annotated[str, Path(description="A rollout's id.", examples=["rollout-1"])]


@name_routes.get("/names/history", dependencies=READ)
def get_history(farm: Farm, name: Name) -> History:
    """A name's revisions, and who has switched it."""
    return farm.history(name)


@name_routes.post("/names/release", dependencies=RELEASE)
def release(
    farm: Farm,
    caller: Who,
    name: Name,
    revision: Annotated[int, Query(ge=0, lt=2**31)],
    build: bool = False,
    allow_breaking: bool = False,
    reason: Reason = None,
) -> History:
    """Serve a revision that has built. With `build`, it is first built for the current toolchain if need be."""
    return farm.release(name, revision, build=build, allow_breaking=allow_breaking, reason=reason, by=caller)


@name_routes.post("/names/retire", dependencies=RELEASE)
def retire(farm: Farm, caller: Who, name: Name, undo: bool = False, reason: Reason = None) -> History:
    """Take a name out of rollouts and exports or, with `undo`, bring it back."""
    return farm.retire(name, undo=undo, reason=reason, by=caller)


@name_routes.get("/names/protected", dependencies=READ)
def list_protections(farm: Farm) -> Protections:
    """The globs of the names that are protected."""
    return farm.protections()


@name_routes.post("/names/protect", dependencies=ADMIN)
def protect(farm: Farm, caller: Who, pattern: Name, undo: bool = False) -> Protections:
    """Hold each revision of the names that match, where it would break their callers."""
    return farm.protect(pattern, undo=undo, by=caller)


@rollout_routes.post("/rollouts", dependencies=ADMIN)
def rebuild(farm: Farm, caller: Who, request: RebuildRequest) -> Rollout:
    """Start the rollout to a toolchain, or resume the one that is open."""
    return farm.rebuild(request, by=caller)


@rollout_routes.post("/rollouts/plan", dependencies=SUBMIT)
def plan_rollout(farm: Farm, caller: Who, request: RebuildRequest) -> Rollout:
    """A dry run, whatever `dry_run` says: what a rollout would build. Nothing changes."""
    return farm.rebuild(request.model_copy(update={"dry_run": True}), by=caller)


@rollout_routes.get("/rollouts", dependencies=READ)
def list_rollouts(farm: Farm, limit: Limit = 20, cursor: Cursor = None) -> Rollouts:
    """Rollouts, newest first."""
    return farm.rollouts(limit=limit, cursor=cursor)


@rollout_routes.get("/rollouts/{rollout}", dependencies=READ)
def get_rollout(
    farm: Farm,
    rollout: RolloutId,
    limit: Annotated[int | None, Query(ge=0, lt=2**31, description="How many names to list. Default: all.")] = None,
) -> Rollout:
    """Each name's verdict and what changed, the worst first."""
    return farm.rollout(rollout, limit=limit)


@rollout_routes.post("/rollouts/{rollout}/repairs", dependencies=SUBMIT, status_code=201)
def repair(farm: Farm, caller: Who, rollout: RolloutId, submission: Submission) -> Status:
    """Give regressed names a recipe for the new toolchain alone."""
    return farm.repair(rollout, submission, by=caller)


@rollout_routes.post("/rollouts/{rollout}/continue", dependencies=ADMIN)
def continue_rollout(farm: Farm, caller: Who, rollout: RolloutId) -> Rollout:
    """Go on past a canary's regression, and try again whatever was lost or cancelled."""
    return farm.continue_rollout(rollout, by=caller)


@rollout_routes.post("/rollouts/{rollout}/abort", dependencies=ADMIN)
def abort_rollout(farm: Farm, caller: Who, rollout: RolloutId) -> Rollout:
    """Cancel its jobs, and close it."""
    return farm.abort_rollout(rollout, by=caller)


@rollout_routes.post("/rollouts/{rollout}/promote", dependencies=ADMIN)
def promote(farm: Farm, caller: Who, rollout: RolloutId, force: bool = False) -> Switch:
    """Make its toolchain the current one. Without `force`, it is refused while a name is pending or has regressed."""
    return farm.promote(rollout, force=force, by=caller)


@rollout_routes.post("/rollouts/{rollout}/rollback", dependencies=ADMIN)
def rollback(farm: Farm, caller: Who, rollout: RolloutId) -> Switch:
    """Switch back to the toolchain before it, with no build."""
    return farm.rollback(rollout, by=caller)
