"""Error: the relative L2 distance from the fp32 model's output, on the worst output."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trtfarm.importer.planning.inputs import Arrays

# For each kind of arithmetic: how far `--verify` lets an element be off, relative to itself and again to the largest.
TOLERANCES = {"fp32": 1e-3, "tf32": 5e-3, "fp16": 2e-2, "bf16": 8e-2, "quantized": 1e-1}
SMALLEST_ATOL = 1e-5
LARGE_ERROR = 0.1
_RESOLUTION = 2.0**-24  # The reference is rounded to float32 itself.
# Not `padding_mask`, whose ones mark the padding.
_ATTENTION_MASK = re.compile(r"(att\w*|input|^)_?masks?\b", re.IGNORECASE)

# From each batch's feeds, outputs and reference outputs.
Metric = Callable[[Sequence[Arrays], Sequence[Arrays], Sequence[Arrays]], float]


def unpadded(array: NDArray[Any], feeds: Arrays) -> NDArray[Any]:
    """Without the positions that an attention mask pads out. Their two axes then become one."""
    masks = [x for name, x in feeds.items() if x.ndim == 2 and x.shape == array.shape[:2] and _is_mask(name, x)]
    return array[np.any(masks, axis=0)] if masks else array


def _is_mask(name: str, array: NDArray[Any]) -> bool:
    return bool(_ATTENTION_MASK.search(name) and array.any() and ((array == 0) | (array == 1)).all())


class Distance:
    """Each output's error, over all the batches that are added."""

    def __init__(self) -> None:
        self._off: dict[str, float] = defaultdict(float)
        self._size: dict[str, float] = defaultdict(float)

    def add(self, feeds: Arrays, actual: Arrays, expected: Arrays) -> None:
        for name, off, wanted in _differences([feeds], [actual], [expected], padding=False):
            self._off[name] += float(np.vdot(off, off))
            self._size[name] += float(np.vdot(wanted, wanted))

    def errors(self) -> dict[str, float]:
        return {name: max(math.sqrt(self._off[name] / (size or 1)), _RESOLUTION) for name, size in self._size.items()}


def relative_l2(feeds: Sequence[Arrays], actual: Sequence[Arrays], expected: Sequence[Arrays]) -> float:
    distance = Distance()
    for batch in zip(feeds, actual, expected, strict=True):
        distance.add(*batch)
    return max(distance.errors().values())


def worst_element(feeds: Sequence[Arrays], actual: Sequence[Arrays], expected: Sequence[Arrays]) -> float:
    """The least tolerance at which `--verify` would pass these outputs."""
    worst = 0.0
    for _, off, wanted in _differences(feeds, actual, expected, padding=True):
        largest = max(np.abs(wanted).max(initial=0), SMALLEST_ATOL / TOLERANCES["fp16"])
        worst = max(worst, float((np.abs(off) / (np.abs(wanted) + largest)).max(initial=0)))
    return worst


def _differences(
    feeds: Sequence[Arrays], actual: Sequence[Arrays], expected: Sequence[Arrays], *, padding: bool
) -> Iterator[tuple[str, NDArray[np.float64], NDArray[np.float64]]]:
    """Another shape, or a value that is not finite where the reference has another, is infinitely far off."""
    for fed, outputs, references in zip(feeds, actual, expected, strict=True):
        for name, reference in references.items():
            if outputs[name].shape != reference.shape:
                yield name, np.array([np.inf]), np.ones(1)
                continue
            got, wanted = ((x if padding else unpadded(x, fed)).astype(float) for x in (outputs[name], reference))
            with np.errstate(invalid="ignore"):
                off = np.where((got == wanted) | (np.isnan(got) & np.isnan(wanted)), 0, got - wanted)
            yield name, np.where(np.isnan(off), np.inf, off), np.where(np.isfinite(wanted), wanted, 0)
