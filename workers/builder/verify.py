"""`--verify`: the engine on the GPU, or else its network on the evaluator, against a reference."""

import math
import mmap
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from trtfarm.core.diagnostics import Code, Diagnostic, ModelError
from trtfarm.core.engine_facts import Verification
from trtfarm.importer.evaluator import EvaluationError, evaluate
from trtfarm.importer.planning.error import Distance, relative_l2, unpadded
from trtfarm.importer.planning.inputs import Arrays
from trtfarm.importer.planning.seeded import Sample
from trtfarm.importer.runtime.cuda import CudaError
from trtfarm.importer.runtime.failures import is_for_another_architecture, raise_unless_engines
from trtfarm.importer.runtime.runner import RunError, Runner
from trtfarm.importer.tensorrt import IS_RTX, trt
from trtfarm.workers.builder import compatibility
from trtfarm.workers.builder.cases import Cases, Unverifiable, cannot_run
from trtfarm.workers.builder.comparison import Difference, arithmetic, compare
from trtfarm.workers.builder.mismatch import Inquiry
from trtfarm.workers.builder.networks import Imported, types_in
from trtfarm.workers.builder.protocol import PORTABLE, BuildRequest

_ROUNDING_MARGIN = 3  # Two sound results may lie this many times a model's own rounding error apart.
_BUDGET_MARGIN = 1.25  # Other inputs than those that met a budget give a somewhat other error.
_HOPELESS = 0.5  # To allow so large an error would be to test nothing.


def verify(
    request: BuildRequest, imported: Imported, cases: Cases, gpu_arch: str | None
) -> tuple[Verification, list[Diagnostic]]:
    """The outcome, and the errors that fail the job. `gpu_arch` is that of the GPU at hand."""
    try:
        verification, failures = _verify(request, imported, cases, gpu_arch)
    except Unverifiable as reason:
        verification, failures = Verification(reason=str(reason)), []
    except ModelError as error:
        return Verification(), [error.diagnostic]
    except (RunError, CudaError) as error:
        raise_unless_engines(error)
        message = f"The engine was built, but does not run: {error}"
        return Verification(), [Diagnostic(Code.MISMATCH, message, "The log has TensorRT's account.")]
    if not failures:
        print(f"Verified: {verification.verified}" + (f" ({verification.reason})" if verification.reason else ""))
    return verification, failures


def _verify(
    request: BuildRequest, imported: Imported, cases: Cases, gpu_arch: str | None
) -> tuple[Verification, list[Diagnostic]]:
    assert request.engine is not None
    obstacle = _why_not_on_gpu(request.engine, request.gpu_arch, gpu_arch)
    found, latency = _Findings(request, imported, on_gpu=not obstacle), None
    with ExitStack() as stack:
        runner = None if obstacle else stack.enter_context(Runner(_mapped(request.engine), compatibility.LOGGER))
        # The evaluator is far slower than a GPU, so it is spared the largest shapes.
        for sample, expected in cases.each(("opt", "min", "max") if runner else ("opt", "min")):
            actual = runner.run(sample.feeds, sample.profile) if runner else _evaluate(request, imported, sample)
            if failures := found.add(sample, actual, {name: np.asarray(x) for name, x in expected.items()}):
                return Verification(reason="its outputs differ from the reference"), failures
            if runner and latency is None:
                latency = runner.latency_ms()
    if failures := found.over_budget():
        return Verification(reason="its outputs differ from the reference"), failures
    if blank := sorted(found.with_values - found.with_numbers):
        raise Unverifiable(f"the output {blank[0]!r} is all NaN, in the reference too, and that proves nothing")
    notes = [f"{name!r} is ill-conditioned, and was held to the model's own rounding" for name in found.excused]
    return Verification(
        verified="gpu" if runner else "cpu",
        reason="; ".join(filter(None, [obstacle, *notes])) or None,
        reference="stored" if request.options.verify_outputs else "onnxruntime",
        max_abs_error=max(each.absolute for each in found.differences),
        max_rel_error=max(each.relative for each in found.differences),
        error=error if math.isfinite(error := max(found.distance.errors().values())) else None,
        latency_ms=latency,
        gpu=runner.gpu if runner else None,
    ), []


