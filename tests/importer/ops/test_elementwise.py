import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from tests.importer.harness import check_node, node_model, random_array, refusal

pairs = arrays.mutually_broadcastable_shapes(num_shapes=2, max_dims=4, max_side=3).map(lambda drawn: drawn.input_shapes)
subsets = st.sets(st.sampled_from([0, 1]))
INTEGERS = [np.int8, np.uint8, np.int16, np.uint16, np.int32, np.uint32, np.int64]


@given(st.sampled_from(["Add", "Sub", "Mul", "Div", "Max", "Min", "Mean", "Less", "GreaterOrEqual"]), pairs, subsets)
def test_broadcasting(op, shapes, constant):
    inputs = [random_array(shape, seed=seed) for seed, shape in enumerate(shapes)]
    check_node(op, inputs, dynamic=True, constant=constant)


EXACT = {
    "Add": np.add,
    "Sub": np.subtract,
    "Mul": np.multiply,
    "Mod": np.mod,
    "BitwiseAnd": np.bitwise_and,
    "BitwiseOr": np.bitwise_or,
    "BitwiseXor": np.bitwise_xor,
}


@pytest.mark.parametrize("op", EXACT)
@pytest.mark.parametrize("dtype", INTEGERS)
@pytest.mark.parametrize("constant", [(), (0, 1)])
def test_integers_overflow_as_their_own_type(op, dtype, constant):
    limits = np.iinfo(dtype)
    edges = np.array([limits.min, limits.max, limits.max // 3, 0, 1, 7], dtype)
    a, b = edges[:, None], edges[edges != 0]
    check_node(op, [a, b], dynamic=True, constant=constant, expected=[EXACT[op](a, b)])


@pytest.mark.parametrize("dtype", [np.uint8, np.uint32, np.uint64])
@pytest.mark.parametrize(("direction", "shift"), [("LEFT", np.left_shift), ("RIGHT", np.right_shift)])
def test_shifts(dtype, direction, shift):
    x, amount = np.array([[5], [np.iinfo(dtype).max // 2]], dtype), np.array([0, 1, 7], dtype)
    expected = shift(x, amount).astype(np.int64 if dtype == np.uint64 else dtype)
    check_node("BitShift", [x, amount], direction=direction, dynamic=True, expected=[expected], build=True)


@pytest.mark.parametrize(("axis", "shape", "aligned"), [(1, (3,), (3, 1)), (0, (2, 3), (2, 3, 1)), (None, (4,), (4,))])
def test_old_arithmetic_aligns_at_an_axis(axis, shape, aligned):
    a, b = random_array((2, 3, 4)), random_array(shape)
    check_node("Sub", [a, b], opset=6, broadcast=1, axis=axis, dynamic=[0], expected=[a - b.reshape(aligned)])


@pytest.mark.parametrize(
    ("op", "attributes", "function"),
    [
        ("Relu", {"consumed_inputs": [0]}, lambda x: x.clip(0)),
        ("Clip", {"min": -0.5}, lambda x: x.clip(-0.5)),
        ("Affine", {"alpha": 2.0, "beta": 3.0}, lambda x: 2 * x + 3),
        ("ScaledTanh", {"alpha": 2.0, "beta": 3.0}, lambda x: 2 * np.tanh(3 * x)),
        ("ParametricSoftplus", {"alpha": 2.0, "beta": 3.0}, lambda x: 2 * np.log1p(np.exp(3 * x))),
        ("Softmax", {}, lambda x: np.exp(x) / np.exp(x).sum((1, 2), keepdims=True)),
        ("Reshape", {"shape": [0, -1]}, lambda x: x.reshape(2, 9)),
    ],
)
def test_opset_1(op, attributes, function):
    x = random_array((2, 3, 3))
    check_node(op, [x], opset=1, dynamic=True, expected=[function(x)], build=True, **attributes)


def test_old_prelu_has_a_slope_for_each_channel():
    x, slope = random_array((2, 3, 3)), np.float32([1, 2, 3])
    check_node("PRelu", [x, slope], opset=6, constant=[1], expected=[np.where(x < 0, x * slope[:, None], x)])


def test_log_softmax_of_a_large_gap():
    check_node("LogSoftmax", [np.float32([[0, -500]])], expected=[np.float32([[0, -500]])])


def test_log1p_of_doubles_is_refused():
    (error,) = refusal(node_model("Log1p", [np.zeros(2)], opset=29)[0])
    assert error.code == "unsupported-type"
