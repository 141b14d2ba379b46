"""Rewrites of the ONNX graph, before the walk. Each pass has one job, and is tested as graph in, graph out."""

from collections.abc import Callable, Iterable

import onnx_ir as ir

from trtfarm.core.diagnostics import Diagnostic

# A pass changes the graph in place, and gives its warnings.
PASSES: tuple[Callable[[ir.Graph], Iterable[Diagnostic]], ...] = ()


def rewrite(graph: ir.Graph) -> list[Diagnostic]:
    """Run the passes that every model gets, whatever its options."""
    return [warning for apply in PASSES for warning in apply(graph)]
