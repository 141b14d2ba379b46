"""The inside of a branch or a loop body, and what TensorRT forbids there."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

from trtfarm.core.diagnostics import Code
from trtfarm.importer.refusals import Unsupported
from trtfarm.importer.tensor import dims
from trtfarm.importer.tensor.dims import Size
from trtfarm.importer.tensor.network import Handle, Scope, current
from trtfarm.importer.tensorrt import trt

if TYPE_CHECKING:
    from trtfarm.importer.tensor.core import Tensor

# The inputs whose values decide the shape of a layer's output.
_SIZE_INPUTS = {
    "SLICE": (1, 2, 3, 5),
    "SHUFFLE": (1,),
    "FILL": (0,),
    "RESIZE": (1,),
    "TOPK": (1,),
    "ONE_HOT": (2,),
    "LOOP_OUTPUT": (1,),
}
_BOUNDARIES = {"RECURRENCE", "ITERATOR", "LOOP_OUTPUT", "CONDITIONAL_INPUT", "CONDITIONAL_OUTPUT"}


@dataclass(eq=False)
class Region(Scope):
    trip: Tensor | None = None  # In a loop's body, the number of the trip.


def _scopes() -> Iterator[Scope]:
    scope: Scope | None = current().scope
    while scope is not None:
        yield scope
        scope = scope.parent


def is_enclosed() -> bool:
    """Whether layers are being added to a branch or a loop body."""
    return any(isinstance(scope, Region) for scope in _scopes())


def is_in_branch() -> bool:
    return any(isinstance(scope, Region) and scope.trip is None for scope in _scopes())


def trip() -> Tensor | None:
    """The number of the innermost loop's trip, or None outside loops."""
    return next((scope.trip for scope in _scopes() if isinstance(scope, Region) and scope.trip is not None), None)


def outermost() -> Scope:
    return list(_scopes())[-1]


def require_top_level(what: str) -> None:
    if is_enclosed():
        raise Unsupported(
            f"{what} depends on run-time values, and TensorRT forbids that inside a branch or a loop.",
            "Move this node out of the If or Loop when you export, or use a mask of a fixed size in its place.",
            Code.DYNAMIC_SHAPE,
        )


def is_visible(size: Size) -> bool:
    """Whether a size can be computed here, with no tensor of a region that has ended."""
    sources = (atom.arguments[0].source for atom in dims.atoms(size) if not atom.is_call)
    return all(source is not None and source[0] in _scopes() for source in sources)


def visible_sizes(shape: Sequence[Size]) -> list[Size | None]:
    return [size if is_visible(size) else None for size in shape]


def check_sizes(first_layer: int) -> None:
    """Refuse a region that begins at this layer if it computes a size from its own values, as the builder would."""
    network = current()
    inside: set[Handle] = set()
    for layer in map(network.definition.get_layer, range(first_layer, network.definition.num_layers)):
        kind = trt.ILayer.type.fget(layer).name
        reads = [index for index in range(layer.num_inputs) if layer.get_input(index) in inside]
        if any(index in _SIZE_INPUTS.get(kind, ()) for index in reads):
            site = network.blame(layer.name)
            raise Unsupported(
                f"A size or a slice bound{f' of {site.op} at {site.node}' if site else ''} is computed from values "
                "inside a branch or a loop, which TensorRT forbids.",
                "Index with Gather and mask with Where, or make the condition or the trip count a constant.",
                Code.DYNAMIC_SHAPE,
            )
        if kind in _BOUNDARIES or (reads and kind != "SHAPE"):
            inside.update(map(layer.get_output, range(layer.num_outputs)))


@contextmanager
def rehearsal() -> Iterator[None]:
    """Layers go to a network that is thrown away, since none can be removed from the real one."""
    network = current()
    scratch = network.definition.builder.create_network(network.definition.flags)
    scratch.error_recorder = network.recorder
    names = map(str, itertools.count())
    scope = Scope(scratch, network.scope, lambda handle: scratch.add_input(next(names), handle.dtype, handle.shape))
    with network.inside(scope):
        yield
