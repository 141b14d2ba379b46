"""What every benchmark reports, and how it times things. A benchmark is a module with `run(rounds)`."""

import statistics
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Figure:
    """One value for each round. The median is held against the target, if there is one."""

    work: str
    samples: Sequence[float]
    unit: str
    at_most: float | None = None
    at_least: float | None = None

    @property
    def median(self) -> float:
        return statistics.median(self.samples)

    def cells(self) -> list[str]:
        spread = f"{_number(min(self.samples))} to {_number(max(self.samples))}" if len(self.samples) > 1 else ""
        target = ""
        if self.at_most is not None:
            target = f"at most {self.at_most:g}{'' if self.median <= self.at_most else ', **missed**'}"
        if self.at_least is not None:
            target = f"at least {self.at_least:g}{'' if self.median >= self.at_least else ', **missed**'}"
        return [self.work, f"{_number(self.median)} {self.unit}", spread, target]


def _number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def ratios(ours: Sequence[float], theirs: Sequence[float]) -> list[float]:
    """Round by round, so that both sides of each ratio met the same machine."""
    return [a / b for a, b in zip(ours, theirs, strict=True)]


def timed(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def command(arguments: Sequence[object], env: Mapping[str, str] | None = None) -> str:
    """Run a command that must succeed, and give its output."""
    done = subprocess.run(list(map(str, arguments)), env=env, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"{' '.join(map(str, arguments))} failed:\n{done.stdout[-2000:]}{done.stderr[-2000:]}")
    return done.stdout
