"""Real models, through the command line. MiniLM by default; `TEST_MODELS=all` or `TEST_MODELS=vit,t5` picks others."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from tests.importer import harness
from tests.models.catalog import MODELS
from tests.models.fetch import fetch
from trtfarm.importer.evaluator import evaluate

pytestmark = [pytest.mark.long("models"), pytest.mark.timeout(1800)]

WANTED = os.environ.get("TEST_MODELS", "minilm,minilm-quantized")
SELECTED = [MODELS[name] for name in (MODELS if WANTED == "all" else WANTED.split(","))]


def models(*names):
    """Runs a test on those of these models that are selected, and leaves it out if none is."""
    chosen = [pytest.param(model, id=model.name) for model in SELECTED if model.name in names]
    return pytest.mark.parametrize("model", chosen) if chosen else lambda test: None


@pytest.fixture
def convert(tmp_path):
    def run(model, *flags):
        command = [Path(sys.executable).with_name("trtfarm"), "convert", fetch(model), "-o", tmp_path, "--json"]
        done = subprocess.run(
            [*command, "--importer=builtin", *model.shape_flags, *flags],
            env={**os.environ, "TRTFARM_HOME": str(tmp_path / "home")},
            capture_output=True,
            text=True,
            check=False,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        [job] = json.loads(done.stdout)["jobs"]
        assert (job["state"], job["engine"]["importer"]) == ("succeeded", "builtin")
        assert (tmp_path / f"{model.name}.plan").stat().st_size == job["engine"]["bytes"]
        return job

    return run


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
