"""Operators that take a regular part of a tensor."""

from trtfarm.importer.errors import Invalid
from trtfarm.importer.registry import op
from trtfarm.importer.signature import Ints, Sizes, Static
from trtfarm.importer.tensor import Size, Tensor, greatest, normalize_axes


@op("Slice", until=9)
def slice_by_attributes(x: Tensor, /, *, starts: Ints, ends: Ints, axes: Ints | None = None) -> Tensor:
    return slice_(x, starts, ends, axes)


@op("Slice", since=10)
@op("DynamicSlice")
def slice_(
    x: Tensor, starts: Sizes, ends: Sizes, axes: Static[Ints] | None = None, steps: Sizes | None = None, /
) -> Tensor:
    axes = normalize_axes(range(len(starts)) if axes is None else axes, x.rank)
    steps = steps or (1,) * len(starts)
    if not len(starts) == len(ends) == len(axes) == len(steps):
        raise Invalid("Its starts, ends, axes and steps differ in length.")
    key = [slice(None)] * x.rank
    for axis, start, end, step in zip(axes, starts, ends, steps, strict=True):
        key[axis] = slice(start if step == 1 else _inside(start, x.shape[axis]), end, step)
    return x[tuple(key)]


def _inside(start: Size, length: Size) -> Size:
    """Going backwards from before the first element, ONNX gives that element, where Python gives none."""
    return start if isinstance(start, int) and start >= -1 else greatest(start, -length)
