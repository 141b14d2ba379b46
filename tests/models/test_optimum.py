"""Whole models as Optimum exports them."""

import numpy as np
import pytest

from tests.importer import harness
from tests.models.fetch import fetch
from tests.models.selection import models
from trtfarm.importer.evaluator import evaluate

pytestmark = [pytest.mark.long("models"), pytest.mark.timeout(1800)]


@models("whisper-decoder", "detr", "clip", "unet")
def test_it_converts_and_verifies(model, convert):
    assert convert(model, "--verify")["engine"]["verified"] == "cpu"


@models("whisper-decoder")
def test_a_merged_decoder_takes_a_prompt_and_then_its_own_cache(model):
    imported = harness.convert(fetch(model), profiles=[model.shapes])
    assert imported.ok, imported.errors
    session = harness.onnxruntime_session(model.path)
    names = [output.name for output in session.get_outputs()]
    feeds = model.feeds(0) | {"input_ids": np.array([[50258, 50259, 50359]])}
    for is_cached in (False, True):
        feeds["use_cache_branch"] = np.array([is_cached])
        outputs = evaluate(imported.network, feeds)
        assert harness.difference(outputs, dict(zip(names, session.run(None, feeds), strict=True)), 1e-3, 2e-3) is None
        feeds |= {name.replace("present", "past_key_values"): outputs[name] for name in names[1:]}
        feeds["input_ids"] = outputs["logits"][:, -1:].argmax(-1)
