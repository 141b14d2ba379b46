"""Operators that read a shape or change it."""

from trtfarm.core.diagnostics import Code
from trtfarm.importer.refusals import Invalid
from trtfarm.importer.registry import op
from trtfarm.importer.signature import Ints, Sizes, Static, Value
from trtfarm.importer.tensor import Dim, Size, Tensor, broadcast_shapes, concat, from_sizes, greatest, least, warn
from trtfarm.importer.tensor.dims import nonnegative


@op("Identity")
def identity(x: Value, /) -> Value:
    return x


@op("Shape")
def shape_of(x: Tensor, /, *, start: int = 0, end: int | None = None) -> Tensor:
    return from_sizes(x.shape[start:end])


@op("Size")
def size_of(x: Tensor, /) -> Tensor:
    return from_sizes(x.size)


@op("Reshape", until=4)
def reshape_by_attribute(x: Tensor, /, *, shape: Ints = ()) -> Tensor:
    return reshape(x, shape)


@op("Reshape", since=5, limits="A size that is read from a shape and is zero at run time is zero, as with `allowzero`.")
def reshape(x: Tensor, shape: Sizes, /, *, allowzero: bool = False) -> Tensor:
    return x.reshape(shape if allowzero else [_or_copied(size, x, axis) for axis, size in enumerate(shape)])


def _or_copied(size: Size, x: Tensor, axis: int) -> Size:
    """A zero stands for the input's size on that axis."""
    if axis >= x.rank:
        if size == 0:
            raise Invalid(f"Its shape copies axis {axis} from a tensor of {x.rank} dimensions.")
        return size
    if isinstance(size, Dim) and not nonnegative(size):
        return size + x.shape[axis] * (1 - least(greatest(size, -size), 1))
    return x.shape[axis] if size == 0 else size


@op("Flatten")
def flatten(x: Tensor, /, *, axis: int = 1) -> Tensor:
    return x.flatten(axis)


@op("Squeeze", until=12)
def squeeze_by_attribute(x: Tensor, /, *, axes: Ints | None = None) -> Tensor:
    return squeeze(x, axes or None)


@op("Squeeze", since=13, limits="With no axes, dynamic dimensions are kept.")
def squeeze(x: Tensor, axes: Static[Ints] | None = None, /) -> Tensor:
    if axes is not None:
        return x.squeeze(axes)
    if any(isinstance(size, Dim) for size in x.shape):
        warn(
            Code.ASSUMPTION,
            "A Squeeze with no axes keeps its dynamic dimensions, even where one is 1 at run time.",
            "Name the axes when you export, or keep those dimensions above 1.",
        )
    return x.reshape([size for size in x.shape if size != 1])


@op("Unsqueeze", until=12)
def unsqueeze_by_attribute(x: Tensor, /, *, axes: Ints) -> Tensor:
    return x.unsqueeze(axes)


@op("Unsqueeze", since=13)
def unsqueeze(x: Tensor, axes: Static[Ints], /) -> Tensor:
    return x.unsqueeze(axes)


@op("Transpose")
def transpose(x: Tensor, /, *, perm: Ints | None = None) -> Tensor:
    return x.transpose(range(x.rank)[::-1] if perm is None else perm)


@op("Expand", since=8)
def expand(x: Tensor, shape: Sizes, /) -> Tensor:
    return x.broadcast_to(broadcast_shapes(x.shape, shape))


@op("Concat", until=3)
def concatenate_channels(*parts: Tensor, axis: int = 1) -> Tensor:
    return concat(parts, axis)


@op("Concat", since=4)
def concatenate(*parts: Tensor, axis: int) -> Tensor:
    return concat(parts, axis)
