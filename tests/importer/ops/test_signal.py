import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.importer.harness import check, check_node, node_model, random_array, reference_outputs, refusal


def spectrum(x, length, axis, inverse=0, onesided=0):
    z = x[..., 0].astype(complex) + (1j * x[..., 1] if x.shape[-1] == 2 else 0)
    if inverse and onesided:
        return np.fft.irfft(z, length, axis)[..., None].astype(x.dtype)
    y = np.fft.rfft(z.real, length, axis) if onesided else (np.fft.ifft if inverse else np.fft.fft)(z, length, axis)
    return np.stack([y.real, y.imag], -1).astype(x.dtype)


@given(st.data(), st.lists(st.integers(2, 7), min_size=1, max_size=3), st.integers(0, 1), st.integers(0, 1))
def test_dft(data, shape, inverse, onesided):
    x = random_array((*shape, 1 + inverse if onesided else data.draw(st.integers(1, 2))))
    axis, length = data.draw(st.integers(0, len(shape) - 1)), data.draw(st.none() | st.integers(1, 9))
    node = {
        "inverse": inverse,
        "onesided": onesided,
        "dynamic": {0: data.draw(st.sets(st.integers(0, len(shape) - 1)))},
    }
    node["expected"] = [spectrum(x, length, axis, inverse, onesided)]
    if data.draw(st.booleans()):
        check_node("DFT", [x, length], opset=17, axis=axis, constant=[1], **node)
    else:
        check_node("DFT", [x, length, axis - x.ndim], constant=[2], **node)


@pytest.mark.parametrize(("length", "parts"), [(2048, 1), (3 * 1031, 2), (48_000, 1)])
def test_a_long_transform_is_split(length, parts):
    x = random_array((2, length, parts))
    check_node("DFT", [x], expected=[spectrum(x, None, 1)], dynamic={0: [0]}, atol=2e-3, build=True)


def test_a_dynamic_length_builds():
    x = random_array((2, 5, 2))
    check_node(
        "DFT", [x], inverse=1, onesided=1, expected=[spectrum(x, None, 1, 1, 1)], dynamic={0: [0, 1]}, build=True
    )


def test_a_large_prime_length_is_refused():
    (error,) = refusal(node_model("DFT", [random_array((1, 4099, 1))])[0])
    assert "4,099" in error.message


@given(
    st.integers(1, 5), st.integers(2, 8), st.sampled_from([(1, 0), (1, 1), (2, 0)]), st.integers(0, 2), st.booleans()
)
def test_stft(step, length, form, omitted, dynamic):
    parts, onesided = form
    x, window = random_array((2, 17, parts)), None if omitted == 1 else random_array(length, seed=1)
    frames = np.stack([x[:, start : start + length] for start in range(0, 18 - length, step)], 1)
    expected = spectrum(frames if window is None else frames * window[:, None], None, 2, 0, onesided)
    inputs = [x, step, window, None if omitted == 2 else length]
    node = {"constant": [1, 3], "dynamic": {0: (0, 1)} if dynamic else ()}
    check_node("STFT", inputs, onesided=onesided, expected=[expected], **node)


def test_stft_builds_with_a_dynamic_signal():
    inputs = [random_array((2, 40, 1)), 4, random_array(16)]
    check_node("STFT", inputs, constant=[1, 2], dynamic={0: (0, 1)}, atol=1e-4, build=True)


@pytest.mark.parametrize("op", ["HannWindow", "HammingWindow", "BlackmanWindow"])
@pytest.mark.parametrize("periodic", [0, 1])
@pytest.mark.parametrize("constant", [(), [0]])
def test_windows(op, periodic, constant):
    check_node(op, [11], periodic=periodic, constant=constant, build=periodic and not constant)


def test_hamming_window_takes_its_coefficients_from_opset_29():
    check_node("HammingWindow", [9], opset=29, periodic=0, expected=[np.hamming(9).astype(np.float32)])
    check_node("HammingWindow", [9], opset=29, periodic=0, alpha=0.5, beta=0.5, expected=[np.float32(np.hanning(9))])


@pytest.mark.parametrize("numbers", [(80, 400, 16000, 0, 8000), (8, 16, 8192, 0, 4096), (40, 512, 22050, 60, 7600)])
@pytest.mark.parametrize("constant", [(), range(5)])
def test_mel_weight_matrix(numbers, constant):
    model, feeds = node_model("MelWeightMatrix", [*numbers[:3], *map(np.float32, numbers[3:])], constant=constant)
    assert not check(model, feeds, reference_outputs(model, feeds), build=numbers[0] == 8).warnings
