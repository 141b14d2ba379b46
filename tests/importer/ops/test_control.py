import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.importer.harness import check, convert, random_array, refusal
from trtfarm.importer.evaluator import evaluate
from trtfarm.importer.ops import control

CONSTANTS = """<int64 zero = {0}, int64 one = {1}, int64 three = {3}, int64 endless = {9223372036854775807},
    int64[1] first = {0}, int64[1] flat = {-1}, float limit = {40.0}, bool yes = {1}, bool no = {0}>"""
X = np.array([[1, 2, 3], [4, 5, 6]], np.float32)


def model(signature, nodes):
    return f"m {signature} {CONSTANTS} {{ {nodes} }}"


def branches(then, otherwise, condition="c", results="y"):
    return f"""{results} = If({condition})
        <then_branch = t () => (a) {{ {then} }}, else_branch = e () => (b) {{ {otherwise} }}>"""


def loop(inputs, nodes, results="y", gives="next", again="go2 = Identity(go)"):
    return f"{results} = Loop({inputs}) <body = step (int64 i, bool go, s) => (go2, {gives}) {{ {nodes} {again} }}>"


def only_error(text):
    (error,) = refusal(text)
    return error


@pytest.mark.parametrize(
    ("then", "otherwise"),
    [
        ("a = Relu(x)", "b = Identity(x)"),
        ("a = Concat <axis = 0> (x, x)", "b = Neg(x)"),
        ("r = Reshape(x, flat) a = Unsqueeze(r, first)", "b = Transpose(x)"),
        ("a = Constant <value = float[1,2] {1, 2}> ()", "b = Constant <value = float[1,2] {3, 4}> ()"),
        ("a = Constant <value = float[1,2] {1, 2}> ()", "b = Neg(x)"),
        ("a = Constant <value = float[0,3] {}> ()", "b = Neg(x)"),
        ("a = Transpose(x)", loop("three, yes, x", "next = Add(s, x)", "b")),
        ("s = Shape(x) a = ConstantOfShape(s)", "b = Neg(x)"),
        (
            "m = ReduceSum(x) d = Greater(m, limit) "
            "a = If(d) <then_branch = u () => (p) { p = Neg(x) }, else_branch = v () => (q) { q = Exp(x) }>",
            "b = Abs(x)",
        ),
    ],
)
@pytest.mark.parametrize("condition", [True, False])
def test_if_with_a_run_time_condition(then, otherwise, condition):
    text = model("(float[N,M] x, bool c) => (float[?,?] y)", branches(then, otherwise))
    check(text, {"x": X, "c": condition}, build=condition)


def test_a_known_condition_imports_one_branch():
    text = model("(float[2] x) => (float[2] y)", branches("a = Neg(x)", "b = com.microsoft.Warp(x)", "yes"))
    assert check(text, {"x": X[0, :2]}, [-X[0, :2]]).layers == {"UNARY": 1}


@pytest.mark.parametrize("rows", [1, 4])
def test_branches_may_choose_a_shape(rows):
    nodes = f"""s = Shape(x) n = Gather(s, zero) c = Greater(n, three)
        {branches("a = Shape(x)", "t = Transpose(x) b = Shape(t)", results="target")} y = Reshape(x, target)"""
    check(model("(float[N,M] x) => (float[?,?] y)", nodes), {"x": random_array((rows, 2))}, build=True)


@pytest.mark.parametrize("condition", [True, False])
def test_a_branch_may_use_a_size_that_was_measured_outside(condition):
    nodes = "found = NonZero(x) f = Cast <to = 1> (found) " + branches("a = Reshape(f, flat)", "b = Reshape(x, flat)")
    check(model("(float[N,3] x, bool c) => (float[?] y)", nodes), {"x": X - 2, "c": condition}, build=condition)


def test_branches_of_different_ranks_are_refused():
    error = only_error(model("(float[2,3] x, bool c) => (y)", branches("a = Reshape(x, flat)", "b = Neg(x)")))
    assert (error.code, "one number of dimensions" in error.message) == ("dynamic-shape", True), error


@pytest.mark.parametrize(
    "then",
    [
        "n = NonZero(x) a = Cast <to = 1> (n)",
        "k = ArgMin <axis = 1, keepdims = 0> (x) e = ReduceMax(k) a = Slice(x, first, e)",
    ],
)
@pytest.mark.parametrize("condition", [True, False])
def test_a_branch_may_take_a_size_from_data(then, condition):
    text = model("(float[2,3] x, bool c) => (y)", branches(then, "b = Neg(x)"))
    check(text, {"x": abs(X - 2), "c": condition}, build=condition)


