"""Seeded random graphs of movement, shape and elementwise operators, over inputs with dynamic sizes."""

import random
from dataclasses import dataclass

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from tests.importer.harness import IR_VERSION, onnxruntime_session

FLOAT, INT32, INT64, BOOL = TensorProto.FLOAT, TensorProto.INT32, TensorProto.INT64, TensorProto.BOOL
INPUTS = {"x": (FLOAT, ("n", "m", 4)), "y": (FLOAT, ("m", 1)), "i": (INT64, ("n", "m")), "s": (INT32, ())}
END = 2**63 - 1


@dataclass
class Value:
    name: str
    examples: list  # One array for each of the graph's feeds.

    @property
    def example(self):
        return self.examples[-1]

    @property
    def rank(self):
        return self.example.ndim


class Rejected(Exception):
    """A node is not valid at every size."""


def feeds_at(n, m):
    """Small whole numbers, so that ties, rounding and casts come out the same everywhere."""
    rng, sizes = np.random.default_rng([n, m]), {"n": n, "m": m}
    return {
        name: np.asarray(rng.integers(-3, 4, [sizes.get(size, size) for size in shape])).astype(
            helper.tensor_dtype_to_np_dtype(dtype)
        )
        for name, (dtype, shape) in INPUTS.items()
    }


def _model(graph):
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 19)], ir_version=IR_VERSION)


def _run(node, examples):
    types = {name: helper.np_dtype_to_tensor_dtype(arrays[0].dtype) for name, arrays in examples.items()}
    inputs = [helper.make_tensor_value_info(name, dtype, None) for name, dtype in types.items()]
    graph = helper.make_graph([node], "step", inputs, [helper.make_empty_tensor_value_info(node.output[0])])
    session = onnxruntime_session(_model(graph))
    return [
        session.run(None, dict(zip(examples, feed, strict=True)))[0] for feed in zip(*examples.values(), strict=True)
    ]


class RandomGraph:
    """It keeps each step that ONNX Runtime can run at all of the given `(n, m)`."""

    def __init__(self, seed, sizes, steps=12):
        self.random = random.Random(seed)
        self.feeds = [feeds_at(*pair) for pair in sizes]
        self.values = [Value(name, [feeds[name] for feeds in self.feeds]) for name in INPUTS]
        self.nodes, self.constants, self.outputs = [], [], []
        self.values.append(self.constant(np.arange(6, dtype=np.float32).reshape(2, 3)))
        while len(self.outputs) < steps:
            kept = len(self.nodes)
            try:
                result = self.random.choice(STEPS)(self, self.random.choice(self.values))
                if result.rank > 6 or result.example.size > 2000:
                    raise Rejected
            except Rejected:
                del self.nodes[kept:]
            else:
                self.values.append(result)
                self.outputs.append(result.name)

    def model(self, outputs=None):
        inputs = [helper.make_tensor_value_info(name, *described) for name, described in INPUTS.items()]
        results = map(helper.make_empty_tensor_value_info, outputs or self.outputs)
        return _model(helper.make_graph(self.nodes, "random", inputs, list(results), self.constants))

    def constant(self, array):
        value = Value(f"c{len(self.constants)}", [np.asarray(array)] * len(self.feeds))
        self.constants.append(numpy_helper.from_array(value.example, value.name))
        return value

    def add(self, op, *inputs, **attributes):
        inputs = [x if isinstance(x, Value) else self.constant(x) for x in inputs]
        name = f"v{len(self.nodes)}"
        self.nodes.append(helper.make_node(op, [x.name for x in inputs], [name], name=name, **attributes))
        try:
            return Value(name, _run(self.nodes[-1], {x.name: x.examples for x in inputs}))
        except Exception as error:
            raise Rejected from error

    def pick(self, *choices):
        return self.random.choice(choices)

    def axis(self, x):
        if not x.rank:
            raise Rejected
        return self.random.randrange(-x.rank, x.rank)

    def like(self, x):
        return self.pick(*(other for other in self.values if other.example.dtype == x.example.dtype))

    def size(self, *constants):
        """A vector of one integer: one of the constants, or arithmetic on a dimension as exporters write it."""
        if self.pick(True, False):
            return self.constant([self.pick(*constants)])
        x = self.pick(*self.values)
        size = self.add("Gather", self.add("Shape", x), [self.axis(x)])
        match self.pick("plain", "int32", "float", "mixed", "constant", "constant"):
            case "int32":
                return self.add("Cast", self.add("Sub", self.add("Cast", size, to=INT32), np.int32(1)), to=INT64)
            case "float":
                half = self.add("Div", self.add("Cast", size, to=FLOAT), np.float32(2))
                return self.add("Cast", self.add(self.pick("Floor", "Ceil"), half), to=INT64)
            case "mixed":
                return self.add(self.pick("Add", "Sub", "Min", "Max"), size, self.size(1, 2))
            case "constant":
                return self.add(self.pick("Add", "Sub", "Mul", "Div", "Mod", "Min"), size, self.pick(2, 3, -2))
        return size

    def sizes(self, count, *constants):
        return self.add("Concat", *(self.size(*constants) for _ in range(count)), axis=0)


def _transpose(g, x):
    return g.add("Transpose", x, perm=g.random.sample(range(x.rank), x.rank) or None)


