"""Convolution, pooling and their inverses."""

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.importer.harness import (
    build_engine,
    check,
    check_node,
    convert,
    node_model,
    random_array,
    reference_outputs,
    refusal,
)

quick = settings(max_examples=30)
AUTO_PADS = st.sampled_from(["NOTSET", "NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"])


@st.composite
def windows(draw, *, dilated=True):
    """Spatial sizes, and the attributes of a window that fits them."""
    rank, auto_pad = draw(st.integers(1, 3)), draw(AUTO_PADS)
    kernel = [draw(st.integers(1, 3)) for _ in range(rank)]
    is_same = auto_pad.startswith("SAME")  # ONNX Runtime takes neither dilation nor gaps with it.
    dilations = [draw(st.integers(1, 2 if dilated and not is_same else 1)) for _ in kernel]
    strides = [draw(st.integers(1, size if is_same else 3)) for size in kernel]
    pads = [draw(st.integers(0, size - 1)) for size in kernel * 2] if auto_pad == "NOTSET" else None
    attributes = {"kernel_shape": kernel, "strides": strides, "dilations": dilations, "pads": pads}
    return [draw(st.integers(5, 8)) for _ in kernel], attributes | {"auto_pad": auto_pad}


@quick
@given(windows(), st.sampled_from(["Conv", "ConvTranspose"]), st.integers(1, 2), st.booleans(), st.booleans())
def test_convolutions(window, op, group, dynamic, constant):
    lengths, attributes = window
    filters = (3 * group, 2) if op == "Conv" else (2 * group, 3)
    shapes = (2, 2 * group, *lengths), (*filters, *attributes["kernel_shape"]), [3 * group]
    if op == "ConvTranspose" and attributes["auto_pad"] == "NOTSET":
        attributes["output_padding"] = [stride - 1 for stride in attributes["strides"]]
    options = {"dynamic": [0] * dynamic, "constant": [1, 2] * constant}
    check_node(op, list(map(random_array, shapes)), group=group, atol=1e-4, **options, **attributes)


@quick
@given(windows(), st.booleans(), st.booleans(), st.sampled_from([None, 0, 1]))
def test_max_pool(window, dynamic, ceil_mode, order):
    lengths, attributes = window
    x = random_array((2, 2, *lengths)).round()
    outputs = 1 if order is None else 2
    check_node("MaxPool", [x], dynamic=dynamic, outputs=outputs, ceil_mode=ceil_mode, storage_order=order, **attributes)


@quick
@given(st.data(), st.booleans(), st.booleans(), st.booleans())
def test_average_pool(data, dynamic, ceil_mode, inclusive):
    lengths, attributes = data.draw(windows(dilated=not (ceil_mode and inclusive)))
    x = random_array((2, 2, *lengths))
    check_node("AveragePool", [x], dynamic=dynamic, ceil_mode=ceil_mode, count_include_pad=inclusive, **attributes)


@quick
@given(windows(), st.booleans(), st.booleans(), st.integers(1, 3))
def test_lp_pool(window, dynamic, ceil_mode, p):
    check_node("LpPool", [random_array((1, 2, *window[0]))], dynamic=dynamic, ceil_mode=ceil_mode, p=p, **window[1])


def test_a_dilated_overhang_follows_the_reference_and_says_so():
    window = {"kernel_shape": [3], "strides": [2], "dilations": [2], "ceil_mode": 1, "count_include_pad": 1}
    model, feeds = node_model("AveragePool", [random_array((1, 1, 8))], **window)
    assert [warning.code for warning in check(model, feeds, reference_outputs(model, feeds)).warnings] == ["assumption"]


@pytest.mark.parametrize(
    ("op", "attributes"),
    [
        ("Conv", {"auto_pad": "SAME_LOWER"}),
        ("ConvTranspose", {"output_padding": [1, 1]}),
        ("ConvTranspose", {"output_shape": [14, 15]}),
        ("ConvTranspose", {"dilations": [2, 3]}),
        ("MaxPool", {"ceil_mode": 1}),
        ("MaxPool", {"dilations": [2, 1], "outputs": 2, "storage_order": 1}),
        ("AveragePool", {"auto_pad": "SAME_UPPER", "count_include_pad": 1}),
        ("AveragePool", {"dilations": [2, 2], "pads": [1, 0, 0, 1]}),
    ],
)
def test_builds_with_dynamic_shapes(op, attributes):
    inputs = [random_array((1, 2, 7, 8)), *([random_array((2, 2, 3, 3))] if "Conv" in op else [])]
    check_node(op, inputs, dynamic=[0], constant=[1], build=True, kernel_shape=[3, 3], strides=[2, 2], **attributes)


