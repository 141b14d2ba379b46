"""Where TensorRT promises no result, the evaluator gives none."""

import numpy as np
import pytest

from trtfarm.importer.evaluator import EvaluationError
from trtfarm.importer.tensorrt import trt


def gather(net, index, dynamic=False):
    return net.add_gather(net.input([1, 2, 3], dynamic=dynamic), net.input([index], np.int32), 0)


def scatter(net, indices, updates):
    places = net.input(indices, np.int32)
    return net.add_scatter(net.input([0, 0, 0]), places, net.input(updates), trt.ScatterMode.ELEMENT)


def quantize(net, zero_point):
    layer = net.add_quantize(net.input([1]), net.constant(1), trt.int8)
    layer.set_input(2, net.constant(zero_point, np.int8))
    return layer


def reshape(net, shape):
    layer = net.add_shuffle(net.input([1, 2, 3], dynamic=True))
    layer.reshape_dims = shape
    return layer


def asserting(net):
    net.add_assertion(net.input([True, False], bool), "sizes agree")
    return net.add_identity(net.input([1]))


UNDEFINED = {
    "index 3 on axis 0": lambda net: gather(net, 3),
    "index -4 on axis 0": lambda net: gather(net, -4),
    "whose length is dynamic": lambda net: gather(net, -1, dynamic=True),
    "different values to one element": lambda net: scatter(net, [1, 1], [5, 6]),
    "index 4 on axis 0": lambda net: scatter(net, [4], [5]),
    "reads 1 to 3 of axis 0": lambda net: net.add_slice(net.input([1, 2, 3], dynamic=True), (1,), (3,), (1,)),
    "divided by zero": lambda net: net.binary("DIV", net.input([1], np.int32), net.input([0], np.int32)),
    "nan is outside": lambda net: net.add_cast(net.input([np.nan]), trt.int32),
    "256.0 is outside": lambda net: net.add_cast(net.input([255.5, 256]), trt.uint8),
    "128 is outside": lambda net: net.add_cast(net.input([128], np.int32), trt.int8),
    "zero point is not zero": lambda net: quantize(net, 3),
    "cannot reshape": lambda net: reshape(net, (2, -1)),
    "broadcast": lambda net: net.binary("SUM", net.input([1, 2], dynamic=True), net.input([1, 2, 3], dynamic=True)),
    "takes 3 of 2": lambda net: net.add_topk(net.input([[1, 2]], dynamic=True), trt.TopKOperation.MAX, 3, 2),
    "failed: sizes agree": asserting,
    "cannot infer the shape": lambda net: net.binary("SUM", net.input([1, 2]), net.input([1, 2, 3])),
}


@pytest.mark.parametrize("problem", UNDEFINED)
def test_is_refused(net, problem):
    with pytest.raises(EvaluationError, match=problem):
        net.run(UNDEFINED[problem](net))


def test_their_defined_neighbours_are_not(net):
    results = net.run(gather(net, -1), scatter(net, [1, 1], [5, 5]), quantize(net, 0))
    assert [result.tolist() for result in results] == [[3], [0, 5, 0], [1]]


def test_an_undefined_cast_may_be_selected_away(net):
    x = net.input([2.5, -np.inf])
    finite = net.binary("GREATER", x, net.constant([0]))
    layer = net.add_select(finite, net.add_cast(x, trt.int64).get_output(0), net.constant([7], np.int64))
    assert net.run(layer).tolist() == [2, 7]
