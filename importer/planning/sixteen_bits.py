"""Finds the nodes that fp16 or bf16 breaks, on the network itself."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from trtfarm.importer.evaluator.graph import Node
from trtfarm.importer.planning.error import Metric
from trtfarm.importer.planning.inputs import Arrays
from trtfarm.importer.planning.judge import Judge, Trial
from trtfarm.importer.planning.plan import Plan
from trtfarm.importer.planning.search import fewest
from trtfarm.importer.precision import TYPES

_TRIALS = 64
_ROUNDS = 6
_NEGLIGIBLE = 0.1  # Of the budget.
_HEADROOM = 2  # Other inputs than the samples give other values.
_MASK = 1e30  # A larger magnitude stands for infinity.

Group = tuple[str, ...]


def mend(
    judge: Judge, probe: Sequence[Arrays] | None, metric: Metric, budget: float, progress: Callable[[str], None]
) -> Plan:
    """A plan that keeps in fp32 what it must, for the judge's samples to meet the budget.

    The nodes are ranked on `probe`, or else on the worst of the judge's batches.
    """

    def worst(spared: Mapping[str, str]) -> list[Arrays]:
        runs = zip(judge.batches, judge.outputs(Plan(fp32=spared)), judge.expected, strict=True)
        return [max(runs, key=lambda run: metric(*([part] for part in run)))[0]]

    def measure(spared: Mapping[str, str]) -> float:
        return metric(judge.batches, judge.outputs(Plan(fp32=spared)), judge.expected)

    if measure({}) <= budget:
        return Plan()
    progress("calibrating: finding overflows")
    spared = _overflows(judge, probe or judge.batches)
    if measure(spared) <= budget:
        return Plan(fp32=spared)
    sizes = Trial(judge.source, Plan(), judge.like).result._reducible
    for _ in range(_ROUNDS):
        left = {path: size for path, size in sizes.items() if path not in spared}
        errors = _errors(judge, probe or worst(spared), metric, spared, left, budget, progress)
        # What lies behind a node that gives infinities cannot be judged until that one is spared.
        if not (broken := [path for group, error in errors.items() if math.isinf(error) for path in group]):
            break
        spared |= dict.fromkeys(broken, "in 16 bits it leads to values that are not finite")
        if measure(spared) <= budget:
            return Plan(fp32=spared)

    def sparing(groups: frozenset[Group]) -> dict[str, str]:
        return spared | {path: _reason(group, errors[group]) for group in errors if group in groups for path in group}

    progress("calibrating: sparing nodes")
    weights = {group: sum(sizes[path] for path in group) for group in errors}
    return Plan(fp32=sparing(fewest(errors, weights, lambda groups: measure(sparing(groups)), budget)))


def _reason(group: Group, error: float) -> str:
    subject = "it causes" if len(group) == 1 else f"it is one of {len(group)} nodes in a row that cause"
    return f"in 16 bits {subject} an error of {error:.2g}"


def _overflows(judge: Judge, probe: Sequence[Arrays]) -> dict[str, str]:
    """The nodes that read or write values beyond the reduced type, when all compute in float32."""
    trial = Trial(replace(judge.source, precision="fp32"), Plan(), judge.like)
    limit, sizes, peaks = float(TYPES[judge.source.precision].max) / _HEADROOM, {}, dict[str, float]()

    def watch(node: Node, inputs: Sequence[Any], outputs: Sequence[Any]) -> None:
        for name, array in zip(node.outputs, outputs, strict=True):
            if array.dtype == np.float32:
                sizes[name] = float(np.abs(array).max(initial=0, where=np.abs(array) < _MASK))
        fed = (np.abs(x).max(initial=0) for name, x in zip(node.inputs, inputs, strict=True) if name in probe[0])
        peak = max([*(sizes.get(name or "", 0) for name in (*node.inputs, *node.outputs)), *fed], default=0)
        if peak > limit and (site := trial.result.blame(node.layer.name)):
            peaks[site[1]] = max(peaks.get(site[1], 0), peak)

    trial.outputs(probe, watch)
    return {path: f"its values reach {peak:.3g}" for path, peak in peaks.items()}


def _errors(
    judge: Judge,
    probe: Sequence[Arrays],
    metric: Metric,
    spared: Mapping[str, str],
    sizes: Mapping[str, int],
    budget: float,
    progress: Callable[[str], None],
) -> dict[Group, float]:
    """Cuts the nodes into runs, finely where the error arises among many weights, and gives the error of each.

    That is how far the outputs move when a run joins all the nodes before it in 16 bits.
    """
    paths, before = [*sizes], [*accumulate(sizes.values(), initial=0)]
    least = before[-1] / 100 + 1  # Nodes with no weights are worth telling apart too.

    @cache
    def outputs(count: int) -> list[Arrays]:
        plan = Plan(fp32={**spared, **dict.fromkeys(paths[count:], "trial")})
        return Trial(judge.source, plan, judge.like).outputs(probe)

    @cache
    def error(start: int, stop: int) -> float:
        if math.isinf(metric(probe, outputs(start), outputs(0))):
            return 0
        return metric(probe, outputs(stop), outputs(start))

    cuts = sorted({0, len(paths)})
    for done in range(1, _TRIALS + 1):
        runs = [run for run in pairwise(cuts) if run[1] - run[0] > 1 and error(*run) > budget * _NEGLIGIBLE]
        if not runs:
            break
        progress(f"calibrating: ranking nodes, trial {done}")
        start, stop = max(runs, key=lambda run: error(*run) * (before[run[1]] - before[run[0]] + least))
        cuts = sorted([*cuts, (start + stop) // 2])
    return {tuple(paths[start:stop]): error(start, stop) for start, stop in pairwise(cuts)}
