"""Graphs at the edges of what ONNX allows: empty, scalar, deep, constant, or written as TensorFlow writes them."""

import ml_dtypes
import numpy as np
import pytest

from tests.importer.harness import check, check_node, node_model, random_array, random_feeds, refusal

GRAPHS = {
    "tensorflow": """g (float[n, h, w, 2] x) => (float[n, k] y) <float[2, 2, 1, 1] f = {1, 2, 3, 4}> {
        t = Transpose<perm = [0, 3, 1, 2]>(x)
        c = Conv<auto_pad = "SAME_UPPER", strides = [2, 2]>(t, f)
        u = Transpose<perm = [0, 2, 3, 1]>(c)
        s = Shape(u)
        s32 = Cast<to = 6>(s)
        real = Cast<to = 1>(s32)
        zero = Constant<value_ints = [0]>()
        one = Constant<value_ints = [1]>()
        end = Constant<value_ints = [2147483647]>()
        first = Slice(real, zero, one)
        batch = Cast<to = 6>(first)
        rest = Slice(s32, one, end)
        count = ReduceProd(rest)
        both = Concat<axis = 0>(batch, count)
        shape = Cast<to = 7>(both)
        y = Reshape(u, shape)
    }""",
    "casts": """g (float[n] x) => (float[n] y) {
        a = Cast<to = 10>(x) b = Cast<to = 6>(a) c = Cast<to = 9>(b) d = Cast<to = 2>(c) e = Cast<to = 7>(d)
        y = Cast<to = 1>(e)
    }""",
    "size to bool": "g (float[n] x) => (int64[1] y) { s = Shape(x) b = Cast<to = 9>(s) y = Cast<to = 7>(b) }",
    "scalars": """g (float x, int64 i, bool b) => (float y, int64 j, int64[0] s) {
        m = ReduceMean(x) t = Transpose(m) y = Where(b, t, x) j = Neg(i) s = Shape(x)
    }""",
    "no inputs": "g () => (float[2] y) <float[2] c = {1, 2}> { y = Softmax(c) }",
    "only constants": "g (float[n] x) => (float[2] y, float[2] c) <float[2] c = {1, 2}> { y = Neg(c) }",
    "one value twice": "g (float[n] x) => (float[n] y, float[n] z) { y = Relu(x) z = Identity(y) }",
    "empty": """g (float[n, 0] x, float[0, 2] w) => (float[n, 2] y, float[n, 1] s, float[n, 2] p, float[n, 0] e) {
        y = MatMul(x, w)
        axes = Constant<value_ints = [1]>()
        s = ReduceSum(x, axes)
        pads = Constant<value_ints = [0, 1, 0, 1]>()
        p = Pad(x, pads)
        e = Softmax(x)
    }""",
    "empty indices": """g (float[n, 2] x, int64[0] i) => (float[0, 2] y, float[0, 2] z) <int64 axis = {0}> {
        y = Gather(x, i)
        z = CumSum(y, axis)
    }""",
    "empty batch": """g (float[0, 2, 4, 4] x) => (y, z) <float[2, 2, 1, 1] f = {1, 2, 3, 4}> {
        c = Conv(x, f) y = MaxPool<kernel_shape = [2, 2]>(c) z = GlobalAveragePool(c)
    }""",
    "rank 8": """g (float[n, 1, 2, 1, 2, 1, 2, 2] x) => (y, z, a, s, c) {
        t = Transpose(x)
        y = MatMul(x, x)
        z = Softmax<axis = 2>(t)
        a = ArgMax<axis = 0>(x)
        s = ReduceL2(t)
        c = Concat<axis = -1>(x, x)
    }""",
    "rank 8 repeated": """g (float[n, 1, 2, 1, 2, 1, 2, 2] x) => (y, z) <int64[8] r = {2, 1, 2, 1, 1, 3, 1, 2}> {
        y = Tile(x, r) z = Trilu(x)
    }""",
    "omitted inputs": """g (float[n, 1, 2, 2] x) => (y, z, d) <float top = {0.5}, int64[2] s = {3, 5}> {
        y = Clip(x, "", top)
        z = Resize<axes = [2, 3]>(x, "", "", s)
        d, "" = Dropout(x, "", "")
    }""",
    "functions": """<ir_version: 10, opset_import: ["": 18, "mine": 1]>
    g (float[n, 2] x) => (float[n, 2] y) { a = mine.Outer<slope = 0.5>(x) y = mine.Outer(a) }
    <domain: "mine", opset_import: ["": 18, "mine": 1]>
    Outer <slope: float = 0.25> (x) => (y) { y = mine.Inner<alpha: float = @slope>(x, "") }
    <domain: "mine", opset_import: ["": 18]>
    Inner <alpha> (x, low) => (y) { a = LeakyRelu<alpha: float = @alpha>(x) y = Clip(a, low) }""",
    "a roll beside a search": """g (float[n, m] x) => (found, y) <int64[1] one = {1}, int64[1] shift = {-2}> {
        found = NonZero(x) length = Shape<start = 1>(x) start = Mod(shift, length) y = Slice(x, start, length, one)
    }""",
    "a constant sliced by sizes": """g (float[n] x) => (y) <float[4] c = {1, 2, 3, 4}, int64[1] far = {9}> {
        s = Shape(x) end = Add(s, far) start = Neg(end) y = Slice(c, start, end)
    }""",
    "a constant split by sizes": """g (float[n] x) => (y, z) <float[1, 4] c = {1, 2, 3, 4}, int64[1] one = {1}> {
        s = Shape(x) shape = Concat<axis = 0>(s, one) e = Expand(c, shape) y, z = Split<axis = 1, num_outputs = 2>(e)
    }""",
}


