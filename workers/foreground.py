"""Running a worker in the foreground, until it is told to stop."""

import logging
import threading
import time
from contextlib import suppress

from trtfarm.core import ids
from trtfarm.core.settings import Settings
from trtfarm.db.database import Database
from trtfarm.workers.slots import Slots
from trtfarm.workers.worker import Worker

log = logging.getLogger(__name__)


def run(database: Database, settings: Settings, slots: Slots, stop: threading.Event, *, until_idle: bool) -> None:
    """Once `stop` is set, builds get `drain_timeout` to finish. Ctrl-C hands them back at once."""
    with suppress(KeyboardInterrupt), Worker(database, settings, slots) as worker:
        info, name = slots.describe(), ids.show("worker", worker.id)
        archs = ", ".join(slots.capacity())
        log.info("%s is ready: %s on %s, for %s, slots: %d", name, info.name, info.platform, archs, len(slots.all))
        if not any(slot.gpu for slot in slots.all):
            log.info("%s builds on the CPU: %s", name, slots.note or "it has no GPU")
        _show_life(settings)
        while not stop.wait(0.2):
            _show_life(settings)
            if worker.error:
                raise worker.error
            if until_idle and slots.wait_idle(0) and worker.is_idle():
                break
        log.info("%s is stopping, and takes no more jobs", name)
        worker.drain()
        deadline = time.monotonic() + settings.drain_timeout
        while not slots.wait_idle(0.2) and time.monotonic() < deadline:
            _show_life(settings)


def _show_life(settings: Settings) -> None:
    """For a container's liveness probe. It goes on through an outage, which a restart would not mend."""
    with suppress(OSError):
        (settings.home / "worker-alive").touch()
