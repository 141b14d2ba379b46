"""Speech models, whose output length depends on the values of their inputs."""

import numpy as np
import onnx
import pytest

from tests.importer import harness
from tests.models.fetch import fetch
from tests.models.selection import models

pytestmark = [pytest.mark.long("models"), pytest.mark.timeout(1800)]

TOKENS = np.array([[0, 50, 83, 54, 156, 57, 135, 0]])


@models("piper")
def test_piper_matches_with_its_noise_turned_off(model):
    feeds = {"input": TOKENS, "input_lengths": [TOKENS.size], "scales": np.float32([0, 1, 0])}
    harness.check(fetch(model), feeds, rtol=1e-3, atol=2e-3)


@models("kokoro")
def test_kokoro_matches_on_both_sides_of_its_spectrum(model):
    """It takes the phase of bins that hold only rounding error, so the rest is given ONNX Runtime's own spectrum."""
    proto = onnx.load(fetch(model))
    graph = proto.graph
    [stft] = [node for node in graph.node if node.op_type == "STFT"]
    spectrum = onnx.helper.make_tensor_value_info(stft.output[0], onnx.TensorProto.FLOAT, [1, None, 11, 2])
    feeds = {"input_ids": TOKENS, "style": harness.random_array((1, 256)) * 0.03, "speed": np.float32([1])}
    waveform = graph.output.pop()
    graph.output.extend([spectrum, waveform])
    expected = harness.onnxruntime_outputs(proto, feeds)

    graph.output.pop()
    harness.check(proto, feeds, [expected[spectrum.name]], rtol=1e-3, atol=4e-3)

    graph.node.remove(stft)
    graph.input.append(spectrum)
    graph.output[0].CopyFrom(waveform)
    harness.check(proto, feeds | {spectrum.name: expected[spectrum.name]}, [expected[waveform.name]], atol=2e-3)


@models("piper", "kokoro")
def test_it_converts(model, convert):
    convert(model)
