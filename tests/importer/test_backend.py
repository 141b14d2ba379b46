import numpy as np
import pytest
from onnx import helper

from tests.importer.harness import parse
from trtfarm.importer import backend
from trtfarm.importer.runtime import runner

MODEL = parse("""
    g (float[N, 2] x, float[2] y) => (float[N, 2] difference, float[N, 2] positive) {
        difference = Sub(x, y)
        positive = Relu(difference)
    }
""")
UNKNOWN = parse(
    '<ir_version: 10, opset_import: ["": 21, "acme": 1]> g (float[2] x) => (float[2] y) { y = acme.Warp(x) }'
)
X, Y = np.float32([[1, 5], [4, 2]]), np.float32([2, 3])
DEVICES = ["CPU", pytest.param("CUDA", marks=pytest.mark.gpu)]


@pytest.fixture(params=DEVICES)
def device(request):
    if not backend.supports_device(request.param):
        pytest.skip("needs an NVIDIA GPU")
    return request.param


def test_a_prepared_model_takes_lists_and_dicts_of_any_size(device):
    prepared = backend.prepare(MODEL, device)
    outputs = prepared.run([X, Y])
    assert outputs[0].tolist() == [[-1, 2], [2, -1]]
    assert outputs["positive"].tolist() == [[0, 2], [2, 0]]
    assert prepared.run({"y": Y, "x": X[:1]}).difference.tolist() == [[-1, 2]]


def test_outputs_have_the_models_types_even_where_tensorrt_lacks_them(device):
    model = parse("g (double[2] x) => (double[2] y) { y = Neg(x) }")
    [y] = backend.run_model(model, np.float64([1, -2]), device)
    assert (y.dtype, y.tolist()) == (np.float64, [-1, 2])


def test_outputs_that_the_network_renames_are_put_back():
    model = parse("g (double[1] x) => (double[1] x, seq(double[1]) s) { n = Neg(x) s = SequenceConstruct(n, x) }")
    x, sequence = backend.run_model(model, np.float64([3]))
    assert [(each.dtype, each.item()) for each in (x, *sequence)] == [(np.float64, value) for value in (3, -3, 3)]


def test_a_node_runs_at_the_opset_asked_for(device):
    node, zeros = helper.make_node("Softmax", ["x"], ["y"], axis=1), np.zeros((1, 2, 2), np.float32)
    assert backend.run_node(node, [zeros], device)[0].flat[0] == 0.5
    assert backend.run_node(node, [zeros], device, opset_version=11)[0].flat[0] == 0.25


def test_a_node_may_leave_out_an_optional_input():
    [y] = backend.run_node(helper.make_node("Clip", ["x", "", "high"], ["y"]), [Y, np.float32(2.5)])
    assert y.tolist() == [2, 2.5]


def test_a_refused_model_raises_its_diagnostics():
    with pytest.raises(backend.ConversionError, match="unknown-op") as raised:
        backend.prepare(UNKNOWN)
    assert [diagnostic.op for diagnostic in raised.value.diagnostics] == ["acme::Warp"]
    assert not backend.is_compatible(UNKNOWN)
    assert backend.is_compatible(MODEL)


@pytest.mark.parametrize("inputs", [[X], {"x": X}, {"x": X, "y": Y, "z": Y}])
def test_wrong_inputs_are_named(inputs):
    with pytest.raises(ValueError, match=r"takes the inputs \['x', 'y'\]"):
        backend.prepare(MODEL).run(inputs)


def test_options_reach_the_importer_or_are_refused():
    fine = np.float32([[1.0001, 0], [0, 1.0001]])
    model = parse("g (float[2, 2] x) => (float[2, 2] y) { y = MatMul(x, x) }")
    assert backend.run_model(model, fine, precision="fp16").y.tolist() == [[1, 0], [0, 1]]
    with pytest.raises(TypeError, match="colour"):
        backend.prepare(model, colour="red")
    with pytest.raises(TypeError, match="precision"):
        backend.prepare(model).run(fine, precision="fp16")


def test_devices():
    assert backend.supports_device("CPU")
    assert backend.supports_device("CUDA") == runner.available()
    with pytest.raises(ValueError, match="no device 'TPU'"):
        backend.prepare(MODEL, "TPU")
