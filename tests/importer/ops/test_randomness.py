import numpy as np
import pytest

from tests.importer.harness import build_engine, convert, node_model, refusal
from trtfarm.importer.evaluator import evaluate

LIKE = np.zeros((100, 200), np.float16)


def draw(op, inputs, **node):
    model, feeds = node_model(op, inputs, **node)
    imported = convert(model)
    assert not imported.diagnostics
    result = evaluate(imported.network, feeds)["y0"]
    build_engine(imported.network, feeds)
    return result


def either(op, like, **node):
    y = draw(f"{op}Like", [LIKE], dynamic=True, **node) if like else draw(op, [], shape=LIKE.shape, **node)
    assert (y.shape, y.dtype) == (LIKE.shape, np.float16 if like else np.float32)
    return y.astype(float)


@pytest.mark.parametrize("like", [False, True])
def test_normal(like):
    y = either("RandomNormal", like, mean=3.0, scale=2.0)
    assert (y.mean(), y.std(), np.mean(abs(y - 3) < 2)) == pytest.approx((3, 2, 0.683), rel=0.02)


@pytest.mark.parametrize("like", [False, True])
def test_uniform(like):
    y = either("RandomUniform", like, low=-1.0, high=3.0)
    assert np.quantile(y, [0, 0.25, 0.5, 1]) == pytest.approx([-1, 0, 1, 3], abs=0.05)


def test_a_scalar_of_another_type():
    y = draw("RandomUniformLike", [np.int32(0)], dtype=1)
    assert (y.shape, y.dtype) == ((), np.float32)


def test_bernoulli():
    y = draw("Bernoulli", [np.tile(np.float32([0, 0.3, 1]), (10_000, 1))], dtype=9, dynamic=True)
    assert y.dtype == bool
    assert y.mean(0) == pytest.approx([0, 0.3, 1], rel=0.05)


def test_multinomial():
    chances = np.float32([[0, 0.2, 0.8, 0], [0.5, 0.25, 0, 0.25]])
    with np.errstate(divide="ignore"):
        y = draw("Multinomial", [np.log(chances) + 100], sample_size=10_000, dynamic=True)
    assert (y.shape, y.dtype) == ((2, 10_000), np.int32)
    assert np.array([np.bincount(row, minlength=4) for row in y]) / 10_000 == pytest.approx(chances, rel=0.08)


def test_a_seed_is_a_warning():
    (warning,) = convert(node_model("RandomNormal", [], shape=[2], seed=1.0)[0]).warnings
    assert "seed" in warning.message


def test_integers_are_refused():
    assert refusal(node_model("RandomNormalLike", [np.int32([1])])[0])[0].code == "invalid-attribute"
