"""Branches and loops as exporters write them."""

import numpy as np
import pytest

from tests.importer import harness
from tests.importer.profiled import check_profile, check_sizes

pytestmark = pytest.mark.long("operators")

CONSTANTS = """<bool go = {1}, int64 i0 = {0}, int64 i1 = {1}, int64 i2 = {2}, int64 i3 = {3}, int64 i9 = {9},
 int64 last = {-1}, int64 endless = {9223372036854775807}, int64[1] v0 = {0}, int64[1] v1 = {1}, int64[1] v2 = {2},
 int64[1] v3 = {3}, int64[1] v4 = {4}, int64[1] back = {-1}, int64[2] v01 = {0, 1}, int64[1,1] first = {0},
 float f0 = {0}, float[1] overlap = {0.3}, float[1] faint = {-0.5}, float[1,1,3] taps = {1, -2, 3}>"""
BOTH = [{"c": True}, {"c": False}]


def model(signature, nodes):
    return f"g {signature} {CONSTANTS} {{ {nodes} }}"


def recurrent(op, gates, around):
    inputs = f"float[T,B,4] x, float[2,{2 * gates},4] w, float[2,{2 * gates},2] r, float[2,B,2] h, bool c, int64 n"
    layer = f'all, u = {op} <hidden_size = 2, direction = "bidirectional"> (x, w, r, "", "", s)'
    return model(f"({inputs}) => (y)", around.replace("LAYER", layer + " m = ReduceMean <keepdims = 0> (all, v0)"))


IN_IF = """y = If (c) <then_branch = a () => (v) { s = Neg (h) LAYER v = Add (m, u) },
                      else_branch = b () => (o) { o = Relu (h) }>"""
IN_LOOP = """y = Loop (n, c, h) <body = b (int64 i, bool k, s) => (again, v)
    { LAYER v = Add (m, u) again = Identity (k) }>"""
IN_BOTH = f"""y = Loop (n, go, h) <body = outer (int64 i, bool k, t) => (again, z)
    {{ {IN_IF.replace("y =", "z =").replace("(h)", "(t)")} again = Identity (k) }}>"""


@pytest.mark.parametrize(
    ("op", "gates", "around"),
    [("GRU", 3, IN_IF), ("RNN", 1, IN_LOOP), ("LSTM", 4, IN_BOTH)],
    ids=["if", "loop", "both"],
)
def test_a_recurrent_layer_inside(op, gates, around):
    assert check_sizes(recurrent(op, gates, around), [{"n": 2, **given} for given in BOTH], T=(1, 3, 8), B=(1, 2, 4)).ok


def test_suppression_for_each_class_in_a_loop():
    nodes = """shape = Shape (scores) n = Gather (shape, i0) none = SequenceEmpty () b = Unsqueeze (boxes, v0)
    all = Loop (n, go, none) <body = step (int64 i, bool k, seq(float) before) => (again, after) {
        row = Gather (scores, i) s = Unsqueeze (row, v01)
        picked = NonMaxSuppression (b, s, v4, overlap, faint)
        places = Gather <axis = 1> (picked, i2) kept = Gather (boxes, places)
        after = SequenceInsert (before, kept) again = Identity (k) }>
    y = ConcatFromSequence <axis = 0> (all)"""
    assert check_sizes(model("(float[N,4] boxes, float[C,N] scores) => (y)", nodes), N=(1, 9, 30), C=(1, 2, 3)).ok


def test_detections_of_each_image_appended_in_a_loop():
    nodes = """shape = Shape (scores) n = Gather (shape, i0) none = Constant <value = float[0,4] {}> ()
    y = Loop (n, go, none) <body = step (int64 i, bool k, float[?,4] before) => (again, after) {
        row = Gather (scores, i) own = Gather (boxes, i) is_good = Greater (row, f0)
        good = Compress <axis = 0> (own, is_good) marks = Compress <axis = 0> (row, is_good)
        b = Unsqueeze (good, v0) s = Unsqueeze (marks, v01) picked = NonMaxSuppression (b, s, v3, overlap)
        places = Gather <axis = 1> (picked, i2) kept = Gather (good, places)
        after = Concat <axis = 0> (before, kept) again = Identity (k) }>"""
    assert check_sizes(model("(float[B,12,4] boxes, float[B,12] scores) => (y)", nodes), B=(1, 2, 4)).ok


