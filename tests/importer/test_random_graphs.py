"""Random graphs agree with ONNX Runtime at several sizes, and build for all the sizes between."""

import pytest

from tests.importer.harness import build_between, check, shapes_of
from tests.importer.random_graphs import RandomGraph


@pytest.mark.long("operators")
@pytest.mark.parametrize("seed", range(60))
def test_random_graph(seed):
    graph = RandomGraph(seed, [(seed % 2, 1), (2, 3), (5, 4)])
    for feeds in graph.feeds:
        imported = check(graph.model(), feeds)
    smallest, middle, largest = graph.feeds
    build_between(imported.network, shapes_of(smallest), middle, shapes_of(largest))
