"""The requests and results of releases, rollouts and exports."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from trtfarm.client.requests import Request, Word
from trtfarm.client.results import Result
from trtfarm.core.diagnostics import Diagnostic
from trtfarm.core.states import RolloutVerdict

RolloutState = Literal[
    "planned", "canary", "paused", "building", "blocked", "ready", "promoted", "rolled-back", "aborted"
]


class RebuildRequest(Request):
    to: Word
    platform: Word | None = None
    names: tuple[Word, ...] = Field((), max_length=1000)  # Globs. With none, every name.
    canary: int | None = Field(None, ge=1, le=100_000)
    max_slowdown: float | None = Field(None, ge=1, allow_inf_nan=False)  # New latency over old.
    dry_run: bool = False


class Event(Result):
    action: str
    actor: str
    at: datetime
    name: str | None
    revision: int | None
    id: int | None = None  # A cursor: `events` carries on after it.
    reason: str | None = None
    rollout: str | None = None
    batch: str | None = None
    job: str | None = None
    toolchain: str | None = None
    platform: str | None = None
    gpu_arch: str | None = None
    digest: str | None = None  # Of an engine.


class Events(Result):
    events: list[Event]
    cursor: int  # Ask for what comes after this, even where no event matched.
    more: bool  # More are stored already.


class Protection(Result):
    pattern: str
    created_by: str
    created_at: datetime


class Protections(Result):
    protected: list[Protection]


class Revision(Result):
    revision: int
    served: bool
    held: bool
    model_digest: str
    options: dict[str, object]
    targets: list[str]  # Those that it has an engine for.
    only_toolchain: str | None  # Set for a repair, which stands in for another revision on one toolchain.
    stands_in_for: int | None
    created_at: datetime
    submitted_by: str | None = None


class History(Result):
    name: str
    served_revision: int | None
    retired: bool
    revisions: list[Revision]
    events: list[Event]  # What people did to it by hand.
    releases: list[Event] = Field(default_factory=list)  # Each time that a revision was released or held, and why.
    batch: str | None = None  # Of a release that has to build first.
    warnings: list[str] = Field(default_factory=list)  # What the release that was just made breaks for callers.


class Measures(Result):
    digest: str
    bytes: int
    build_seconds: float
    importer: str
    importer_version: int | None
    max_abs_error: float | None = None
    latency_ms: float | None = None
    gpu: str | None = None


class Change(Result):
    """One revision on one target, before and after."""

    target: str
    gpu_arch: str
    revision: int
    job: str | None
    verdict: RolloutVerdict
    cause: str | None  # The same words for the same kind of trouble.
    detail: str | None
    cached: bool
    before: Measures | None
    after: Measures | None
    diagnostics: list[Diagnostic]  # Those that are new. In a dry run, the options that cannot be honoured.


class RolloutModel(Result):
    name: str
    verdict: RolloutVerdict
    targets: list[str]
    canary: bool
    changes: list[Change]


class RolloutSummary(Result):
    rollout: str | None  # None in a dry run.
    state: RolloutState
    to: str
    from_toolchain: str
    platform: str
    names: list[str]
    max_slowdown: float
    batch: str | None
    counts: dict[RolloutVerdict, int]  # Of names.
    left_out: int = 0  # How many names need an engine, and match none of its globs.
    created_at: datetime

    @property
    def ok(self) -> bool:
        return not self.counts.get(RolloutVerdict.REGRESSED)


class Rollout(RolloutSummary):
    models: list[RolloutModel]  # The worst first.
    events: list[Event]
    moving: bool  # Jobs are queued or running, so waiting will change something.
    waiting: list[str]  # Why some cannot start.
    estimate_seconds: float | None  # None where a target has no live worker, or nothing has been built before.


class Switch(Rollout):
    """A rollout, just after its promotion or its rollback."""

    without_engine: list[str]
    newer: list[str]  # Names that were submitted or released after the promotion that was rolled back.


class Rollouts(Result):
    rollouts: list[RolloutSummary]
    next_cursor: str | None = None


class ExportedModel(Result):
    name: str
    revision: int
    folder: str
    version: int
    changed: bool
    warnings: list[str]


class Export(Result):
    toolchain: str
    platform: str
    models: list[ExportedModel]
    without_engine: list[str]
