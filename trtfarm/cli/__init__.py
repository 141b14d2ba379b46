"""The command line, a thin skin over `Farm`. Commands import what they need as they run, so that help is quick."""

import atexit
import gc
import os
import signal
import sys
from pathlib import Path
from typing import NoReturn

from trtfarm.core.errors import Blocked, FarmError, InputError, NoEngine
from trtfarm.core.text import inert

INTERRUPTED = 130


def main() -> None:
    """Exits 0 if all went well, 1 if a model did not convert, and 2 if the command or the set-up is wrong."""
    # Most of a short command goes on imports, whose objects all live on. Looking for garbage among them is waste.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    # SIGINT too, since a shell starts a background command with it ignored.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    try:
        is_link = Path(sys.argv[0]).name in ("trtexec", "tensorrt_rtx")
        if is_link or sys.argv[1:2] == ["trtexec"]:
            from trtfarm.cli import trtexec

            sys.exit(trtexec.run(sys.argv[1 if is_link else 2 :]))
        from trtfarm.cli.app import app

        app(prog_name="trtfarm")
    except KeyboardInterrupt:
        _leave_now()
    except SystemExit as stop:
        if stop.code == INTERRUPTED:
            _leave_now()
        raise
    except (FarmError, InputError, OSError) as error:
        print(f"error: {inert(str(error), lines=True)}", file=sys.stderr)
        sys.exit(1 if isinstance(error, NoEngine | Blocked) else 2)


def _leave_now() -> NoReturn:
    """Everything has been put in order by now. A normal exit would wait for a thread that is storing a large file."""
    print("Interrupted.", file=sys.stderr, flush=True)
    sys.stdout.flush()
    os._exit(INTERRUPTED)