class _Findings:
    """What the samples have shown so far."""

    def __init__(self, request: BuildRequest, imported: Imported, *, on_gpu: bool) -> None:
        self._request, self._options, self._imported, self._on_gpu = request, request.options, imported, on_gpu
        self._kind = arithmetic(request.options, types_in(imported.network), imported.operators, on_gpu=on_gpu)
        self._has_tolerances = self._options.verify_rtol is not None or self._options.verify_atol is not None
        self._budget = None if self._has_tolerances else self._options.max_error
        self._worst: tuple[float, Sample] | None = None
        self.differences: list[Difference] = []
        self.distance = Distance()
        self.excused: dict[str, None] = {}
        self.with_values: set[str] = set()
        self.with_numbers: set[str] = set()

    def add(self, sample: Sample, actual: Arrays, expected: Arrays) -> list[Diagnostic]:
        found = {name: self._compare(sample, actual[name], x) for name, x in expected.items()}
        self.differences += found.values()
        self.distance.add(sample.feeds, actual, expected)
        self.with_values |= {name for name, x in expected.items() if x.size}
        self.with_numbers |= {name for name, x in expected.items() if (x == x).any()}
        if self._budget:
            error = relative_l2([sample.feeds], [actual], [expected])
            self._worst = (error, sample) if not self._worst or error > self._worst[0] else self._worst
            return []
        if not (faults := {name: each.fault for name, each in found.items() if each.fault}):
            return []
        inquiry = Inquiry(self._request, self._imported, sample)
        return [
            inquiry.explain(name, fault, lambda *pair: bool(self._compare(sample, *pair).fault), on_gpu=self._on_gpu)
            for name, fault in faults.items()
            if not self._is_rounding(inquiry, name, actual, expected)
        ]

    def over_budget(self) -> list[Diagnostic]:
        """`--max-error` bounds the error over all the samples, and no single value."""
        if not self._budget or not self._worst:
            return []
        limit, sample = self._budget * _BUDGET_MARGIN, self._worst[1]
        name, error = max(self.distance.errors().items(), key=lambda pair: pair[1])
        if error <= limit:
            return []

        def parts(actual: Any, expected: Any) -> bool:
            return relative_l2([sample.feeds], [{name: actual}], [{name: expected}]) > limit

        fault = f"its error over all the inputs is {error:.3g}, and --max-error is {self._budget:g}"
        return [Inquiry(self._request, self._imported, sample).explain(name, fault, parts, on_gpu=self._on_gpu)]

    def _compare(self, sample: Sample, actual: Any, expected: Any) -> Difference:
        if self._options.is_quantized and actual.shape == expected.shape:  # Padding is not calibrated for.
            actual, expected = unpadded(actual, sample.feeds), unpadded(expected, sample.feeds)
        return compare(actual, expected, self._kind, self._options)

    def _is_rounding(self, inquiry: Inquiry, name: str, actual: Arrays, expected: Arrays) -> bool:
        """Whether the model is so ill-conditioned that float32 itself explains the difference."""
        if self._options.verify_outputs or self._has_tolerances:
            return False
        error = relative_l2([{}], [actual], [{name: expected[name]}])
        if math.isinf(error) or error > (allowed := _ROUNDING_MARGIN * inquiry.rounding_error(name, expected)):
            return False
        if allowed > _HOPELESS:
            raise Unverifiable(f"the model is ill-conditioned: float32's own rounding decides the output {name!r}")
        self.excused[name] = None
        return True


def _why_not_on_gpu(engine: Path, built_for: str, present: str | None) -> str | None:
    if present is None:
        return "the worker has no GPU"
    if built_for not in (PORTABLE, present):
        return f"the engine is for {built_for}, and the worker's GPU is {present}"
    if IS_RTX and is_for_another_architecture(*trt.Runtime(compatibility.LOGGER).get_engine_validity(_mapped(engine))):
        return f"TensorRT-RTX does not run {built_for} engines on the worker's {present} GPU"
    return None


def _mapped(path: Path) -> mmap.mmap:
    with path.open("rb") as file:
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)


def _evaluate(request: BuildRequest, imported: Imported, sample: Sample) -> Arrays:
    try:
        return evaluate(imported.network, sample.feeds)
    except EvaluationError as error:
        cause = f"With no GPU for it here, the evaluator stopped: {error}."
        is_gap = "is not modelled" in str(error)  # A plugin, say, which is no fault of the inputs.
        raise (Unverifiable(cause) if is_gap else cannot_run(sample, request.options, cause)) from None
