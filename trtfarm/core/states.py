"""The words for where a job stands. They are stored and shown, so they never change."""

from enum import StrEnum


class State(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    SUCCEEDED = "succeeded"
    UNSUPPORTED = "unsupported"
    FAILED = "failed"
    CANCELLED = "cancelled"


IN_FLIGHT = (State.QUEUED, State.RUNNING)
NOT_BUILT = (State.UNSUPPORTED, State.FAILED)


class Failure(StrEnum):
    """Why a job or an attempt gave no engine."""

    MODEL = "model"  # The model or its options: building it again changes nothing.
    MISMATCH = "mismatch"
    TIMEOUT = "timeout"
    CRASH = "crash"
    MEMORY = "memory"

    # These say nothing about the model or the toolchain.
    LOST = "lost"  # The worker's lease ran out.
    HOST = "host"  # Such as a full disk.
    GPU = "gpu"
    STORAGE = "storage"  # The stored model is damaged.
    TARGET = "target"  # The job named no architecture, and the fleet turned out to have several.


FARM_FAULTS = frozenset({Failure.LOST, Failure.HOST, Failure.GPU, Failure.STORAGE, Failure.TARGET})


class RolloutVerdict(StrEnum):
    """How a name does on a rollout's toolchain, the worst first."""

    REGRESSED = "regressed"
    PENDING = "pending"
    STILL_FAILING = "still-failing"
    FIXED = "fixed"
    REBUILT = "rebuilt"

    def rank(self) -> int:
        return _RANKS[self]


_RANKS = {verdict: rank for rank, verdict in enumerate(RolloutVerdict)}
