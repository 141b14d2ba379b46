"""ONNX's node cases. Generating them is slow, so they are kept in the user's cache folder."""

import functools
import os
import pickle
import warnings
import zipfile
from dataclasses import dataclass, replace
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
from onnx import numpy_helper

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "trtfarm"
# The expected outputs are computed as the cases are generated, and those of the small types by ml_dtypes.
ARCHIVE = CACHE / f"onnx-{onnx.__version__}-ml_dtypes-{ml_dtypes.__version__}-cases.zip"
RANDOM_OPS = {"Bernoulli", "Multinomial", "RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike"}


@dataclass(frozen=True)
class Case:
    name: str
    model: onnx.ModelProto
    feeds: dict
    expected: dict
    rtol: float
    atol: float

    @property
    def has_only_tensors(self):
        graph = self.model.graph
        return all(value.type.HasField("tensor_type") for value in (*graph.input, *graph.output))

    @property
    def is_random(self):
        def drops(node):
            return len(node.input) == 3 and all(self.feeds.get(name, True) for name in node.input[1:])

        nodes = self.model.graph.node
        return any(node.op_type in RANDOM_OPS or (node.op_type == "Dropout" and drops(node)) for node in nodes)

    def with_constants(self):
        """The same case with every input but the first made an initializer."""
        model = onnx.ModelProto()
        model.CopyFrom(self.model)
        first, *others = self.feeds
        model.graph.initializer.extend(numpy_helper.from_array(self.feeds[name], name) for name in others)
        del model.graph.input[1:]
        model.ir_version = max(model.ir_version, 4)
        return replace(self, model=model, feeds={first: self.feeds[first]})


def names():
    return sorted(_archive(os.getpid()).namelist())


def load(name):
    return Case(name, **pickle.loads(_archive(os.getpid()).read(name)))


@functools.cache
def _archive(process):
    """One for each process: forked ones must not share a file position."""
    if not ARCHIVE.exists():
        _generate()
    return zipfile.ZipFile(ARCHIVE)


def _generate():
    from onnx.backend.test.loader import load_model_tests

    with warnings.catch_warnings(action="ignore"):
        tests = load_model_tests(kind="node")
    ARCHIVE.parent.mkdir(parents=True, exist_ok=True)
    partial = ARCHIVE.with_suffix(f".{os.getpid()}")
    with zipfile.ZipFile(partial, "w") as archive:
        for test in tests:
            [(inputs, outputs)] = test.data_sets
            fields = {
                "model": test.model,
                "feeds": _by_name(test.model.graph.input, inputs),
                "expected": _by_name(test.model.graph.output, outputs),
                "rtol": test.rtol,
                "atol": test.atol,
            }
            archive.writestr(test.name.removeprefix("test_"), pickle.dumps(fields))
    partial.replace(ARCHIVE)


def _by_name(declared, values):
    def plain(value):
        if isinstance(value, onnx.TensorProto):
            return numpy_helper.to_array(value)
        return np.asarray(value) if isinstance(value, np.generic) else value

    return {info.name: plain(value) for info, value in zip(declared, values, strict=True)}
