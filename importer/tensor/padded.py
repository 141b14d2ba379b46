"""Tensors whose sizes change between the trips of a loop.

TensorRT allows no such size. So the tensor is held in one with room for its largest size, and what lies past its end
may be anything. Whatever reads across the end masks it first. The padding is cut off once, outside the loops.
"""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from trtfarm.core.diagnostics import Code
from trtfarm.importer.refusals import Unsupported
from trtfarm.importer.tensor import (
    bounds,
    core,
    creation,
    dims,
    elementwise,
    indexing,
    movement,
    scopes,
    values,
    workarounds,
)
from trtfarm.importer.tensor.dims import Size, varies
from trtfarm.importer.tensor.dtypes import INT64
from trtfarm.importer.tensor.network import changing_size, current

if TYPE_CHECKING:
    from trtfarm.importer.tensor.core import Tensor
    from trtfarm.importer.tensor.indexing import Border
    from trtfarm.importer.tensor.values import Hint, Operand

_SMALL = 8  # Up to here, a fixed room costs less than a dynamic one.
_MAX_ROOM = 1 << 24

# Layers that take padded tensors as they are, since they treat every place alike.
_ANYWHERE = {"elementwise", "select", "unary", "activation", "scale_nd"}
_ALONG_THE_BATCH = {"convolution_nd", "deconvolution_nd", "pooling_nd"}


def is_padded(*tensors: Tensor) -> bool:
    return any(varies(size) for x in tensors for size in x.shape)


def room(size: Size) -> Size:
    """How long an axis of this size is in the engine. It is never empty, so that it can always be read."""
    if not varies(size):
        return size
    current().paddings += 1
    memo = scopes.outside_loops().memo
    if ("room", size) not in memo:
        most = bounds.ceiling(size)
        most = bounds.ceiling(size, measure=True) if most is None else most
        if most is None or dims.at_most(_MAX_ROOM, most):
            raise Unsupported(
                "One of its sizes changes between the trips of a loop, and nothing bounds it.",
                "Give the loop a constant trip count, or cap that size with Min.",
                Code.DYNAMIC_SHAPE,
            )
        high = bounds.interval(most)[1]
        memo["room", size] = dims.greatest(int(high) if high <= _SMALL else most, 1)
    found: Size = memo["room", size]
    return found


def at_least_one(size: Size) -> Size:
    return dims.greatest(room(size), 1)


def _held(x: Tensor) -> Tensor:
    if not is_padded(x):
        return x
    held = values.made(x).held
    assert held is not None
    held.unbounded = x.unbounded
    return held


def roomy(x: Tensor) -> Tensor:
    """The tensor that holds `x` and its padding."""
    return current().memo(("roomy", x), lambda: fit(x, list(map(room, x.shape)))) if is_padded(x) else x


def fit(x: Tensor, shape: Sequence[Size]) -> Tensor:
    """What holds `x`, cropped or extended at the end of each axis to sizes that no trip changes."""
    x = _held(x)
    if tuple(shape) == x.shape:
        return x
    if x.size == 0:
        return creation.full(shape, 0, x.dtype)
    is_inside = all(map(dims.at_most, shape, x.shape))
    return indexing.window(x, [0] * x.rank, shape, [1] * x.rank, None if is_inside else "fill")


def cut(x: Tensor, sizes: Hint | None) -> Tensor:
    """The start of each axis, which is at least this long. Where a size varies, that takes no layer."""
    x = _held(x)
    shape = [length if size is None else size for size, length in zip(sizes or x.shape, x.shape, strict=True)]
    x = fit(x, [length if varies(size) else size for size, length in zip(shape, x.shape, strict=True)])
    if not any(map(varies, shape)):
        return x
    stored = x.stored or current().storage(x.dtype)
    return core.Tensor(x.dtype, tuple(shape), held=x, stored=stored, unbounded=x.unbounded)


def resized(x: Tensor, sizes: Mapping[int, Size]) -> Tensor:
    """`x` with other sizes on some axes. What is added may be anything."""
    shape = [*x.shape]
    for axis, size in sizes.items():
        shape[axis] = size
    return x if tuple(shape) == x.shape else cut(fit(x, list(map(room, shape))), shape)


def _along(x: Tensor, axis: int, vector: Tensor) -> Tensor:
    return vector.reshape([*vector.shape, *[1] * (x.rank - axis - 1)])


def masked(x: Tensor, axes: Sequence[int], fill: Operand) -> Tensor:
    """`x` with these axes as long as their room, and `fill` past their ends."""
    for axis in (axis % x.rank for axis in axes):
        if varies(size := x.shape[axis]):
            x = resized(x, {axis: room(size)})
            x = elementwise.where(_along(x, axis, creation.arange(room(size)) < size), x, fill)
    return x


