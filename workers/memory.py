"""Sharing a host's memory among builds: by what they are expected to need, and then by what they hold."""

import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil


def container_limit(root: Path = Path("/")) -> int | None:
    """The lowest memory limit of this process's cgroup and those above it: a container's, or a systemd unit's."""
    groups = root / "sys/fs/cgroup"
    paths = {Path()}
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if not controllers or "memory" in controllers.split(","):
                own = Path(path.lstrip("/"))
                paths |= {own, *own.parents}
    limits = []
    for group in paths:
        for file in (groups / group / "memory.max", groups / "memory" / group / "memory.limit_in_bytes"):
            with suppress(OSError, ValueError):  # No limit reads "max".
                limits.append(int(file.read_text()))
    return min(limits, default=None)


def usable() -> int:
    """Nine tenths of this host's memory, or of its container's."""
    return min(psutil.virtual_memory().total, container_limit() or sys.maxsize) * 9 // 10


class Ceiling:
    """Keeps a process and all its builds together under nine tenths of a container's limit.

    At the limit itself, Kubernetes kills every process in the container, and not only the build.
    """

    def __init__(self, limit: int | None) -> None:
        self._total = limit and limit * 9 // 10
        self._held: dict[object, tuple[int, bool]] = {}

    def note(self, process: object, size: int, *, building: bool) -> None:
        self._held[process] = size, building

    def forget(self, process: object) -> None:
        self._held.pop(process, None)

    def cap(self, process: object) -> int | None:
        """What the others leave for this process, if it is the largest build: that is the one to give way."""
        held = self._held.copy()
        own, building = held.pop(process)
        if not self._total or not building or any(busy and size > own for size, busy in held.values()):
            return None
        return max(0, self._total - resident(psutil.Process()) - sum(size for size, _ in held.values()))


def resident(process: psutil.Process) -> int:
    """Resident memory, less mapped files, which the kernel can drop: libraries and weights."""
    usage = process.memory_info()
    return usage.rss - usage.shared


def expected(model_bytes: int, *, verify: bool) -> int:
    """The builder holds about 3.5 copies of the weights, and verification's reference two more."""
    return (300 << 20) + model_bytes * (6 if verify else 4)


class Budget:
    """Builds start in the order that they asked, once they fit beside the others. One that never fits runs alone."""

    def __init__(self, total: int) -> None:
        self._free = self._total = total
        self._line: deque[object] = deque()
        self._changed = threading.Condition()

    @contextmanager
    def admit(self, size: int, cancel: threading.Event, on_wait: Callable[[], None]) -> Iterator[None]:
        """Enters at once when `cancel` is set, so that the caller can wind up."""
        size, ticket = min(size, self._total), object()
        with self._changed:
            self._line.append(ticket)
            while (self._line[0] is not ticket or size > self._free) and not cancel.is_set():
                on_wait()
                self._changed.wait(0.1)
            self._line.remove(ticket)
            self._free -= size
            self._changed.notify_all()
        try:
            yield
        finally:
            with self._changed:
                self._free += size
                self._changed.notify_all()