DOUBLE = "next = Add(s, x) seen = Neg(s)"
BELOW_LIMIT = "total = ReduceSum <keepdims = 0> (next) go2 = Less(total, limit)"


@pytest.mark.parametrize("inputs", ['three, ""', "n, yes", "n, c", "three, c", '"", c', "endless, yes", "rows, yes"])
@pytest.mark.parametrize("stops", [False, True])
def test_loop_in_every_mode(inputs, stops):
    stops = stops or inputs.startswith(('""', "endless"))
    body = loop(f"{inputs}, x", DOUBLE, "y, all", "next, seen", *[BELOW_LIMIT] * stops)
    text = model(
        "(float[N,3] x, int64 n, bool c) => (float[N,3] y, float[?,N,3] all)",
        f"shape = Shape(x) rows = Gather(shape, zero) {body}",
    )
    imported = check(text, {"x": X / 2, "n": 5, "c": True}, build=True)
    assert imported.layers["TRIP_LIMIT"]
    assert not imported.network.get_input(1).is_shape_tensor


@pytest.mark.parametrize(("count", "condition"), [("n", "yes"), ("three", "c"), ("zero", "yes"), ("three", "no")])
def test_a_loop_of_no_trips(count, condition):
    text = model(
        "(float[2,3] x, int64 n, bool c) => (y, all)", loop(f"{count}, {condition}, x", DOUBLE, "y, all", "next, seen")
    )
    check(text, {"x": X, "n": -2, "c": False}, [X, np.zeros((0, 2, 3), np.float32)], build=True)


def test_loops_and_branches_nest():
    inner = "next = Loop(i, yes, t) <body = b (int64 j, bool g, u) => (g2, v) { g2 = Identity(g) v = Add(u, x) }>"
    nodes = f"late = Greater(i, one) {branches('a = Neg(s)', 'b = Add(s, x)', 'late', 't')} {inner}"
    check(model("(float[N,3] x, int64 n) => (float[N,3] y)", loop("n, yes, x", nodes)), {"x": X, "n": 4}, build=True)


@pytest.mark.parametrize("count", ["n", "three"])
@pytest.mark.parametrize("axis", [0, -1])
def test_state_that_is_only_appended_to_needs_no_unrolling(count, axis):
    nodes = f"f = Cast <to = 1> (i) piece = Mul(x, f) next = Concat <axis = {axis}> (s, piece, x)"
    text = model("(float[N,3] x, int64 n) => (float[?,?] y)", loop(f"{count}, yes, x", nodes))
    assert check(text, {"x": X, "n": 4}, build=True).layers["TRIP_LIMIT"] == 1


GROWS = "t = Neg(s) next = Concat <axis = 0> (s, t)"
SLICES = "k = Add(i, one) e = Unsqueeze(k, first) p = Slice(s, first, e) m = ReduceSum(p) next = Add(s, m)"


@pytest.mark.parametrize("nodes", [GROWS, SLICES])
@pytest.mark.parametrize(
    ("count", "again"), [("three", "go2 = Identity(go)"), ('""', "go2 = Less(i, three)")], ids=["for", "while"]
)
def test_a_body_whose_shapes_change_is_unrolled(nodes, count, again):
    text = model("(float[N,3] x) => (float[?,3] y)", loop(f"{count}, yes, x", nodes, again=again))
    assert not check(text, {"x": X}, build=True).layers["TRIP_LIMIT"]


def test_state_that_doubles_is_refused_where_its_trips_are_not_known():
    error = only_error(model("(float[2,3] x, int64 n) => (y)", loop("n, yes, x", GROWS)))
    assert (error.op, error.code, "nothing bounds" in error.message) == ("Loop", "dynamic-shape", True), error


@pytest.mark.parametrize(("count", "again"), [("n", "go2 = Identity(go)"), ("three", BELOW_LIMIT)])
def test_it_is_padded_where_its_trips_are_not_known(count, again):
    text = model("(float[2,3] x, int64 n) => (y)", loop(f"{count}, yes, x", SLICES, again=again))
    assert check(text, {"x": X / 4, "n": 3}, build=True).layers["TRIP_LIMIT"] == 1


def test_unrolling_is_bounded(monkeypatch):
    monkeypatch.setattr(control, "MAX_UNROLLED_NODES", 50)
    nodes = "r = RandomUniformLike(s) next = Add(s, r)"
    assert only_error(model("(float[2,3] x) => (y)", loop("endless, yes, x", nodes))).code == "too-large"


