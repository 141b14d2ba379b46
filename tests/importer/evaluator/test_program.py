"""Types, weights, ordering and memory: what holds for every layer."""

import sys
import tracemalloc
from dataclasses import replace

import ml_dtypes
import numpy as np
import pytest

from trtfarm.importer.evaluator import EvaluationError, evaluate
from trtfarm.importer.evaluator.graph import BOUNDARIES
from trtfarm.importer.evaluator.kernels import KERNELS
from trtfarm.importer.tensorrt import trt


def test_every_layer_that_tensorrt_defines_on_one_gpu_is_modelled():
    opaque = {"PLUGIN", "PLUGIN_V2", "PLUGIN_V3", "MOE", "DIST_COLLECTIVE"}
    assert set(trt.LayerType.__members__) - set(KERNELS) - set(BOUNDARIES) <= opaque


def test_a_layer_that_is_not_modelled_is_refused(net, monkeypatch):
    monkeypatch.delitem(KERNELS, "IDENTITY")
    with pytest.raises(EvaluationError, match="IDENTITY layer 'copy': this type of layer is not modelled"):
        net.run(net.add_identity(net.input([1])), name="copy")


@pytest.mark.parametrize("spoil", [lambda x: x[:1], lambda x: x.astype(np.float64)])
def test_results_are_held_against_what_tensorrt_inferred(net, monkeypatch, spoil):
    monkeypatch.setitem(KERNELS, "IDENTITY", replace(KERNELS["IDENTITY"], compute=lambda layer, x: spoil(x)))
    with pytest.raises(EvaluationError, match=r"where TensorRT expects float32\[2\]"):
        net.run(net.add_identity(net.input([1, 2])))


def test_half_precision_overflows_between_layers(net):
    x = net.input([300], np.float16)
    assert net.run(net.binary("DIV", net.binary("PROD", x, x), x)).tolist() == [np.inf]


def test_bfloat16_rounds_between_layers(net):
    x, one = net.input([256], ml_dtypes.bfloat16), net.constant([1], ml_dtypes.bfloat16)
    assert net.run(net.binary("SUB", net.binary("SUM", x, one), x)).tolist() == [0]


@pytest.mark.parametrize(
    ("dtype", "memory", "expected"),
    [
        ("BF16", [0x80, 0x3F, 0x20, 0xC0, 0, 0], [1, -2.5, 0]),
        ("FP8", [0x38, 0xC2, 0x7E], [1, -2.5, 448]),
        ("INT4", [0x81, 0x07], [1, -8, 7]),
        ("FP4", [0xF2, 0x01], [1, -6, 0.5]),
    ],
)
def test_weights_that_numpy_lacks_are_read(net, dtype, memory, expected):
    weights = net.raw_constant(getattr(trt.DataType, dtype), (3,), np.uint8(memory))
    assert net.run(weights).astype(float).tolist() == expected


def test_depth_is_not_limited_by_pythons_stack(net):
    x, one, depth = net.input([0]), net.constant([1]), 3 * sys.getrecursionlimit()
    for _ in range(depth):
        x = net.binary("SUM", x, one)
    assert net.run(x).tolist() == [depth]


def test_values_are_freed_after_their_last_use(net):
    x = net.input(np.ones(250_000))
    for _ in range(50):
        x = net.add_unary(x, trt.UnaryOperation.NEG).get_output(0)
    tracemalloc.start()
    try:
        size = net.run(x).nbytes
        assert tracemalloc.get_traced_memory()[1] < 5 * size
    finally:
        tracemalloc.stop()


def test_layers_that_reach_no_output_do_not_run(net):
    x = net.input([1, 2])
    net.add_gather(x, net.input([7], np.int32), 0)
    assert net.run(net.add_identity(x)).tolist() == [1, 2]


def test_feeds_must_fit_the_inputs(net):
    a, b = net.input([1], dynamic=True), net.input([1], dynamic=True)
    for tensor in (a, b):
        tensor.set_dimension_name(0, "batch")
    net.mark_output(net.binary("SUM", a, b))
    for feeds, problem in (
        ({"x0": np.ones(1)}, "'x1' has no value"),
        ({"x0": np.ones((1, 1)), "x1": np.ones(1)}, r"'x0' is float32\[1, 1\]"),
        ({"x0": np.ones(1), "x1": np.ones(2)}, "'batch' is both 1 and 2"),
    ):
        with pytest.raises(EvaluationError, match=problem):
            evaluate(net.network, feeds)


def test_random_fills_follow_their_distribution_and_the_seed(net):
    uniform = net.add_fill((20_000,), trt.FillOperation.RANDOM_UNIFORM, trt.float32)
    normal = net.add_fill((20_000,), trt.FillOperation.RANDOM_NORMAL, trt.float32)
    uniform.alpha, uniform.beta, normal.alpha, normal.beta = 2, 4, 5, 3
    flat, bell = net.run(uniform, normal)
    assert [flat.min(), flat.mean(), flat.max(), bell.mean(), bell.std()] == pytest.approx([2, 3, 4, 5, 3], abs=0.1)
    again, other = (evaluate(net.network, {}, seed=seed)[uniform.get_output(0).name] for seed in (0, 1))
    assert (again == flat).all()
    assert (other != flat).any()
