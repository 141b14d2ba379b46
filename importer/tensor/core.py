"""The value that operators compute with."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, NoReturn

from onnx_ir import DataType

from trtfarm.importer.refusals import Invalid
from trtfarm.importer.tensor import (
    dims,
    dtypes,
    elementwise,
    formulas,
    indexing,
    linear,
    lowering,
    measuring,
    movement,
    reduction,
)
from trtfarm.importer.tensor.dims import Size
from trtfarm.importer.tensor.dtypes import Array
from trtfarm.importer.tensor.network import Handle, Scope, current

if TYPE_CHECKING:
    from trtfarm.importer.tensor.values import Operand


def _binary(operation: str, *, swap: bool = False) -> Callable[[Tensor, Operand], Tensor]:
    return lambda a, b: elementwise.binary(operation, b, a) if swap else elementwise.binary(operation, a, b)


def _unary(operation: str) -> Callable[[Tensor], Tensor]:
    return lambda x: elementwise.unary(x, operation)


@dataclass(eq=False, repr=False, slots=True)
class Tensor:
    """A constant, a small tensor of sizes, or a value that the engine computes. All three behave as NumPy's arrays do.

    `dtype` is the type that ONNX gives it. TensorRT may hold it in another, which operators never see.
    """

    dtype: DataType
    shape: tuple[Size, ...]

    # Exactly one of these four says what it is.
    known: Array | None = None  # Its entries: numbers, or objects where some are run-time sizes.
    source: tuple[Scope, Handle] | None = None  # The layer output that holds it.
    make: Callable[[], Tensor] | None = None  # Adds its layers, when they are first needed.
    held: Tensor | None = None  # What holds it with padding, since its shape varies between the trips of a loop.

    stored: DataType | None = None  # The type that TensorRT holds it in.
    unbounded: bool = False  # It may be too large for the type that `--precision` names.

    # What a deferred tensor is, for a user that can do better than to add its layers.
    transposed: tuple[Tensor, tuple[int, ...]] | None = None
    absorb: Callable[[Array, Array], Tensor | None] | None = None  # `self * scale + shift` with no further layer.

    derivation: formulas.Derivation | None = None  # How a small tensor's entries were computed.
    drawn_from: Tensor | None = None  # An integer tensor among whose entries all of its own are.

    __array_ufunc__ = None  # NumPy's scalars defer to our reflected operators.

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> Size:
        return dims.product(self.shape)

    @property
    def value(self) -> Array | None:
        """Its entries, if it is a constant."""
        return None if self.known is None or (self.known.dtype == object and self.dtype.is_integer()) else self.known

    @property
    def handle(self) -> Handle:
        """The TensorRT tensor for a layer of the current node to read."""
        return self.stored_as(current().storage(self.dtype))

    def sizes(self) -> tuple[Size, ...]:
        """The entries of an integer tensor, flattened, as sizes. The network then needs them to know its shapes."""
        if not self.dtype.is_integer():
            raise Invalid(f"A tensor of {dtypes.name(self.dtype)} is used where sizes are needed.")
        if self.known is not None:
            return tuple(self.known.reshape(-1).tolist())
        return current().memo(("elements", self), lambda: measuring.sizes_of(self))

    def settle(self) -> None:
        """Add the layers that were waiting to absorb a scale or a shift."""
        if self.absorb is not None and self.make is not None:
            made = current().memo(self, self.make)
            self.known, self.source, self.make, self.stored = made.known, made.source, made.make, made.stored
            self.held, self.absorb = made.held, None

    def __repr__(self) -> str:
        return f"{dtypes.name(self.dtype)}{list(self.shape)}"

    def __bool__(self) -> NoReturn:
        raise TypeError("a tensor has no truth value while the network is built")

    stored_as = lowering.stored_as

    # `/` rounds integers towards zero, and `//` rounds down.
    __add__, __radd__ = _binary("SUM"), _binary("SUM", swap=True)
    __sub__, __rsub__ = _binary("SUB"), _binary("SUB", swap=True)
    __mul__, __rmul__ = _binary("PROD"), _binary("PROD", swap=True)
    __truediv__, __rtruediv__ = _binary("DIV"), _binary("DIV", swap=True)
    __floordiv__, __rfloordiv__ = _binary("FLOOR_DIV"), _binary("FLOOR_DIV", swap=True)
    __pow__, __rpow__ = _binary("POW"), _binary("POW", swap=True)
    __and__, __or__, __xor__ = _binary("AND"), _binary("OR"), _binary("XOR")
    __lt__, __gt__, eq = _binary("LESS"), _binary("GREATER"), _binary("EQUAL")
    __neg__, __abs__, __invert__ = _unary("NEG"), _unary("ABS"), _unary("NOT")
    exp, log, sqrt, reciprocal = _unary("EXP"), _unary("LOG"), _unary("SQRT"), _unary("RECIP")
    floor, ceil, round, sign = _unary("FLOOR"), _unary("CEIL"), _unary("ROUND"), _unary("SIGN")
    sin, cos, erf, isnan, isinf = _unary("SIN"), _unary("COS"), _unary("ERF"), _unary("ISNAN"), _unary("ISINF")

    def __le__(self, other: Operand) -> Tensor:
        return (self < other) | self.eq(other) if self.dtype.is_floating_point() else ~(self > other)

    def __ge__(self, other: Operand) -> Tensor:
        return (self > other) | self.eq(other) if self.dtype.is_floating_point() else ~(self < other)

    def __mod__(self, other: Operand) -> Tensor:
        """The remainder with the sign of the divisor."""
        return self - self // other * other

    def relu(self) -> Tensor:
        return self.activation("RELU") if self.dtype.is_floating_point() and self.known is None else self.clip(0)

    def sigmoid(self) -> Tensor:
        return self.activation("SIGMOID")

    def tanh(self) -> Tensor:
        return self.activation("TANH")

    unary = elementwise.unary
    activation = elementwise.activation
    clip = elementwise.clip
    cast = elementwise.cast
    __matmul__ = linear.matmul

    reshape = movement.reshape
    to_rank = movement.to_rank
    flatten = movement.flatten
    squeeze = movement.squeeze
    unsqueeze = movement.unsqueeze
    transpose = movement.transpose
    moveaxis = movement.moveaxis
    swapaxes = movement.swapaxes
    broadcast_to = movement.broadcast_to

    __getitem__ = indexing.getitem
    along = indexing.along
    narrow = indexing.narrow
    split = indexing.split
    pad = indexing.pad
    take = indexing.take

    cumsum = reduction.cumsum
    softmax = reduction.softmax

    def sum(self, axes: reduction.Axes = None, keepdims: bool = False) -> Tensor:
        return reduction.reduce(self, "SUM", axes, keepdims)

    def prod(self, axes: reduction.Axes = None, keepdims: bool = False) -> Tensor:
        return reduction.reduce(self, "PROD", axes, keepdims)

    def max(self, axes: reduction.Axes = None, keepdims: bool = False) -> Tensor:
        return reduction.reduce(self, "MAX", axes, keepdims)

    def min(self, axes: reduction.Axes = None, keepdims: bool = False) -> Tensor:
        return reduction.reduce(self, "MIN", axes, keepdims)

    def mean(self, axes: reduction.Axes = None, keepdims: bool = False) -> Tensor:
        return reduction.reduce(self, "AVG", axes, keepdims)
