"""Matrix products, and the scales and shifts that join them and convolutions."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.importer.harness import check, check_node, parse, random_array

LIGHT_MODELS = sorted((Path(onnx.__file__).parent / "backend/test/data/light").glob("*.onnx"))


def with_weights(text, **weights):
    """Each weight is an array, or the shape of a positive random one."""
    model = parse(text)
    for seed, (name, value) in enumerate(weights.items()):
        array = value if isinstance(value, np.ndarray) else abs(random_array(value, seed=seed)) + np.float32(0.1)
        model.graph.initializer.append(onnx.numpy_helper.from_array(array, name))
    return model


@settings(max_examples=20)
@given(st.booleans(), st.booleans(), st.sampled_from([(), (4,), (2, 1), (2, 4)]), st.booleans(), st.booleans())
def test_gemm(trans_a, trans_b, bias, dynamic, constant):
    inputs = [random_array(shape) for shape in ((3, 2) if trans_a else (2, 3), (4, 3) if trans_b else (3, 4), bias)]
    options = {"transA": trans_a, "transB": trans_b, "alpha": 0.5, "beta": -2.0}
    new = check_node("Gemm", inputs, dynamic={0: [trans_a] * dynamic}, constant=[1, 2] * constant, **options)
    check_node("Gemm", inputs, opset=6, broadcast=1, expected=new.outputs, **options)


def test_fused_products():
    fused = {"domain": "com.microsoft", "opset": 17}
    a, b = random_array((3, 2, 4)), random_array((2, 5, 4))
    check_node("FusedMatMul", [a, b], transBatchA=1, transB=1, alpha=0.5, dynamic=True, **fused)
    check_node("FusedGemm", [a[0], b[0]], transB=1, activation="LeakyRelu", activation_alpha=0.3, **fused)
    inputs = [random_array(shape) for shape in ((1, 2, 4, 4), (3, 2, 3, 3), 3, (1, 3, 2, 2))]
    check_node("FusedConv", inputs, activation="Clip", activation_params=[-1.0, 2.0], **fused)


@pytest.mark.parametrize("group", [1, 2, 4])
@pytest.mark.parametrize(("op", "layer"), [("Conv", "CONVOLUTION"), ("ConvTranspose", "DECONVOLUTION")])
def test_scales_and_shifts_join_a_convolution(op, layer, group):
    text = f"""m (float[n,4,5,5] x) => (y) {{
        a = {op}<group={group}>(x, w, v)
        b = BatchNormalization(a, v, v, v, v)
        c = Mul(s, b)
        y = Sub(c, s)
    }}"""
    model = with_weights(text, w=(4, 4 // group, 3, 3), v=4, s=(4, 1, 1))
    assert check(model, build=True, atol=1e-4).layers == {layer: 1}


def test_scales_and_shifts_collapse_behind_a_matrix_product():
    text = "m (float[n,3] x) => (y) { a = Gemm(x, w, v) b = BatchNormalization(a, v, v, v, v) y = Div(b, v) }"
    layers = check(with_weights(text, w=(3, 4), v=4), build=True).layers
    assert (layers["MATRIX_MULTIPLY"], layers["ELEMENTWISE"]) == (1, 1)


@pytest.mark.parametrize("rest", ["b = Mul(a, s) y = Add(a, b)", "y = Celu<alpha=2.0>(a)", "y = Mul(a, rows)"])
def test_a_convolution_is_computed_once(rest):
    model = with_weights(f"m (float[1,2,3] x) => (y) {{ a = Conv(x, w) {rest} }}", w=(2, 2, 2), s=(2, 1), rows=2)
    assert check(model).layers["CONVOLUTION"] == 1


def test_a_scale_does_not_join_weights_that_it_would_overflow():
    text = "m (float[1,1,2,2] x) => (y) { a = Conv(x, w) y = Mul(a, s) }"
    model = with_weights(text, w=np.full((1, 1, 1, 1), 1000, np.float32), s=np.array(1000, np.float32))
    check(model, {"x": np.full((1, 1, 2, 2), 1e-3, np.float32)}, precision="fp16", rtol=1e-2)


@pytest.mark.long("operators")
@pytest.mark.parametrize("path", LIGHT_MODELS, ids=lambda path: path.stem)
def test_classic_networks(path):
    check(path, build=True, rtol=1e-3, atol=2e-3)
