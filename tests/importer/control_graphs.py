"""Seeded graphs of nested If and Loop over dynamic sizes. `python -m tests.importer.control_graphs 5000` tries many.

Every value is a matrix of four columns and any number of rows, so that any step can follow any other. Its entries are
small whole numbers, so that fp16 is exact and every decision comes out as in ONNX Runtime.
"""

import itertools
import random
import sys
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from tests.conformance.isolation import judge_all
from tests.conformance.judge import FAULTS, Outcome, Result
from tests.importer import harness
from trtfarm.client import Farm
from trtfarm.importer.evaluator import EvaluationError, evaluate

HEADER = """<ir_version: 9, opset_import: ["": 18]>
g (float[N,4] x, float[{rows},4] z, bool c, int64 n) => ({outputs})
<int64 i0 = {{0}}, int64 i1 = {{1}}, int64 i2 = {{2}}, int64 i3 = {{3}}, int64 i5 = {{5}}, bool yes = {{1}},
 int64 endless = {{9223372036854775807}}, int64[1] v0 = {{0}}, int64[1] v1 = {{1}}, int64[1] v2 = {{2}},
 int64[1] v4 = {{4}}, int64[1] back = {{-1}}, int64[1] end = {{9223372036854775807}}, int64[2] flat = {{-1, 4}},
 int64[2] v01 = {{0, 1}}, float f0 = {{0}}, float f1 = {{1}}, float low = {{-3}}, float high = {{3}},
 float steep = {{20}}, float[1] overlap = {{0.3001}}, float tiny = {{0.001}}, float[1,4] row = {{1, -2, 0, 3}},
 float[1,4] reach = {{0, 0, 8, 8}}, float[4,4] w = {{0,1,0,0, -1,0,1,0, 0,0,0,1, 1,0,0,-1}},
 float[1,1,3,1] taps = {{1, -1, 1}}, float[1,4,4] cell = {{1,0,0,0, 0,0,1,0, 0,-1,0,0, 0,0,1,1}}>
{{ {nodes} }}"""


class Block:
    """The nodes of one graph, with the matrices and the counters that they can read."""

    def __init__(self, chance, names, matrices, counters=(), depth=0):
        self.chance, self.names, self.depth = chance, names, depth
        self.matrices, self.counters, self.nodes = list(matrices), list(counters), []

    def inner(self, matrices=(), counters=()):
        seen = [*self.matrices, *matrices], [*self.counters, *counters]
        return Block(self.chance, self.names, *seen, self.depth + 1)

    def pick(self, *choices):
        return self.chance.choice(choices)

    def name(self):
        return f"t{next(self.names)}"

    def add(self, op, *inputs, outputs=1):
        names = [self.name() for _ in range(outputs)]
        self.nodes.append(f"{', '.join(names)} = {op} ({', '.join(inputs)})")
        return names[0] if outputs == 1 else names

    def graph(self, inputs, outputs):
        outputs = [self.add("Identity", output) for output in outputs]
        return f"{self.name()} ({inputs}) => ({', '.join(outputs)}) {{\n{chr(10).join(self.nodes)} }}"

    def matrix(self):
        return self.pick(*self.matrices, *self.matrices[-2:] * 2)

    def grow(self, x, steps):
        for _ in range(steps):
            is_control = self.chance.random() < (0.6, 0.25, 0)[self.depth]
            x = self.pick(*(CONTROL if is_control else PLAIN))(self, x)
            self.matrices.append(x)
        return x

    def small(self, x):
        return self.add("Clip", x, "low", "high")

    def rows(self, x):
        return self.add("Gather", self.add("Shape", x), "i0")

    def total(self, x):
        return self.small(self.add("ReduceSum", x, "v0"))

    def count(self):
        """An integer from 0 to about 8: a constant, a size, a loop's counter, or one that comes from data."""
        match self.pick("constant", "size", "data", *["counter"] * 3 * bool(self.counters)):
            case "constant":
                return self.pick("i1", "i2", "i3")
            case "size":
                return self.add("Min", self.rows(self.matrix()), "i5")
            case "data":
                found = self.add("Gather", self.add("Reshape", self.total(self.matrix()), "back"), "i0")
                return self.add("Min", self.add("Abs", self.add("Cast <to = 7>", found)), "i3")
        return self.add("Add", self.pick(*self.counters), self.pick("i0", "i1", "i2"))

    def size(self):
        return self.add("Unsqueeze", self.count(), "v0")

    def condition(self):
        match self.pick("input", "count", "data"):
            case "input":
                return "c"
            case "count":
                return self.add(self.pick("Less", "Greater", "Equal"), self.count(), self.pick("i1", "i2"))
        return self.add("Greater", self.add("ReduceSum <keepdims = 0>", self.matrix()), "f0")


def _mask(b, x):
    return b.add("Greater", b.add("Gather <axis = 1>", x, b.pick("i0", "i2")), "f0")


