"""The table of rules finds what it should, and the importer keeps to it where ONNX's own cases do not look."""

import numpy as np
import pytest

from tests.datacenter.rules import breaches
from tests.importer import harness
from trtfarm.importer.tensorrt import trt


def quantize(network, dtype, scales):
    x = network.add_input("x", dtype, (4, 2))
    layer = network.add_quantize(x, network.add_constant(scales.shape, scales).get_output(0), trt.int8)
    layer.axis = 1


def blocks(network):
    levels = network.add_constant((4, 2), np.ones((4, 2), np.int8)).get_output(0)
    network.add_dequantize(levels, network.add_constant((2, 2), np.ones((2, 2), np.float32)).get_output(0), trt.float32)


def power(network):
    x = network.add_input("x", trt.int32, (2,))
    network.add_elementwise(x, x, trt.ElementWiseOperation.POW)


@pytest.mark.parametrize(
    ("add", "said", "is_lifted"),
    [
        (lambda network: quantize(network, trt.float16, np.ones((), np.float32)), "the floats beside it", True),
        (lambda network: quantize(network, trt.float32, np.ones(2, np.float32)), "only weights", False),
        (lambda network: network.add_cast(network.add_input("x", trt.uint8, (2,)), trt.int32), "uint8", False),
        (blocks, "int8 has no block scales", False),
        (power, "POW", False),
    ],
)
def test_a_breach_is_found_on_the_releases_that_have_its_rule(add, said, is_lifted):
    add(network := harness.new_network())
    (found,) = breaches(network, "10.8")
    assert said in found
    assert bool(breaches(network, "11.4")) != is_lifted


@pytest.mark.parametrize("dtype", [np.int32, np.int64])
@pytest.mark.parametrize("fixed", [None, 0, 5, -1])
def test_integer_powers_are_exact_without_the_layer(dtype, fixed):
    base = np.array([3, -3, 7, 0, 0, 1, -1, -1, 2, 5], dtype)
    exponent = np.array([19, 3, 0, 64, 0, -5, -3, 101, -1, 1] if fixed is None else [fixed], dtype)
    pairs = zip(base.tolist(), np.broadcast_to(exponent, base.shape).tolist(), strict=True)
    expected = np.array([0 if b < 0 and abs(a) != 1 else a ** abs(b) for a, b in pairs], dtype)
    model, feeds = harness.node_model("Pow", [base, exponent], constant=[] if fixed is None else [1])
    assert not breaches(harness.check(model, feeds, [expected], build=True).network, "10.8")


@pytest.mark.parametrize(
    "model",
    [
        "g (int32[3] x) => (int32[3] y) { y = Neg(x) }",
        "g (uint8[3] x) => (uint8[3] y) { y = Add(x, x) }",
        "g (uint8[3] x) => (bool[3] y) { y = Cast<to=9>(x) }",
    ],
)
def test_integers_keep_to_the_oldest_rules(model):
    assert not breaches(harness.check(model, build=True).network, "10.8")
