"""Models that come quantized get only the Q/DQ layers that NVIDIA's headers allow."""

import numpy as np
import pytest

from tests.importer.harness import check, check_node
from trtfarm.importer.tensorrt import trt


def quantizers(network):
    layers = map(network.get_layer, range(network.num_layers))
    return [layer for layer in layers if trt.ILayer.type.fget(layer).name in ("QUANTIZE", "DEQUANTIZE")]


def assert_allowed(network):
    for layer in quantizers(network):
        data, scale, result = layer.get_input(0), layer.get_input(1), layer.get_output(0)
        is_quantize = layer.type == trt.LayerType.QUANTIZE
        assert scale.dtype == (data if is_quantize else result).dtype
        assert len(scale.shape) == 0 or not is_quantize
        assert len(scale.shape) < 2 or data.dtype != trt.int8


@pytest.mark.parametrize("precision", ["fp16", "bf16", None])
@pytest.mark.parametrize("step", [0.05, 1e-7])
def test_a_scale_has_the_type_of_the_floats_beside_it(precision, step):
    text = f"""g (float[N,2] x) => (float[N,2] y)
        <float s = {{0.05}}, float[2] t = {{{step}, 0.02}}, int8 z = {{0}}, int8[2,2] w = {{50, -7, 20, 90}}> {{
        v = DequantizeLinear(w, t) h = MatMul(x, v) q = QuantizeLinear(h, s, z) d = DequantizeLinear(q, s, z)
        y = MatMul(d, v) }}"""
    imported = check(text, precision=precision, rtol=0.03, atol=0.1, build=True)
    assert len(quantizers(imported.network)) == 3
    assert_allowed(imported.network)


def test_activations_with_a_scale_for_each_channel_compute_in_floats():
    text = """g (float[N,2] x) => (float[N,2] y) <float[2] s = {0.05, 0.5}, int8[2] z = {0, 0}> {
        q = QuantizeLinear(x, s, z) y = DequantizeLinear(q, s, z) }"""
    imported = check(text, build=True)
    assert not quantizers(imported.network)
    assert {warning.code for warning in imported.warnings} == {"float-quantization"}


def test_int8_weights_in_blocks_stay_narrow_behind_one_scale():
    rng = np.random.default_rng(0)
    inputs = [rng.integers(-127, 127, (64, 32), np.int8), rng.uniform(0.1, 1, (2, 32)).astype(np.float32)]
    imported = check_node("DequantizeLinear", inputs, constant=[0, 1], axis=0, block_size=32, build=True)
    assert [layer.get_input(0).dtype for layer in quantizers(imported.network)] == [trt.int8]
    assert_allowed(imported.network)
