"""Sizes that the engine finds in a tensor's values while it runs."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from trtfarm.importer.tensor import scopes
from trtfarm.importer.tensor.network import Handle, current
from trtfarm.importer.tensorrt import IS_RTX, trt

if TYPE_CHECKING:
    from trtfarm.importer.tensor.core import Tensor


@dataclass
class _History:
    """TensorRT-RTX's builder fails on a measured size that does not depend on the loops that come before its uses."""

    has_measured: bool = False
    earlier_loops: list[Callable[[], Tensor]] = field(default_factory=list)


def _history() -> _History:
    return current().memo("measurements", _History)


def measure(sizes: Tensor) -> Tensor:
    """The same vector, past a layer that shapes cannot use, so that no input behind it becomes a shape tensor."""
    if sizes.known is not None or scopes.is_enclosed():
        return sizes
    history = _history()
    history.has_measured = True
    while history.earlier_loops:
        sizes += history.earlier_loops.pop()().clip(high=0).cast(sizes.dtype)
    return sizes[:, None].cumsum(1).squeeze(1)


def measure_if_needed(sizes: Tensor) -> Tensor:
    """Only integer inputs may be shape tensors."""
    if scopes.is_enclosed():
        return sizes
    return measure(sizes) if current().memo("lineage", _Lineage).comes_from_floats(sizes.handle) else sizes


def note_loop(trips: Callable[[], Tensor]) -> bool:
    """Record a loop, and say whether the length of what it collects must be measured anew."""
    if not IS_RTX or scopes.is_enclosed():
        return False
    history = _history()
    if not history.has_measured:
        history.earlier_loops.append(trips)
    return history.has_measured


@dataclass
class _Lineage:
    """Which tensors come from the values of inputs that cannot be shape tensors. It reads each layer only once."""

    inputs_read: int = 0
    layers_read: int = 0
    derived: set[Handle] = field(default_factory=set)

    def comes_from_floats(self, handle: Handle) -> bool:
        definition = current().definition
        inputs = map(definition.get_input, range(self.inputs_read, definition.num_inputs))
        self.derived.update(x for x in inputs if x.dtype not in (trt.DataType.INT32, trt.DataType.INT64))
        for layer in map(definition.get_layer, range(self.layers_read, definition.num_layers)):
            reads = any(layer.get_input(index) in self.derived for index in range(layer.num_inputs))
            if reads and trt.ILayer.type.fget(layer).name not in ("SHAPE", "CUMULATIVE"):
                self.derived.update(map(layer.get_output, range(layer.num_outputs)))
        self.inputs_read, self.layers_read = definition.num_inputs, definition.num_layers
        return handle in self.derived
