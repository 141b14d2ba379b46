"""Attention that the real builder must fuse. It runs in a child process, since some of it has crashed the builder."""

from pathlib import Path

import onnx
import pytest

from tests.importer.harness import parse
from tests.importer.passes.attention_spellings import SPELLINGS, attention_model
from tests.workers.builder.models import codes

SHARED = Path(__file__).parents[2] / "importer/cases/numbers/attention-fp16-shared-qkv.onnxtxt"


@pytest.mark.parametrize("name", SPELLINGS)
def test_both_exporters_spellings_fuse(build, name):
    ends = {"min_shapes": (1, 4), "opt_shapes": (2, 8), "max_shapes": (4, 32)}
    shapes = {end: f"*:{b}x2x{n}x16,mask:{b}x1x{n}x{n}" for end, (b, n) in ends.items()}
    result = build(attention_model(SPELLINGS[name]), precision="fp16", **shapes)
    assert (result.outcome, codes(result), result.account.fused_attention) == ("succeeded", [], 1)


def test_one_tensor_as_query_key_and_value(build):
    result = build(onnx.parser.parse_model(SHARED.read_text()), verify=True)
    assert (result.importer, result.verification.verified, result.account.fused_attention) == ("builtin", "cpu", 1)


@pytest.mark.parametrize(
    ("body", "blocks"),
    [
        ("y = Attention<is_causal=1>(x, x, z)", 1),
        ("a = Attention(x, z, z) b = Attention(x, z, x) y = Add(a, b)", 2),
        ("h = Constant<value=float16 {12288}>() s = Mul(x, h) a = Attention<scale=1.0>(s, z, z) y = Add(a, s)", 1),
    ],
)
def test_attention_whose_inputs_are_read_again(build, body, blocks):
    heads = "float16[1,2,8,64]"
    result = build(parse(f"m ({heads} x, {heads} z) => ({heads} y) {{ {body} }}"), importer="builtin", verify=True)
    assert (result.outcome, result.verification.verified, result.account.fused_attention) == (
        "succeeded",
        "cpu",
        blocks,
    )
