"""Resizing, grid sampling and pooling over regions."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.importer.harness import check, check_node, node_model, random_array, reference_outputs, refusal

quick = settings(max_examples=60)
MODES = st.sampled_from(["nearest", "linear", "cubic"])
TRANSFORMATIONS = ["half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric"]
IMAGE = random_array((2, 3, 8, 4))
BOXES = np.float32([[0.3, 0.6, 3.1, 6.9], [-7.2, -9.1, 30.3, 21.4], [2.1, 2.2, 2.3, 2.9], [9.2, 20.1, 12.3, 25.2]])


def pairs(elements):
    return st.lists(elements, min_size=2, max_size=2)


@quick
@given(
    pairs(st.integers(1, 11)) | pairs(st.sampled_from([0.3, 0.5, 1.0, 1.25, 1.7, 2.0])),
    st.fixed_dictionaries(
        {
            "mode": MODES,
            "coordinate_transformation_mode": st.sampled_from([*TRANSFORMATIONS, "tf_crop_and_resize"]),
            "nearest_mode": st.sampled_from(["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"]),
            "keep_aspect_ratio_policy": st.sampled_from(["stretch", "not_smaller"]),
            "exclude_outside": st.booleans(),
            "antialias": st.booleans(),
            "dynamic": st.booleans(),
        }
    ),
)
def test_resize(target, options):
    """Against the reference, since ONNX Runtime rounds some coordinates to the wrong side of a pixel."""
    if options["mode"] == "nearest":
        options |= {"antialias": False, "exclude_outside": False}
        target = [{0.3: 0.25, 1.7: 1.75}.get(entry, entry) for entry in target]
        options["keep_aspect_ratio_policy"] = "stretch"
    given_as = [np.float32(target)] if isinstance(target[0], float) else [None, np.array(target)]
    inputs = [IMAGE, np.float32([0.125, -0.25, 0.75, 1.125]), *given_as]
    model, feeds = node_model("Resize", inputs, constant=[1, 2, 3], axes=[2, 3], extrapolation_value=7.0, **options)
    check(model, feeds, reference_outputs(model, feeds), atol=1e-4)


@pytest.mark.parametrize(
    ("scale", "attributes", "layers"),
    [
        (2, {}, 1),
        (2, {"mode": "cubic", "antialias": 1}, 1),
        (1.7, {"mode": "linear", "coordinate_transformation_mode": "align_corners"}, 1),
        (1.7, {"mode": "linear"}, 0),
        (0.5, {"mode": "linear", "antialias": 1}, 0),
    ],
)
def test_resize_builds_on_the_layer_only_where_that_is_exact(scale, attributes, layers):
    inputs = [IMAGE, None, np.float32([1, 1, scale, scale])]
    assert check_node("Resize", inputs, constant=[2], dynamic=True, build=True, **attributes).layers["RESIZE"] == layers


def test_scales_computed_from_shapes():
    model = """m (float[1,2,h,w] x, float[1,2,a,b] like) => (y) {
        old = Shape(x)
        new = Shape(like)
        a = Cast<to=1>(old)
        b = Cast<to=1>(new)
        scales = Div(b, a)
        y = Resize<mode="linear">(x, "", scales)
    }"""
    check(model, {"x": random_array((1, 2, 4, 4)), "like": random_array((1, 2, 6, 10))}, build=True)


@pytest.mark.parametrize("mode", ["nearest", "linear"])
def test_old_forms(mode):
    scales = [1.0, 1.0, 1.5, 2.0]
    new = check_node("Upsample", [IMAGE], opset=7, mode=mode, scales=scales).outputs
    check_node("Upsample", [IMAGE], opset=1, mode=mode, height_scale=1.5, width_scale=2.0, expected=new)
    check_node("Resize", [IMAGE, np.float32([1, 1, 0.6, 1.5])], opset=10, constant=[1], mode=mode)


def test_image_scaler_and_crop():
    scaled = IMAGE * 0.5 + np.float32([1, 2, 3])[:, None, None]
    check_node("ImageScaler", [IMAGE], opset=1, scale=0.5, bias=[1.0, 2.0, 3.0], expected=[scaled], build=True)
    check_node("Crop", [IMAGE], opset=1, dynamic=True, border=[1, 2, 0, 3], expected=[IMAGE[..., 2:5, 1:]])
    check_node("Crop", [IMAGE], opset=1, border=[1, 2, 0, 0], scale=[4, 2], expected=[IMAGE[..., 2:6, 1:3]])


@settings(quick, max_examples=25)
@given(st.integers(1, 3), MODES, st.sampled_from(["zeros", "border", "reflection"]), st.booleans(), st.booleans())
def test_grid_sample(rank, mode, padding, aligned, dynamic):
    inputs = [random_array((2, 2, *[3, 4, 5][:rank])), random_array((2, *[2] * rank, rank))]
    if (mode, padding) == ("cubic", "border"):  # Past the border, the references differ: see the next test.
        inputs[1] = inputs[1].clip(-0.99, 0.99)
    options = {"mode": mode, "padding_mode": padding, "align_corners": aligned, "dynamic": dynamic}
    model, feeds = node_model("GridSample", inputs, **options)
    check(model, feeds, reference_outputs(model, feeds), atol=1e-4)


@pytest.mark.parametrize("aligned", [False, True])
def test_a_cubic_sample_past_the_border_clamps_its_taps(aligned):
    """So does ONNX Runtime. ONNX's reference clamps the point itself."""
    inputs = [random_array((2, 2, 3, 4)), random_array((2, 4, 4, 2))]
    check_node("GridSample", inputs, mode="cubic", padding_mode="border", align_corners=aligned, atol=1e-4)


