"""From a model, its samples and its options to a plan."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import onnx_ir as ir

from trtfarm.core.diagnostics import Code, Diagnostic, ModelError
from trtfarm.importer.conversion import ImportResult
from trtfarm.importer.interface import declared_shape
from trtfarm.importer.passes.fragile import fragile_nodes
from trtfarm.importer.passes.keep_fp32 import named
from trtfarm.importer.planning import sixteen_bits
from trtfarm.importer.planning.calibration_cache import read_cache
from trtfarm.importer.planning.eight_bits import Quantizer
from trtfarm.importer.planning.error import LARGE_ERROR, TOLERANCES, relative_l2, worst_element
from trtfarm.importer.planning.inputs import Arrays, Input, inputs_of
from trtfarm.importer.planning.judge import Judge, Trial
from trtfarm.importer.planning.plan import Goal, Plan
from trtfarm.importer.planning.products import find_products, is_quantized
from trtfarm.importer.planning.reference import Reference, Unmeasurable, in_parallel
from trtfarm.importer.planning.samples import Samples
from trtfarm.importer.planning.search import fewest
from trtfarm.importer.planning.seeded import has_nan, seeded
from trtfarm.importer.precision import QUANTIZED_TYPES, TYPES
from trtfarm.importer.source import Source
from trtfarm.importer.tensor import FLOAT

_PROBE_BATCHES = 2
_SEEDS = (1, 2, 3)  # Not the one of `--verify`, which is to be a test of the plan.
_FP16_MARGIN = 0.99  # ONNX Runtime stands in for the network without the rounding of fp16.
_BROKEN = 0.3  # Beyond this error, the rounding to 8 bits may not be all that is wrong.
_CHANCE = ("Random", "Bernoulli", "Multinomial")


def refusal(source: Source, like: Any) -> ImportResult | None:
    """The report on a model that does not import, which is not worth calibrating."""
    result = Trial(source, Plan(), like).result
    return None if result.ok else result


class Planner:
    """For a model that imports. `like` is the caller's network, which stays empty."""

    def __init__(self, source: Source, goal: Goal, like: Any, progress: Callable[[str], None]) -> None:
        self._source, self._goal, self._like, self._progress = source, goal, like, progress
        self._graph = source.load()[0]
        self._inputs = self._find_inputs()
        self._samples = Samples(goal.calibration_data, self._inputs) if goal.calibration_data else None
        self._warnings: list[Diagnostic] = []

    def plan(self) -> Plan:
        goal, quantizer, plan = self._goal, None, Plan()
        try:
            if self._source.precision in QUANTIZED_TYPES:
                quantizer, plan = self._calibrate()
            if self._samples or goal.auto or goal.max_error:
                plan = self._search(self._judge(), quantizer, plan)
            elif quantizer:
                raise Unmeasurable("there are no samples")
        except Unmeasurable as reason:
            if goal.auto or goal.max_error or (self._source.precision in QUANTIZED_TYPES and not plan.quantized):
                hint = "Without --max-error or --keep-fp32 auto, fp16, bf16 and --calibration-cache run nothing."
                raise ModelError(Code.INVALID_SAMPLES, f"The model cannot be calibrated: {reason}.", hint) from None
            self._warn(Code.PRECISION, f"The error was not measured: {reason}.", "Check the engine on real inputs.")
        return replace(plan, warnings=tuple(self._warnings))

    def _find_inputs(self) -> list[Input]:
        shapes, profiles = self._source.shapes, self._source.profiles
        declared = {value.name or "": declared_shape(value) for value in self._graph.inputs}
        if untyped := [value.name for value in self._graph.inputs if not isinstance(value.type, ir.TensorType)]:
            message = f"The input {untyped[0]!r} is optional, so no samples can be held against it."
            raise ModelError(Code.UNSUPPORTED_OPTION, message, "Export it as a plain tensor.")
        shapes = shapes(declared) if callable(shapes) else shapes
        return inputs_of(self._graph, shapes or {}, profiles(declared) if callable(profiles) else profiles)

    def _calibrate(self) -> tuple[Quantizer | None, Plan]:
        """With every product quantized that can be."""
        graph, precision, cache = self._graph, self._source.precision or "", self._goal.calibration_cache
        if is_quantized(graph):
            if cache or (precision == "fp8") != _has_fp8(graph):
                message = f"The model is quantized already, so it cannot be calibrated for {precision}."
                raise ModelError(Code.INVALID_OPTION, message, "Give the float model, or use --precision fp16.")
            message = "The model is quantized already. Its own scales are kept, and the rest computes in fp16."
            self._warn(Code.ASSUMPTION, message, "Give the float model to have it calibrated.")
            return None, Plan()
        if not self._samples and (not cache or self._goal.max_error):
            what = (
                "--max-error needs samples to judge on"
                if cache
                else f"--precision {precision} needs samples to calibrate on"
            )
            hint = "Give --calibration-data, an .npz file of real inputs" + (
                "." if cache else ", or --calibration-cache."
            )
            raise ModelError(Code.INVALID_OPTION, f"{what}.", hint)
        spared = {*named(graph, self._source.keep_fp32), *(node.name or "" for node in fragile_nodes(graph))}
        products, reasons = find_products(graph, QUANTIZED_TYPES[precision], spared)
        tensors = {value.name for node in graph.all_nodes() for value in (*node.inputs, *node.outputs) if value}
        quantizer = Quantizer(graph, products, QUANTIZED_TYPES[precision], self._progress)
        if cache:
            ranges = read_cache(cache)
            reasons |= dict.fromkeys(quantizer.adopt(ranges), "the calibration cache has no range for its input")
            self._report_cache([name for name in ranges if name not in tensors], fits=bool(quantizer.products))
        elif self._samples:
            quantizer.calibrate(self._samples)
        if not quantizer.products:
            why = "".join(f" In {path}, {reason}." for path, reason in list(reasons.items())[:1])
            message = f"No convolution or matrix product of this model can run in {precision}.{why}"
            raise ModelError(Code.INVALID_OPTION, message, "Use --precision fp16.")
        return quantizer, Plan(quantizer.roundings(()), reasons)

    def _report_cache(self, unknown: Sequence[str], *, fits: bool) -> None:
        names = ", ".join(map(repr, unknown[:10])) + (f" and {len(unknown) - 10} more" if unknown[10:] else "")
        message = f"The calibration cache has tensors that the model does not: {names}." if unknown else ""
        hint = "Check that the cache was made from this model. TensorRT's own unnamed layers do no harm."
        if not fits:
            message = f"The calibration cache has no range for any product that can be quantized. {message}"
            raise ModelError(Code.INVALID_SAMPLES, message.strip(), hint)
        if unknown:
            self._warn(Code.ASSUMPTION, message, hint)

    def _judge(self) -> Judge:
        if chance := sorted(node.op_type for node in self._graph.all_nodes() if node.op_type.startswith(_CHANCE)):
            raise Unmeasurable(f"{chance[0]} gives other values on each run")
        self._progress("calibrating: measuring the error")
        if self._samples:
            batches = self._samples.set_aside()
            expected = self._expected(batches)
        else:
            for positive in (False, True):
                batches = [feeds for seed in _SEEDS for feeds in self._seeded(seed, positive=positive)]
                if not any(map(has_nan, expected := self._expected(batches))):
                    break
            if self._goal.max_error:
                message = "The error was measured on seeded inputs, which may be unlike real ones."
                self._warn(Code.ASSUMPTION, message, "Give --calibration-data.")
        if any(x.size and (x != x).all() for each in expected for x in each.values()):
            raise Unmeasurable("an output of the fp32 model is all NaN")
        return Judge(self._source, self._like, batches, expected)

    def _seeded(self, seed: int, *, positive: bool) -> list[Arrays]:
        return [
            each.feeds
            for each in seeded(self._source.load()[0], self._inputs, ("opt", "min"), positive=positive, seed=seed)
        ]

    def _expected(self, batches: Sequence[Arrays]) -> list[Arrays]:
        exact = replace(self._source, precision="fp32")
        try:
            return list(in_parallel(Reference(exact.load()[0]).run, batches))
        except Unmeasurable:
            if TYPES[self._source.precision] == FLOAT:
                raise
            # ONNX Runtime lacks some operators that the importer has.
            return Trial(exact, Plan(), self._like).outputs(batches)

    def _search(self, judge: Judge, quantizer: Quantizer | None, plan: Plan) -> Plan:
        budget, precision = self._goal.max_error, self._source.precision
        if quantizer:
            plan = self._search_products(judge, quantizer, plan)
        elif budget and TYPES[precision] != FLOAT:
            plan = self._mend(judge, budget)
        elif self._goal.auto and TYPES[precision] != FLOAT:
            plan = self._mend(judge, None)
        plan = judge.measured(plan)
        assert plan.error is not None
        if budget and plan.error > budget:
            least = "with every node in fp32" if not quantizer else "with no node in 8 bits"
            message = f"The error is {plan.error:.3g} {least}, and --max-error is {budget:g}."
            hint = "Raise --max-error" + (", or use --precision fp16 or fp32." if quantizer else ".")
            raise ModelError(Code.ERROR_BUDGET, message, hint)
        if quantizer and not plan.quantized:
            self._warn(Code.PRECISION, f"No node runs in {precision}: each costs too much.", "Raise --max-error.")
        if not budget and plan.error > LARGE_ERROR:
            size = f"is {plan.error:.3g}" if math.isfinite(plan.error) else "is not finite"
            hint = "Give --max-error, and the nodes that cause it are spared."
            self._warn(Code.LARGE_ERROR, f"The error against the fp32 model {size}.", hint)
        return plan if math.isfinite(plan.error) else replace(plan, error=None)

    def _mend(self, judge: Judge, budget: float | None) -> Plan:
        """With no budget, so that `--verify` passes with room to spare."""
        probe = list(self._samples.calibration(_PROBE_BATCHES)) if self._samples else None
        if budget:
            return sixteen_bits.mend(judge, probe, relative_l2, budget, self._progress)
        tolerance = TOLERANCES["bf16" if self._source.precision == "bf16" else "fp16"]
        return sixteen_bits.mend(judge, probe, worst_element, tolerance / 2, self._progress)

    def _search_products(self, judge: Judge, quantizer: Quantizer, whole: Plan) -> Plan:
        budget, errors = self._goal.max_error, dict[str, float]()
        fp32 = self._mend(judge, None).fp32 if self._goal.auto else {}

        def sparing(paths: frozenset[str]) -> Plan:
            reasons = {path: f"in 8 bits it causes an error of {errors[path]:.2g}" for path in errors if path in paths}
            roundings = {path: each for path, each in quantizer.roundings({*paths, *fp32}).items() if path not in fp32}
            return Plan(roundings, {**whole.unquantized, **reasons}, fp32)

        def simulated(paths: frozenset[str]) -> float:
            self._progress(f"calibrating: sparing {len(paths)} of {len(quantizer.products)} products")
            return relative_l2(judge.batches, quantizer.outputs(judge.batches, {*paths, *fp32}), judge.expected)

        if not budget or not self._samples:
            # An overflow of fp16 may show as a finite error, since the next quantizer saturates.
            if not fp32 and judge.error(sparing(frozenset())) > _BROKEN:
                fp32 = self._mend(judge, LARGE_ERROR / 2).fp32
            return sparing(frozenset())
        spared, sizes = frozenset[str](), {path: each.weights.size for path, each in quantizer.products.items()}
        if (first := simulated(spared)) > budget * _FP16_MARGIN:
            errors = quantizer.errors(self._samples)
            spared = fewest(errors, sizes, lambda paths: simulated(paths) if paths else first, budget * _FP16_MARGIN)
        self._progress("calibrating: measuring the error")
        if judge.error(sparing(spared)) <= budget:
            return sparing(spared)
        # Either fp16 breaks a node, or its rounding has tipped the balance.
        if judge.error(Plan(fp32=fp32)) > max(budget / 2, TOLERANCES["fp16"] / 2):
            fp32 = self._mend(judge, max(budget, TOLERANCES["fp16"]) / 4).fp32
            if judge.error(sparing(spared)) <= budget:
                return sparing(spared)
        errors = errors or quantizer.errors(self._samples)
        rest = {path: error for path, error in errors.items() if path not in spared}
        return sparing(spared | fewest(rest, sizes, lambda more: judge.error(sparing(spared | more)), budget))

    def _warn(self, code: Code, message: str, hint: str) -> None:
        self._warnings.append(Diagnostic(code, message, hint, severity="warning"))


def _has_fp8(graph: ir.Graph) -> bool:
    types = {value.dtype for value in graph.initializers.values()}
    for attribute in (attribute for node in graph.all_nodes() for attribute in node.attributes.values()):
        if attribute.type == ir.AttributeType.TENSOR:
            types.add(attribute.value.dtype)
        elif attribute.name == "output_dtype":
            types.add(attribute.value)
    return ir.DataType.FLOAT8E4M3FN in types
