"""Why an output differs from its reference: the first node where the values part, or the model's own conditioning."""

import math
import shlex
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import onnx_ir as ir

from trtfarm.core.diagnostics import Code, Diagnostic
from trtfarm.importer import passes
from trtfarm.importer.evaluator import EvaluationError, evaluate
from trtfarm.importer.evaluator.graph import Node
from trtfarm.importer.planning.error import relative_l2
from trtfarm.importer.planning.inputs import Arrays
from trtfarm.importer.planning.reference import Reference, Unmeasurable, Values
from trtfarm.importer.planning.seeded import Sample
from trtfarm.importer.schemas import op_name
from trtfarm.importer.source import Source
from trtfarm.options import BuildOptions
from trtfarm.workers.builder.networks import Imported, types_in
from trtfarm.workers.builder.protocol import BuildRequest

# Whether an inner value of the network is too far from the reference's.
Parts = Callable[[Any, Any], bool]

_ROUNDING = {
    *("Add", "Sub", "Mul", "Div", "Sum", "Mean", "Pow", "Sqrt", "Reciprocal", "Exp", "Log", "MatMul", "Gemm", "Conv"),
    *("ConvTranspose", "Einsum", "CumSum", "AveragePool", "GlobalAveragePool", "ReduceSum", "ReduceMean", "ReduceL2"),
    "ReduceSumSquare",
}
_UNIT_ROUNDOFF = 2.0**-24
_TRIALS = 4
_MASK = 1e30  # A larger magnitude stands for infinity, which each type writes in its own way.


