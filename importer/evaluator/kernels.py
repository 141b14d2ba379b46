"""The table of kernels: one function for each type of layer."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias, TypeVar

Layer: TypeAlias = Any
_Function = TypeVar("_Function", bound=Callable[..., Any])


@dataclass(frozen=True)
class Kernel:
    compute: Callable[..., Any]
    layer_class: str
    arithmetic: bool
    chance: bool


KERNELS: dict[str, Kernel] = {}


def kernel(
    layer_type: str, layer_class: str, *, arithmetic: bool = False, chance: bool = False
) -> Callable[[_Function], _Function]:
    """Register `compute(layer, *inputs)`, where an input that is not set is None.

    An arithmetic kernel gets FP16 and BF16 inputs as FP32, and its results are rounded back. With `chance`, it also
    gets that keyword.
    """

    def register(compute: _Function) -> _Function:
        KERNELS[layer_type] = Kernel(compute, layer_class, arithmetic, chance)
        return compute

    return register
