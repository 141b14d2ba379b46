"""The little that `Farm` needs of a farm, whether it reaches the database itself or goes through a server."""

from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, Self

from trtfarm.client.requests import EngineQuery, EventQuery, JobQuery, Submission
from trtfarm.client.results import Attempt, Engine, Engines, LogPage, Report, Status, Workers
from trtfarm.client.rollout_types import Events, History, Protections, RebuildRequest, Rollout, Rollouts, Switch
from trtfarm.client.wire import NewToken, Token, TokenRequest, Tokens
from trtfarm.core.errors import FarmError
from trtfarm.core.settings import Settings

if TYPE_CHECKING:
    from trtfarm.client.direct import Direct


class Backend(Protocol):
    def missing_blobs(self, digests: Collection[str], *, verify: bool = False) -> list[str]:
        """Those that must be stored. With `verify`, stored ones are read through, and count only if sound."""

    def store_blobs(self, files: Mapping[str, Path]) -> None:
        """Store local files under their digests."""

    def read_blob(self, digest: str, start: int = 0, stop: int | None = None) -> Iterator[bytes]: ...

    def create_batch(self, submission: Submission) -> str:
        """Queue all of its jobs or none, and give the batch's id."""

    def status(self, query: JobQuery) -> Status: ...

    def attempts(self, job: str) -> list[Attempt]: ...

    def log(self, job: str, cursor: int = 0) -> LogPage: ...

    def report(self, ref: str | None = None, *, limit: int = 1000) -> Report: ...

    def cancel(self, ref: str) -> list[str]:
        """Gives the jobs that it changed, as `retry` does."""

    def retry(self, ref: str) -> list[str]: ...

    def engines(self, query: EngineQuery) -> Engines: ...

    def find_engine(
        self, ref: str, *, toolchain: str | None = None, gpu_arch: str | None = None, platform: str | None = None
    ) -> Engine:
        """The one engine that a name serves, or that a job built."""

    def workers(self) -> Workers: ...

    def history(self, name: str) -> History: ...

    def release(
        self, name: str, revision: int, *, build: bool = False, allow_breaking: bool = False, reason: str | None = None
    ) -> History: ...

    def retire(self, name: str, *, undo: bool = False, reason: str | None = None) -> History: ...

    def protections(self) -> Protections: ...

    def protect(self, pattern: str, *, undo: bool = False) -> Protections: ...

    def events(self, query: EventQuery) -> Events: ...

    def rebuild(self, request: RebuildRequest) -> Rollout: ...

    def rollouts(self, *, limit: int = 100, cursor: str | None = None) -> Rollouts: ...

    def rollout(self, ref: str, *, limit: int | None = None) -> Rollout: ...

    def continue_rollout(self, ref: str) -> Rollout: ...

    def abort_rollout(self, ref: str) -> Rollout: ...

    def promote(self, ref: str, *, force: bool = False) -> Switch: ...

    def rollback(self, ref: str) -> Switch: ...

    def repair(self, ref: str, submission: Submission) -> Status:
        """Gives the jobs that build these models, as stand-ins on the rollout's toolchain."""

    def create_token(self, request: TokenRequest) -> NewToken: ...

    def tokens(self) -> Tokens: ...

    def revoke_token(self, name: str) -> Token: ...

    def close(self) -> None: ...


class Connected:
    """The base of `Farm` and of each group of its verbs. Nothing connects until a verb needs it."""

    def __init__(self, **settings: Any) -> None:
        """Settings given here, such as `home`, `database_url` or `url`, outrank `TRTFARM_*` and trtfarm.toml."""
        self._settings = Settings.load(**settings)
        self._opened: Backend | None = None

    def close(self) -> None:
        if self._opened is not None:
            self._opened.close()
        self._opened = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def _backend(self) -> Backend:
        if self._opened is None:
            self._opened = _open(self._settings)
        return self._opened

    def _direct(self, verb: str) -> "Direct":
        """The backend, for a verb that no server offers."""
        from trtfarm.client.direct import Direct

        self._refuse_server(verb)
        backend = self._backend
        assert isinstance(backend, Direct)
        return backend

    def _refuse_server(self, verb: str) -> None:
        if self._settings.url:
            raise FarmError(f"`{verb}` works on the database itself, not through a server. Unset TRTFARM_URL")


def _open(settings: Settings) -> Backend:
    if settings.url:
        from trtfarm.client.remote import Remote

        return Remote(settings)
    from trtfarm.client.direct import Direct

    return Direct(settings)