@pytest.mark.parametrize("name", GRAPHS)
def test_graph(name):
    check(GRAPHS[name], build=True)


SPECIAL = np.float32([np.nan, np.inf, -np.inf, -0.0, 100, -100])


@pytest.mark.parametrize("constant", [[], [0]])
@pytest.mark.parametrize(
    "op", ["Relu", "LeakyRelu", "Elu", "Celu", "Softplus", "Sigmoid", "HardSigmoid", "Mish", "Abs", "Round", "Shrink"]
)
def test_special_values_pass_through(op, constant):
    check_node(op, [SPECIAL], constant=constant, opset=21)


@pytest.mark.parametrize("constant", [[], [1], [0, 1]])
@pytest.mark.parametrize("op", ["Max", "Min", "Mul", "Div", "Pow", "LessOrEqual", "GreaterOrEqual", "Equal"])
def test_special_values_meet(op, constant):
    check_node(op, [SPECIAL[:, None], SPECIAL], constant=constant)


@pytest.mark.parametrize("bounds", [(-np.inf, np.inf), (0, np.inf), (-np.inf, 1), (2, 1), (1, 1)])
@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_clip_with_unusual_bounds(bounds, dtype):
    check_node("Clip", [SPECIAL.astype(dtype), *map(dtype, bounds)], constant=[1, 2], build=True)


def test_sizes_may_nest_deeply():
    """Each slice reads the size before it twice, so a walk that forgets what it has seen never ends."""
    steps = " ".join(f"x{i + 1} = Slice(x{i}, one, end)" for i in range(300))
    model = f"""g (float[n] x0, bool b) => (y) <int64[1] one = {{1}}, int64[1] end = {{-1}}> {{
        {steps}
        y = If(b) <then_branch = t () => (p) {{ p = Neg(x300) }}, else_branch = e () => (q) {{ q = Abs(x300) }}>
    }}"""
    check(model, random_feeds(model, {"n": 610}))


def test_a_size_may_be_first_needed_after_many_layers():
    steps = " ".join(f"x{i + 1} = MaxPool<kernel_shape = [2]>(x{i})" for i in range(400))
    model = f"g (float[1, 1, n] x0) => (y) {{ {steps} y = Shape(x400) }}"
    check(model, random_feeds(model, {"n": 410}))


@pytest.mark.parametrize(
    ("op", "inputs", "attributes"),
    [
        ("Cast", [SPECIAL], {"to": 0}),
        ("ScatterND", [SPECIAL, np.int64([[0]]), SPECIAL[:1]], {"reduction": b"\xff"}),
        ("CenterCropPad", [SPECIAL, np.int64([2, 2])], {}),
        ("Swish", [np.int64([1])], {"alpha": 0.5, "opset": 24}),
        ("MaxUnpool", [random_array((1, 1, 2)), np.int64([[[0, 1]]])], {"kernel_shape": [2], "strides": [0]}),
    ],
)
def test_a_malformed_node_is_called_invalid(op, inputs, attributes):
    (error,) = refusal(node_model(op, inputs, constant=[1], **attributes)[0])
    assert error.code.startswith("invalid-")


@pytest.mark.parametrize("constant", [[], [0]])
@pytest.mark.parametrize("dtype", [bool, np.int8, np.uint8, np.int16, np.float16, np.float64, ml_dtypes.float8_e4m3fn])
def test_a_value_of_any_type_can_be_an_output(dtype, constant):
    x = np.array([[0, 1], [1, 96]]).astype(dtype)
    check_node("Identity", [x], constant=constant, expected=[x], build=True)
