"""The worker's end of a helper and of the child that it forks."""

import fcntl
import os
import signal
import socket
import struct
import subprocess
import sys
from collections.abc import Mapping
from contextlib import suppress
from multiprocessing.connection import Connection

import psutil

from trtfarm.workers.memory import resident

FORK, REAP = b"f", b"r"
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

    def __init__(self, environment: Mapping[str, str]) -> None:
        self._control, theirs = socket.socketpair()
        self._control.settimeout(REAP_SECONDS)
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "trtfarm.workers.process.helper", str(theirs.fileno())],
                env={**DEFAULT_ENVIRONMENT, **os.environ, **ENVIRONMENT, **environment},
                stdin=subprocess.DEVNULL,
                bufsize=0,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                pass_fds=[theirs.fileno()],
                process_group=0,  # Ctrl-C is for the worker, which decides what becomes of the build.
            )
        assert self._process.stdout is not None
        self._log = self._process.stdout
        os.set_blocking(self._log.fileno(), False)
        with suppress(OSError):  # With room in the pipe, the builder does not wait between two looks at its log.
            fcntl.fcntl(self._log, fcntl.F_SETPIPE_SZ, LOG_BUFFER)

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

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
        if self.alive:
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
