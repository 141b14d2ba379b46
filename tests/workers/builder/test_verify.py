import numpy as np
import pytest

from tests.workers.builder.models import EXPAND, RELU, TEXT_SHAPES, codes, text_model
from trtfarm.options import BuildOptions
from trtfarm.workers.builder.comparison import arithmetic, compare

X = np.float32([[1, -2, 3, -4], [5, -6, 7, -8]])


@pytest.fixture
def saved(tmp_path):
    def save(stem, **arrays):
        np.savez(tmp_path / stem, **arrays)
        return tmp_path / f"{stem}.npz"

    return save


@pytest.mark.parametrize("importer", ["builtin", "nvidia"])
def test_without_a_gpu_the_network_is_checked_on_valid_token_ids(build, importer):
    result = build(text_model(), importer=importer, verify=True, **TEXT_SHAPES)
    found = result.verification
    assert (found.verified, found.reference, found.latency_ms) == ("cpu", "onnxruntime", None), result
    assert found.reason == "the worker has no GPU"
    assert found.max_rel_error < 1e-5


def test_lower_precision_is_judged_at_its_own_tolerance_unless_the_recipe_has_one(build):
    result = build(text_model(), precision="fp16", verify=True, **TEXT_SHAPES)
    assert result.verification.verified == "cpu"
    assert 1e-5 < result.verification.max_rel_error < 1e-2
    assert codes(build(text_model(), precision="fp16", verify_rtol=1e-6, verify_atol=1e-6, **TEXT_SHAPES)) == [
        "mismatch"
    ]


@pytest.mark.parametrize(
    ("model", "flags"),
    [
        (EXPAND, {"min_shapes": "size:1x1", "opt_shapes": "size:2x3", "max_shapes": "size:4x5"}),
        ("m (int32[64] a, int32[64] b) => (int32[64] y) { y = Div(a, b) }", {}),
        ("m (float x) => (float y) { y = Neg(x) }", {}),
        ("m (double[4] x) => (double[4] y) { y = Neg(x) }", {}),
        ("m (float[64] x) => (float[64] y) { y = Log(x) }", {}),
    ],
    ids=["shape tensor", "divisor", "scalar", "double", "logarithm"],
)
def test_seeded_inputs_suit_the_model(build, model, flags):
    result = build(model, verify=True, **flags)
    assert result.verification.verified == "cpu", result


def test_a_mismatch_fails_the_build_and_names_the_output(process, request_for, saved):
    wrong = np.maximum(X, 0)
    wrong[1, 2] = 7.5
    request = request_for(RELU, verify_inputs=saved("in", x=X), verify_outputs=saved("out", y=wrong))
    result = process.run(request)
    assert (result.outcome, codes(result)) == ("failed", ["mismatch"])
    assert "output 'y'" in result.error
    assert "at [1, 2], is 7 and should be 7.5" in result.error
    assert not request.engine.exists()


def test_stored_outputs_and_tolerances_replace_onnx_runtime(build, saved):
    expected = saved("out", y=np.maximum(X, 0) + 0.25)
    found = build(RELU, verify_inputs=saved("in", x=X), verify_outputs=expected, verify_atol=0.3).verification
    assert (found.verified, found.reference, found.max_abs_error) == ("cpu", "stored", 0.25)


@pytest.mark.parametrize(
    ("arrays", "said"),
    [
        ({"arr_0": X}, "holds 'arr_0', which the model does not have"),
        ({"x": X[:1]}, "does not take the shapes in verify_inputs (x:1x4)"),
        ({"x": np.array([{}])}, "not an .npz file that can be read"),
        ({"x": np.array(["a"])}, "does not hold numbers"),
        ({}, "holds no arrays"),
    ],
)
def test_stored_inputs_that_do_not_fit_are_refused(build, saved, arrays, said):
    result = build(RELU, verify_inputs=saved("in", **arrays))
    assert (result.outcome, codes(result)) == ("failed", ["invalid-option"])
    assert said in result.error


@pytest.mark.parametrize(
    ("model", "said"),
    [
        (
            "m (float[4] x) => (float[4] y) { r = RandomUniformLike(x) \n y = Add(x, r) }",
            "RandomUniformLike gives other",
        ),
        ("m (bfloat16[4] x) => (bfloat16[4] y) { y = Mul(x, x) }", "ONNX Runtime"),
    ],
)
def test_without_a_reference_the_engine_is_kept_and_the_reason_given(build, model, said):
    result = build(model, verify=True)
    assert (result.outcome, result.verification.verified) == ("succeeded", "no")
    assert said in result.verification.reason


@pytest.mark.parametrize(
    ("actual", "expected", "agree"),
    [
        ([1000.5, 0.5], [1000.0, 0.0], True),
        ([1e-3, 2e-3], [2e-3, 1e-3], False),
        ([np.nan, 1.0], [1.0, 1.0], False),
        ([np.inf, 1.0], [1.0, 1.0], False),
        ([np.nan, -np.inf, 1.0], [np.nan, -np.inf, 1.0], True),
        ([5001, 2], [5000, 2], False),
        ([[1.0]], [1.0], False),
        (1.0, 2.0, False),
        ([], [], True),
    ],
)
def test_outputs_are_compared_on_their_own_scale(actual, expected, agree):
    assert (compare(np.array(actual), np.array(expected), "fp32", BuildOptions()).fault is None) == agree


def test_the_coarsest_arithmetic_sets_the_tolerance():
    options = BuildOptions()
    assert arithmetic(options, {"FLOAT"}, ["Conv"], on_gpu=False) == "fp32"
    assert arithmetic(options, {"FLOAT"}, ["Conv"], on_gpu=True) == "tf32"
    assert arithmetic(options, {"FLOAT", "HALF"}, ["Conv"], on_gpu=True) == "fp16"
    assert arithmetic(options, {"HALF"}, ["QuantizeLinear"], on_gpu=True) == "quantized"
