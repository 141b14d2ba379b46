from pathlib import Path

import numpy as np
import onnx
import pytest

from tests.workers.builder.models import BATCHES, DYNAMIC, EXPAND, RELU, TEXT_SHAPES, codes, text_model, with_weights
from trtfarm.options import BuildOptions
from trtfarm.workers.builder.comparison import arithmetic, compare

X = np.float32([[1, -2, 3, -4], [5, -6, 7, -8]])
CASES = Path(__file__).parents[2] / "importer" / "cases"
# In fp16, `shift` rounds away all that `unshift` needs.
CANCELLATION = with_weights(
    """m (float[4,16] x) => (float[4,16] y, float[4,16] other) <float k = {3000}> {
        a = MatMul(x, w) r = Tanh(a) [shift] b = Add(r, k) [unshift] c = Sub(b, k) t = Tanh(c) y = MatMul(t, w)
        other = Neg(a) }""",
    w=(16, 16),
)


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


def test_a_mismatch_names_the_first_node_where_the_values_part_and_auto_mends_it(build):
    (found,) = build(CANCELLATION, precision="fp16", verify=True).diagnostics
    assert (found.code, found.op, found.node) == ("mismatch", "Sub", "unshift")
    assert "--keep-fp32 auto" in found.hint
    assert "--verify-inputs" in found.hint
    assert build(CANCELLATION, precision="fp16", keep_fp32=["auto"], verify=True).verification.verified == "cpu"


def test_the_hint_leaves_out_what_was_given(build, saved):
    inputs = saved("in", x=np.ones((4, 16), np.float32))
    (found,) = build(CANCELLATION, precision="fp16", verify_inputs=inputs, verify_rtol=0.01).diagnostics
    assert "--verify-" not in found.hint
    (found,) = build(RELU, verify_inputs=saved("in", x=X), verify_outputs=saved("out", y=X)).diagnostics
    assert (found.op, "--keep-fp32" in found.hint, "verify_outputs" in found.hint) == ("Relu", False, True)


@pytest.mark.parametrize(("model", "flags"), [(RELU, {}), (DYNAMIC, BATCHES)])
def test_a_data_set_is_verified_in_batches_to_its_last_sample(build, saved, model, flags):
    x = np.random.default_rng(0).standard_normal((21, 4), np.float32)
    inputs, y = saved("in", x=x), np.maximum(x, 0)
    assert build(model, verify_inputs=inputs, **flags).verification.verified == "cpu"
    assert build(model, verify_inputs=inputs, verify_outputs=saved("out", y=y), **flags).outcome == "succeeded"
    assert "each of the 21" in build(model, verify_inputs=inputs, verify_outputs=saved("out", y=y[1:]), **flags).error
    y[20] += 1
    assert "to 20 of" in build(model, verify_inputs=inputs, verify_outputs=saved("out", y=y), **flags).error


def test_a_file_that_fits_a_profile_is_one_run(build, saved):
    model = "m (float[N,4] x) => (float[1,4] y) <int64[1] a = {0}> { y = ReduceSum(x, a) }"
    files = {"verify_inputs": saved("in", x=X), "verify_outputs": saved("out", y=X.sum(0, keepdims=True))}
    assert build(model, **files, **BATCHES).verification.verified == "cpu"


def test_an_output_that_is_all_nan_is_not_verified(build):
    found = build("m (float[4] x) => (float[4] y) { z = Sub(x, x) y = Div(z, z) }", verify=True).verification
    assert (found.verified, "all NaN" in found.reason) == ("no", True)


@pytest.mark.parametrize("has_outputs", [False, True])
def test_own_inputs_that_cannot_be_run_fail_the_job(build, saved, has_outputs):
    inputs = saved("in", ids=np.full((1, 4), 50), attention_mask=np.ones((1, 4), np.int64))
    outputs = saved("out", y=np.zeros((1, 4, 8), np.float32)) if has_outputs else None
    result = build(text_model(), verify_inputs=inputs, verify_outputs=outputs, **TEXT_SHAPES)
    assert (result.outcome, codes(result)) == ("failed", ["invalid-samples"])


def test_an_input_that_is_also_an_output_is_compared(build, saved):
    model = "m (float[2,4] x) => (float[2,4] x, float[2,4] y, float[2,4] y) { y = Relu(x) }"
    assert build(model, verify=True).verification.verified == "cpu"
    assert "'x.out' is wrong" in build(model, verify_inputs=saved("in", x=X), verify_outputs=saved("out", x=-X)).error


def test_an_ill_conditioned_model_is_held_to_its_own_rounding(build):
    model = onnx.parser.parse_model((CASES / "numbers" / "one-pass-variance.onnxtxt").read_text())
    found = build(model, verify=True).verification
    assert (found.verified, "ill-conditioned" in found.reason) == ("cpu", True), found
    assert "mismatch" in codes(build(model, verify_rtol=1e-4))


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
