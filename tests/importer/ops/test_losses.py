import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.importer.harness import check_node, random_array

OPERATORS = {"NegativeLogLikelihoodLoss": 1, "SoftmaxCrossEntropyLoss": 2}


@given(
    op=st.sampled_from(list(OPERATORS)),
    extra=st.lists(st.integers(1, 3), max_size=2),
    reduction=st.sampled_from([None, "none", "sum", "mean"]),
    ignored=st.sampled_from([None, 1, -100]),
    weighted=st.booleans(),
    dynamic=st.booleans(),
)
def test_losses(op, extra, reduction, ignored, weighted, dynamic):
    labels = random_array((4, *extra), np.int64)
    labels.flat[:2] = 0, ignored or 1
    inputs = [random_array((4, 5, *extra)), labels, *[abs(random_array(5))] * weighted]
    check_node(op, inputs, outputs=OPERATORS[op], reduction=reduction, ignore_index=ignored, dynamic=dynamic)


@pytest.mark.parametrize("op", OPERATORS)
def test_scores_far_apart(op):
    inputs = [random_array((3, 5)) * 200, np.array([0, -100, 4])]
    check_node(op, inputs, outputs=OPERATORS[op], ignore_index=-100, dynamic=True, build=True)
