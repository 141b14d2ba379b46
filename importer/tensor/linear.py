"""Matrix products."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from trtfarm.importer.errors import Invalid
from trtfarm.importer.tensor import elementwise, values
from trtfarm.importer.tensorrt import trt

if TYPE_CHECKING:
    from trtfarm.importer.tensor.core import Tensor


def matmul(a: Tensor, b: Tensor) -> Tensor:
    """NumPy's `matmul`."""
    a, b = values.unify(a, b)
    if not a.rank or not b.rank:
        raise Invalid("A matrix product takes no scalars.")
    if a.rank == 1:
        return matmul(a[None], b).squeeze(-2 if b.rank > 1 else -1)
    if b.rank == 1:
        return matmul(a, b[:, None]).squeeze(-1)
    if isinstance(a.shape[-1], int) and isinstance(b.shape[-2], int) and a.shape[-1] != b.shape[-2]:
        raise Invalid(f"Matrices of the shapes {list(a.shape)} and {list(b.shape)} cannot be multiplied.")
    shape = [*elementwise.broadcast_sizes(a.shape[:-2], b.shape[:-2]), a.shape[-2], b.shape[-1]]
    if a.dtype.is_integer():
        # TensorRT multiplies only floating-point matrices, which would round large integers.
        return (a.unsqueeze(-1) * b.unsqueeze(-3)).sum(-2)
    operands = *_operand(a, len(shape)), *_operand(b, len(shape))
    return values.emit("matrix_multiply", *operands, dtype=a.dtype, shape=shape)


def _operand(x: Tensor, rank: int) -> tuple[Tensor, Any]:
    """The layer reads a transposed matrix as it lies, which saves a layer or a copy of the weights."""
    swapped = (*range(x.rank - 2), x.rank - 1, x.rank - 2)
    is_view = x.value is not None and not x.value.flags.c_contiguous and x.value.transpose(swapped).flags.c_contiguous
    if is_view or (x.transposed and x.transposed[1] == swapped):
        return x.transpose(swapped).to_rank(rank), trt.MatrixOperation.TRANSPOSE
    return x.to_rank(rank), trt.MatrixOperation.NONE
