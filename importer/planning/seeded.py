"""Seeded inputs that a model can take, for when its user gives no samples."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx_ir as ir
from numpy.typing import NDArray

from trtfarm.importer.planning.inputs import Arrays, Input, Shape, profile_count

CORNERS = ("min", "opt", "max")
_UNBOUNDED_SIZE = 32  # For a dynamic size that no profile bounds.
# These move integers about and leave their values alone.
_MOVES = frozenset({"Cast", "Expand", "Flatten", "Identity", "Reshape", "Slice", "Squeeze", "Transpose", "Unsqueeze"})


@dataclass(frozen=True)
class Sample:
    label: str
    profile: int
    feeds: Arrays


def seeded(
    graph: ir.Graph, inputs: Sequence[Input], corners: Sequence[str], *, positive: bool, seed: int = 0
) -> Iterator[Sample]:
    """One sample at each of these corners of each profile. `positive` suits a model that takes roots or logarithms."""
    random = np.random.default_rng(seed)
    values = {value.name: value for value in graph.inputs}
    for profile in range(profile_count(inputs)):
        seen = []
        for corner in corners:
            sizes = [_size(spec, profile, corner) for spec in inputs]
            if sizes not in seen:
                seen.append(sizes)
                feeds = {
                    spec.name: _draw(random, spec, size, values[spec.name], positive)
                    for spec, size in zip(inputs, sizes, strict=True)
                }
                yield Sample(f"seeded inputs at the {corner} shapes of profile {profile}", profile, feeds)


def has_nan(arrays: Arrays) -> bool:
    return any(array.dtype.kind == "f" and np.isnan(array).any() for array in arrays.values())


def _size(spec: Input, profile: int, corner: str) -> Shape:
    if spec.ranges:
        return spec.ranges[profile][CORNERS.index(corner)]
    return tuple(size if size >= 0 else _UNBOUNDED_SIZE if axis else 2 for axis, size in enumerate(spec.shape))


def _draw(random: np.random.Generator, spec: Input, size: Shape, value: ir.Value, positive: bool) -> NDArray[Any]:
    dtype = spec.dtype
    if spec.is_shape_tensor:
        return np.array(size, dtype).reshape(spec.shape)
    if "mask" in spec.name.lower() and size:
        return _padded_mask(size).astype(dtype)
    if "float" in dtype.name:
        return np.asarray(random.uniform(0.1, 0.9, size) if positive else random.standard_normal(size)).astype(dtype)
    return np.asarray(random.integers(*_integer_range(value, dtype), size)).astype(dtype)


def _padded_mask(size: Shape) -> NDArray[Any]:
    """Ones, with padding at the end of the last row, as a tokenizer leaves it. No row is empty."""
    mask = np.ones(size)
    if len(size) > 1 and size[0] > 1:
        mask[-1, ..., size[-1] - size[-1] // 4 :] = 0
    return mask


def _integer_range(value: ir.Value, dtype: np.dtype[Any]) -> tuple[int, int]:
    """Token ids stay inside their table, and divisors clear of zero. Of other integers nothing is known."""
    uses = list(_uses(value))
    if tables := [size for node, index in uses if (size := _table_size(node, index))]:
        return 0, min(tables)
    if dtype.kind == "b":
        return 0, 2
    if any(node.op_type in ("Div", "Mod") and index == 1 for node, index in uses):
        return 1, 4
    return 0, 128 if dtype.name in ("uint8", "int8") else 2


def _uses(value: ir.Value) -> Iterator[tuple[ir.Node, int]]:
    pending = [value]
    while pending:
        for node, index in pending.pop().uses():
            if node.op_type in _MOVES and index == 0:
                pending.append(node.outputs[0])
            else:
                yield node, index


def _table_size(node: ir.Node, index: int) -> int | None:
    if node.op_type not in ("Gather", "GatherElements") or index != 1 or (table := node.inputs[0]) is None:
        return None
    shape = table.shape if table.const_value is None else table.const_value.shape
    size = shape[node.attributes.get_int("axis", 0)] if shape else None
    return size if isinstance(size, int) else None