def operands(kind: str, arguments: Sequence[Any], shape: Hint | None) -> tuple[tuple[Any, ...], Hint]:
    """A layer's arguments and its shape, with their padding. Refuses one that would mix the padding in."""
    axes = {axis for x in arguments if isinstance(x, core.Tensor) for axis, n in enumerate(x.shape) if varies(n)}
    is_spared = kind.startswith("normalization") and not any(arguments[3] >> axis & 1 for axis in axes)
    if shape is None or not (kind in _ANYWHERE or (kind in _ALONG_THE_BATCH and axes == {0}) or is_spared):
        raise changing_size()
    held = tuple(roomy(x) if isinstance(x, core.Tensor) else x for x in arguments)
    return held, [size if size is None else room(size) for size in shape]


def window(
    x: Tensor,
    starts: Sequence[Size],
    sizes: Sequence[Size],
    strides: Sequence[Size],
    border: Border | None,
    fill: Operand,
) -> Tensor:
    """`indexing.window`, where a slice whose bounds move is gathered."""
    y = _held(x)
    for axis, (start, size, stride) in enumerate(zip(starts, sizes, strides, strict=True)):
        length, extent = x.shape[axis], y.shape[axis]
        is_prefix = (start, stride) == (0, 1) and (not border or size == length)
        if is_prefix and (size == length or varies(size)):
            continue
        if length == 1 and start == stride == 0:
            size = room(size)
        is_fixed = not any(map(varies, (start, size, stride))) and (not varies(length) or is_prefix)
        if is_fixed and not workarounds.must_gather(y, start, size, stride, *y.shape[:axis], *y.shape[axis + 1 :]):
            spans = [(start, size, stride) if i == axis else (0, n, 1) for i, n in enumerate(y.shape)]
            firsts, lengths, steps = ([span[i] for span in spans] for i in range(3))
            y = indexing.window(y, firsts, lengths, steps, "fill" if varies(length) else border, fill)
            continue
        places = creation.arange(room(size)) * stride + start
        if border == "wrap":
            places = places % dims.greatest(length, 1)
        elif border == "reflect":
            places = length - 1 - abs(places % dims.greatest(2 * length - 2, 1) - (length - 1))
        inside = places.clip(high=dims.least(length, extent) - 1).clip(0)
        y = not_empty(y, axis).take(inside, axis, negative=False)
        if border == "fill":
            y = elementwise.where(_along(y, axis, inside.eq(places) & (places < length)), y, fill)
    return cut(y, sizes)


def not_empty(x: Tensor, axis: int) -> Tensor:
    """So that a gather has something to read."""
    if dims.at_most(1, x.shape[axis]):
        return x
    if workarounds.must_gather(x, *x.shape):
        return movement.concat([x, creation.full([*x.shape[:axis], 1, *x.shape[axis + 1 :]], 0, x.dtype)], axis)
    return resized(x, {axis: dims.greatest(x.shape[axis], 1)})


def concat(parts: Sequence[Tensor], axis: int, shape: Sequence[Size]) -> Tensor:
    """The parts are joined with their padding, and a gather closes the gaps."""
    others = {index: size for index, size in enumerate(shape) if index != axis}
    held = [roomy(resized(x, others)) for x in parts]
    joined = movement.concat(held, axis)
    if any(varies(x.shape[axis]) for x in parts[:-1]):
        places = index = creation.arange(room(shape[axis]))
        ends = itertools.accumulate(x.shape[axis] for x in parts)
        for x, holder, end in zip(parts[:-1], held, ends, strict=False):
            if varies(x.shape[axis]):
                index = elementwise.where(places < end, index, index + (holder.shape[axis] - x.shape[axis]))
        joined = joined.take(index.clip(0, joined.shape[axis] - 1), axis, negative=False)
    return cut(joined, shape)


def reshape(x: Tensor, shape: Sequence[Size]) -> Tensor:
    held = roomy(x)
    before, after = _runs(x.shape), _runs(shape)
    if before == after:
        return cut(held.reshape(list(map(room, shape))), shape)
    # Each element of the result finds its place among the elements of `x`, and then among those that hold them.
    place, stride = creation.full([1] * len(shape), 0, INT64), dims.product([])
    for axis, size in reversed(list(enumerate(shape))):
        place, stride = place + _along(place, axis, creation.arange(room(size))) * stride, stride * size
    index, stride = creation.full([], 0, INT64), 1
    for size, length in zip(x.shape[::-1], held.shape[::-1], strict=True):
        size = dims.greatest(size, 1)
        index, place, stride = index + place % size * stride, place // size, stride * length
    return cut(not_empty(held.reshape([held.size]), 0).take(index, 0, negative=False), shape)


def _runs(shape: Sequence[Size]) -> list[Size]:
    """The sizes that vary, and the products of those between them."""
    runs: list[Size] = [1]
    for size in shape:
        runs[-1:] = [runs[-1], size, 1] if varies(size) else [runs[-1] * size]
    return runs
