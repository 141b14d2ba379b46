"""The models of a selftest, in ONNX's text syntax. Weights written `NAME:2x3` are drawn from a fixed seed."""

import math
import random
import re
from dataclasses import dataclass, field

from trtfarm.options import BuildOptions

_HEADER = '<ir_version: 10, opset_import: ["": {opset}]>\ncase '
_WEIGHT = re.compile(r"(\w+):([0-9]+(?:x[0-9]+)*)")


@dataclass(frozen=True)
class Case:
    """`short` ones are what a worker runs, and NVIDIA's parser takes them all. RTX cannot build a `datacenter` one."""

    name: str
    graph: str
    flags: dict[str, object] = field(default_factory=dict)
    short: bool = False
    datacenter: bool = False
    oldest_arch: int = 0
    opset: int = 20

    def text(self) -> str:
        draw = random.Random(0)

        def weight(found: re.Match[str]) -> str:
            shape = [int(size) for size in found[2].split("x")]
            spread = math.prod(shape[1:]) ** -0.5  # Keeps each layer's outputs about as large as its inputs.
            values = ",".join(f"{draw.gauss(0, spread):.4f}" for _ in range(math.prod(shape)))
            return f"float{shape} {found[1]} = {{{values}}}"

        return _HEADER.format(opset=self.opset) + _WEIGHT.sub(weight, self.graph)

    def options(self, importer: str) -> BuildOptions:
        return BuildOptions.parse(importer=importer, verify=True, **self.flags)


def _between(least: str, best: str, most: str, **flags: object) -> dict[str, object]:
    return {"min_shapes": least, "opt_shapes": best, "max_shapes": most, **flags}


_IMAGES = _between("x:1x8x16x16", "x:2x8x16x16", "x:4x8x16x16")
_CONVOLUTION = """(float[n,8,16,16] x) => (float[n,10] y) <w:16x8x3x3, b:16, d:16x1x3x3, head:10x16> {
    c = Conv<pads=[1,1,1,1]>(x, w, b)  r = Relu(c)  e = Conv<pads=[1,1,1,1], group=16>(r, d)  s = Add(r, e)
    p = MaxPool<kernel_shape=[2,2], strides=[2,2]>(s)  g = GlobalAveragePool(p)  f = Flatten(g)
    y = Gemm<transB=1>(f, head) }"""

_TOKENS = _between("ids:1x2,mask:1x2", "ids:2x16,mask:2x16", "ids:3x40,mask:3x40")
_TRANSFORMER = """(int64[n,t] ids, int64[n,t] mask) => (float[n,t,64] y)
    <table:50x64, gain:64, bias:64, wq:64x64, wk:64x64, wv:64x64, wo:64x64, int64[4] split = {0,0,2,32},
     int64[3] join = {0,0,64}, int64[2] axes = {1,2}, float scale = {0.17}, float zero = {0}, float far = {-10000}> {
    e = Gather(table, ids)  h = LayerNormalization(e, gain, bias)
    q = MatMul(h, wq)  q4 = Reshape(q, split)  qt = Transpose<perm=[0,2,1,3]>(q4)
    k = MatMul(h, wk)  k4 = Reshape(k, split)  kt = Transpose<perm=[0,2,3,1]>(k4)
    v = MatMul(h, wv)  v4 = Reshape(v, split)  vt = Transpose<perm=[0,2,1,3]>(v4)
    seen = Cast<to=9>(mask)  penalty = Where(seen, zero, far)  wide = Unsqueeze(penalty, axes)
    s = MatMul(qt, kt)  scaled = Mul(s, scale)  masked = Add(scaled, wide)  p = Softmax(masked)  a = MatMul(p, vt)
    at = Transpose<perm=[0,2,1,3]>(a)  a3 = Reshape(at, join)  o = MatMul(a3, wo)  g = Gelu(o)  y = Add(g, h) }"""

_ATTENTION = """(float[2,2,t,32] q, float[2,2,t,32] k, float[2,2,t,32] v) => (float[2,2,t,32] y) {
    y = Attention<is_causal=1>(q, k, v) }"""
_STEPS = _between(*(",".join(f"{name}:2x2x{steps}x32" for name in "qkv") for steps in (1, 16, 48)))

_QUANTIZED = """(float[8,32] x) => (float[8,32] y) <w:32x32, float xs = {{{0}}}, float ws = {{{1}}}, {2} z = {{0}}> {{
    xq = QuantizeLinear(x, xs, z)  xd = DequantizeLinear(xq, xs, z)
    wq = QuantizeLinear(w, ws, z)  wd = DequantizeLinear(wq, ws, z)  y = MatMul(xd, wd) }}"""

_ROWS = _between("x:1x8", "x:3x8", "x:9x8")

