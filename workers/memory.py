"""Admitting builds by the memory that they are expected to need."""

import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import psutil

_CGROUP_LIMITS = (Path("/sys/fs/cgroup/memory.max"), Path("/sys/fs/cgroup/memory/memory.limit_in_bytes"))


def usable() -> int:
    """Nine tenths of this host's memory, or of its container's."""
    limits = [text for file in _CGROUP_LIMITS if file.exists() and (text := file.read_text().strip()).isdigit()]
    return min([psutil.virtual_memory().total, *map(int, limits)]) * 9 // 10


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
