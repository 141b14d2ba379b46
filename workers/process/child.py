"""The worker's end of a helper and of the child that it forks."""

import fcntl
import io
import os
import signal
import socket
import struct
import subprocess
import sys
from collections.abc import Mapping
from contextlib import suppress
from multiprocessing.connection import Connection, wait

import psutil

from trtfarm.workers.memory import resident

FORK, REAP, COPY = b"f", b"r", b"c"
STATUS = struct.Struct("i")
REAP_SECONDS = 10
LOG_BUFFER = 1 << 20

ENVIRONMENT = {
    "PYTHONUNBUFFERED": "1",  # A crash must not take its last lines with it.
    "PYTHONIOENCODING": "utf-8:backslashreplace",
    "OPENBLAS_NUM_THREADS": "1",  # Threads do not survive a fork.
}
# Page faults on the builder's large buffers take more of a small build than the building does. Huge pages spare most.
DEFAULT_ENVIRONMENT = {"GLIBC_TUNABLES": "glibc.malloc.hugetlb=1"}


class Child:
    """A forked process. It announces its pid, and then answers on `channel`."""

    def __init__(self, channel: Connection) -> None:
        self.channel = channel
        self.process: psutil.Process | None = None
        self.builds = 0

    def memory(self) -> int:
        with suppress(psutil.Error):
            if self.process:
                return resident(self.process)
        return 0


class Helper:
    """A running `helper.py`."""

    def __init__(self, environment: Mapping[str, str], like: "Helper | None" = None) -> None:
        """A copy of a helper that is `like` it shares what that one loads, which saves a second and 70 MB."""
        self._control, their_control = socket.socketpair()
        self._control.settimeout(REAP_SECONDS)
        ours, theirs = os.pipe()
        self._log, self._process = io.FileIO(ours), None
        with their_control, io.FileIO(theirs, "w") as their_log:
            if like:
                with suppress(OSError):  # Then the copy is found dead.
                    socket.send_fds(like._control, [COPY], [their_control.fileno(), their_log.fileno()])
            else:
                self._process = subprocess.Popen(
                    [sys.executable, "-P", "-m", "trtfarm.workers.process.helper", str(their_control.fileno())],
                    env={**DEFAULT_ENVIRONMENT, **os.environ, **ENVIRONMENT, **environment},
                    stdin=subprocess.DEVNULL,
                    stdout=their_log,
                    stderr=their_log,
                    pass_fds=[their_control.fileno()],
                    process_group=0,  # Ctrl-C is for the worker, which decides what becomes of the build.
                )
        os.set_blocking(ours, False)
        with suppress(OSError):  # With room in the pipe, the builder does not wait between two looks at its log.
            fcntl.fcntl(ours, fcntl.F_SETPIPE_SZ, LOG_BUFFER)

    @property
    def is_copy(self) -> bool:
        return self._process is None

    @property
    def alive(self) -> bool:
        """A helper speaks only when it is asked, so anything on its socket is the news of its death."""
        return not wait([self._control], 0)

    def fork(self) -> Child:
        """If the helper is dead, or dies first, the child's channel is found closed."""
        ours, theirs = socket.socketpair()
        with theirs, suppress(OSError):
            socket.send_fds(self._control, [FORK], [theirs.fileno()])
        return Child(Connection(ours.detach()))

    def reap(self, child: Child) -> int:
        """Kill the child unless it has died, and return its exit code."""
        with child.channel:
            if child.process:
                with suppress(OSError, struct.error):
                    self._control.sendall(REAP)
                    return int(STATUS.unpack(self._control.recv(STATUS.size))[0])
            return self.kill()

    def kill(self) -> int:
        """A copy is not this process's child. It kills its own group, once it finds its socket closed."""
        with suppress(OSError):
            self._control.shutdown(socket.SHUT_RDWR)
        if self._process is None:
            return -signal.SIGKILL
        if self._process.poll() is None:
            with suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)
        return self._process.wait()

    def read_log(self) -> bytes:
        """What the helper and its child have printed since the last call."""
        return self._log.read(LOG_BUFFER) or b""

    def close(self) -> None:
        self.kill()
        self._control.close()
        self._log.close()
