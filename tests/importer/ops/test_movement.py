import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from tests.importer.harness import check, check_node, random_array

tensors = arrays.array_shapes(max_dims=4, max_side=4).map(random_array)
bounds = st.integers(-6, 6) | st.sampled_from([-(2**63), 2**31 - 2, 2**63 - 2])


def ints(*values):
    return np.array(values, np.int64)


def axis_of(data, x):
    return data.draw(st.integers(-x.ndim, x.ndim - 1))


@settings(max_examples=150)
@given(st.data(), tensors, bounds, bounds, st.sampled_from([1, 2, -1, -3]), st.booleans(), st.sets(st.integers(0, 4)))
def test_slice(data, x, start, end, step, dynamic, constant):
    inputs = [x, ints(start), ints(end), ints(axis_of(data, x)), ints(step)]
    check_node("Slice", inputs, dynamic=[0] * dynamic, constant={3, *constant})


@given(st.data(), tensors, st.sampled_from(["constant", "edge", "reflect", "wrap"]), st.sets(st.integers(0, 1)))
def test_pad(data, x, mode, constant):
    pads = [data.draw(st.integers(-(mode == "constant" and size > 2), size - 1)) for size in x.shape * 2]
    check_node("Pad", [x, ints(*pads), np.float32(7)], mode=mode, dynamic=[0], constant={2, *constant})


@given(st.data(), tensors, st.sampled_from(["Tile", "Expand"]), st.sets(st.integers(0, 1)))
def test_repeating(data, x, op, constant):
    counts = [data.draw(st.integers(1, 3) if op == "Tile" or size == 1 else st.just(1)) for size in x.shape]
    check_node(op, [x, ints(*counts)], dynamic=[0], constant=constant)


@given(st.data(), tensors, st.sampled_from([(-1,), (0, -1), (1, -1, 1)]), st.sets(st.integers(0, 1)))
def test_reshape(data, x, shape, constant):
    check_node("Reshape", [x, ints(*shape)], dynamic={0: [axis_of(data, x)]}, constant=constant)


@given(st.data(), tensors, st.sampled_from(["Gather", "GatherElements"]), st.sets(st.integers(0, 1)))
def test_gather(data, x, op, constant):
    axis = axis_of(data, x)
    shape = x.shape if op == "GatherElements" else data.draw(arrays.array_shapes(min_dims=0, max_dims=2, max_side=3))
    indices = data.draw(arrays.arrays(np.int64, shape, elements=st.integers(-x.shape[axis], x.shape[axis] - 1)))
    check_node(op, [x, indices], axis=axis, dynamic=True, constant=constant)


@settings(max_examples=60)
@given(st.data(), tensors, st.sampled_from(["add", "mul", "max", "min"]), st.booleans(), st.sets(st.integers(1, 2)))
def test_scatter_reductions(data, x, reduction, dynamic, constant):
    count, options = data.draw(st.integers(1, 5)), {"reduction": reduction, "constant": constant}
    if data.draw(st.booleans()):
        indices = data.draw(arrays.arrays(np.int64, (count, 1), elements=st.integers(-len(x), len(x) - 1)))
        check_node("ScatterND", [x, indices, random_array((count, *x.shape[1:]))], dynamic=[0, 2] * dynamic, **options)
    else:
        axis = axis_of(data, x)
        shape = [count if i == axis % x.ndim else data.draw(st.integers(1, size)) for i, size in enumerate(x.shape)]
        indices = data.draw(arrays.arrays(np.int64, shape, elements=st.integers(-x.shape[axis], x.shape[axis] - 1)))
        check_node("ScatterElements", [x, indices, random_array(shape)], axis=axis, dynamic=dynamic, **options)


IMAGE = random_array((2, 4, 4, 6))


@pytest.mark.parametrize(
    ("op", "inputs", "options"),
    [
        ("Slice", [IMAGE, ints(-2), ints(-(2**63)), ints(3), ints(-2)], {}),
        ("Pad", [IMAGE, ints(0, 0, 1, 2, 0, 0, 2, 1)], {"mode": "reflect"}),
        ("Tile", [IMAGE, ints(1, 2, 1, 3)], {}),
        ("Expand", [IMAGE[:, :1], ints(2, 1, 3, 1, 1)], {}),
        ("Split", [IMAGE], {"axis": -1, "num_outputs": 3, "outputs": 3}),
        ("Split", [IMAGE, ints(1, 3)], {"axis": 1, "outputs": 2}),
        ("Trilu", [IMAGE, np.int64(-1)], {"upper": 0}),
        ("DepthToSpace", [IMAGE], {"blocksize": 2, "mode": "CRD"}),
        ("SpaceToDepth", [IMAGE], {"blocksize": 2}),
        ("CenterCropPad", [IMAGE, ints(7, 3)], {"axes": [2, 3]}),
        ("ReverseSequence", [IMAGE, ints(3, 1)], {"batch_axis": 0, "time_axis": 1}),
        ("Flatten", [IMAGE], {"axis": -2}),
        ("Concat", [IMAGE, IMAGE], {"axis": 2}),
        ("GatherND", [IMAGE, ints([[-1, 2]], [[0, -3]])], {"batch_dims": 1}),
        ("ScatterND", [IMAGE, ints([-1, 2], [0, 1]), IMAGE[0, :2]], {}),
        ("ScatterND", [IMAGE, ints([1, 2], [1, 2]), IMAGE[0, :2]], {"reduction": "add"}),
        ("OneHot", [ints([0, -1], [5, 2]), np.int64(4), np.float32([2, 3])], {"axis": 1}),
        ("EyeLike", [IMAGE[0, 0]], {"k": 1}),
    ],
)
def test_builds_with_every_size_dynamic(op, inputs, options):
    check_node(op, inputs, dynamic=[0], constant=range(1, len(inputs)), build=True, **options)


@pytest.mark.parametrize(("to", "name"), [(7, "int64"), (1, "float")])
def test_a_range_up_to_a_dynamic_size(to, name):
    text = f"""g (float[N] x) => ({name}[M] y) <{name} start = {{1}}, {name} delta = {{2}}> {{
        n = Size(x) limit = Cast <to = {to}> (n) y = Range(start, limit, delta) }}"""
    assert check(text, {"x": random_array(6)}, build=True).outputs["y"].tolist() == [1, 3, 5]


def test_attribute_forms():
    x = random_array((2, 4))
    check_node(
        "Pad", [x], opset=1, paddings=[0, 1, 0, 0], value=3.0, expected=[np.pad(x, [(0, 0), (1, 0)], constant_values=3)]
    )
    check_node("Slice", [x], opset=1, starts=[1], ends=[-1], axes=[1], expected=[x[:, 1:-1]])
    check_node("DynamicSlice", [x, ints(1), ints(2)], opset=9, expected=[x[1:2]])
    check_node("Split", [x], opset=1, axis=1, split=[1, 3], outputs=2, expected=[x[:, :1], x[:, 1:]])
