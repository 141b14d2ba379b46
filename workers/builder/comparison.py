"""How close an output must be to its reference, and how close it is."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trtfarm.importer.planning.error import SMALLEST_ATOL, TOLERANCES
from trtfarm.options import BuildOptions


@dataclass(frozen=True)
class Difference:
    """`relative` is `absolute` over the reference's largest magnitude. `fault` says why it is too large, if it is."""

    absolute: float = 0.0
    relative: float = 0.0
    fault: str | None = None


def arithmetic(options: BuildOptions, types: Collection[str], operators: Collection[str], *, on_gpu: bool) -> str:
    """The coarsest arithmetic in a network whose layers have these types."""
    if options.is_quantized or any("Quantize" in op or "QLinear" in op or "NBits" in op for op in operators):
        return "quantized"
    if options.precision == "bf16" or "BF16" in types:
        return "bf16"
    if options.precision == "fp16" or "HALF" in types:
        return "fp16"
    return "tf32" if on_gpu and options.tf32 else "fp32"


def compare(actual: NDArray[Any], expected: NDArray[Any], kind: str, options: BuildOptions) -> Difference:
    if actual.shape != expected.shape:
        return Difference(fault=f"its shape is {actual.shape}, and should be {expected.shape}")
    got, wanted = actual.astype(np.float64), expected.astype(np.float64)
    finite = np.isfinite(wanted) & np.isfinite(got)
    largest = float(np.abs(wanted[finite]).max(initial=0))
    rtol, atol = TOLERANCES[kind], max(TOLERANCES[kind] * largest, SMALLEST_ATOL)
    if "float" not in actual.dtype.name:
        # Indexes and flags are exact. A quantized value may round the other way.
        rtol, atol = 0, int(kind == "quantized" and actual.dtype.name in ("int8", "uint8"))
    rtol = rtol if options.verify_rtol is None else options.verify_rtol
    atol = atol if options.verify_atol is None else options.verify_atol

    absolute = float(np.abs(got[finite] - wanted[finite]).max(initial=0))
    wrong = ~np.isclose(got, wanted, rtol, atol, equal_nan=True)
    fault = None
    if wrong.any():
        first = tuple(np.argwhere(np.atleast_1d(wrong))[0].tolist())[: got.ndim]
        fault = (
            f"{wrong.sum()} of its {wrong.size} values are off by more than rtol {rtol:g} and atol {atol:.3g}. "
            f"The first, at {list(first)}, is {got[first]:g} and should be {wanted[first]:g}"
        )
    return Difference(absolute, absolute / largest if largest else 0.0, fault)
