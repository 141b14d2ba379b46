"""What the farm answers. Each is the JSON of a command or a route, so a field is never renamed or removed."""

from collections import Counter
from datetime import datetime
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict

from trtfarm.core.diagnostics import Diagnostic, Verdict
from trtfarm.core.states import IN_FLIGHT, Failure, State
from trtfarm.workers.builder.protocol import TensorSpec, Verification


class Result(BaseModel):
    """Fields that a newer server adds are ignored."""

    model_config = ConfigDict(frozen=True, defer_build=True)


class Engine(Result):
    digest: str
    bytes: int
    importer: str
    importer_version: int | None
    outdated: bool  # An older importer of trtfarm's made it.
    damaged: bool
    verified: Literal["gpu", "cpu", "no"]
    verification: Verification
    toolchain: str
    platform: str
    gpu_arch: str
    inputs: list[TensorSpec]
    outputs: list[TensorSpec]
    build_seconds: float
    created_at: datetime


class ServedEngine(Engine):
    name: str
    revision: int
    model_digest: str
    options: dict[str, object]
    current: bool  # Its toolchain is its platform's current one, or the platform has none yet.
    retired: bool


class Engines(Result):
    engines: list[ServedEngine]
    next_cursor: str | None = None


class Attempt(Result):
    number: int
    worker: str
    host: str
    outcome: str | None
    error: str | None
    started_at: datetime
    finished_at: datetime | None


class Job(Result):
    id: str
    batch: str
    rollout: str | None
    name: str
    revision: int | None
    state: State
    phase: str | None
    waiting: str | None  # Why a queued job cannot start.
    toolchain: str | None
    platform: str | None
    gpu_arch: str | None
    priority: int
    options: dict[str, object]
    attempts: int
    cached: bool
    failure: Failure | None
    error: str | None
    engine: Engine | None
    diagnostics: list[Diagnostic]
    unchecked: int  # Nodes behind a failed one, which could not be checked in full.
    worker: str | None
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None


class _Counted(Result):
    batch: str | None
    counts: dict[State, int]

    @property
    def done(self) -> bool:
        return not any(self.counts.get(state) for state in IN_FLIGHT)

    @property
    def ok(self) -> bool:
        """Whether no job has ended without an engine."""
        return not any(self.counts.get(state) for state in (State.UNSUPPORTED, State.FAILED, State.CANCELLED))


class Status(_Counted):
    """Some jobs. `counts` covers the whole batch or farm, whatever the filters and the limit."""

    jobs: list[Job]
    next_cursor: str | None = None

    @classmethod
    def of(cls, jobs: list[Job]) -> Self:
        """For some jobs of one batch, counting those alone."""
        return cls(batch=jobs[0].batch, counts=Counter(job.state for job in jobs), jobs=jobs)


class Progress(_Counted):
    """One step of a wait. Each job appears among the `finished` once."""

    running: list[Job]
    finished: list[Job]
    waiting: str | None = None


class LogPage(Result):
    text: str
    cursor: int
    more: bool  # More is stored already.
    done: bool  # The job has ended, and this is the end of its log.


class Blocker(Result):
    op: str
    codes: list[str]
    models: int
    nodes: int
    names: list[str]
    hint: str


class Report(Result):
    """The operators that block the most models, and the jobs that have something to say."""

    batch: str | None
    operators: list[Blocker]
    jobs: list[Job]


class CheckedModel(Result):
    name: str
    state: Verdict
    toolchain: str
    importer: str | None = None
    error: str | None = None
    diagnostics: list[Diagnostic]
    unchecked: int = 0
    inputs: list[TensorSpec] = []
    outputs: list[TensorSpec] = []


class Check(Result):
    jobs: list[CheckedModel]

    @property
    def ok(self) -> bool:
        return all(job.state == "supported" for job in self.jobs)


class WorkerGpu(Result):
    index: int
    uuid: str
    name: str
    arch: str
    memory: int
    fault: str | None


class Building(Result):
    job: str
    name: str
    phase: str | None
    started_at: datetime


class Worker(Result):
    id: str
    host: str
    pid: int
    state: Literal["active", "draining", "stopped", "lost"]
    release: str
    toolchain: str
    platform: str
    gpu_archs: list[str]
    plugins: dict[str, str]
    gpus: list[WorkerGpu]
    slots: int
    building: list[Building]
    batch: str | None  # Set for the private worker of a `convert`.
    started_at: datetime
    heartbeat_at: datetime
    silent_seconds: float


class Workers(Result):
    workers: list[Worker]
    current_toolchains: dict[str, str]  # By platform.


class Cleanup(Result):
    """What `gc` removed or, in a dry run, would remove."""

    dry_run: bool
    jobs: int
    revisions: int
    engines: int
    models: int
    blobs: int
    bytes: int


class Finding(Result):
    check: str
    status: Literal["ok", "warning", "error"]
    message: str


class Health(Result):
    ok: bool
    checks: list[Finding]


class Upgrade(Result):
    before: str | None
    after: str
