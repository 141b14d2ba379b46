"""Layers and modes that NVIDIA's parser does not emit for ONNX's node cases."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.importer.harness import random_array
from trtfarm.importer.tensorrt import trt


@pytest.mark.parametrize(
    ("mode", "expected"),
    [
        ("WRAP", [2, 3, 1, 2, 3, 1, 2]),
        ("CLAMP", [1, 1, 1, 2, 3, 3, 3]),
        ("FILL", [0, 0, 1, 2, 3, 0, 0]),
        ("REFLECT", [3, 2, 1, 2, 3, 2, 1]),
    ],
)
def test_slice_modes(net, mode, expected):
    layer = net.add_slice(net.input([[1, 2, 3]]), (-2,), (7,), (1,))
    assert net.run(layer, axes=(1,), mode=getattr(trt.SampleMode, mode)).tolist() == [expected]


@pytest.mark.parametrize(("operation", "expected"), [("DIV", [3, -3, -3, 3]), ("FLOOR_DIV", [3, -4, -4, 3])])
def test_integer_division(net, operation, expected):
    a, b = net.input([7, -7, 7, -7], np.int64), net.input([2, 2, -2, -2], np.int64)
    assert net.run(net.binary(operation, a, b)).tolist() == expected


def test_linspace_has_a_step_for_each_axis(net):
    layer = net.add_fill((2, 3), trt.FillOperation.LINSPACE, trt.int64)
    for index, value in enumerate(([2, 3], 2**60, [10, -1])):
        layer.set_input(index, net.constant(value, np.int64))
    assert (net.run(layer) - 2**60).tolist() == [[0, -1, -2], [10, 9, 8]]


def test_gather_with_an_elementwise_dimension(net):
    layer = net.add_gather(net.input([[1, 2, 3], [4, 5, 6]]), net.input([[2, 0], [1, 1]], np.int32), 1)
    assert net.run(layer, num_elementwise_dims=1).tolist() == [[3, 1], [5, 5]]


def test_padding_adds_and_trims(net):
    layer = net.add_padding_nd(net.input([[[[1, 2], [3, 4]]]]), (1, -1), (-1, 1))
    assert net.run(layer).tolist() == [[[[0, 0], [2, 0]]]]


def test_scale_multiplies_shifts_and_raises(net):
    shift, scale, power = np.float32([1, 0]), np.float32([2, 3]), np.float32([2, 1])
    layer = net.add_scale_nd(net.input([[[[1, 2]], [[3, 4]]]]), trt.ScaleMode.CHANNEL, shift, scale, power, 1)
    assert net.run(layer).ravel().tolist() == [9, 25, 9, 12]


def test_blended_pooling(net):
    layer = net.add_pooling_nd(net.input([[[[0, 8]]]]), trt.PoolingType.MAX_AVERAGE_BLEND, (1, 2))
    assert net.run(layer, blend_factor=0.25).item() == 0.75 * 8 + 0.25 * 4


def test_ragged_softmax(net):
    layer = net.add_ragged_softmax(net.input([[[0, 0, 9], [0, 9, 9]]]), net.input([[[2], [1]]], np.int32))
    assert net.run(layer).tolist() == [[[0.5, 0.5, 0], [1, 0, 0]]]


def test_a_vector_operand_is_a_row_on_the_left_and_a_column_on_the_right(net):
    matrix, vector, op = net.input([[1, 2], [3, 4]]), net.input([1, 10]), trt.MatrixOperation
    left = net.add_matrix_multiply(vector, op.VECTOR, matrix, op.NONE)
    right = net.add_matrix_multiply(matrix, op.NONE, vector, op.VECTOR)
    assert [result.tolist() for result in net.run(left, right)] == [[31, 42], [21, 43]]


@pytest.mark.parametrize(
    ("add", "scales", "expected"),
    [("add_normalization", [1, 2], [-1, 1, -2, 2]), ("add_normalization_v2", [1, 2, 3, 4], [-1, 2, -3, 4])],
)
def test_group_normalization_scales_groups_or_channels(net, add, scales, expected):
    scale = np.reshape(scales, (1, -1, 1))
    layer = getattr(net, add)(net.input([[[1], [3], [0], [8]]]), net.constant(scale), net.constant(0 * scale), 0b100)
    assert_allclose(net.run(layer, num_groups=2).ravel(), expected, rtol=1e-4)


@pytest.mark.parametrize(
    ("dtype", "expected"),
    [("INT8", [2, 127, -128, 0]), ("INT4", [2, 7, -8, 0]), ("FP8", [2.5, 448, -448, 0.25]), ("FP4", [2, 6, -6, 0])],
)
def test_quantize_rounds_to_even_and_saturates(net, dtype, expected):
    layer = net.add_quantize(net.input([5, 1e4, -1e4, 0.5]), net.constant(2), getattr(trt.DataType, dtype))
    assert net.run(layer).astype(float).tolist() == expected


def test_dequantize_by_axis_and_by_block(net):
    ones = net.constant(np.ones((2, 4)), np.int8)
    by_axis = net.add_dequantize(ones, net.constant([2, 3]), trt.float32)
    by_block = net.add_dequantize(ones, net.constant([[1, 2], [3, 4]]), trt.float32)
    by_axis.axis, by_block.axis = 0, 1
    assert [each.tolist() for each in net.run(by_axis, by_block)] == [[[2] * 4, [3] * 4], [[1, 1, 2, 2], [3, 3, 4, 4]]]


def test_dynamic_quantize_to_nvfp4(net):
    layer = net.add_dynamic_quantize(net.input([[12, -2] * 8 + [3, 1] * 8]), 1, 16, trt.fp4, trt.fp8)
    layer.set_input(1, net.constant(0.5))
    values, scales = net.run(layer.get_output(0), layer.get_output(1))
    assert values.astype(float).tolist() == [[6, -1] * 8 + [6, 2] * 8]
    assert scales.astype(float).tolist() == [[4, 1]]


def test_dynamic_quantize_to_mxfp8(net):
    layer = net.add_dynamic_quantize_v2(net.input([[512, 1] * 16]), (1, 32), trt.fp8, trt.e8m0)
    values, scales = net.run(layer.get_output(0), layer.get_output(1))
    assert (values.astype(float).tolist(), scales.astype(float).item()) == ([[256, 0.5] * 16], 2)


def even_attention(net, values, queries, causal="NONE"):
    """Attention in which every key scores the same, so that each query gets the mean of the values that it sees."""
    value = np.float32(values)[..., None]
    query, key = np.zeros(queries), np.zeros_like(value)
    tensors = map(net.input, (query, key, value))
    return net.add_attention_v2(*tensors, trt.AttentionNormalizationOp.SOFTMAX, getattr(trt.CausalMaskKind, causal))


@pytest.mark.parametrize(("causal", "expected"), [("NONE", [4, 4]), ("UPPER_LEFT", [2, 3]), ("LOWER_RIGHT", [3, 4])])
def test_causal_attention(net, causal, expected):
    assert_allclose(net.run(even_attention(net, [[[2, 4, 6]]], (1, 1, 2, 1), causal)).ravel(), expected, rtol=1e-6)


def test_attention_with_key_lengths(net):
    attention = even_attention(net, [[[2, 4, 6]], [[2, 4, 6]]], (2, 1, 1, 1))
    assert net.run(attention, key_value_lengths=net.input([1, 2], np.int32)).ravel().tolist() == [2, 3]


def test_packed_attention(net):
    attention, packed = even_attention(net, [[2], [4], [6]], (3, 1, 1)), trt.AttentionIOForm.PACKED_NHD
    lengths = {"query_lengths": net.input([0, 1, 3], np.int32), "key_value_lengths": net.input([0, 2, 3], np.int32)}
    assert net.run(attention, query_form=packed, key_value_form=packed, **lengths).ravel().tolist() == [3, 6, 6]


def test_attention_with_quantized_weights(net):
    attention = even_attention(net, [[[3, 3, 3]]], (1, 1, 1, 1))
    result = net.run(
        attention, normalization_quantize_scale=net.constant(0.25), normalization_quantize_to_type=trt.int8
    )
    assert result.item() == 3 * 3 * 0.25


def test_kv_cache_update(net):
    update = random_array((2, 1, 2, 1))
    cache, starts = net.input(np.zeros((2, 1, 3, 1))), net.input([0, 1], np.int32)
    result = net.run(net.add_kv_cache_update(cache, net.input(update), starts, trt.KVCacheMode.LINEAR))
    assert result.ravel().tolist() == [*update[0].flat, 0, 0, *update[1].flat]


def test_non_zero(net):
    assert net.run(net.add_non_zero(net.input([[0, 5], [7, 0]]))).tolist() == [[0, 1], [1, 0]]


def test_nms_suppresses_within_a_class_and_sorts_across_classes(net):
    boxes = net.input([[[0, 0, 2, 2], [0, 0, 2, 1.9], [5, 5, 6, 6]]])
    layer = net.add_nms(boxes, net.input([[[0.9, 0.1], [0.8, 0.7], [0.6, 0]]]), net.constant(5, np.int32))
    layer.set_input(3, net.constant(0.5))
    selected, count = net.run(layer.get_output(0), layer.get_output(1))
    assert (selected.tolist(), count) == ([[0, 0, 0], [0, 1, 1], [0, 0, 2]], 3)
