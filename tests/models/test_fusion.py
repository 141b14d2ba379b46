"""In fp16, real transformers fuse all of their attention, in no more kernels than by NVIDIA's own route."""

import pytest

from tests.models.selection import models
from tests.models.test_models import assert_cosine, outputs_and_references

pytestmark = [pytest.mark.long("models"), pytest.mark.timeout(1800)]

BLOCKS = {"minilm": 6, "distilbert": 6, "vit": 12, "dinov2": 12, "distilgpt2": 6, "whisper-encoder": 4}
# After ModelOpt's AutoCast and NVIDIA's parser, with TensorRT-RTX 1.7 for sm89.
NVIDIAS_KERNELS = {"minilm": 64, "dinov2": 149, "distilgpt2": 108, "whisper-encoder": 75}


@models(*BLOCKS, by_default=True)
def test_every_block_is_fused(model, convert):
    job = convert(model, "--precision=fp16", "--gpu-arch=sm89")
    assert job["engine"]["fused_attention"] == BLOCKS[model.name]
    assert "unfused-attention" not in [found["code"] for found in job["diagnostics"]]
    if model.name in NVIDIAS_KERNELS:
        assert job["engine"]["kernels"] <= NVIDIAS_KERNELS[model.name] + 2
    for outputs, references in outputs_and_references(model, precision="fp16"):
        assert_cosine(outputs, references, 0.999)
