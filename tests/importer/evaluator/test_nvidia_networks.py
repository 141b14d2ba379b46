"""The evaluator on networks that owe nothing to our importer. The conformance suite runs every node case this way."""

import ml_dtypes
import numpy as np
import pytest

from tests.conformance import cases
from tests.importer.harness import convert_with_nvidia, difference, node_model, onnxruntime_outputs, random_array
from trtfarm.importer.evaluator import evaluate

SAMPLE = """
    acosh argmax_keepdims_example attention_4d_gqa attention_4d_attn_mask_bool averagepool_2d_ceil
    averagepool_2d_pads_count_include_pad averagepool_2d_same_lower batchnorm_epsilon cast_FLOAT_to_BFLOAT16
    constant_pad conv_with_autopad_same convtranspose_dilations convtranspose_output_shape cumsum_1d_reverse_exclusive
    depthtospace_example einsum_batch_matmul erf gather_elements_negative_indices gathernd_example_int32_batch_dim1
    gelu_tanh_2 gemm_all_attributes gridsample_bicubic gridsample_reflection_padding
    gridsample_volumetric_nearest_align_corners_0 group_normalization_example gru_seq_length if instancenorm_epsilon
    rms_normalization_4d_axis_negative_2 lrn lstm_with_peepholes matmul_4d maxpool_3d_default mod_mixed_sign_int32
    nonmaxsuppression_suppress_by_IOU_and_scores onehot_with_axis prelu_broadcast range_int32_type_negative_delta
    reduce_l2_keep_dims_random resize_downsample_scales_cubic_A_n0p5_exclude_outside
    resize_upsample_sizes_nearest_ceil_half_pixel resize_upsample_scales_linear_align_corners reversesequence_batch
    rotary_embedding_interleaved scan9_sum scatternd scatter_elements_with_axis selu slice_neg_steps softmax_axis_1
    squeeze top_k_smallest unsqueeze_unsorted_axes where_example
""".split()  # noqa: SIM905


def assert_agrees(model, feeds, expected, rtol=1e-4, atol=1e-5):
    imported = convert_with_nvidia(model)
    assert imported.ok, imported.diagnostics
    assert difference(evaluate(imported.network, feeds), expected, rtol, atol) is None


@pytest.mark.parametrize("name", SAMPLE)
def test_node_case(name):
    case = cases.load(name).with_constants()
    assert_agrees(case.model, case.feeds, case.expected, case.rtol, case.atol)


@pytest.mark.parametrize(
    ("op", "weights", "attributes"),
    [
        ("Conv", (6, 2, 3, 2), {"group": 2, "strides": [2, 1], "dilations": [1, 2], "pads": [1, 0, 2, 1]}),
        ("Conv", (8, 1, 2, 3), {"group": 4, "strides": [2, 3], "auto_pad": "SAME_LOWER"}),
        ("ConvTranspose", (4, 3, 3, 2), {"group": 2, "strides": [2, 3], "dilations": [2, 1], "pads": [1, 0, 2, 1]}),
    ],
)
def test_grouped_convolutions_on_dynamic_shapes(op, weights, attributes):
    maps = weights[0] if op == "Conv" else weights[1] * attributes["group"]
    inputs = [random_array(shape) for shape in ((2, 4, 7, 8), weights, (maps,))]
    model, feeds = node_model(op, inputs, constant=[1, 2], dynamic={0: [0, 2, 3]}, **attributes)
    assert_agrees(model, feeds, onnxruntime_outputs(model, feeds))


def test_the_parsers_bfloat16_weights():
    x, weights = (random_array((3, 3), ml_dtypes.bfloat16, seed) for seed in (0, 1))
    expected = (x.astype(np.float32) @ weights.astype(np.float32)).astype(x.dtype)
    assert_agrees(*node_model("MatMul", [x, weights], constant=[1]), {"y0": expected})
