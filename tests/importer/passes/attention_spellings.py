"""Attention as PyTorch's two exporters write it, on heads of [batch, 2, tokens, 16]."""

import numpy as np

from tests.importer.harness import parse, random_feeds

_TURNED = "t = Transpose<perm=[0,1,3,2]>(k)"
_STACKED = """
    all = Shape(k)  rows = Slice(all, minus2, minus1)  columns = Slice(all, minus1, last)
    lead = Slice(all, first, minus2)
    flat = Concat<axis=0>(minus1, rows, columns)  ["stack"] stack = Reshape(k, flat)
    ["swap"] swapped = Transpose<perm=[0,2,1]>(stack)
    final = Concat<axis=0>(lead, columns, rows)  t = Reshape(swapped, final)
"""
_SCALED = "qs = Mul(q, root)  ts = Mul(t, root)  s = MatMul(qs, ts)"
_MASKED = "bias = Where(mask, zero, hidden)  a = Add(s, bias)  p = Softmax(a)"
_GUARD = "nan = IsNaN(p)  g = Where(nan, zero, p)"

SPELLINGS = {
    "dynamo": f"{_STACKED} {_SCALED} p = Softmax(s) y = MatMul(p, v)",
    "dynamo-masked": f"{_STACKED} {_SCALED} {_MASKED} {_GUARD} y = MatMul(g, v)",
    "dynamo-dropout": f"{_STACKED} {_SCALED} {_MASKED} {_GUARD} d, unused = Dropout(g, zero) y = MatMul(d, v)",
    "torchscript-masked": f"{_TURNED} {_SCALED} {_MASKED} {_GUARD} y = MatMul(g, v)",
    "torchscript-cast": f"{_TURNED} {_SCALED} {_MASKED} {_GUARD} c = Cast<to=1>(g) y = MatMul(c, v)",
    "eager": f"{_TURNED} s = MatMul(q, t) h = Div(s, four) a = Where(mask, h, lowest) p = Softmax(a) y = MatMul(p, v)",
}


def attention_model(body, outputs=""):
    heads = "float[b,2,n,16]"
    return parse(f"""g ({heads} q, {heads} k, {heads} v, bool[b,1,n,n] mask) => ({heads} y {outputs}) <
        float root = {{0.5}}, float zero = {{0}}, float four = {{4}}, float hidden = {{-inf}},
        float lowest = {{-3.4e38}},
        int64[1] first = {{0}}, int64[1] minus2 = {{-2}}, int64[1] minus1 = {{-1}}, int64[1] last = {{{2**63 - 1}}}
    > {{ {body} }}""")


def feeds_with_a_blind_query(model):
    feeds = random_feeds(model, {"b": 2, "n": 5})
    feeds["mask"] |= np.eye(5, dtype=bool)
    feeds["mask"][1, :, 0] = False
    return feeds
