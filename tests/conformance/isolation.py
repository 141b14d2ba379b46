"""Judges cases in child processes, so that a crash or a hang costs one case."""

import multiprocessing
import time
from multiprocessing.connection import wait

from tests.conformance.judge import Outcome, Result

_FORK = multiprocessing.get_context("fork")


def judge_all(judge, names, jobs, timeout):
    """Yield each name with its result, as they finish. The caller must not have started CUDA or a builder."""
    waiting = list(reversed(names))
    children = []
    try:
        while waiting or children:
            while waiting and len(children) < jobs:
                children.append(_Child(judge))
                children[-1].begin(waiting.pop(), timeout)
            wait([child.pipe for child in children], min(child.deadline for child in children) - time.monotonic())
            for child in list(children):
                if (result := child.result()) is None:
                    continue
                yield child.name, result
                # After a crash, the state of the builder or of CUDA is in doubt.
                if waiting and result.outcome != Outcome.CRASHED:
                    child.begin(waiting.pop(), timeout)
                else:
                    child.stop()
                    children.remove(child)
    finally:
        for child in children:
            child.stop()


class _Child:
    def __init__(self, judge):
        self.pipe, theirs = _FORK.Pipe()
        self.process = _FORK.Process(target=_serve, args=(judge, theirs, self.pipe), daemon=True)
        self.process.start()
        theirs.close()

    def begin(self, name, timeout):
        self.name, self.deadline = name, time.monotonic() + timeout
        self.pipe.send(name)

    def result(self):
        if not self.pipe.poll():
            return Result(Outcome.CRASHED, "it hung") if time.monotonic() >= self.deadline else None
        try:
            return self.pipe.recv()
        except (EOFError, ConnectionResetError):
            self.process.join()
            return Result(Outcome.CRASHED, f"its process died with status {self.process.exitcode}")

    def stop(self):
        self.process.kill()
        self.process.join()
        self.pipe.close()


def _serve(judge, pipe, parents_end):
    parents_end.close()
    while True:
        pipe.send(judge(pipe.recv()))