@pytest.mark.parametrize("size", ["n,2,h,w", "n,2,d,h,w"])
def test_a_spatial_transformer_builds(size):
    rank = size.count(",") - 1
    model = f"""m (float[{size}] x, float[n,{rank},{rank + 1}] theta) => (y) {{
        size = Shape(x)
        grid = AffineGrid(theta, size)
        y = GridSample(x, grid)
    }}"""
    check(model, build=True)


@pytest.mark.parametrize("transformation", ["half_pixel", "output_half_pixel"])
@pytest.mark.parametrize(("mode", "ratio"), [("avg", 0), ("avg", 2), ("max", 3)])
def test_roi_align(transformation, mode, ratio):
    options = {"coordinate_transformation_mode": transformation, "mode": mode, "sampling_ratio": ratio}
    inputs = [IMAGE, BOXES, np.array([1, 0, 1, 0])]
    check_node("RoiAlign", inputs, opset=16, dynamic=True, build=True, output_height=3, output_width=2, **options)


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
@pytest.mark.parametrize("dynamic", [{}, {0: [0, 2]}], ids=["static", "dynamic"])
def test_resize_by_scales_that_are_an_input(mode, dynamic):
    check_node("Resize", [IMAGE, None, np.float32([0.6, 1.5])], axes=[2, 3], mode=mode, dynamic=dynamic, build=True)


def test_max_roi_pool():
    rois = np.hstack([np.float32([[1], [0], [1], [0]]), BOXES])
    check_node(
        "MaxRoiPool",
        [IMAGE, rois],
        opset=16,
        dynamic={0: [0], 1: [0]},
        build=True,
        pooled_shape=[3, 2],
        spatial_scale=0.9,
    )


@pytest.mark.parametrize(
    ("op", "inputs", "options", "code"),
    [
        ("Resize", [IMAGE], {}, "invalid-node"),
        ("Resize", [IMAGE, None, np.float32([1, 1, -2, 2])], {"constant": [2]}, "invalid-node"),
        ("RoiAlign", [IMAGE, BOXES, np.zeros(4, np.int64)], {"mode": "max"}, "tensorrt-limit"),
    ],
)
def test_refusals(op, inputs, options, code):
    assert [error.code for error in refusal(node_model(op, inputs, **options)[0])] == [code]
