"""Which models the tests use: those in `TEST_MODELS`, which is `all` or a list such as `vit,t5`."""

import os

import pytest

from tests.models.catalog import MODELS

WANTED = os.environ.get("TEST_MODELS", "minilm,minilm-quantized")
SELECTED = [MODELS[name] for name in (MODELS if WANTED == "all" else WANTED.split(","))]


def models(*names, by_default=False):
    """Runs a test on those of these models that are selected, and leaves it out if none is.

    With no `TEST_MODELS`, that is MiniLM, or `by_default` all of them.
    """
    selected = MODELS.values() if by_default and "TEST_MODELS" not in os.environ else SELECTED
    chosen = [pytest.param(model, id=model.name) for model in selected if model.name in names]
    return pytest.mark.parametrize("model", chosen) if chosen else lambda test: None
