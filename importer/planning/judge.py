"""Measures a plan's error on its real network, which the evaluator runs."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from trtfarm.core.diagnostics import Code, ModelError
from trtfarm.importer.conversion import ImportResult
from trtfarm.importer.evaluator import EvaluationError, evaluate
from trtfarm.importer.evaluator.graph import Node
from trtfarm.importer.evaluator.layers import Watch
from trtfarm.importer.planning.error import relative_l2
from trtfarm.importer.planning.inputs import Arrays
from trtfarm.importer.planning.plan import Plan
from trtfarm.importer.planning.reference import Unmeasurable
from trtfarm.importer.planning.report import TYPE_NAMES, shares
from trtfarm.importer.source import Source


class Trial:
    """A plan's network, which is thrown away. `like` is the caller's."""

    def __init__(self, source: Source, plan: Plan, like: Any) -> None:
        self.network = like.builder.create_network(like.flags)
        self.result: ImportResult = source.convert(self.network, plan)

    def outputs(self, batches: Sequence[Arrays], watch: Watch | None = None) -> list[Arrays]:
        for found in self.result.diagnostics:
            if found.severity == "error":
                raise ModelError(Code(found.code), found.message, found.hint, op=found.op, node=found.node)
        try:
            return [evaluate(self.network, feeds, watch=watch) for feeds in batches]
        except EvaluationError as error:
            raise Unmeasurable(f"the evaluator cannot run the network: {error}") from None


class Judge:
    def __init__(self, source: Source, like: Any, batches: Sequence[Arrays], expected: Sequence[Arrays]) -> None:
        self.source, self.like, self.batches, self.expected = source, like, batches, expected
        self._known: dict[object, tuple[list[Arrays], Mapping[str, float]]] = {}

    def outputs(self, plan: Plan) -> list[Arrays]:
        key = frozenset(plan.quantized), frozenset(plan.fp32)
        if key not in self._known:
            tally = _Tally()
            outputs = Trial(self.source, plan, self.like).outputs(self.batches, tally.watch)
            self._known = dict([*self._known.items()][-2:]) | {key: (outputs, shares(tally.counts))}
        self._known[key] = self._known.pop(key)
        return self._known[key][0]

    def error(self, plan: Plan) -> float:
        return relative_l2(self.batches, self.outputs(plan), self.expected)

    def measured(self, plan: Plan) -> Plan:
        error = self.error(plan)
        return replace(plan, error=error, multiplications=[*self._known.values()][-1][1])


class _Tally:
    """The multiplications of convolutions, matrix products and attention, by the type of their operands."""

    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self._narrow: dict[str | None, str] = {}  # The type that each dequantized tensor came from.

    def watch(self, node: Node, inputs: Sequence[Any], outputs: Sequence[Any]) -> None:
        first, result = node.inputs[0] if node.inputs else None, outputs[0] if outputs else None
        if node.type == "DEQUANTIZE":
            self._narrow[node.outputs[0]] = inputs[0].dtype.name
        elif node.type == "SHUFFLE" and first in self._narrow:
            self._narrow[node.outputs[0]] = self._narrow[first]
        elif result is not None and (count := _multiplications(node, inputs, result)):
            is_narrow = all(name in self._narrow for name in node.inputs[:2]) and len(node.inputs) > 1
            self.counts[TYPE_NAMES.get(self._narrow[first] if is_narrow else result.dtype.name, "other")] += count


def _multiplications(node: Node, inputs: Sequence[Any], result: Any) -> int:
    if node.type == "MATRIX_MULTIPLY":
        return int(result.size * inputs[0].shape[-2 if node.layer.op0.name == "TRANSPOSE" else -1])
    if node.type == "ATTENTION_INPUT":
        return int((inputs[0].size + result.size) * inputs[1].shape[-2])
    if node.type in ("CONVOLUTION", "DECONVOLUTION"):
        each, other = (result, inputs[0]) if node.type == "CONVOLUTION" else (inputs[0], result)
        return int(each.size * other.shape[1] // node.layer.num_groups * math.prod(node.layer.kernel_size_nd))
    return 0
