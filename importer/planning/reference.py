"""Runs a graph on ONNX Runtime in pieces, so that values can be seen and changed between them."""

import os
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np
import onnx
import onnx_ir as ir
import onnxruntime

from trtfarm.importer.planning.inputs import Arrays

T = TypeVar("T")
R = TypeVar("R")
Values = dict[ir.Value, Any]
# Hears of a node that the graph is cut at, with its inputs, and gives the inputs that it is to run on.
Visit = Callable[[ir.Node, list[Any]], list[Any]]
# Hears of a piece's inputs and of the values that it has made, which it may replace.
Leave = Callable[[Sequence[Any], Values], None]

_THREADS = min(len(os.sched_getaffinity(0)), 8)
_EMBEDDED_ELEMENTS = 1024
_IR_VERSION = 10


class Unmeasurable(Exception):
    """The model, or its network, cannot be run here on the samples."""


@dataclass
class _Piece:
    nodes: list[ir.Node]
    is_cut: bool
    reads: list[ir.Value] = field(default_factory=list)
    writes: list[ir.Value] = field(default_factory=list)
    expired: list[ir.Value] = field(default_factory=list)
    session: Any = None


class Reference:
    """Each of `cuts` is a piece by itself. It renames the graph's inner values."""

    def __init__(self, graph: ir.Graph, cuts: Collection[ir.Node] = ()) -> None:
        self._inputs = {value.name or "": value for value in graph.inputs}
        self._outputs = {value.name or "": value for value in graph.outputs}
        _number_values(graph)
        self._pieces = _split(graph, cuts)
        self._place = {piece.nodes[0]: index for index, piece in enumerate(self._pieces)}
        needed = set(graph.outputs)
        for piece in reversed(self._pieces):
            made = dict.fromkeys(value for node in piece.nodes for value in node.outputs)
            read = [value for node in piece.nodes for value in _reads(node)]
            piece.reads = read if piece.is_cut else list(dict.fromkeys(x for x in read if x not in made))
            piece.writes = [value for value in made if value in needed]
            piece.expired = [value for value in dict.fromkeys(piece.reads) if value not in needed]
            needed.update(piece.reads)

    def start(self, feeds: Arrays) -> Values:
        return {value: feeds[name] for name, value in self._inputs.items()}

    def advance(
        self,
        values: Values,
        start: ir.Node | None,
        stop: ir.Node | None,
        visit: Visit | None = None,
        leave: Leave | None = None,
    ) -> None:
        """Run from one cut until just before another. None is the graph's beginning, or its end."""
        first, last = (None if node is None else self._place[node] for node in (start, stop))
        for piece in self._pieces[first:last]:
            inputs = [_lookup(values, value) for value in piece.reads]
            if visit and piece.is_cut:
                inputs = visit(piece.nodes[0], inputs)
            made = dict(zip(piece.writes, _run(piece, inputs), strict=True))
            if leave:
                leave(inputs, made)
            values.update(made)
            for value in piece.expired:
                values.pop(value, None)

    def finish(
        self, values: Values, start: ir.Node | None = None, visit: Visit | None = None, leave: Leave | None = None
    ) -> Arrays:
        """The outputs, under the names that the network gives them."""
        self.advance(values, start, None, visit, leave)
        return as_in_network({name: _lookup(values, value) for name, value in self._outputs.items()}, self._inputs)

    def run(self, feeds: Arrays, visit: Visit | None = None, leave: Leave | None = None) -> Arrays:
        return self.finish(self.start(feeds), None, visit, leave)


def as_in_network(outputs: dict[str, Any], inputs: Collection[str]) -> Arrays:
    """A sequence is several outputs of a network, and an output cannot have an input's name."""
    arrays = {}
    for name, value in outputs.items():
        if isinstance(value, list):
            arrays.update({f"{name}.{index}": each for index, each in enumerate(value)})
        else:
            arrays[f"{name}.out" if name in inputs else name] = value
    return arrays


def in_parallel(work: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """In order, and with few items read ahead. Each runs on one thread, so results do not depend on the cores."""
    with ThreadPoolExecutor(_THREADS) as pool:
        pending: deque[Future[R]] = deque()
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) == _THREADS:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def _lookup(values: Values, value: ir.Value) -> Any:
    return values[value] if value.const_value is None else value.const_value.numpy()