class Inquiry:
    """Runs the model on ONNX Runtime node by node, on one sample."""

    def __init__(self, request: BuildRequest, imported: Imported, sample: Sample) -> None:
        self._options, self._imported, self._sample = request.options, imported, sample
        is_ours = imported.importer == "builtin"
        graph = Source(request.model, request.options.precision if is_ours else None, (), None, ()).load()[0]
        self._makers = {value.name or "": value.producer() for value in graph.outputs}
        if is_ours:
            passes.rewrite(graph)
        self._tensors = {value: imported.tensor_name(value) for node in graph for value in node.outputs}
        types = {value.name or "": value.dtype.numpy() for value in graph.inputs if value.dtype}
        self._feeds = {name: feed.astype(types.get(name, feed.dtype)) for name, feed in sample.feeds.items()}
        self._outputs = {value.name or "": value for value in graph.outputs}
        is_plain = {node: all(x.type != ir.AttributeType.GRAPH for x in node.attributes.values()) for node in graph}
        self._reference = Reference(graph, {node for node in graph if is_plain[node]})

    def rounding_error(self, output: str, expected: Arrays) -> float:
        """How far the model's own output moves when each node rounds as another sound float32 kernel might."""
        random = np.random.default_rng(0)

        def jitter(inputs: Sequence[Any], made: Values) -> None:
            for value, x in made.items():
                maker = value.producer()
                if maker and maker.op_type in _ROUNDING and x.dtype == np.float32 and x.size:
                    terms = max(map(np.size, inputs), default=0) / x.size
                    noise = random.standard_normal(x.shape) * _UNIT_ROUNDOFF * max(2, math.sqrt(terms) / 2)
                    # A value of few digits, such as a size or a half, was not rounded.
                    made[value] = np.where(x.view(np.int32) & 0xFF, x * (1 + noise), x).astype(np.float32)

        try:
            runs = [self._reference.run(self._feeds, leave=jitter) for _ in range(_TRIALS)]
        except Unmeasurable:
            return 0
        error = relative_l2([{}] * _TRIALS, runs, [{output: expected[output]}] * _TRIALS)
        return error if math.isfinite(error) else 0

    def explain(self, output: str, fault: str, parts: Parts, *, on_gpu: bool) -> Diagnostic:
        message = f"The output {output!r} is wrong on {self._sample.label}: {fault}."
        try:
            node = self._first_to_part(output, parts)
        except (Unmeasurable, EvaluationError):
            node, advice = None, self._advice(None)
        else:
            message += " The values first part at this node." if node else ""
            advice = self._advice(node) if node else self._advice_on_a_sound_network(on_gpu=on_gpu)
        node = node or self._makers.get(output)
        hint = " ".join([advice, *_advice_on_the_test(self._options)])
        return Diagnostic(Code.MISMATCH, message, hint, *((op_name(node), node.name) if node else (None, None)))

    def _first_to_part(self, output: str, parts: Parts) -> ir.Node | None:
        last = self._outputs.get(output) or self._outputs.get(output.rpartition(".")[0])
        before = set(_leading_to(last))
        wanted, ours = {self._tensors.get(value) for value in before}, dict[str | None, Any]()
        parted: list[ir.Node | None] = []

        def watch(layer: Node, inputs: Sequence[Any], outputs: Sequence[Any]) -> None:
            ours.update((name, x) for name, x in zip(layer.outputs, outputs, strict=True) if name in wanted)

        def leave(inputs: Sequence[Any], made: Values) -> None:
            for value, x in made.items():
                got = result if value is last else ours.get(self._tensors.get(value))
                if not parted and value in before and got is not None and isinstance(x, np.ndarray):
                    is_mask = x.dtype.kind == "f" and got.shape == x.shape and np.abs(x.astype(float)) > _MASK
                    if parts(*(np.where(is_mask, np.zeros((), each.dtype), each) for each in (got, x))):
                        parted.append(value.producer())

        result = evaluate(self._imported.network, self._sample.feeds, watch=watch)[output]
        self._reference.run(self._feeds, leave=leave)
        return parted[0] if parted else None

    def _advice(self, node: ir.Node | None) -> str:
        options = self._options
        by_name = f"--keep-fp32 {shlex.quote(node.name or '') if node else 'NODE_GLOB'}"
        if self._imported.importer == "nvidia":
            return "NVIDIA's parser made this network: try --importer builtin."
        if options.max_error:
            return f"Add inputs like these to --calibration-data, or spare more nodes, as with {by_name}."
        if options.is_quantized:
            samples = "" if options.calibration_data else " with --calibration-data"
            return f"Give --max-error{samples}: the nodes that cost the most are then spared."
        if options.precision in ("fp16", "bf16"):
            if "auto" not in options.keep_fp32:
                return f"Add --keep-fp32 auto, which finds the nodes that {options.precision} breaks."
            return f"Add inputs like these to --calibration-data, or spare more nodes, as with {by_name}."
        if options.precision is None and types_in(self._imported.network) & {"HALF", "BF16"}:
            return "The model computes in 16 bits: try --precision fp32, or fp16 with --keep-fp32 auto."
        return "No precision was lowered, so this may be a bug in trtfarm: try --importer nvidia, and please report it."

    def _advice_on_a_sound_network(self, *, on_gpu: bool) -> str:
        if self._options.verify_outputs:
            return "The network agrees with ONNX Runtime, so check how verify_outputs was made."
        if not on_gpu:
            return self._advice(None)
        remedy = "--no-tf32" if self._options.tf32 else "another --optimization-level"
        return f"The network is right on the evaluator, so the GPU's kernels differ: try {remedy}."


def _advice_on_the_test(options: BuildOptions) -> Iterator[str]:
    if not (options.verify_inputs or options.calibration_data):
        yield "If noise does not suit this model, give real inputs with --verify-inputs."
    if options.verify_rtol is None and options.verify_atol is None:
        yield "--verify-rtol and --verify-atol accept a larger difference."
    else:
        yield "The tolerances are the recipe's own, and may be too tight."


def _leading_to(last: ir.Value | None) -> Iterator[ir.Value]:
    pending, seen = [last], set()
    while pending:
        value = pending.pop()
        if value is not None and value not in seen and (maker := value.producer()):
            seen.add(value)
            yield value
            inner = (x.value.all_nodes() for x in maker.attributes.values() if x.type == ir.AttributeType.GRAPH)
            pending += [*maker.inputs, *(read for nodes in inner for node in nodes for read in node.inputs)]