def _reshape(g, x):
    leading = [g.pick([0], g.add("Max", g.size(1, 2), 1)) for _ in range(g.pick(1, 2))]
    return g.add("Reshape", x, g.add("Concat", *leading, [-1], axis=0))


def _slice(g, x):
    return g.add("Slice", x, g.size(0, 1, -1, -2), g.size(END - 1, 2, -1, -END), [g.axis(x)], [g.pick(1, 1, 2, -1, -2)])


def _pad(g, x):
    mode = g.pick("constant", "constant", "edge")
    pads = g.add("Max", g.sizes(2, 0, 1, 2), 0)
    return g.add("Pad", x, pads, np.ones((), x.example.dtype), [g.axis(x)], mode=mode)


def _concat(g, x):
    other, axis = g.like(x), g.axis(x)
    try:
        # ONNX Runtime lets an empty tensor have any shape.
        for pair in zip(x.examples, other.examples, strict=True):
            np.concatenate(pair, axis)
    except ValueError as error:
        raise Rejected from error
    return g.add("Concat", x, other, axis=axis)


def _reduce(g, x):
    return g.add(g.pick("ReduceSum", "ReduceMax", "ReduceMin"), x, [g.axis(x)], keepdims=g.pick(0, 1))


def _arg_max(g, x):
    if not all(example.size for example in x.examples):
        raise Rejected
    return g.add("ArgMax", x, axis=g.axis(x), keepdims=g.pick(0, 1))


def _image(g, x):
    if not all(example.size for example in x.examples):
        raise Rejected
    return g.add("Unsqueeze", g.add("Cast", x, to=FLOAT), [0, 1])


def _convolve(g, x):
    weights, strides = np.ones((2, 1, *[g.pick(1, 2, 3)] * x.rank), np.float32), [g.pick(1, 2)] * x.rank
    if not 1 <= x.rank <= 3:
        raise Rejected
    return g.add("Conv", _image(g, x), weights, strides=strides, auto_pad=g.pick("SAME_UPPER", "SAME_LOWER"))


def _pool(g, x):
    if not 1 <= x.rank <= 3:
        raise Rejected
    window = {"kernel_shape": [g.pick(2, 3)] * x.rank, "strides": [2] * x.rank, "pads": [1] * 2 * x.rank}
    return g.add("MaxPool", _image(g, x), ceil_mode=g.pick(0, 1), **window)


def _resize(g, x):
    scales = np.float32([1, 1, *(g.pick(1, 1.5, 2) for _ in range(x.rank))])
    placement = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
    return g.add("Resize", _image(g, x), np.float32([]), scales, **placement)


def _range(g, x):
    return g.add("Range", *(g.add("Squeeze", g.size(0, 1, 5)) for _ in range(2)), g.pick(1, 2, -1))


def _where(g, x):
    return g.add("Where", g.add(g.pick("Less", "Equal", "GreaterOrEqual"), x, g.like(x)), x, g.like(x))


STEPS = [
    _transpose,
    _reshape,
    _slice,
    _slice,
    _pad,
    _reduce,
    _range,
    _where,
    lambda g, x: g.add(g.pick("Add", "Sub", "Mul", "Max", "Min", "Less", "And", "Xor"), x, g.like(x)),
    lambda g, x: g.add(g.pick("Div", "Mod"), x, np.array(g.pick(2, -2), x.example.dtype)),
    lambda g, x: g.add(g.pick("Neg", "Abs", "Sign", "Relu", "Not", "Identity", "Shape", "Size"), x),
    lambda g, x: g.add("Cast", x, to=g.pick(FLOAT, INT32, INT64, BOOL)),
    _concat,
    lambda g, x: g.add("Unsqueeze", x, [g.pick(0, -1, x.rank // 2)]),
    lambda g, x: g.add("Squeeze", x, [g.axis(x)]),
    lambda g, x: g.add("Flatten", x, axis=g.axis(x)),
    lambda g, x: g.add("Expand", x, g.add("Max", g.sizes(g.pick(1, 2, 3), 1, 1, 2), 1)),
    lambda g, x: g.add("Expand", x, g.add("Shape", g.pick(*g.values))),
    lambda g, x: g.add("Tile", x, g.sizes(x.rank, 1, 1, 2)),
    lambda g, x: g.add("Gather", x, g.pick(0, -1, [[0, -1]], g.size(0)), axis=g.axis(x)),
    lambda g, x: g.add("ConstantOfShape", g.sizes(2, 0, 1, 3), value=numpy_helper.from_array(np.float32([2]))),
    lambda g, x: g.add("CumSum", x, g.axis(x), reverse=g.pick(0, 1), exclusive=g.pick(0, 1)),
    _arg_max,
    lambda g, x: g.add("Trilu", x, g.add("Squeeze", g.size(0, 1)), upper=g.pick(0, 1)),
    lambda g, x: g.add("MatMul", x, _transpose(g, g.like(x))),
    lambda g, x: g.size(2),
    lambda g, x: g.add("Cast", x, to=g.pick(TensorProto.DOUBLE, TensorProto.INT8, TensorProto.FLOAT16)),
    lambda g, x: g.add("NonZero", x if x.rank else g.values[0]),
    _convolve,
    _pool,
    _resize,
]