def test_a_loop_that_cannot_end_is_malformed():
    assert "never becomes false" in only_error(model("(float[2] x) => (y)", loop('"", yes, x', DOUBLE))).message


@pytest.mark.parametrize("count", ["n", "three"])
def test_a_fault_in_a_body_is_reported_once(count):
    text = model("(float[2] x, int64 n) => (y)", loop(f"{count}, yes, x", "[warp] next = com.microsoft.Warp(s)"))
    assert only_error(text).node.endswith("/body/warp")


def test_each_trip_draws_its_own_random_numbers():
    def text(count):
        body = loop(f"{count}, yes, x", "next = Identity(s) r = RandomUniform <shape = [4]> ()", "y, all", "next, r")
        return model("(float[2,3] x, int64 n) => (all)", body)

    imported = convert(text("three"))
    assert np.unique(evaluate(imported.network, {"x": X, "n": 0})["all"]).size == 12
    assert "same numbers" in only_error(text("n")).message


def test_reduced_precision_reaches_into_a_loop():
    text = model("(float[3,3] x, int64 n) => (float[3,3] y)", loop("n, yes, x", "p = MatMul(s, x) next = Tanh(p)"))
    check(text, {"x": random_array((3, 3)), "n": 3}, precision="fp16", atol=1e-2, build=True)


def scan_model(in_axis, out_axis, in_direction, out_direction, dynamic):
    shape = ["2", "3"]
    shape.insert(in_axis % 3, "T" if dynamic else "4")
    return f"""m (float[2,3] h, float[{",".join(shape)}] x) => (float[2,3] last, float[?,?,?] y) {{
        last, y = Scan <num_scan_inputs = 1, scan_input_axes = [{in_axis}], scan_output_axes = [{out_axis}],
            scan_input_directions = [{in_direction}], scan_output_directions = [{out_direction}],
            body = b (float[2,3] s, float[2,3] item) => (float[2,3] next, float[2,3] out) {{
                next = Sub(item, s) out = Mul(next, h) }}> (h, x) }}"""


@given(st.integers(-3, 2), st.integers(-3, 2), st.integers(0, 1), st.integers(0, 1), st.booleans())
def test_scan(in_axis, out_axis, in_direction, out_direction, dynamic):
    check(scan_model(in_axis, out_axis, in_direction, out_direction, dynamic))


def test_scan_builds():
    check(scan_model(1, 2, 1, 1, dynamic=True), build=True)


@pytest.mark.parametrize("direction", [0, 1])
@pytest.mark.parametrize("lengths", ['""', "lengths"])
def test_scan_of_opset_8_takes_each_sample_by_itself(direction, lengths):
    text = f"""<ir_version: 7, opset_import: ["": 8]>
    m (int64[B] lengths, float[B,2] h, float[B,T,2] x) => (float[B,2] last, float[B,T,2] y) {{
        last, y = Scan <num_scan_inputs = 1, directions = [{direction}],
            body = b (float[2] s, float[2] item) => (float[2] next, float[2] out) {{
                next = Sub(item, s) out = Neg(next) }}> ({lengths}, h, x) }}"""
    check(text, {"lengths": [4, 1, 3], "h": random_array((3, 2)), "x": random_array((3, 4, 2))}, build=True)


def test_a_branch_that_reads_nothing_of_its_loop():
    nodes = f"{branches('a = Neg(x)', 'b = Abs(x)', results='t')} next = Add(s, t)"
    check(model("(float[N,3] x, bool c) => (float[N,3] y)", loop("three, yes, x", nodes)), build=True)


@pytest.mark.parametrize(
    "region",
    [
        "If <then_branch = t () => (y) {{ v = Neg(x) {} }}, else_branch = e () => (z) {{ z = Neg(x) }}> (c)",
        "Scan <num_scan_inputs = 1, body = b (float[2,3] u, float[1] i) => (y) {{ v = Neg(u) {} }}> (x, s)",
    ],
    ids=["branch", "loop"],
)
def test_a_region_with_two_elus_builds(region):
    body = region.format("a = Elu <alpha = 0.3> (v) y = Elu(a)")
    feeds = {"x": X - 3, "c": np.True_, "s": np.zeros((2, 1), np.float32)}
    check(f"g (float[2,3] x, bool c, float[N,1] s) => (float[2,3] out) {{ out = {body} }}", feeds, build=True)
