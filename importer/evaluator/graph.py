"""A network's layers as a graph, and which loop or conditional each one lies in."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

from trtfarm.importer.evaluator.kernels import KERNELS, Layer
from trtfarm.importer.tensorrt import trt

# The class of each boundary layer, and the attribute that leads to its loop or conditional.
BOUNDARIES = {
    "TRIP_LIMIT": ("ITripLimitLayer", "loop"),
    "RECURRENCE": ("IRecurrenceLayer", "loop"),
    "ITERATOR": ("IIteratorLayer", "loop"),
    "LOOP_OUTPUT": ("ILoopOutputLayer", "loop"),
    "CONDITION": ("IConditionLayer", "conditional"),
    "CONDITIONAL_INPUT": ("IIfConditionalInputLayer", "conditional"),
    "CONDITIONAL_OUTPUT": ("IIfConditionalOutputLayer", "conditional"),
}
_ENTRIES = ("RECURRENCE", "ITERATOR", "CONDITIONAL_INPUT")


@dataclass(eq=False)
class Node:
    """A layer, with its tensors by name."""

    layer: Layer
    type: str
    inputs: list[str | None]
    outputs: list[str]
    boundary_of: "Construct | None" = None
    scope: "Construct | None" = None


@dataclass(eq=False)
class Construct:
    """A loop or a conditional."""

    name: str
    is_loop: bool
    boundary: list[Node] = field(default_factory=list)
    scope: "Construct | None" = None

    def layers(self, *types: str) -> list[Node]:
        return [node for node in self.boundary if node.type in types]


class Graph:
    def __init__(self, network: Any) -> None:
        self.nodes = [_read(network.get_layer(index)) for index in range(network.num_layers)]
        self.producers = {name: node for node in self.nodes for name in node.outputs}
        self._consumers: dict[str | None, list[Node]] = defaultdict(list)
        constructs: dict[Any, Construct] = {}
        for node in self.nodes:
            for name in node.inputs:
                self._consumers[name].append(node)
            if node.type in BOUNDARIES:
                kind = BOUNDARIES[node.type][1]
                owner = getattr(node.layer, kind)
                node.boundary_of = constructs.setdefault(owner, Construct(owner.name, kind == "loop"))
                node.boundary_of.boundary.append(node)
        members = {construct: self._members(construct) for construct in constructs.values()}
        # Outermost first, so that each layer ends up with its innermost scope.
        for construct in sorted(members, key=lambda construct: -len(members[construct])):
            for node in members[construct]:
                node.scope = construct
                if node.boundary_of and node.boundary_of is not construct:
                    node.boundary_of.scope = construct

    def _members(self, construct: Construct) -> set[Node]:
        """As in TensorRT, a layer is inside if it depends on an entry. Any other runs once, outside."""
        members = set(construct.boundary)
        pending = construct.layers(*_ENTRIES)
        while pending:
            for name in pending.pop().outputs:
                for consumer in self._consumers[name]:
                    if consumer not in members:
                        reached = consumer.boundary_of.boundary if consumer.boundary_of else [consumer]
                        members.update(reached)
                        pending.extend(reached)
        return members


def _read(layer: Layer) -> Node:
    # Activation and pooling layers hide `type` behind an attribute of their own.
    layer_type = trt.ILayer.type.fget(layer).name
    if layer_type in BOUNDARIES:
        layer.__class__ = getattr(trt, BOUNDARIES[layer_type][0])
    elif layer_type in KERNELS:
        layer.__class__ = getattr(trt, KERNELS[layer_type].layer_class)
    inputs = [layer.get_input(index) for index in range(layer.num_inputs)]
    outputs = [layer.get_output(index).name for index in range(layer.num_outputs)]
    return Node(layer, layer_type, [None if tensor is None else tensor.name for tensor in inputs], outputs)
