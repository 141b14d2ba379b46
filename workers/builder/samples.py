"""Inputs to verify an engine on: a recipe's own, or seeded ones that the model can take."""

import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import ml_dtypes  # noqa: F401  Teaches NumPy the names of the narrow types.
import numpy as np
import onnx_ir as ir
from numpy.typing import NDArray

from trtfarm.core.diagnostics import Code, ModelError
from trtfarm.core.engine_facts import Shape, TensorSpec
from trtfarm.options.profiles import format_shape

Arrays = dict[str, NDArray[Any]]

SEED = 0
LARGEST_ARCHIVE = 8 << 30
# These move integers about and leave their values alone.
_MOVES = frozenset({"Cast", "Expand", "Flatten", "Identity", "Reshape", "Slice", "Squeeze", "Transpose", "Unsqueeze"})


@dataclass(frozen=True)
class Sample:
    label: str
    profile: int
    feeds: Arrays


def seeded(graph: ir.Graph, inputs: Sequence[TensorSpec], kinds: Sequence[str], *, positive: bool) -> Iterator[Sample]:
    """One sample at each of these corners of each profile. `positive` suits a model that takes roots or logarithms."""
    random = np.random.default_rng(SEED)
    values = {value.name: value for value in graph.inputs}
    for profile in range(_profile_count(inputs)):
        seen = []
        for kind in kinds:
            sizes = [getattr(spec.profiles[profile], kind) if spec.profiles else spec.shape for spec in inputs]
            if sizes not in seen:
                seen.append(sizes)
                feeds = {
                    spec.name: _draw(random, spec, size, values[spec.name], positive)
                    for spec, size in zip(inputs, sizes, strict=True)
                }
                yield Sample(f"seeded inputs at the {kind} shapes of profile {profile}", profile, feeds)


def _profile_count(inputs: Sequence[TensorSpec]) -> int:
    return max([1, *(len(spec.profiles) for spec in inputs)])


def _draw(random: np.random.Generator, spec: TensorSpec, size: Shape, value: ir.Value, positive: bool) -> NDArray[Any]:
    dtype = np.dtype(spec.type)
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


def stored(path: Path, inputs: Sequence[TensorSpec]) -> Sample:
    """A recipe's own inputs, and the first profile that admits them."""
    arrays = read_arrays(path, "verify_inputs", [spec.name for spec in inputs])
    if lacking := [spec.name for spec in inputs if spec.name not in arrays]:
        raise _bad_file(
            f"verify_inputs has no array for the input {lacking[0]!r}.", "Save one under each input's name."
        )
    feeds = {spec.name: arrays[spec.name].astype(spec.type) for spec in inputs}
    for spec in inputs:
        if "float" not in spec.type and not np.array_equal(feeds[spec.name], arrays[spec.name]):
            message = f"In verify_inputs, {spec.name!r} holds values that its type, {spec.type}, cannot."
            raise _bad_file(message, "Save it in the input's type.")
    for profile in range(_profile_count(inputs)):
        if all(_admits(spec, profile, feeds[spec.name]) for spec in inputs):
            return Sample("the stored inputs", profile, feeds)
    given = ",".join(f"{name}:{format_shape(feed.shape)}" for name, feed in feeds.items())
    raise _bad_file(
        f"The engine does not take the shapes in verify_inputs ({given}).", "Store inputs inside a profile."
    )


def _admits(spec: TensorSpec, profile: int, feed: NDArray[Any]) -> bool:
    if not spec.profiles:
        return feed.shape == spec.shape
    sizes = feed.ravel().tolist() if spec.is_shape_tensor else feed.shape
    low, high = spec.profiles[profile].min, spec.profiles[profile].max
    return len(sizes) == len(low) and all(a <= size <= b for a, size, b in zip(low, sizes, high, strict=True))


def read_arrays(path: Path, option: str, names: Sequence[str]) -> Arrays:
    hint = f"Write it with numpy.savez, with arrays named {', '.join(map(repr, names))}."
    try:
        with zipfile.ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
        if size > LARGEST_ARCHIVE:
            raise _bad_file(f"{option} unpacks to more than {LARGEST_ARCHIVE >> 30} GiB.", "Store a smaller sample.")
        with np.load(path, allow_pickle=False) as saved:
            arrays = {name: np.asarray(saved[name]) for name in saved.files}
    except (zipfile.BadZipFile, FileNotFoundError, ValueError, EOFError) as error:
        raise _bad_file(f"{option} is not an .npz file that can be read: {error}", hint) from None
    for name, array in arrays.items():
        if name not in names:
            raise _bad_file(f"{option} holds {name!r}, which the model does not have.", hint)
        if array.dtype.kind not in "biuf":
            raise _bad_file(f"In {option}, {name!r} does not hold numbers.", "Save narrow floats as float32.")
    if names and not arrays:
        raise _bad_file(f"{option} holds no arrays.", hint)
    return arrays


def _bad_file(message: str, hint: str) -> ModelError:
    return ModelError(Code.INVALID_OPTION, message, hint)
