"""TensorRT-RTX's builder crashes on a size in a loop or a conditional that it cannot trace to a tensor of data."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from trtfarm.importer.tensor import dims, elementwise, indexing, measuring, scopes
from trtfarm.importer.tensor.dims import Atom, Size
from trtfarm.importer.tensor.dtypes import BOOL, INT64
from trtfarm.importer.tensorrt import IS_RTX

if TYPE_CHECKING:
    from trtfarm.importer.tensor.core import Tensor


def _is_read_from_values(size: Size) -> bool:
    return any(
        atom.kind == "element" or (atom.equals is not None and _is_read_from_values(atom.equals))
        for atom in dims.atoms(size)
    )


def must_gather(x: Tensor, *sizes: Size) -> bool:
    """In a loop, no layer may be told a size that is read from values. Indices from outside can do its work."""
    return IS_RTX and scopes.trip() is not None and any(map(_is_read_from_values, sizes)) and measuring.varies(x)


def of_this_trip(x: Tensor) -> Tensor:
    """`x`, made to depend on the enclosing loop. The builder misplaces an inner loop whose first state does not."""
    if not IS_RTX or (trip := scopes.trip()) is None or x.value is not None or measuring.varies(x):
        return x
    return elementwise.where(trip > -1, x, 0)


def anchors(axes: Iterable[Atom]) -> list[Tensor]:
    """Zeros, each of which reads one element of a tensor whose shape a loop or a conditional uses."""
    tensors = dict.fromkeys(atom.arguments[0] for atom in sorted(axes) if IS_RTX and scopes.is_at_hand(atom))
    corners = (indexing.window(x, [0] * x.rank, [1] * x.rank, [1] * x.rank, "fill") for x in tensors)
    return [x.reshape(()).cast(BOOL).cast(INT64).clip(high=0) for x in corners]