@pytest.mark.parametrize("precision", ["fp16", "bf16"])
@pytest.mark.parametrize("length", ["9", "9,9", "5,5,5"])
def test_builds_in_reduced_precision(precision, length):
    ones = ",".join("2" * len(length.split(",")))
    model = f"""m (float[n,2,{length}] x, float[2,2,{ones}] w) => (y) {{
        a = Conv(x, w)
        b = MaxPool<kernel_shape=[{ones}]>(a)
        c = AveragePool<kernel_shape=[{ones}]>(b)
        y = ConvTranspose(c, w)
    }}"""
    check(model, build=True, precision=precision, rtol=0.05, atol=0.5)


@pytest.mark.parametrize("stride", [1, 2, 3])
def test_max_unpool_keeps_the_last_value_for_an_index(stride):
    window = {"kernel_shape": [3, 3], "strides": [stride] * 2}
    indices = check_node("MaxPool", [random_array((2, 2, 9, 9))], outputs=2, **window).outputs["y1"]
    check_node("MaxUnpool", [random_array(indices.shape), indices], dynamic=True, build=stride == 2, **window)


def test_col2im():
    inputs = [random_array((2, 12, 12)), np.array([6, 7]), np.array([2, 3])]
    check_node(
        "Col2Im", inputs, constant=[2], dynamic=[0], build=True, strides=[2, 1], dilations=[1, 2], pads=[1, 0] * 2
    )


def test_deform_conv():
    shapes = (2, 4, 5, 6), (6, 2, 2, 3), (2, 24, 3, 4), [6], (2, 12, 3, 4)
    attributes = {"group": 2, "offset_group": 2, "strides": [2, 1], "pads": [1, 0, 0, 0]}
    model, feeds = node_model("DeformConv", list(map(random_array, shapes)), dynamic=[0, 2, 4], **attributes)
    check(model, feeds, reference_outputs(model, feeds), build=True)


def test_caffe2_conv_transpose():
    inputs = [random_array((1, 2, 4, 4)), random_array((2, 3, 3, 3))]
    new = check_node("ConvTranspose", inputs, strides=[2, 2], pads=[1] * 4, output_padding=[1, 0])
    check_node("Caffe2ConvTranspose", inputs, opset=1, strides=[2, 2], pads=[1, 1], adjs=[1, 0], expected=new.outputs)


@pytest.mark.parametrize(
    ("x", "w", "attributes", "code"),
    [
        ("1,3,8,8", "4,2,3,3", "", "invalid-node"),
        ("1,2,2,2", "4,2,3,3", "", "invalid-node"),
        ("1,2,8,8", "4,2,3,3", "<strides=[0,1]>", "invalid-attribute"),
        ("1,2,8,8", "4,2,3,3", "<kernel_shape=[2,2]>", "invalid-attribute"),
        ("1,2,8,8", "4,2,k,3", "", "dynamic-shape"),
        ("1,1,2,2,2,2", "1,1,1,1,1,1", "", "tensorrt-limit"),
    ],
)
def test_refused_convolutions(x, w, attributes, code):
    (error,) = refusal(f"m (float[{x}] x, float[{w}] w) => (y) {{ y = Conv{attributes}(x, w) }}")
    assert (error.op, error.code) == ("Conv", code)


@pytest.mark.long("operators")
@settings(max_examples=30)
@given(
    windows(),
    st.sampled_from(["Conv", "ConvTranspose"]),
    st.sampled_from([1, 2, 4]),
    st.sampled_from([np.float32, np.float16, ml_dtypes.bfloat16]),
    st.sampled_from([[], [1], [1, 2]]),
    st.sampled_from([[], [0]]),
)
def test_every_convolution_builds(window, op, group, dtype, constant, dynamic):
    shapes = (1, 4, *window[0]), (4, 4 // group, *window[1]["kernel_shape"]), [4]
    inputs = [random_array(shape, dtype) for shape in shapes]
    model, feeds = node_model(op, inputs, group=group, constant=constant, dynamic=dynamic, **window[1])
    imported = convert(model)
    assert imported.ok
    assert build_engine(imported.network, feeds)
