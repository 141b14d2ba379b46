import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from tests.importer.harness import check_node, node_model, random_array, refusal

shapes = arrays.array_shapes(max_dims=6, max_side=3)
REDUCTIONS = ["Sum", "Mean", "Prod", "Max", "Min", "L1", "L2", "SumSquare", "LogSum", "LogSumExp"]


@settings(max_examples=60)
@given(st.data(), st.sampled_from(REDUCTIONS), shapes, st.booleans(), st.booleans())
def test_reduce(data, name, shape, keepdims, folded):
    axes = np.array(data.draw(arrays.valid_tuple_axes(len(shape))), np.int64)
    x = np.abs(random_array(shape))
    check_node(f"Reduce{name}", [x, axes], keepdims=keepdims, dynamic=True, constant=[1, *[0] * folded])


@given(st.data(), st.sampled_from(["ArgMax", "ArgMin"]), shapes, st.booleans(), st.booleans())
def test_searches_break_ties_as_asked(data, op, shape, keepdims, last):
    x, axis = random_array(shape, np.int32), data.draw(st.integers(-len(shape), len(shape) - 1))
    check_node(op, [x], axis=axis, keepdims=keepdims, select_last_index=last, dynamic=True)


@given(st.data(), shapes, st.booleans(), st.booleans(), st.sets(st.just(1)))
def test_cumsum(data, shape, exclusive, reverse, constant):
    axis = np.int64(data.draw(st.integers(-len(shape), len(shape) - 1)))
    inputs = [random_array(shape), axis]
    check_node("CumSum", inputs, exclusive=exclusive, reverse=reverse, dynamic=True, constant=constant)


@pytest.mark.parametrize("dynamic", [False, True])
def test_running_products_and_logarithms(dynamic):
    x, options = random_array((2, 5)), {"opset": 29, "dynamic": dynamic, "build": True}
    check_node("CumProd", [x, np.int64(1)], constant=[1], expected=[x.cumprod(1)], **options)
    check_node("LogCumSumExp", [x * 100], axis=1, expected=[np.logaddexp.accumulate(x * 100, 1)], **options)


@pytest.mark.parametrize("largest", [0, 1])
def test_top_k_beyond_the_layers_limit_keeps_ties_and_infinities_in_order(largest):
    x = random_array((2, 9000)).round(1)
    x[:, ::3] = -np.inf if largest else np.inf
    order = np.argsort(-x if largest else x, kind="stable")[:, :8000]
    expected = [np.take_along_axis(x, order, 1), order]
    options = {"outputs": 2, "constant": [1], "dynamic": {0: [0]}, "build": True}
    check_node("TopK", [x, np.int64([8000])], largest=largest, expected=expected, **options)


def test_top_k_has_a_limit():
    x = np.zeros(200_000, np.float32)
    (error,) = refusal(node_model("TopK", [x, np.int64([150_000])], outputs=2, constant=[1])[0])
    assert error.code == "tensorrt-limit"
