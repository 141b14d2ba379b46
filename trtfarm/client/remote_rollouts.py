"""Releases and rollouts, through a server."""

from trtfarm.client.connection import Connection
from trtfarm.client.requests import EventQuery, Submission
from trtfarm.client.results import Status
from trtfarm.client.rollout_types import Events, History, Protections, RebuildRequest, Rollout, Rollouts, Switch
from trtfarm.core import ids


class RemoteRollouts:
    _server: Connection

    def history(self, name: str) -> History:
        return self._server.get(History, "/names/history", name=name)

    def release(
        self, name: str, revision: int, *, build: bool = False, allow_breaking: bool = False, reason: str | None = None
    ) -> History:
        how = {"build": build, "allow_breaking": allow_breaking, "reason": reason}
        return self._server.post(History, "/names/release", None, name=name, revision=revision, **how)

    def retire(self, name: str, *, undo: bool = False, reason: str | None = None) -> History:
        return self._server.post(History, "/names/retire", name=name, undo=undo, reason=reason)

    def protections(self) -> Protections:
        return self._server.get(Protections, "/names/protected")

    def protect(self, pattern: str, *, undo: bool = False) -> Protections:
        return self._server.post(Protections, "/names/protect", pattern=pattern, undo=undo)

    def events(self, query: EventQuery) -> Events:
        return self._server.get(Events, "/events", **query.model_dump())

    def rebuild(self, request: RebuildRequest) -> Rollout:
        return self._server.post(Rollout, "/rollouts/plan" if request.dry_run else "/rollouts", request)

    def rollouts(self, *, limit: int = 100, cursor: str | None = None) -> Rollouts:
        return self._server.get(Rollouts, "/rollouts", limit=limit, cursor=cursor)

    def rollout(self, ref: str, *, limit: int | None = None) -> Rollout:
        return self._server.get(Rollout, _path(ref), limit=limit)

    def continue_rollout(self, ref: str) -> Rollout:
        return self._server.post(Rollout, f"{_path(ref)}/continue")

    def abort_rollout(self, ref: str) -> Rollout:
        return self._server.post(Rollout, f"{_path(ref)}/abort")

    def promote(self, ref: str, *, force: bool = False) -> Switch:
        return self._server.post(Switch, f"{_path(ref)}/promote", force=force)

    def rollback(self, ref: str) -> Switch:
        return self._server.post(Switch, f"{_path(ref)}/rollback")

    def repair(self, ref: str, submission: Submission) -> Status:
        return self._server.post(Status, f"{_path(ref)}/repairs", submission)


def _path(ref: str) -> str:
    return f"/rollouts/{ids.show('rollout', ids.parse('rollout', ref))}"