def _number_values(graph: ir.Graph) -> None:
    """Names need not be unique once functions are inlined."""
    values = [value for each in (graph, *graph.subgraphs()) for value in (*each.inputs, *each.initializers.values())]
    values += [value for node in graph.all_nodes() for value in node.outputs if value.name]
    for index, value in enumerate(values):
        value.name = f"trtfarm.{index}"


def _split(graph: ir.Graph, cuts: Collection[ir.Node]) -> list[_Piece]:
    """A piece has one opset for each domain."""
    pieces: list[_Piece] = []
    opsets: dict[str, int | None] = {}
    for node in graph:
        if not pieces or pieces[-1].is_cut or node in cuts or opsets.get(node.domain, node.version) != node.version:
            pieces.append(_Piece([], node in cuts))
            opsets = {}
        pieces[-1].nodes.append(node)
        opsets[node.domain] = node.version
    return pieces


def _with_inner(node: ir.Node) -> Iterator[ir.Node]:
    yield node
    for attribute in node.attributes.values():
        if attribute.type == ir.AttributeType.GRAPH:
            yield from attribute.value.all_nodes()


def _reads(node: ir.Node) -> Iterator[ir.Value]:
    return (x for each in _with_inner(node) for x in each.inputs if x is not None and x.graph is node.graph)


def _run(piece: _Piece, inputs: Sequence[Any]) -> list[Any]:
    # A cut node may read one value twice, and be given two.
    names = [f"input{index}" if piece.is_cut else value.name or "" for index, value in enumerate(piece.reads)]
    feeds = {name: x for name, value, x in zip(names, piece.reads, inputs, strict=True) if _is_fed(piece, value)}
    try:  # ONNX Runtime's errors have no common base.
        piece.session = piece.session or _session(piece, feeds)
        return list(piece.session.run(None, feeds)) if piece.writes else []
    except MemoryError:
        raise
    except Exception as error:
        raise Unmeasurable(f"ONNX Runtime cannot run the model: {str(error)[:300]}") from None


def _is_fed(piece: _Piece, value: ir.Value) -> bool:
    """Weights are fed as they lie in the model's file, which saves a copy."""
    held = value.const_value
    return piece.is_cut or held is None or (held.size > _EMBEDDED_ELEMENTS and held.numpy().dtype.isbuiltin == 1)


def _session(piece: _Piece, feeds: dict[str, Any]) -> Any:
    nodes = [ir.serde.serialize_node(node) for node in piece.nodes]
    for node in nodes:
        node.name = ""
    if piece.is_cut:
        names = iter(feeds)
        nodes[0].input[:] = [name and next(names) for name in nodes[0].input]
    weights = []
    for value in piece.reads:
        if not _is_fed(piece, value) and value.const_value is not None:
            weights.append(ir.serde.serialize_tensor(value.const_value))
            weights[-1].name = value.name or ""
    outputs = [onnx.helper.make_empty_tensor_value_info(value.name or "") for value in piece.writes]
    graph = onnx.helper.make_graph(nodes, "piece", [_declared(*feed) for feed in feeds.items()], outputs, weights)
    opsets = {"": 21} | {each.domain: each.version or 1 for node in piece.nodes for each in _with_inner(node)}
    imports = [onnx.helper.make_opsetid(*opset) for opset in opsets.items()]
    model = onnx.helper.make_model(graph, opset_imports=imports, ir_version=_IR_VERSION)
    settings = onnxruntime.SessionOptions()
    settings.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    settings.log_severity_level = 4
    settings.intra_op_num_threads = 1
    settings.enable_cpu_mem_arena = settings.enable_mem_pattern = False
    return onnxruntime.InferenceSession(model.SerializeToString(), settings, providers=["CPUExecutionProvider"])


def _declared(name: str, value: Any) -> onnx.ValueInfoProto:
    if isinstance(value, list):
        dtype = ir.DataType.from_numpy(value[0].dtype if value else np.dtype(np.float32))
        return onnx.helper.make_tensor_sequence_value_info(name, dtype, None)
    return onnx.helper.make_tensor_value_info(name, ir.DataType.from_numpy(value.dtype), None)