def _top(b, x):
    k = b.add("Min", b.size(), b.add("Shape <end = 1>", x))
    return b.add(f"TopK <axis = 0, largest = {b.pick(0, 1)}>", x, k, outputs=2)[0]


def _suppress(b, x):
    boxes, scores = b.add("Unsqueeze", b.add("Add", x, "reach"), "v0"), b.add("Gather <axis = 1>", x, "i1")
    # ONNX leaves the order of equal scores open.
    ranks = b.add("CumSum", b.add("Expand", "f1", b.add("Shape", scores)), "i0")
    picked = b.add("NonMaxSuppression", boxes, b.add("Unsqueeze", ranks, "v01"), b.pick("v2", "end"), "overlap")
    return b.add("Gather", x, b.add("Gather <axis = 1>", picked, "i2"))


def _recur(b, x):
    steps = b.add("Unsqueeze", b.add("Concat <axis = 0>", x, "row"), "v1")
    start = b.add("Unsqueeze", b.total(b.matrix()), "v0")
    layer = f'RNN <hidden_size = 4, activations = ["Relu"], clip = 3.0, direction = "{b.pick("forward", "reverse")}">'
    return b.add("Reshape", b.pick(*b.add(layer, steps, "cell", "cell", '""', '""', start, outputs=2)), "flat")


def _attend(b, x):
    keys = b.add("Concat <axis = 0>", b.matrix(), "row")
    scores = b.add("Mul", b.add("MatMul", x, b.add("Transpose", keys)), "steep")
    is_best = b.add("Greater", b.add("Softmax", scores), "tiny")
    return b.small(b.add("MatMul", b.add("Cast <to = 1>", is_best), keys))


def _scatter(b, x):
    places = b.add("Transpose", b.add("NonZero", _mask(b, x)))
    return b.add("ScatterND", x, places, b.add("Neg", b.add("GatherND", x, places)))


def _window(b, x):
    start = b.size()
    return b.add("Slice", x, start, b.add("Add", start, b.pick("v1", "v2")), "v0")


PLAIN = [
    lambda b, x: b.add(b.pick("Neg", "Relu"), x),
    lambda b, x: b.small(b.add(b.pick("Add", "Sub", "Max"), x, b.total(b.matrix()))),
    lambda b, x: b.small(b.add("MatMul", x, "w")),
    lambda b, x: b.small(b.add(f"CumSum <reverse = {b.pick(0, 1)}>", x, "i0")),
    lambda b, x: b.add("Concat <axis = 0>", *b.chance.sample([x, b.pick(b.total(x), b.matrix())], 2)),
    lambda b, x: b.add("Slice", x, *b.pick(("v0", b.size()), (b.size(), "end")), "v0"),
    lambda b, x: b.add("Slice", x, "back", b.add("Neg", "end"), "v0", "back"),
    lambda b, x: b.add("Expand", b.total(x), b.add("Concat <axis = 0>", b.size(), "v4")),
    lambda b, x: b.add("Pad", x, b.add("Concat <axis = 0>", b.size(), "v1"), "f1", "v0"),
    lambda b, x: b.add("Reshape", b.add("Transpose", x), "flat"),
    lambda b, x: b.add("Compress <axis = 0>", x, _mask(b, x)),
    _window,
    _top,
    _suppress,
    _recur,
    _attend,
    _scatter,
]


def _branches(b, condition, *steps):
    sides = [b.inner() for _ in steps]
    then, otherwise = (side.graph("", [step(side)]) for side, step in zip(sides, steps, strict=True))
    return b.add(f"If <then_branch = {then}, else_branch = {otherwise}>", condition)


def _if(b, x):
    return _branches(b, b.condition(), *[lambda side: side.grow(x, side.pick(0, 1, 1, 2))] * 2)


def _guarded(b, x):
    """A branch that cannot run at the shapes at which it is not taken."""
    rows, other = b.rows(x), b.matrix()

    def convolve(side):
        return side.small(side.add("Squeeze", side.add("Conv", side.add("Unsqueeze", x, "v01"), "taps"), "v01"))

    def fold(side):
        pairs = side.add("Reshape", x, side.add("Concat <axis = 0>", "v2", "v2", "v2"))
        return side.add("Reshape", side.add("Transpose", pairs), "flat")

    test, step = b.pick(
        (("Greater", rows, "i2"), convolve),
        (("Equal", rows, "i2"), fold),
        (("Equal", rows, b.rows(other)), lambda side: side.small(side.add("Add", x, other))),
        (("Greater", rows, "i1"), lambda side: side.add("Gather", x, "v1")),
        (("Greater", rows, "i1"), lambda side: side.add("TopK <axis = 0>", x, "v2", outputs=2)[0]),
    )
    return _branches(b, b.add(*test), step, lambda side: x)