CASES = (
    Case("convolution", _CONVOLUTION, _IMAGES, short=True),
    Case("convolution-no-tf32", _CONVOLUTION, _IMAGES | {"tf32": False}),
    Case("convolution-fp16", _CONVOLUTION, _IMAGES | {"precision": "fp16"}, short=True),
    Case("convolution-bf16", _CONVOLUTION, _IMAGES | {"precision": "bf16"}, oldest_arch=80),
    Case("two-profiles", _CONVOLUTION, {"shapes": ["x:1x8x16x16", "x:3x8x16x16"]}),
    Case("transformer", _TRANSFORMER, _TOKENS, short=True),
    Case("transformer-fp16", _TRANSFORMER, _TOKENS | {"precision": "fp16"}),
    Case("transformer-bf16", _TRANSFORMER, _TOKENS | {"precision": "bf16"}, oldest_arch=80),
    Case("causal-attention-fp16", _ATTENTION, _STEPS | {"precision": "fp16"}, opset=23),
    Case("int8", _QUANTIZED.format(0.03125, 0.0078125, "int8")),
    Case("int8-fp16", _QUANTIZED.format(0.03125, 0.0078125, "int8"), {"precision": "fp16"}),
    Case("fp8", _QUANTIZED.format(0.03125, 0.0078125, "float8e4m3fn"), oldest_arch=89),
    Case(
        "elementwise",
        """(float[n,8] x) => (float[n,8] y, bool[n,8] above) <float low = {-1}, float high = {2}> {
        c = Clip(x, low, high)  e = Exp(c)  l = Softplus(x)  s = Sqrt(e)  p = Pow(s, c)  t = Tanh(x)  f = Erf(x)
        above = Greater(x, low)  w = Where(above, p, l)  h = HardSwish(x)  y = Sum(w, t, f, h) }""",
        _ROWS,
    ),
    Case(
        "integers",
        """(int8[4,8] x, uint8[4,8] u) => (int64[4,8] y, uint8[4,8] twice)
        <int64 three = {3}, int64 seven = {7}, int64 axis = {1}> {
        a = Cast<to=7>(x)  b = Cast<to=7>(u)  n = Neg(a)  p = Pow(n, three)  m = Mod(p, seven)  d = Div(p, seven)
        s = CumSum(b, axis)  t = Add(m, d)  y = Max(t, s)  twice = Add(u, u) }""",
    ),
    Case(
        "reductions",
        """(float[n,8] x) => (float[n,1] y, float[n,3] top, int64[n,3] places, int64[n,1] best)
        <int64[1] axes = {1}, int64[1] k = {3}> {
        m = ReduceMean(x, axes)  l = ReduceLogSumExp(x, axes)  q = ReduceL2(x, axes)  y = Sum(m, l, q)
        top, places = TopK(x, k)  best = ArgMax<axis=1>(x) }""",
        _ROWS,
    ),
    Case(
        "dynamic-shapes",
        """(float[n,8] x) => (float[m,4] y, int64[n] rows)
        <int64[1] start = {1}, int64[1] end = {7}, int64[1] axis = {1}, int64[4] pads = {0,1,0,1},
         int64[2] folded = {-1,4}, int64 zero = {0}, int64 one = {1}> {
        s = Slice(x, start, end, axis)  p = Pad<mode="reflect">(s, pads)  c = Concat<axis=0>(p, x)
        y = Reshape(c, folded)  shape = Shape(x)  count = Gather(shape, zero)  rows = Range(zero, count, one) }""",
        _ROWS,
        short=True,
    ),
    Case(
        "shape-tensor",
        "(float[1,1] x, int64[2] size) => (float[a,b] y) { y = Expand(x, size) }",
        _between("size:1x1", "size:2x3", "size:5x7"),
    ),
    Case(
        "gather-scatter",
        """(float[6,8] x, int64[2,8] index, float[2,8] rows) => (float[2,8] picked, float[6,8] y)
        <int64[2,1] places = {4,1}> { picked = GatherElements(x, index)  y = ScatterND(x, places, rows) }""",
    ),
    Case(
        "resampling",
        """(float[1,4,8,8] x, float[1,5,5,2] grid) => (float[1,4,5,5] y)
        <w:4x4x2x2, gain:4, bias:4, float[4] scales = {1,1,1.5,1.5}> {
        u = ConvTranspose<strides=[2,2]>(x, w)  i = InstanceNormalization(u, gain, bias)
        r = Resize<mode="linear">(i, , scales)  a = AveragePool<kernel_shape=[3,3], pads=[1,1,1,1]>(r)
        y = GridSample(a, grid) }""",
    ),
    Case(
        "if",
        """(float[n,8] x) => (float[n,8] y) <int64 two = {2}, int64 zero = {0}> {
        shape = Shape(x)  rows = Gather(shape, zero)  many = Greater(rows, two)
        y = If(many) <then_branch = a () => (float[n,8] t) { t = Sigmoid(x) },
                      else_branch = b () => (float[n,8] e) { e = Abs(x) }> }""",
        _ROWS,
    ),
    Case(
        "loop",
        """(float[2,8] x) => (float[2,8] y, float[5,2,8] steps) <w:8x8, int64 trips = {5}, bool go = {1}> {
        y, steps = Loop(trips, go, x) <body = b (int64 i, bool c, float[2,8] h) => (bool d, float[2,8] n, float[2,8] s)
            { d = Identity(c)  m = MatMul(h, w)  n = Tanh(m)  s = Add(n, h) }> }""",
        short=True,
    ),
    Case(
        "lstm",
        """(float[t,2,8] x) => (float[t,2,2,4] y) <w:2x16x8, r:2x16x4, b:2x32> {
        y = LSTM<hidden_size=4, direction="bidirectional">(x, w, r, b) }""",
        _between("x:1x2x8", "x:4x2x8", "x:9x2x8"),
    ),
    Case("nonzero", "(float[64] x) => (int64[1,k] y) { r = Relu(x)  y = NonZero(r) }", datacenter=True),
)
