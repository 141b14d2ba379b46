"""What goes into a repository, and what comes of it."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from trtfarm.core.errors import Conflict

# An engine's input or output as it is stored: name, type, shape, profiles and is_shape_tensor.
Tensor = Mapping[str, Any]


class ExportError(Conflict):
    """The repository cannot take these models."""


@dataclass(frozen=True)
class Plan:
    """One engine. `read` is called only if the engine has to be written."""

    gpu_arch: str
    digest: str
    read: Callable[[], Iterable[bytes]] = field(compare=False)
    size: int = 0  # Only an archive needs it.


@dataclass(frozen=True)
class Model:
    name: str
    revision: int
    toolchain: str
    inputs: Sequence[Tensor]
    outputs: Sequence[Tensor]
    plans: Sequence[Plan]
    provenance: Mapping[str, Any] = field(default_factory=dict)
    settings: Mapping[str, Any] = field(default_factory=dict)  # Its recipe's, for config.pbtxt.


@dataclass(frozen=True)
class Exported:
    name: str
    revision: int
    folder: str
    version: int
    changed: bool
    warnings: tuple[str, ...] = ()
