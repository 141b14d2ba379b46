"""Operators that change a tensor's element type."""

from typing import Literal

from onnx_ir import DataType

from trtfarm.importer.registry import op
from trtfarm.importer.tensor import Tensor

RoundMode = Literal["up", "down", "nearest"]


@op("Cast", since=6)
def cast(x: Tensor, /, *, to: DataType, saturate: bool = True, round_mode: RoundMode = "up") -> Tensor:
    return x.cast(to)


@op("CastLike", since=15)
def cast_like(x: Tensor, like: Tensor, /, *, saturate: bool = True, round_mode: RoundMode = "up") -> Tensor:
    return cast(x, to=like.dtype, saturate=saturate, round_mode=round_mode)