def test_a_convolution_over_chunks_of_which_the_last_is_short():
    nodes = """shape = Shape (x) t = Gather (shape, i2) up = Add (t, i2) n = Div (up, i3) none = SequenceEmpty ()
    all = Loop (n, go, none) <body = step (int64 i, bool k, seq(float) before) => (again, after) {
        start = Mul (i, v3) stop = Add (start, v4) chunk = Slice (x, start, stop, v2)
        o = Conv <pads = [1, 1]> (chunk, taps) after = SequenceInsert (before, o) again = Identity (k) }>
    y = ConcatFromSequence <axis = 2> (all)"""
    assert check_sizes(model("(float[B,1,T] x) => (y)", nodes), B=(1, 1, 2), T=(1, 10, 32)).ok


DECODE = """e = Gather (table, ids) newest = Gather <axis = 1> (e, back) keys = Concat <axis = 1> (cache, newest)
    t = Transpose <perm = [0, 2, 1]> (keys) s = MatMul (newest, t) p = Softmax (s) h = MatMul (p, keys)
    logits = MatMul (h, head) token = ArgMax <axis = 2, keepdims = 0> (logits) more = Concat <axis = 1> (ids, token)
    top = ReduceMin <keepdims = 0> (token) goes_on = Less (top, i9)
    size = Shape (more) length = Gather (size, i1) is_short = Less (length, limit)"""


@pytest.mark.parametrize(
    ("count", "again"),
    [("limit", "Identity (goes_on)"), ("endless", "And (goes_on, is_short)"), ('""', "Identity (is_short)")],
)
def test_greedy_decoding_with_a_cache(count, again):
    nodes = f"""past = Gather (table, prompt)
    y, z = Loop ({count}, go, prompt, past) <body = step (int64 i, bool k, int64[?,?] ids, float[?,?,4] cache)
        => (again, more, keys) {{ {DECODE} again = {again} }}>"""
    signature = "(int64[B,T] prompt, float[10,4] table, float[4,10] head, int64 limit) => (y, z)"
    assert check_sizes(model(signature, nodes), [{"limit": 7}, {"limit": 1}], B=(1, 2, 3), T=(1, 2, 5)).ok


def test_repeat_interleave_with_counts_that_are_fed():
    nodes = """size = Shape (counts) ones = ConstantOfShape <value = int64[1] {1}> (size) n = Gather (size, i0)
    rs = SplitToSequence <keepdims = 0> (counts, ones) xs = SplitToSequence <axis = 1> (x, ones) none = SequenceEmpty ()
    all = Loop (n, go, none) <body = step (int64 i, bool k, seq(float) before) => (again, after) {
        r = SequenceAt (rs, i) item = SequenceAt (xs, i) wide = Unsqueeze (item, v2)
        repeats = Concat <axis = 0> (v2, v1, r, v3) many = Expand (wide, repeats)
        shape = Concat <axis = 0> (v2, back, v3) rows = Reshape (many, shape)
        after = SequenceInsert (before, rows) again = Identity (k) }>
    y = ConcatFromSequence <axis = 1> (all)"""
    assert check_sizes(model("(float[2,N,3] x, int64[N] counts) => (y)", nodes), N=(2, 4, 16)).ok


