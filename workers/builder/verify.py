"""`--verify`: the engine on the GPU, or else its network on the evaluator, against a reference."""

import mmap
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime

from trtfarm.core.diagnostics import Code, Diagnostic, ModelError
from trtfarm.importer.evaluator import EvaluationError, evaluate
from trtfarm.importer.loading import load_model
from trtfarm.importer.runtime.cuda import CudaError
from trtfarm.importer.runtime.failures import is_for_another_architecture, raise_unless_engines
from trtfarm.importer.runtime.runner import RunError, Runner
from trtfarm.importer.tensorrt import IS_RTX, trt
from trtfarm.workers.builder import compatibility, samples, shapes
from trtfarm.workers.builder.comparison import Difference, arithmetic, compare
from trtfarm.workers.builder.networks import Imported, text_model, types_in
from trtfarm.workers.builder.protocol import PORTABLE, BuildRequest, TensorSpec, Verification
from trtfarm.workers.builder.samples import Arrays, Sample

_STORE_OUTPUTS = "Give the recipe verify_inputs and verify_outputs."


class Unverifiable(Exception):
    """There is nothing to compare with, or nothing to run on."""


def verify(
    request: BuildRequest, imported: Imported, inputs: Sequence[TensorSpec], gpu_arch: str | None
) -> tuple[Verification, list[Diagnostic]]:
    """The outcome, and the errors that fail the job. `gpu_arch` is that of the GPU at hand."""
    try:
        verification, failures = _verify(request, imported, inputs, gpu_arch)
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
    request: BuildRequest, imported: Imported, inputs: Sequence[TensorSpec], gpu_arch: str | None
) -> tuple[Verification, list[Diagnostic]]:
    assert request.engine is not None
    options = request.options
    obstacle = _why_not_on_gpu(request.engine, request.gpu_arch, gpu_arch)
    kind = arithmetic(options, types_in(imported.network), imported.operators, on_gpu=not obstacle)
    differences: list[Difference] = []
    latency = None
    with ExitStack() as stack:
        runner = None if obstacle else stack.enter_context(Runner(_mapped(request.engine), compatibility.LOGGER))
        # The evaluator is far slower than a GPU, so it is spared the largest shapes.
        for sample, expected in _cases(request, imported, inputs, ("opt", "min", "max") if runner else ("opt", "min")):
            actual = runner.run(sample.feeds, sample.profile) if runner else _evaluate(imported.network, sample)
            found = {name: compare(actual[name], np.asarray(expected[name]), kind, options) for name in expected}
            if failures := [_mismatch(name, sample, each.fault) for name, each in found.items() if each.fault]:
                return Verification(reason="its outputs differ from the reference"), failures
            differences += found.values()
            if runner and latency is None:
                latency = runner.latency_ms()
    return Verification(
        verified="gpu" if runner else "cpu",
        reason=obstacle,
        reference="stored" if options.verify_outputs else "onnxruntime",
        max_abs_error=max(each.absolute for each in differences),
        max_rel_error=max(each.relative for each in differences),
        latency_ms=latency,
        gpu=runner.gpu if runner else None,
    ), []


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


def _evaluate(network: Any, sample: Sample) -> Arrays:
    try:
        return evaluate(network, sample.feeds)
    except EvaluationError as error:
        raise Unverifiable(
            f"it cannot run on a GPU here, and the evaluator stopped on {sample.label}: {error}"
        ) from None


def _cases(
    request: BuildRequest, imported: Imported, inputs: Sequence[TensorSpec], kinds: Sequence[str]
) -> Iterator[tuple[Sample, Arrays]]:
    """Each sample, with the outputs that it should give."""
    options = request.options
    names = [spec.name for spec in shapes.output_specs(imported.network)]
    own = samples.stored(Path(options.verify_inputs), inputs) if options.verify_inputs else None
    if own and options.verify_outputs:
        yield own, samples.read_arrays(Path(options.verify_outputs), "verify_outputs", names)
        return
    if chance := sorted(op for op in imported.operators if op.startswith(("Random", "Bernoulli", "Multinomial"))):
        raise Unverifiable(f"{chance[0]} gives other values on each run")
    reference = _reference(request.model, names)
    if own:
        yield own, reference(own)
        return
    graph = load_model(request.model).graph
    both = zip(*(samples.seeded(graph, inputs, kinds, positive=positive) for positive in (False, True)), strict=True)
    for signed, positive in both:
        expected = reference(signed)
        if _has_nan(expected):  # NaN agreeing with NaN would prove nothing.
            yield positive, reference(positive)
        else:
            yield signed, expected


def _has_nan(arrays: Arrays) -> bool:
    return any(array.dtype.kind == "f" and np.isnan(array).any() for array in arrays.values())


def _reference(path: Path, outputs: list[str]) -> Callable[[Sample], Arrays]:
    settings = onnxruntime.SessionOptions()
    # The reference is the model as written: fusions round in their own way, and take longer than the few runs save.
    settings.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    settings.log_severity_level = 3
    settings.enable_cpu_mem_arena = False
    try:  # ONNX Runtime's errors have no common base.
        if text := text_model(path):
            onnx.load_external_data_for_model(text, str(path.parent))
        model = text.SerializeToString() if text else str(path)
        session = onnxruntime.InferenceSession(model, settings, providers=["CPUExecutionProvider"])
    except Exception as error:
        raise Unverifiable(f"ONNX Runtime cannot load the model: {str(error)[:300]} {_STORE_OUTPUTS}") from None
    # The importer narrows types that TensorRT lacks, so the engine's inputs may not be of the model's types.
    types = {each.name: each.type.removeprefix("tensor(").removesuffix(")").upper() for each in session.get_inputs()}

    def run(sample: Sample) -> Arrays:
        try:
            feeds = {
                name: sample.feeds[name].astype(onnx.helper.tensor_dtype_to_np_dtype(getattr(onnx.TensorProto, dtype)))
                for name, dtype in types.items()
            }
            return dict(zip(outputs, session.run(outputs, feeds), strict=True))
        except Exception as error:
            raise Unverifiable(f"ONNX Runtime failed on {sample.label}: {str(error)[:300]} {_STORE_OUTPUTS}") from None

    return run


def _mismatch(output: str, sample: Sample, fault: str) -> Diagnostic:
    hint = (
        "Spare sensitive nodes with --keep-fp32. If noise does not suit this model, "
        "give the recipe its own verify_inputs, verify_rtol and verify_atol."
    )
    return Diagnostic(Code.MISMATCH, f"The output {output!r} is wrong on {sample.label}: {fault}.", hint)