def _loop(b, x):
    trip, going, state, collected = (b.name() for _ in range(4))
    kind = b.pick("state", "state", "scan", "sequence")
    body = b.inner([state], [trip])
    result = body.grow(body.pick(state, state, x), body.pick(1, 1, 2))
    count = b.pick("i3", "n", b.count(), "endless", '""')
    again = body.pick(going, going, body.condition())
    if count in ("endless", '""'):
        again = body.add("And", again, body.add("Less", trip, body.pick("i2", "n")))
    inputs, outputs, initial = f"int64 {trip}, bool {going}, float[?,4] {state}", [again, result], [x]
    if kind != "state":
        outputs[1] = body.add("Neg", state)
    if kind == "scan":
        outputs.append(body.total(result))
    elif kind == "sequence":
        inputs += f", seq(float) {collected}"
        outputs.append(body.add("SequenceInsert", collected, result))
        initial.append(b.add("SequenceConstruct", "row"))
    results = b.add(f"Loop <body = {body.graph(inputs, outputs)}>", count, "yes", *initial, outputs=len(outputs) - 1)
    if kind == "state":
        return results
    return (
        b.add("Reshape", results[1], "flat") if kind == "scan" else b.add("ConcatFromSequence <axis = 0>", results[1])
    )


CONTROL = [_if, _if, _guarded, _loop, _loop, _loop]


class ControlGraph:
    """The first graph from this seed that ONNX Runtime can run at all its feeds."""

    def __init__(self, seed):
        chance = random.Random(seed)
        self.precision = chance.choice([None, "fp16"])
        least = chance.choice([1, 1, 2])
        self.sizes = [(least, 1), (3, 2), (6, 5), (2, 2), (least, 4)]
        self.profile = {name: tuple((pair[i], 4) for pair in self.sizes[:3]) for i, name in enumerate("xz")}
        numbers = np.random.default_rng(seed)
        self.feeds = [
            {
                **{
                    name: numbers.integers(-3, 4, (rows, 4)).astype(np.float32)
                    for name, rows in zip("xz", pair, strict=True)
                },
                "c": np.array(index % 2 == 0),
                "n": np.array([1, 3, 2, 0, 4][index]),
            }
            for index, pair in enumerate(self.sizes)
        ]
        self.expected = None
        while self.expected is None:
            block = Block(chance, itertools.count(), ["z", "x"])
            output = block.grow(
                chance.choice(CONTROL)(block, block.grow("x", chance.choice([0, 0, 1]))), chance.choice([0, 0, 1])
            )
            self.text = HEADER.format(
                rows=chance.choice("NM"), outputs=f"float[?,4] {output}", nodes="\n".join(block.nodes)
            )
            self.expected = self._references()

    def _references(self):
        session = harness.onnxruntime_session(self.text)
        try:
            results = [session.run(None, feeds)[0] for feeds in self.feeds]
        except Exception:
            return None
        return results if max(map(len, results)) < 200 else None

    def check(self):
        """What `trtfarm check` says of it."""
        bounds = zip(("min_shapes", "opt_shapes", "max_shapes"), self.sizes, strict=False)
        shapes = {key: f"x:{x}x4,z:{z}x4" for key, (x, z) in bounds}
        with TemporaryDirectory() as folder, Farm(home=folder) as farm:
            (path := Path(folder, "graph.onnxtxt")).write_text(self.text)
            return farm.check(path, precision=self.precision, importer="builtin", timeout=30, **shapes).jobs[0]

    def judge(self):
        imported = harness.convert(self.text, precision=self.precision, profiles=[self.profile])
        if not imported.ok:
            is_limit = all(error.code in ("dynamic-shape", "not-constant", "too-large") for error in imported.errors)
            return Result(Outcome.REFUSED if is_limit else Outcome.WRONG, imported.errors[0].message)
        for feeds, expected in zip(self.feeds, self.expected, strict=True):
            ((name, output),) = evaluate(imported.network, feeds).items()
            if problem := harness.difference({name: output}, {name: expected}, rtol=0, atol=0):
                return Result(Outcome.WRONG, problem)
        smallest, usual, largest = self.feeds[:3]
        harness.build_between(imported.network, harness.shapes_of(smallest), usual, harness.shapes_of(largest))
        return Result(Outcome.PASSED)


def judge(seed):
    try:
        return ControlGraph(seed).judge()
    except harness.BuildError as error:
        return Result(Outcome.UNBUILDABLE, str(error))
    except EvaluationError as error:
        return Result(Outcome.UNDEFINED, str(error))


def is_foretold(seed, result):
    """TensorRT's builder has faults of its own, and `check` must not promise a graph that meets one."""
    return result.outcome in (Outcome.UNBUILDABLE, Outcome.CRASHED) and ControlGraph(seed).check().state == "failed"


def main(count, first=0):
    counts = Counter()
    for seed, result in judge_all(judge, range(first, first + count), jobs=1, timeout=60):
        counts[outcome := "failed-in-check" if is_foretold(seed, result) else result.outcome] += 1
        if outcome != Outcome.PASSED:
            print(f"{outcome:15} {seed}  {' '.join(result.reason.split())[:300]}", flush=True)
    print(f"{count} graphs:", ", ".join(f"{number} {outcome}" for outcome, number in counts.most_common()))
    return int(bool(FAULTS & counts.keys()))


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
