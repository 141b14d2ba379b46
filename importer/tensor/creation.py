"""Tensors made from nothing but sizes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from onnx_ir import DataType

from trtfarm.importer.tensor import dims, guards, padded, values
from trtfarm.importer.tensor.dims import Size
from trtfarm.importer.tensor.dtypes import INT64, TO_TRT
from trtfarm.importer.tensorrt import trt

if TYPE_CHECKING:
    from trtfarm.importer.tensor.core import Tensor
    from trtfarm.importer.tensor.values import Operand


def full(shape: Sequence[Size], value: Operand, dtype: DataType) -> Tensor:
    return values.lift(value, dtype).reshape(()).broadcast_to(shape)


def arange(count: Size, dtype: DataType = INT64) -> Tensor:
    """0, 1, ... up to but not including `count`."""
    if isinstance(count, int):
        values.check_constant_size([count], INT64)
        return values.constant(np.arange(count), dtype)
    if dims.varies(count):
        return padded.cut(arange(padded.room(count), dtype), [count])
    count = guards.count(count)
    inputs = {0: values.from_sizes([count]), 1: values.constant(0), 2: values.constant([1])}
    hint = [count if dims.nonnegative(count) else None]
    steps = values.emit("fill", [1], trt.FillOperation.LINSPACE, TO_TRT[INT64], dtype=INT64, shape=hint, inputs=inputs)
    return steps.cast(dtype)


def positions(x: Tensor, axis: int, dtype: DataType = INT64) -> Tensor:
    """Each element's index along one axis, in a shape that broadcasts against `x`."""
    axis = values.normalize_axis(axis, x.rank)
    return arange(x.shape[axis], dtype).reshape([size if i == axis else 1 for i, size in enumerate(x.shape)])
