"""Small models with seeded weights, and their samples."""

import numpy as np
import onnx

from tests.importer.harness import onnxruntime_outputs, parse
from trtfarm.importer.evaluator import evaluate
from trtfarm.importer.tensorrt import trt


def with_weights(text, **weights):
    """A shape stands for seeded weights, which keep the size of what they multiply."""
    model, random = parse(text), np.random.default_rng(0)
    for name, array in weights.items():
        if isinstance(array, tuple):
            array = random.standard_normal(array) / (array[0] if len(array) == 2 else np.prod(array[1:])) ** 0.5
        model.graph.initializer.append(onnx.numpy_helper.from_array(np.float32(array), name))
    return model


def perceptron(batch="N"):
    text = f"""g (float[{batch},32] x) => (float[{batch},32] y) {{
        [one] a = MatMul(x, u) b = Relu(a) [two] c = Gemm <transB = 1> (b, v) d = Relu(c) [three] y = MatMul(d, w) }}"""
    return with_weights(text, u=(32, 32), v=(32, 32), w=(32, 32))


def sensitive():
    """The result of `touchy` is magnified and then nearly cancelled, which leaves its rounding."""
    text = """g (float[N,32] x) => (float[N,32] y) <float big = {20}> {
        [one] a = MatMul(x, u) [touchy] t = MatMul(a, near) d = Sub(t, a) m = Mul(d, big) [two] y = MatMul(m, w) }"""
    near = np.eye(32) + np.random.default_rng(1).standard_normal((32, 32)) / 200
    return with_weights(text, u=(32, 32), near=near, w=(32, 32))


def residual():
    text = """g (float[N,3,8,8] x) => (float[N,16,8,8] y) {
        [stem] a = Conv <pads = [1,1,1,1]> (x, u) b = Relu(a) [one] c = Conv(b, v) d = Relu(c) [two] e = Conv(d, w)
        [join] f = Add(e, b) y = Relu(f) }"""
    return with_weights(text, u=(16, 3, 3, 3), v=(16, 16, 1, 1), w=(16, 16, 1, 1))


def draw(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def error_on(imported, model, **feeds):
    got, wanted = evaluate(imported.network, feeds)["y"], onnxruntime_outputs(model, feeds)["y"]
    return np.linalg.norm(got - wanted) / np.linalg.norm(wanted)


def dequantized(imported):
    """The types that the dequantize layers read."""
    layers = map(imported.network.get_layer, range(imported.network.num_layers))
    return [layer.get_input(0).dtype.name for layer in layers if trt.ILayer.type.fget(layer).name == "DEQUANTIZE"]


def spared(imported):
    return {each.node: each.type for each in imported.owner.precision.spared}
