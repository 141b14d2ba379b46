import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.importer.harness import check_node, node_model, random_array, refusal


@st.composite
def einsums(draw):
    sizes = {label: draw(st.integers(1, 3)) for label in "abcD"}
    terms = draw(st.lists(st.text("abcD", max_size=3), min_size=1, max_size=4))
    shapes = [[sizes[label] for label in term] for term in terms]
    output = "".join(draw(st.permutations(sorted(set("".join(terms)))))[: draw(st.integers(0, 4))])
    for index, term in enumerate(terms):
        if draw(st.integers(0, 2)) == 0:
            at = draw(st.integers(0, len(term)))
            terms[index] = f"{term[:at]}...{term[at:]}"
            shapes[index][at:at] = draw(st.sampled_from([[], [2], [3, 1], [1, 2]]))
    equation = ", ".join(terms) + draw(st.sampled_from(["", f" -> ...{output}"]))
    dtype = draw(st.sampled_from([np.float32, np.float32, np.int64]))
    operands = [random_array(shape, dtype, seed) for seed, shape in enumerate(shapes)]
    node = {"equation": equation or " ", "dynamic": draw(st.sets(st.integers(0, 3)).map(list))}
    return operands, node | {"expected": [np.einsum(equation, *operands)]}


@settings(max_examples=60)
@given(einsums())
def test_einsum(drawn):
    check_node("Einsum", drawn[0], **drawn[1])


@pytest.mark.long("operators")
@settings(max_examples=60)
@given(einsums())
def test_every_einsum_builds(drawn):
    check_node("Einsum", drawn[0], build=True, **drawn[1])


def test_einsum_uses_the_layer_where_it_can():
    operands = [random_array((2, 3, 4, 5)), random_array((2, 3, 6, 5))]
    imported = check_node("Einsum", operands, equation="bhQd,bhKd->bhQK", dynamic={0: [2], 1: [2]}, build=True)
    assert imported.layers == {"EINSUM": 1}


@pytest.mark.parametrize("equation", ["ij,jk", "ijk", "i.j", "ij->ii", "ij->k", "i...j...", "ii"])
def test_a_malformed_equation(equation):
    (error,) = refusal(f'm (float[2,3] x) => (y) {{ y = Einsum <equation = "{equation}"> (x) }}')
    assert error.code.startswith("invalid")


@given(st.lists(st.integers(1, 3), max_size=2), st.integers(1, 7), st.booleans())
def test_det(batch, size, dynamic):
    check_node("Det", [random_array((*batch, size, size), seed=size)], dynamic=dynamic, atol=1e-4)


def test_det_pivots_and_finds_singular_matrices():
    x = np.stack([np.eye(4)[[1, 0, 2, 3]], np.eye(4)[[1, 2, 0, 3]], np.ones((4, 4)), np.full((4, 4), np.nan)])
    check_node("Det", [np.float32(x)], expected=[np.float32([-1, 1, 0, np.nan])], dynamic={0: [0]}, build=True)


def test_det_needs_square_matrices():
    assert "square" in refusal(node_model("Det", [random_array((2, 3))])[0])[0].message
