import ml_dtypes
import numpy as np
import onnx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from onnx import numpy_helper

from tests.importer.harness import (
    build_engine,
    check,
    check_node,
    node_model,
    parse,
    random_array,
    random_feeds,
    reference_outputs,
    refusal,
)

MS = "com.microsoft"
FP8, FP4, INT4 = ml_dtypes.float8_e4m3fn, ml_dtypes.float4_e2m1fn, ml_dtypes.int4


def levels(shape, dtype, seed=0):
    info = ml_dtypes.iinfo(dtype)
    return np.asarray(np.random.default_rng(seed).integers(info.min, info.max + 1, shape)).astype(dtype)


def scales(shape=(), seed=0):
    return np.asarray(np.random.default_rng(seed).uniform(0.01, 0.03, shape), np.float32)


def with_weights(text, **weights):
    model = parse(text)
    model.graph.initializer.extend(numpy_helper.from_array(np.asarray(array), name) for name, array in weights.items())
    return model


def in_floats(imported):
    return any(warning.code == "float-quantization" for warning in imported.warnings)


@settings(max_examples=60)
@given(
    shape=st.lists(st.integers(1, 6), min_size=1, max_size=4),
    dtype=st.sampled_from([np.int8, np.uint8, np.int16, np.uint16]),
    granularity=st.sampled_from(["tensor", "axis", "block"]),
    symmetric=st.booleans(),
    constant=st.sampled_from([(), (1, 2), (0, 1, 2)]),
    dynamic=st.booleans(),
    data=st.data(),
)
def test_every_granularity_matches_onnx_runtime(shape, dtype, granularity, symmetric, constant, dynamic, data):
    axis = data.draw(st.integers(-len(shape), len(shape) - 1))
    block, grid = None, [] if granularity == "tensor" else [shape[axis]]
    if granularity == "block":
        block, grid = data.draw(st.integers(2, 4)), list(shape)
        grid[axis] = -(-shape[axis] // block)
        block = block if np.prod(grid) > 1 else None
        grid = grid if block else []
    zero = np.full(grid, 128 * (dtype is np.uint8), dtype) if symmetric else levels(grid, dtype)
    node = {"axis": axis, "block_size": block, "constant": constant, "dynamic": [0] if dynamic else ()}
    check_node("QuantizeLinear", [random_array(shape), scales(grid), zero], **node)
    check_node("DequantizeLinear", [levels(shape, dtype, 1), scales(grid), zero], **node)


LINEAR = """g (float[n, 128] x) => (float[n, 512] y) {{
  q = QuantizeLinear(x, s, z)
  a = DequantizeLinear(q, s, z)
  b = DequantizeLinear <{attributes}> (w, ws, wz)
  y = MatMul({left}, b)
}}"""


def linear(zero, weights, weight_zero=0, block=0, left="a"):
    grid = (128 // block, 512) if block else (512,)
    text = LINEAR.format(attributes=f"axis = 0, block_size = {block}" if block else "axis = 1", left=left)
    wz = np.full(grid, weight_zero).astype(weights.dtype)
    return with_weights(text, s=scales(), z=zero, w=weights, ws=scales(grid), wz=wz)


@pytest.mark.parametrize("precision", [None, "fp16"])
@pytest.mark.parametrize(("dtype", "zero"), [(np.int8, 0), (np.uint8, 128), (FP8, 0)])
def test_symmetric_models_keep_the_pattern_that_tensorrt_fuses(dtype, zero, precision):
    weights = random_array((128, 512), FP8) if dtype is FP8 else levels((128, 512), dtype)
    model = linear(np.array(zero).astype(dtype), weights, zero)
    feeds = random_feeds(model)
    tolerance = 0.1 if precision else 1e-4
    imported = check(model, feeds, reference_outputs(model, feeds), atol=tolerance, precision=precision, build=True)
    expected = {"QUANTIZE": 1, "DEQUANTIZE": 2, "MATRIX_MULTIPLY": 1} | ({"CAST": 1} if precision else {})
    assert {kind: count for kind, count in imported.layers.items() if kind != "CONSTANT"} == expected
    assert not imported.warnings


@pytest.mark.parametrize(
    ("dtype", "zero", "block", "rewritten"),
    [(INT4, 0, 32, False), (ml_dtypes.uint4, 8, 64, False), (FP4, 0, 16, False), (np.uint8, 100, 0, True)],
)
def test_weights_stay_narrow_in_the_engine(dtype, zero, block, rewritten):
    weights = random_array((128, 512), FP4) if dtype is FP4 else levels((128, 512), dtype)
    model = linear(np.int8(0), weights, zero, block, left="x")
    feeds = random_feeds(model)
    imported = check(model, feeds, reference_outputs(model, feeds), atol=1e-4)
    assert in_floats(imported) == rewritten
    assert build_engine(imported.network, feeds).nbytes < 4 * weights.size


@pytest.mark.long("operators")
@pytest.mark.parametrize("precision", [None, "fp16"])
@pytest.mark.parametrize("weights_first", [False, True])
@pytest.mark.parametrize(
    ("activations", "weights", "block"), [(FP8, np.int8, 0), (FP8, INT4, 32), (np.int8, INT4, 0), (np.int8, INT4, 32)]
)
def test_operands_of_different_types_build(activations, weights, block, weights_first, precision):
    model = linear(np.zeros((), activations), levels((128, 512), weights), block=block)
    model.graph.input[0].type.tensor_type.shape.dim.insert(0, onnx.TensorShapeProto.Dimension(dim_param="batch"))
    model.graph.output[0].type.tensor_type.ClearField("shape")
    if weights_first:
        model.graph.node.insert(0, model.graph.node.pop(2))
    feeds = random_feeds(model)
    check(
        model, feeds, reference_outputs(model, feeds), atol=0.1 if precision else 1e-4, precision=precision, build=True
    )


def test_float_weights_are_quantized_during_import():
    model = with_weights(
        """g (float[n, 8] x) => (float[n, 4] y) {
          q = QuantizeLinear(w, s, z)
          b = DequantizeLinear(q, s, z)
          y = MatMul(x, b)
        }""",
        w=random_array((8, 4)),
        s=scales(4),
        z=np.zeros(4, np.int8),
    )
    layers = check(model, build=True).layers
    assert (layers["QUANTIZE"], layers["DEQUANTIZE"]) == (0, 1)


def test_an_asymmetric_range_warns_and_builds():
    assert in_floats(check(linear(np.uint8(97), levels((128, 512), np.int8)), atol=1e-4, build=True))


def test_a_large_quantized_table_stays_narrow():
    table = levels((2048, 128), np.uint8)
    model = with_weights(
        """g (int64[n] x) => (float[n, 128] y) {
          q = Gather(table, x)
          y = DequantizeLinear(q, s, z)
        }""",
        table=table,
        s=scales(),
        z=np.uint8(100),
    )
    assert build_engine(check(model).network, random_feeds(model)).nbytes < 2 * table.size


def test_refuses_scales_that_do_not_fit():
    [error] = refusal(node_model("QuantizeLinear", [random_array((2, 3)), scales(4)], constant=[1])[0])
    assert error.code == "invalid-node"


@pytest.mark.parametrize("x", [random_array((3, 5)), abs(random_array(4)), np.zeros((2, 2), np.float32)])
def test_dynamic_quantization(x):
    check_node("DynamicQuantizeLinear", [x], outputs=3, dynamic=True, build=x.ndim == 1)


@pytest.mark.parametrize("constant", [(), range(1, 9)])
@pytest.mark.parametrize(
    ("dtype", "zero", "steps"),
    [(np.int8, 0, (0.0123, 0.0217, 0.31)), (np.int8, 0, (0.04, 0.01, 0.08)), (np.uint8, 90, (0.04, 0.01, 0.08))],
)
def test_quantized_products_round_as_onnx_runtime_does(dtype, zero, steps, constant):
    (a, b, c), z = np.float32(steps), dtype(zero)
    x, w = levels((2, 2, 24, 24), dtype), levels((4, 2, 2, 2), np.int8, 1) // 2
    inputs = [x, a, z, w, b, np.int8(0), c, z]
    node = {"constant": constant, "dynamic": {0: [0]}, "build": bool(constant)}
    imported = check_node("QLinearConv", [*inputs, np.int32([5, -700, 0, 90])], pads=[1, 0, 0, 1], **node)
    assert in_floats(imported) == (not constant or steps[0] == 0.04)
    inputs[3] = levels((24, 5), np.int8) // 8
    check_node("QLinearMatMul", inputs, **node)


def test_integer_products():
    x, zero = levels((2, 3, 5, 40), np.uint8), np.uint8(77)
    node = {"constant": [1, 3], "dynamic": {0: [0]}, "build": True}
    check_node("MatMulInteger", [x, levels((40, 32), np.uint8), zero, levels(32, np.uint8)], **node)
    check_node("ConvInteger", [x, levels((4, 3, 3, 3), np.uint8), zero, np.uint8(3)], pads=[1] * 4, **node)


def quantized(shape, seed=0):
    return [levels(shape, np.uint8, seed), scales(seed=seed), np.uint8(120 + 8 * seed)]


RESULT = [np.float32(0.0437), np.uint8(128)]
IMAGE = quantized((2, 3, 4, 4), 1)
MATRIX = [levels((6, 5), np.int8) // 2, scales(5), np.zeros(5, np.int8)]
CONTRIB = [
    ("QuantizeLinear", [random_array((2, 3)), *RESULT], {}),
    ("DequantizeLinear", IMAGE, {}),
    ("QLinearAdd", [*IMAGE, *quantized(4), *RESULT], {}),
    ("QLinearMul", [*IMAGE, *quantized(4), *RESULT], {}),
    ("QLinearSigmoid", [*IMAGE, *RESULT], {}),
    ("QLinearLeakyRelu", [*IMAGE, *RESULT], {"alpha": 0.3}),
    ("QLinearSoftmax", [*IMAGE, np.float32(1 / 256), np.uint8(0)], {"opset": 13, "axis": 1}),
    ("QLinearGlobalAveragePool", [*IMAGE, *RESULT], {"channels_last": 1}),
    ("QLinearAveragePool", [*IMAGE, *RESULT], {"kernel_shape": [2, 2], "pads": [1, 0, 0, 1]}),
    ("QLinearConcat", [*RESULT, *IMAGE, *quantized((2, 1, 4, 4))], {"axis": 1}),
    ("QLinearWhere", [random_array(4, bool), *IMAGE, *quantized(4), *RESULT], {}),
    ("QGemm", [*quantized((3, 6)), *MATRIX, np.int32([900, 0, -400, 7, 1]), *RESULT], {"alpha": 0.5}),
    ("QGemm", [*quantized((6, 3), 1), *MATRIX], {"transA": 1}),
    ("DynamicQuantizeMatMul", [random_array((2, 3, 6)), *MATRIX, random_array(5)], {}),
    ("MatMulIntegerToFloat", [levels((3, 6), np.uint8), MATRIX[0], scales(), MATRIX[1], np.uint8(9)], {}),
]


@pytest.mark.long("operators")
@pytest.mark.parametrize(("op", "inputs", "attributes"), CONTRIB, ids=[case[0] for case in CONTRIB])
def test_onnx_runtimes_quantized_operators(op, inputs, attributes):
    first = next(index for index, array in enumerate(inputs) if np.ndim(array) > 1)
    model, feeds = node_model(op, inputs, domain=MS, constant=set(range(len(inputs))) - {first})
    model.graph.node[0].attribute.extend(onnx.helper.make_attribute(*item) for item in attributes.items())
    check(model, feeds, build=True)


@pytest.mark.parametrize(
    ("bits", "depth", "zero_points"),
    [(4, 64, None), (4, 80, "packed"), (4, 64, "float"), (8, 64, "packed"), (2, 64, None)],
)
def test_matmul_n_bits(bits, depth, zero_points):
    blocks = -(-depth // 32)
    steps = random_array((6, blocks)) / 10
    steps[0, 0] = 0
    zeros = {"packed": levels((6, -(-blocks * bits // 8)), np.uint8), "float": random_array((6, blocks)) + 8}
    weights = levels((6, blocks, 4 * bits), np.uint8)
    inputs = [random_array((2, 3, depth)), weights, steps, zeros.get(zero_points), None, random_array(6)]
    node = {"K": depth, "N": 6, "bits": bits, "block_size": 32, "constant": range(1, 6), "dynamic": {0: [0, 1]}}
    imported = check_node("MatMulNBits", inputs, domain=MS, atol=1e-3, build=True, **node)
    assert imported.layers["DEQUANTIZE"] == (bits < 8)  # TensorRT's headers allow no blocks of int8.


@pytest.mark.long("operators")
@pytest.mark.parametrize("symmetric", [False, True])
@pytest.mark.parametrize("form", ["QDQ", "QOperator"])
def test_a_model_from_onnx_runtimes_static_quantizer(form, symmetric, tmp_path):
    from onnxruntime import quantization

    model = with_weights(
        """<ir_version: 9, opset_import: ["": 17]> g (float[n, 4, 8, 8] x) => (float[n, 10] y) {
          c = Conv <pads = [1, 1, 1, 1]> (x, w, b)
          r = Relu(c)
          s = Add(r, x)
          p = MaxPool <kernel_shape = [2, 2], strides = [2, 2]> (s)
          g = GlobalAveragePool(p)
          f = Flatten(g)
          y = Gemm <transB = 1> (f, v, d)
        }""",
        w=random_array((4, 4, 3, 3)) / 6,
        b=random_array(4),
        v=random_array((10, 4)),
        d=random_array(10),
    )

    class Reader(quantization.CalibrationDataReader):
        feeds = iter([random_feeds(model, seed=seed) for seed in range(4)])

        def get_next(self):
            return next(self.feeds, None)

    onnx.save(model, tmp_path / "float.onnx")
    quantization.quantize_static(
        tmp_path / "float.onnx",
        tmp_path / "quantized.onnx",
        Reader(),
        quant_format=quantization.QuantFormat[form],
        per_channel=True,
        reduce_range=True,  # With all eight bits, ONNX Runtime's own sums overflow on some processors.
        activation_type=quantization.QuantType.QInt8 if symmetric else quantization.QuantType.QUInt8,
        extra_options={"ActivationSymmetric": symmetric},
    )
    imported = check(tmp_path / "quantized.onnx", atol=0.1, build=True)
    assert in_floats(imported) != symmetric
