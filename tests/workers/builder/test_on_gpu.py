"""What only a GPU can show."""

from dataclasses import replace

import numpy as np
import onnx
import psutil
import pytest

from tests.workers.builder.conftest import HEADER
from tests.workers.builder.models import EXPAND, RELU, TEXT_SHAPES, codes, text_model, with_weights
from trtfarm.client import Farm
from trtfarm.workers import gpus
from trtfarm.workers.process import BuildProcess

pytestmark = pytest.mark.gpu

importers = pytest.mark.parametrize("importer", ["builtin", "nvidia"])
CONV = """conv (float[b,3,32,32] x) => (float[b,8,15,15] y) {
    c = Conv(x, w)
    r = Relu(c)
    y = MaxPool<kernel_shape=[2,2], strides=[2,2]>(r)
}"""


@pytest.fixture(scope="module")
def gpu():
    found = gpus.discover()
    if not found.gpus:
        pytest.skip(f"needs a GPU: {found.reason}")
    return found.gpus[0]


@pytest.fixture(scope="module")
def process(gpu):
    with BuildProcess(gpu) as process:
        yield process


@pytest.fixture
def verified(process, request_for, gpu):
    def run(model, gpu_arch=gpu.arch, **flags):
        return process.run(request_for(model, gpu_arch=gpu_arch, verify=True, **flags), on_log=print)

    return run


def assert_ran_on(gpu, result):
    assert result.outcome == "succeeded", result.error
    assert (result.verification.verified, result.verification.gpu) == ("gpu", gpu.name), result.verification
    assert result.verification.latency_ms > 0


def test_discovery_describes_the_gpu(gpu):
    assert gpu.uuid.startswith(("GPU-", "MIG-"))
    assert int(gpu.arch.removeprefix("sm")) >= 50
    assert gpu.memory > 1 << 30


def test_discovery_honours_an_inherited_choice(gpu, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", gpu.uuid)
    assert gpus.discover().gpus == (gpu,)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert "CUDA_VISIBLE_DEVICES=''" in gpus.discover().reason


def test_the_selftest_passes(gpu):
    done = Farm().selftest(gpu=gpu.uuid)
    assert (done.ok, done.level) == (True, "gpu"), done.model_dump_json(indent=2)


def test_a_working_gpu_has_no_fault(gpu):
    assert gpus.fault(gpu) is None


def test_the_helper_sees_one_gpu_and_never_opens_it(gpu, process, verified):
    assert_ran_on(gpu, verified(RELU, importer="nvidia"))
    (helper,) = [each for each in psutil.Process().children() if each.environ().get(gpus.VISIBLE) == gpu.uuid]
    assert not any(area.path.startswith("/dev/nvidia") for area in helper.memory_maps())


@importers
def test_a_text_model_runs_at_every_corner_of_its_profile(gpu, verified, importer):
    assert_ran_on(gpu, verified(text_model(), importer=importer, **TEXT_SHAPES))


@importers
def test_each_of_several_profiles_runs(gpu, verified, importer):
    model = with_weights(CONV, w=(8, 3, 3, 3))
    result = verified(model, importer=importer, shapes=["x:1x3x32x32", "x:4x3x32x32"], tf32=False)
    assert_ran_on(gpu, result)
    assert result.verification.max_rel_error < 1e-4


@importers
def test_a_shape_tensor_is_fed_from_the_host(gpu, verified, importer):
    shapes = {"min_shapes": "size:1x1", "opt_shapes": "size:2x3", "max_shapes": "size:5x7"}
    assert_ran_on(gpu, verified(EXPAND, importer=importer, **shapes))


@pytest.mark.parametrize("precision", ["fp16", "bf16"])
def test_lower_precision_passes_at_its_tolerance(gpu, verified, precision):
    result = verified(text_model(), importer="builtin", precision=precision, **TEXT_SHAPES)
    assert_ran_on(gpu, result)
    assert result.verification.max_rel_error > 1e-5


def test_a_mismatch_is_the_models_fault_and_not_the_gpus(verified, tmp_path):
    np.savez(tmp_path / "in.npz", x=np.ones((2, 4)))
    np.savez(tmp_path / "out.npz", y=np.zeros((2, 4)))
    result = verified(RELU, importer="nvidia", verify_inputs=tmp_path / "in.npz", verify_outputs=tmp_path / "out.npz")
    assert (result.outcome, codes(result)) == ("failed", ["mismatch"])
    assert "is 1 and should be 0" in result.error


def test_timing_caches_merge_and_a_damaged_one_is_left_out(gpu, process, request_for, tmp_path):
    if not process.describe().times_kernels:
        pytest.skip("needs the datacenter TensorRT")
    first, second, damaged, merged = (tmp_path / name for name in ("first", "second", "damaged", "merged"))
    damaged.write_bytes(b"not a timing cache")

    def build(model, shapes, cache, *sources):
        request = request_for(model, gpu_arch=gpu.arch, shapes=shapes)
        result = process.run(replace(request, timing_caches=sources, new_timing_cache=cache))
        assert result.outcome == "succeeded", result.error
        return cache.stat().st_size

    sizes = [build(with_weights(CONV, w=(8, 3, 3, 3)), f"x:{n}x3x32x32", path) for n, path in [(1, first), (8, second)]]
    assert build(RELU, None, merged, first, damaged, second) > max(sizes)


def test_an_output_may_have_a_size_that_only_the_run_decides(gpu, verified):
    model = "m (float[64] x) => (int64[1,?] y) { r = Relu(x) \n y = NonZero(r) }"
    assert_ran_on(gpu, verified(model, importer="builtin"))


def test_the_default_target_verifies_or_says_why_not(process, verified):
    result = verified(RELU, gpu_arch=process.describe().gpu_archs[0], importer="nvidia")
    print(result.verification)
    assert result.outcome == "succeeded", result.error
    assert (result.verification.verified == "gpu") == (result.verification.reason is None)


@pytest.mark.parametrize(
    ("text", "feed", "expected"),
    [
        ("(float[n] x) => (float[n] y) { y = Neg(x) }", np.float32([1, -2, 3]), [-1, 2, -3]),
        ("(float[n] x) => (float[n] y) { y = Neg(x) }", np.float32([]), []),
        ("(float x) => (float y) { y = Neg(x) }", np.float32(2), -2),
        ("(bool[2] x) => (bool[2] y) { y = Not(x) }", np.array([True, False]), [False, True]),
        ("(bfloat16[2] x) => (bfloat16[2] y) { y = Neg(x) }", np.float32([1.5, -2]), [-1.5, 2]),
        ("(float[n,m] x) => (int64[2] y) { y = Shape(x) }", np.zeros((3, 5), np.float32), [3, 5]),
    ],
    ids=["dynamic", "empty", "scalar", "bool", "bfloat16", "shape"],
)
def test_the_runner_takes_and_gives_every_kind_of_tensor(gpu, text, feed, expected):
    from trtfarm.importer.runtime import runner
    from trtfarm.importer.tensorrt import trt

    builder = trt.Builder(runner.LOGGER)
    network = builder.create_network(1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED))
    parser = trt.OnnxParser(network, runner.LOGGER)
    assert parser.parse(onnx.parser.parse_model(f"{HEADER} model {text}").SerializeToString())
    assert runner.available()
    assert runner.run_network(network, {"x": feed})["y"].tolist() == expected