def test_a_scan_whose_state_grows():
    nodes = """start = Slice (x, v0, v1, v0)
    z, y = Scan (start, x) <num_scan_inputs = 1, body = step (float[?,4] seen, float[4] row) => (more, mean) {
        r = Unsqueeze (row, v0) more = Concat <axis = 0> (seen, r) mean = ReduceMean <keepdims = 0> (more, v0) }>"""
    text, x = model("(float[T,4] x) => (y)", nodes), harness.random_array((5, 4))
    means = (x[0] + x.cumsum(0)) / np.arange(2, 7, dtype=np.float32)[:, None]
    assert harness.check(text, {"x": x}, [means]).ok


def test_state_that_grows_without_a_bound_is_refused():
    nodes = """y = Loop ("", go, x) <body = step (int64 i, bool k, float[?] s) => (again, more) {
        more = Concat <axis = 0> (s, s) total = ReduceSum <keepdims = 0> (more) again = Less (total, f0) }>"""
    (error,) = harness.refusal(model("(float[2] x) => (y)", nodes))
    assert (error.op, error.code) == ("Loop", "dynamic-shape")


MERGED = """y, present = If (c) <
  then_branch = cached () => (u, keys) {
    keys = Concat <axis = 1> (past, x) t = Transpose <perm = [0, 2, 1]> (keys) s = MatMul (x, t)
    b = Shape <end = 1> (x) n = Shape <start = 1, end = 2> (past) total = Add (n, v1)
    one_step = Concat <axis = 0> (b, v1, total) r = Reshape (s, one_step) m = Unsqueeze (mask, v1) a = Add (r, m)
    p = Softmax (a) u = MatMul (p, keys) },
  else_branch = fresh () => (v, own) {
    own = Identity (x) t2 = Transpose <perm = [0, 2, 1]> (x) s2 = MatMul (x, t2) m2 = Unsqueeze (mask, v1)
    a2 = Add (s2, m2) p2 = Softmax (a2) v = MatMul (p2, x) }>"""


@pytest.mark.parametrize(("c", "new", "old"), [(True, 1, 5), (False, 4, 0), (False, 4, 1)])
def test_a_merged_decoder_runs_at_shapes_that_suit_only_one_branch(c, new, old):
    text = model("(float[B,T,4] x, float[B,P,4] past, float[B,L] mask, bool[1] c) => (y, present)", MERGED)
    profile = {"x": ((1, 1, 4), (2, 4, 4), (2, 8, 4)), "past": ((1, 0, 4), (2, 5, 4), (2, 16, 4))}
    profile["mask"] = ((1, 1), (2, 6), (2, 24))
    shapes = {"x": (2, new, 4), "past": (2, old, 4), "mask": (2, new + old * c)}
    feeds = {name: harness.random_array(shape) for name, shape in shapes.items()} | {"c": np.array([c])}
    imported = harness.check(text, feeds, profiles=[profile])
    if c:
        smallest, usual, largest = ({name: sizes[i] for name, sizes in profile.items()} for i in range(3))
        feeds |= {name: np.zeros(shape) for name, shape in usual.items()}
        assert harness.build_between(imported.network, smallest, feeds, largest)


@pytest.mark.parametrize(
    "nodes",
    [
        "v = MaxPool <kernel_shape = [4]> (x)",
        'p = Concat <axis = 0> (v0, v0, v3, v0, v0, v3) v = Pad <mode = "reflect"> (x, p)',
        "v = Gather <axis = 2> (x, v3)",
        "n = Shape <start = 2> (x) r = Sub (n, v3) s = Concat <axis = 0> (v3, r) u, v = Split <axis = 2> (x, s)",
        "v, i = TopK (x, v4)",
    ],
)
def test_a_branch_that_guards_against_short_inputs(nodes):
    nodes = f"""shape = Shape (x) t = Gather (shape, i2) is_long = Greater (t, i3)
    y = If (is_long) <then_branch = a () => (v) {{ {nodes} }}, else_branch = b () => (o) {{ o = Neg (x) }}>"""
    profile = {"x": ((1, 1, 1), (1, 1, 4), (1, 1, 9))}
    assert not check_profile(model("(float[1,1,T] x) => (y)", nodes), profile, between=[{"x": (1, 1, 3)}]).warnings
