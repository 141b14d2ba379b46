"""Workers."""

from datetime import datetime
from typing import Literal

from trtfarm.api.base import Result, Verb, route
from trtfarm.core.roles import Role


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
    broker_fault: str | None = None  # Why no job can reach it.


class Workers(Result):
    workers: list[Worker]
    current_toolchains: dict[str, str]  # By platform.


@route("GET /workers", Role.READ)
class ListWorkers(Verb[Workers]):
    """Workers, with their GPUs and what they are building."""
