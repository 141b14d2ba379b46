import numpy as np
import pytest

from tests.importer.harness import check, random_array, refusal

X = random_array((4, 3))


def model(nodes, output="float[?,?] y", rows="N"):
    return f"""m (float[{rows},3] x, int64 n, bool c) => ({output})
        <int64 zero = {{0}}, int64 one = {{1}}, int64 three = {{3}}, int64 back = {{-1}}, int64[2] sizes = {{1, 3}},
         bool yes = {{1}}> {{ minus = Neg(x) {nodes} }}"""


def run(text, n=1, c=True, **options):
    return check(text, {"x": X, "n": n, "c": c}, **options)


@pytest.mark.parametrize(
    "nodes",
    [
        "s = SequenceConstruct(x, minus)",
        "e = SequenceEmpty() t = SequenceInsert(e, x) s = SequenceInsert(t, minus, zero)",
        "t = SequenceConstruct(x, x) s = SequenceInsert(t, minus, back)",
        "t = SequenceConstruct(x, minus, x) s = SequenceErase(t)",
        "t = SequenceConstruct(x, minus, x) s = SequenceErase(t, zero)",
        "s = SplitToSequence <axis = 1> (x)",
        "s = SplitToSequence(x, sizes)",
        "t = SplitToSequence(x, one) s = SequenceErase(t, zero)",
        "t = SplitToSequence(x) f = SequenceAt(t, back) s = SequenceInsert(t, f)",
        "t = SequenceConstruct(x, minus) "
        "s = SequenceMap(t, x) <body = b (float[?,3] p, float[?,3] q) => (float[?,3] r) { r = Mul(p, q) }>",
        "s = If(c) <then_branch = t () => (a) { a = SequenceConstruct(x, minus) },"
        "else_branch = e () => (b) { b = SequenceConstruct(minus, minus) }>",
    ],
)
def test_editing_and_joining(nodes):
    run(model(f"{nodes} y = ConcatFromSequence <axis = 0> (s)"), build=True)


@pytest.mark.parametrize("rows", ["N", "4"])
@pytest.mark.parametrize("axis", [0, 1, -1])
def test_unbinding_and_stacking(rows, axis):
    nodes = f"s = SplitToSequence <keepdims = 0> (x) y = ConcatFromSequence <axis = {axis}, new_axis = 1> (s)"
    run(model(f"{nodes} length = SequenceLength(s)", "float[?,?] y, int64 length", rows))


def test_the_last_piece_may_be_shorter():
    run(model("s = SplitToSequence(x, three) y = SequenceAt(s, back)", rows="4"))


@pytest.mark.parametrize("position", [0, 1, -1])
def test_a_run_time_position(position):
    run(model("s = SequenceConstruct(x, minus) y = SequenceAt(s, n)"), position, build=position < 0)


@pytest.mark.parametrize("count", ["n", "three"])
@pytest.mark.parametrize("start", ["SequenceEmpty()", "SequenceConstruct(minus)"])
@pytest.mark.parametrize("joined", ["axis = 1, new_axis = 1", "axis = -1"])
def test_a_loop_appends_to_a_sequence(count, start, joined):
    nodes = f"""e = {start}
        last, s = Loop({count}, yes, x, e) <body = b (int64 i, bool go, float[N,3] h, seq(float[N,3]) list)
            => (go2, next, longer) {{ go2 = Identity(go) next = Add(h, x) longer = SequenceInsert(list, next) }}>
        y = ConcatFromSequence <{joined}> (s)"""
    output = "float[?,?,?] y" if "new_axis" in joined else "float[?,?] y"
    assert run(model(nodes, output), 4, build=True).layers["TRIP_LIMIT"] == 1


def reads_what_it_appends(count):
    return model(f"""e = SequenceConstruct(x)
        s = Loop({count}, yes, e) <body = b (int64 i, bool go, seq(float[N,3]) list) => (go2, longer) {{
            go2 = Identity(go) h = SequenceAt(list, i) next = Add(h, h) longer = SequenceInsert(list, next) }}>
        y = ConcatFromSequence <axis = 0> (s)""")


def test_a_loop_that_reads_its_growing_sequence_needs_a_known_count():
    run(reads_what_it_appends("three"), build=True)
    assert [error.code for error in refusal(reads_what_it_appends("n"))] == ["not-constant"]


@pytest.mark.parametrize(("made", "expected"), [("Optional(minus)", -X), ("Optional <type = float[4,3]> ()", X)])
def test_an_optional_decides_a_branch_at_build_time(made, expected):
    nodes = f"""o = {made} has = OptionalHasElement(o)
        y = If(has) <then_branch = t () => (a) {{ a = OptionalGetElement(o) }},
                     else_branch = e () => (b) {{ b = Identity(x) }}>"""
    assert not run(model(nodes), expected=[np.asarray(expected)]).layers["CONDITION"]


@pytest.mark.parametrize(
    ("nodes", "code"),
    [
        ("s = SequenceConstruct(x) y = SequenceAt(s, three)", "invalid-node"),
        ("t = Transpose(x) s = SequenceConstruct(x, t) y = SequenceAt(s, n)", "not-constant"),
        ("s = SequenceConstruct(x) t = SequenceInsert(s, x, n) y = SequenceAt(t, zero)", "not-constant"),
        ("s = SplitToSequence(x, three) y = SequenceAt(s, zero)", "dynamic-shape"),
        ("y = SplitToSequence(x)", "unsupported-type"),
        (
            "s = If(c) <then_branch = t () => (a) { a = SequenceConstruct(x, x) },"
            "else_branch = e () => (b) { b = SequenceConstruct(x) }> y = SequenceAt(s, zero)",
            "not-constant",
        ),
    ],
)
def test_refusals(nodes, code):
    assert [error.code for error in refusal(model(nodes, "y"))] == [code]
