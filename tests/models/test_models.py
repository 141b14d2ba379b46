"""Real models agree with ONNX Runtime, and convert through the command line."""

import numpy as np
import pytest

from tests.importer import harness
from tests.models.fetch import fetch
from tests.models.selection import models
from trtfarm.importer.evaluator import evaluate

pytestmark = [pytest.mark.long("models"), pytest.mark.timeout(1800)]


def outputs_and_references(model, **options):
    """Pairs of outputs at two shapes, the second with a padded attention mask."""
    imported = harness.convert(fetch(model), **options)
    assert imported.ok, imported.errors
    for feeds in map(model.feeds, (0, 1)):
        yield evaluate(imported.network, feeds), harness.onnxruntime_outputs(model.path, feeds)


def assert_cosine(outputs, references, floor):
    """For each item of the batch, so that a good one cannot hide a bad one."""
    for name, reference in references.items():
        assert (outputs[name].shape, outputs[name].dtype) == (reference.shape, reference.dtype)
        assert np.isfinite(outputs[name]).all()
        for a, b in zip(outputs[name].astype(float), reference.astype(float), strict=True):
            assert np.vdot(a, b) / np.linalg.norm(a) / np.linalg.norm(b) >= floor


@models("minilm", "resnet50", "whisper-encoder", "vit", "distilbert", "distilgpt2", "wav2vec2", "t5", "smollm2")
def test_matches_onnx_runtime_and_converts(model, convert):
    for outputs, references in outputs_and_references(model):
        assert harness.difference(outputs, references, rtol=1e-3, atol=2e-3) is None
    convert(model)


@models("minilm-quantized")
def test_a_quantized_model_agrees_and_converts(model, convert):
    for outputs, references in outputs_and_references(model):
        assert_cosine(outputs, references, 0.99)
    convert(model)


@models("minilm", "resnet50", "distilgpt2")
def test_fp16_agrees_at_half_the_size(model, convert):
    for outputs, references in outputs_and_references(model, precision="fp16"):
        assert_cosine(outputs, references, 0.999)
    half, full = (convert(model, *flags)["engine"]["bytes"] for flags in (["--precision=fp16"], []))
    assert 0.4 < half / full < 0.6


@models("basic-pitch", "pp-ocr")
def test_auto_mends_what_fp16_breaks_and_leaves_most_weights_in_it(model, convert):
    engine = convert(model, "--precision=fp16", "--keep-fp32=auto", "--verify")["engine"]
    assert (engine["verified"], bool(engine["precision"]["spared"])) == ("cpu", True)
    assert engine["precision"]["weights"]["fp16"] > 0.5
