"""Models for the kinds of failure that people report when they convert to TensorRT."""

from pathlib import Path

import numpy as np
import onnx
import pytest

from tests.importer.harness import check, convert, onnxruntime_outputs, random_feeds

CASES = Path(__file__).parent / "cases"


def check_case(path):
    model = onnx.load(path)
    feeds = random_feeds(model)
    if "axis" in feeds:
        feeds["axis"] = np.array(-1, np.int32)
    return check(path, feeds, onnxruntime_outputs(model, feeds), build=True)


@pytest.mark.parametrize("path", sorted(CASES.glob("convert/*.onnxtxt")), ids=lambda path: path.stem)
def test_converts(path):
    assert check_case(path).ok


@pytest.mark.parametrize("path", sorted(CASES.glob("report/*.onnxtxt")), ids=lambda path: path.stem)
def test_converts_or_names_the_node(path):
    errors = convert(path).errors
    if errors:
        (error,) = errors
        assert error.code in ("tensorrt-limit", "dynamic-shape", "not-constant")
        assert all((error.op, error.node, error.hint))
    else:
        assert check_case(path).ok
