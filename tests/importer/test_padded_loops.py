"""Operators in a loop, on a tensor whose size changes between its trips."""

import pytest

from tests.importer.profiled import check_sizes

# `p` is the first rows of `x`, one more on each trip. What the nodes make of it is collected, flattened.
PREFIXES = """g (float[T,4] x, float[4,4] w) => (float[?] y)
<bool go = {{1}}, int64 i0 = {{0}}, int64 i1 = {{1}}, int64 last = {{-1}}, int64[1] v0 = {{0}}, int64[1] v1 = {{1}},
 int64[1] v2 = {{2}}, int64[1] back = {{-1}}, int64[1] end = {{9223372036854775807}}, int64[2] v01 = {{0, 1}},
 int64[2] v21 = {{2, 1}}, int64[4] margins = {{1, 0, 2, 0}}, int64[3] heads = {{-1, 2, 2}}, float f0 = {{0}},
 float[2] off_on = {{0, 1}}, float[4] gain = {{1, 2, -1, 3}}, float[1] unit = {{2}}, float[1,1,3,1] taps = {{1, -2, 3}},
 float[1,1,1,3] across = {{1, -2, 3}}, float[2] twice = {{2, 1}}, float[2] wider = {{1, 2}}>
{{
  shape = Shape (x)
  n = Gather (shape, i0)
  none = SequenceEmpty ()
  all = Loop (n, go, none) <body = step (int64 i, bool c, seq(float) before) => (bool again, seq(float) after) {{
    length = Add (i, i1)
    stop = Unsqueeze (length, v0)
    p = Slice (x, v0, stop, v0)
    image = Unsqueeze (p, v01)
    steps = Unsqueeze (p, v1)
    {nodes}
    floats = Cast <to = 1> (o)
    flat = Reshape (floats, back)
    after = SequenceInsert (before, flat)
    again = Identity (c)
  }}>
  y = ConcatFromSequence <axis = 0> (all)
}}"""

ON_A_PREFIX = [
    *(
        f"o = {op} (p, v0)"
        for op in ("ReduceSum", "ReduceMean", "ReduceMin", "ReduceProd", "ReduceL2", "ReduceLogSumExp")
    ),
    *(f"o = {op} <axis = 0> (p)" for op in ("ArgMax", "ArgMin", "Softmax", "LogSoftmax", "Hardmax", "LpNormalization")),
    "o = ArgMax <axis = 0, select_last_index = 1> (p)",
    "o = Gelu (p)",
    "o = PRelu (p, gain)",
    "o = Gemm <transA = 1> (p, p, gain)",
    'o = Einsum <equation = "ik,jk->ij"> (p, p)',
    'o = Einsum <equation = "ki,kj->ij"> (p, p)',
    "o = LayerNormalization (p, gain)",
    "o = RMSNormalization (p, gain)",
    "o = MeanVarianceNormalization <axes = [0, 1]> (p)",
    "o = InstanceNormalization (image, unit, unit)",
    "o = BatchNormalization (image, unit, unit, unit, unit)",
    "o = Attention <is_causal = 1> (image, image, image)",
    "o = Attention (image, image, image)",
    "t = Transpose (p) s = MatMul (p, t) o = Trilu <upper = 0> (s)",
    "o = Gather (p, last)",
    "o = Slice (p, back, end, v0)",
    "o = Slice (p, v0, end, v0, v2)",
    "o = Tile (p, v21)",
    "o = Pad (p, margins)",
    'o = Pad <mode = "edge"> (p, margins)',
    "a, o = Split <axis = 1, num_outputs = 2> (p)",
    "h = Reshape (p, heads) o = Transpose <perm = [1, 0, 2]> (h)",
    "o = Range (i0, length, i1)",
    "r = Range (i0, length, i1) o = OneHot (r, n, off_on)",
    "s = Shape (p) o = ConstantOfShape <value = float[1] {3}> (s)",
    "o = EyeLike (p)",
    "o = CumSum <reverse = 1> (p, i0)",
    "v, o = TopK <axis = 0> (p, stop)",
    "m = Greater (p, f0) o = NonZero (m)",
    "a = ArgMax <axis = 1> (p) o = GatherElements <axis = 1> (p, a)",
    'a = ArgMax <axis = 1> (p) v = ReduceMin (p, v1) o = ScatterElements <axis = 1, reduction = "add"> (p, a, v)',
    "a = ArgMax <axis = 1, keepdims = 0> (p) o = Unique (a)",
    "o = Conv <pads = [1, 0, 1, 0]> (image, taps)",
    "o = Conv <pads = [2, 0, 0, 0], strides = [2, 1]> (image, taps)",
    "o = Conv (image, across)",
    "o = ConvTranspose <strides = [2, 1]> (image, taps)",
    "o = MaxPool <kernel_shape = [3, 1], pads = [1, 0, 1, 0]> (image)",
    "o = AveragePool <kernel_shape = [3, 1], pads = [1, 0, 1, 0]> (image)",
    "o = GlobalAveragePool (image)",
    'o = Resize <mode = "nearest"> (p, "", twice)',
    'o = Resize <mode = "linear"> (p, "", wider)',
    "k = Unsqueeze (w, v0) o = RNN <hidden_size = 4> (steps, k, k)",
    'k = Unsqueeze (w, v0) a, o = RNN <hidden_size = 4, direction = "reverse"> (steps, k, k)',
]


@pytest.mark.parametrize("nodes", ON_A_PREFIX)
def test_the_padding_stays_out_of_the_result(nodes):
    check_sizes(PREFIXES.format(nodes=nodes), T=(1, 3, 6), build=False)


@pytest.mark.long("operators")
@pytest.mark.parametrize("nodes", ON_A_PREFIX)
def test_it_builds(nodes):
    check_sizes(PREFIXES.format(nodes=nodes), T=(1, 3, 12))
