"""A model with the options of its import. A search imports one many times, and each time gets a graph of its own."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import onnx
import onnx_ir as ir

from trtfarm.core.diagnostics import Diagnostic
from trtfarm.importer import passes
from trtfarm.importer.conversion import ImportResult, convert
from trtfarm.importer.interface import DeclaredShapes, Profiles, Shapes
from trtfarm.importer.loading import load_model
from trtfarm.importer.passes import keep_fp32, paths, widen
from trtfarm.importer.passes.fragile import fragile_nodes
from trtfarm.importer.precision import TYPES, Precision
from trtfarm.importer.tensor import FLOAT


@dataclass(frozen=True)
class Source:
    model: str | os.PathLike[str] | onnx.ModelProto
    precision: str | None
    keep_fp32: Sequence[str]
    shapes: Shapes | Callable[[DeclaredShapes], Shapes] | None
    profiles: Profiles | Callable[[DeclaredShapes], Profiles]

    def load(self) -> tuple[ir.Graph, list[Diagnostic]]:
        """The model, in float32 wherever the options are to decide its types."""
        graph = load_model(self.model).graph
        if self.precision is None:
            return graph, []
        paths.make_unique(graph)
        halves = widen.half_types(graph)
        is_as_asked = halves == {TYPES[self.precision]} and not self.keep_fp32
        return graph, widen.widen(graph) if halves and not is_as_asked else []

    def convert(self, network: Any) -> ImportResult:
        graph, warnings = self.load()
        named = {path: f"--keep-fp32 {pattern}" for path, pattern in keep_fp32.named(graph, self.keep_fp32).items()}
        warnings += passes.rewrite(graph)
        reduced = TYPES[self.precision]
        spared = {} if reduced == FLOAT else _spared(graph, named)
        result = convert(graph, network, Precision(reduced, spared), self.shapes, self.profiles)
        result.diagnostics += warnings
        return result


def _spared(graph: ir.Graph, given: Mapping[str, str]) -> dict[str, str]:
    """Why each node stays in fp32, by its path. `given` may name nodes that a pass has replaced since."""
    fragile, spared = fragile_nodes(graph), {}
    for path, node in paths.walk(graph):
        if reason := next(filter(None, map(given.get, paths.aliases(path, node))), fragile.get(node)):
            spared[path] = reason
    return spared
