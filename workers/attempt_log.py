"""An attempt's log and phase, gathered in memory and stored a few times a second."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy import Connection

from trtfarm.db.database import Database
from trtfarm.db.jobs import leases

MAX_CHARACTERS = 8 << 20
_TAIL_CHARACTERS = 64 << 10


class AttemptLog:
    """A log past its limit keeps its beginning and its end."""

    def __init__(self, database: Database, lease: leases.Lease) -> None:
        self._database, self._lease = database, lease
        self._pending: list[str] = []
        self._room = MAX_CHARACTERS
        self._tail = ""
        self._phase: str | None = None
        self._stored_phase: str | None = None
        self._storing = threading.Lock()

    def write(self, text: str) -> None:
        kept, over = text[: self._room], text[self._room :]
        self._room -= len(kept)
        if kept:
            self._pending.append(kept)
        self._tail = (self._tail + over)[-_TAIL_CHARACTERS:]

    def note(self, line: str) -> None:
        """A line of the worker's own."""
        self.write(f"[trtfarm] {line}\n")

    def set_phase(self, phase: str) -> None:
        self._phase = phase

    def flush(self) -> None:
        if (self._pending or self._phase != self._stored_phase) and self._storing.acquire(blocking=False):
            try:
                count, phase = len(self._pending), self._phase
                with self._database.write() as conn:
                    leases.report(conn, self._lease, "".join(self._pending[:count]), phase)
                del self._pending[:count]
                self._stored_phase = phase
            finally:
                self._storing.release()

    @contextmanager
    def closing(self) -> Iterator[Connection]:
        """A transaction that stores the rest of the log, so that a job never ends before its log does."""
        with self._storing:
            cut = f"\n[trtfarm] The log passed {MAX_CHARACTERS >> 20} MiB. Its end:\n{self._tail}" if self._tail else ""
            with self._database.write() as conn:
                yield conn
                leases.report(conn, self._lease, "".join(self._pending) + cut)
            self._pending.clear()
            self._tail, self._stored_phase = "", self._phase
