"""Which models the tests use: MiniLM, unless `TEST_MODELS` is `all` or a list such as `vit,t5`."""

import os

import pytest

from tests.models.catalog import MODELS

WANTED = os.environ.get("TEST_MODELS", "minilm,minilm-quantized")
SELECTED = [MODELS[name] for name in (MODELS if WANTED == "all" else WANTED.split(","))]


def models(*names):
    """Runs a test on those of these models that are selected, and leaves it out if none is."""
    chosen = [pytest.param(model, id=model.name) for model in SELECTED if model.name in names]
    return pytest.mark.parametrize("model", chosen) if chosen else lambda test: None
