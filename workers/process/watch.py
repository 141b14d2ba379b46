"""One request as its worker sees it: its limits, its log, and why it gave no answer."""

import signal
import threading
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field

from trtfarm.workers.builder.protocol import BuildResult, IfCrashed, Notice, Outcome

MIB = 1 << 20
LAST_LINES = 12
LONGEST_LINE = 1 << 16
# Python's account of a crash stays in the log. Among the last lines it would crowd out TensorRT's.
STACK_LINES = ('  File "', "  Binary file ", "Current thread", "Thread 0x", "Extension modules")

Callback = Callable[[str], None]


class Stopped(Exception):
    """The child gave no answer."""

    def __init__(self, outcome: Outcome, cause: str) -> None:
        super().__init__(cause)
        self.outcome = outcome


@dataclass
class Watch:
    """The limits and the listeners of one request, and what has been seen of it."""

    timeout: float | None = None
    memory_limit: int | None = None
    on_log: Callback | None = None
    on_phase: Callback | None = None
    cancel: threading.Event | None = None
    peak_memory: int = 0
    last_lines: deque[str] = field(default_factory=lambda: deque(maxlen=LAST_LINES))
    unfinished: bytes = b""
    if_crashed: BuildResult | None = None

    def hear(self, notice: Notice) -> None:
        if isinstance(notice, IfCrashed):
            self.if_crashed = notice.result
        elif self.on_phase:
            self.on_phase(notice)

    def log(self, data: bytes, *, last: bool = False) -> None:
        data = self.unfinished + data
        end = len(data) if last or len(data) > LONGEST_LINE else data.rfind(b"\n") + 1
        text, self.unfinished = data[:end].decode(errors="replace"), data[end:]
        self.last_lines += (line[:500] for line in text.splitlines() if line and not line.startswith(STACK_LINES))
        if text and self.on_log:
            self.on_log(text)

    def enforce(self, seconds: float, memory: int, room: int | None) -> None:
        """`room` is what the container has left for this build."""
        self.peak_memory = max(self.peak_memory, memory)
        if self.timeout is not None and seconds > self.timeout:
            raise Stopped(Outcome.TIMED_OUT, f"The build passed its time limit of {self.timeout:g} s. Raise --timeout.")
        if self.memory_limit is not None and memory > self.memory_limit:
            raise Stopped(Outcome.OUT_OF_MEMORY, f"The build passed its memory cap of {self.memory_limit // MIB} MiB.")
        if room is not None and memory > room:
            cause = f"The build passed the {room // MIB} MiB that its container had left. Raise the container's limit."
            raise Stopped(Outcome.OUT_OF_MEMORY, cause)

    def death(self, code: int) -> Stopped:
        if code == -signal.SIGKILL:
            self.if_crashed = None  # It came from outside, and says nothing about the model.
            cause = "was killed (SIGKILL), as happens when a host is out of memory"
        elif code < 0:
            cause = f"crashed ({signal.Signals(-code).name})"
        else:
            cause = f"exited with status {code}"
        return Stopped(Outcome.CRASHED, f"The build process {cause}.")

    def explain(self, cause: object) -> str:
        return "\n".join([f"{cause} Its last lines:" if self.last_lines else str(cause), *self.last_lines])
