"""What an engine is verified on: a recipe's own inputs or seeded ones, each with the outputs that they should give."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import ml_dtypes  # noqa: F401  Teaches NumPy the names of the narrow types.
import numpy as np
import onnx
import onnxruntime

from trtfarm.core.diagnostics import Code, ModelError
from trtfarm.importer.loading import load_model
from trtfarm.importer.planning import samples
from trtfarm.importer.planning.archives import Archive, open_all
from trtfarm.importer.planning.inputs import Arrays, Input, profile_for
from trtfarm.importer.planning.reference import as_in_network
from trtfarm.importer.planning.seeded import Sample, has_nan, seeded
from trtfarm.options import BuildOptions
from trtfarm.workers.builder.networks import text_model
from trtfarm.workers.builder.protocol import BuildRequest, BuildResult

_STORE_OUTPUTS = "Give the recipe verify_inputs and verify_outputs."


class Unverifiable(Exception):
    """There is nothing to compare with, or nothing to run on."""


@dataclass(frozen=True)
class _Stored:
    """A batch of `verify_inputs`, with the file that holds its outputs."""

    label: str
    batch: samples.Batch
    outputs: Archive | None


class Cases:
    """Making it checks a recipe's own files against the inputs and outputs of the `checked` model."""

    def __init__(self, request: BuildRequest, checked: BuildResult) -> None:
        self._model, self._options, self._operators = request.model, request.options, checked.operators
        self._inputs = [
            Input(x.name, np.dtype(x.type), x.shape, [(r.min, r.opt, r.max) for r in x.profiles], x.is_shape_tensor)
            for x in checked.inputs
        ]
        self._ranks = {spec.name: len(spec.shape) for spec in checked.outputs}
        # An output that is also an input is known by either name.
        aliases = {x.name: f"{x.name}.out" for x in checked.inputs if f"{x.name}.out" in self._ranks}
        self._outputs = {name: name for name in self._ranks} | aliases
        self._stored = list(self._open(request.options))

    def each(self, corners: Sequence[str]) -> Iterator[tuple[Sample, Arrays]]:
        """Seeded inputs lie at these corners of each profile."""
        if self._options.verify_outputs:
            yield from ((self._sample(each), self._expected(each)) for each in self._stored)
            return
        if chance := sorted(op for op in self._operators if op.startswith(("Random", "Bernoulli", "Multinomial"))):
            raise Unverifiable(f"{chance[0]} gives other values on each run")
        reference = _reference(self._model, self._options)
        if self._stored:
            yield from ((sample, reference(sample)) for sample in map(self._sample, self._stored))
            return
        if self._options.calibration_data:
            for feeds in samples.Samples(Path(self._options.calibration_data), self._inputs).set_aside():
                profile = profile_for(self._inputs, samples.shapes_of(feeds), feeds) or 0
                yield (
                    (sample := Sample("the calibration samples that were set aside", profile, feeds)),
                    reference(sample),
                )
            return
        graph = load_model(self._model).graph
        both = (seeded(graph, self._inputs, corners, positive=positive) for positive in (False, True))
        for signed, positive in zip(*both, strict=True):
            expected = reference(signed)
            yield (positive, reference(positive)) if has_nan(expected) else (signed, expected)

    def _open(self, options: BuildOptions) -> Iterator[_Stored]:
        if not options.verify_inputs:
            return
        archives = open_all(Path(options.verify_inputs), "verify_inputs", Code.INVALID_OPTION)
        outputs: Sequence[Archive | None] = [None] * len(archives)
        if options.verify_outputs:
            outputs = open_all(Path(options.verify_outputs), "verify_outputs", Code.INVALID_OPTION)
        if len(outputs) != len(archives):
            message = f"verify_inputs has {len(archives)} files, and verify_outputs has {len(outputs)}."
            raise ModelError(Code.INVALID_OPTION, message, "Give a file of outputs for each file of inputs.")
        for archive, expected in zip(archives, outputs, strict=True):
            batches = samples.batches(archive, self._inputs, whole=True, largest=True)
            if expected:
                self._check_outputs(expected, batches[-1].rows)
            for batch in batches:
                label = "the stored inputs" if len(archives) == 1 else archive.label
                rows = f"samples {batch.rows[0]} to {batch.rows[-1]} of " if batch.rows else ""
                yield _Stored(rows + label, batch, expected)

    def _check_outputs(self, archive: Archive, last: range | None) -> None:
        samples.check_names(archive, list(self._outputs), every=False)
        for name, header in archive.headers.items():
            if last and header.shape[:1] != (last.stop,):
                problem = f"does not hold {name!r} for each of the {last.stop} samples in verify_inputs"
                raise archive.fault(problem, "Put the samples along each first axis.")

    def _sample(self, stored: _Stored) -> Sample:
        feeds = stored.batch.feeds(self._inputs)
        return Sample(stored.label, samples.profile_of(stored.batch.archive, self._inputs, feeds), feeds)

    def _expected(self, stored: _Stored) -> Arrays:
        assert stored.outputs
        rows = stored.batch.rows
        arrays = {self._outputs[name]: stored.outputs.read(name, rows) for name in stored.outputs.headers}
        # An output with no batch axis takes one row.
        is_single = rows is not None and len(rows) == 1
        return {name: x[0] if is_single and x.ndim > self._ranks[name] else x for name, x in arrays.items()}


def cannot_run(sample: Sample, options: BuildOptions, cause: str) -> Exception:
    """Noise may not suit a model. A user's own inputs must."""
    if not (options.verify_inputs or options.calibration_data):
        return Unverifiable(f"{cause} That was on {sample.label}. {_STORE_OUTPUTS}")
    hint = "Check that they are valid inputs of this model, such as token ids inside its vocabulary."
    return ModelError(Code.INVALID_SAMPLES, f"The model cannot be run on {sample.label}. {cause}", hint)


def _reference(path: Path, options: BuildOptions) -> Callable[[Sample], Arrays]:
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
    types = {each.name: each.type.rpartition("(")[2].rstrip(")").upper() for each in session.get_inputs()}
    names = [each.name for each in session.get_outputs()]
    # Its Python API has no arrays of the types that NumPy lacks.
    declared = (each.type for each in (*session.get_inputs(), *session.get_outputs()))
    if narrow := next((kind for kind in declared if any(word in kind for word in ("bfloat", "float8", "int4"))), None):
        raise Unverifiable(f"ONNX Runtime cannot take or give a {narrow}. {_STORE_OUTPUTS}")

    def run(sample: Sample) -> Arrays:
        try:
            feeds = {
                name: sample.feeds[name].astype(onnx.helper.tensor_dtype_to_np_dtype(getattr(onnx.TensorProto, dtype)))
                for name, dtype in types.items()
            }
            return as_in_network(dict(zip(names, session.run(None, feeds), strict=True)), types)
        except Exception as error:
            raise cannot_run(sample, options, f"ONNX Runtime failed: {str(error)[:300]}") from None

    return run
