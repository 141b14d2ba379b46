"""`--gpu-arch auto`: which engines this host can load."""

from collections.abc import Sequence
from contextlib import suppress
from typing import TypeVar

from trtfarm.api.base import Backend, Verb
from trtfarm.api.engines import Engine
from trtfarm.core.errors import NoEngine
from trtfarm.core.toolchains import platform

E = TypeVar("E", bound=Engine)

_OLDEST_PORTABLE = 80  # TensorRT-RTX's portable engines leave Turing out.


def is_auto(gpu_arch: str | None) -> bool:
    return (gpu_arch or "").strip().lower() == "auto"


def gpu_archs() -> tuple[str, ...]:
    """Those of the GPUs that this process may use, the first GPU's first."""
    from trtfarm.workers import gpus

    return tuple(dict.fromkeys(gpu.arch for gpu in gpus.discover().gpus))


def loadable_on(arch: str) -> Sequence[str]:
    """The architectures of the engines that such a GPU loads, the best first."""
    return [arch] if arch == "portable" or int(arch[2:]) < _OLDEST_PORTABLE else [arch, "portable"]


def ask_for_engine(backend: Backend, asked: Verb[E]) -> E:
    """Under `auto`, the engine for the first GPU or else a portable one, on this host's platform."""
    given = dict(asked)
    if not is_auto(given["gpu_arch"]):
        return backend.ask(asked)
    own, here = (*gpu_archs(), "portable")[0], {"platform": given["platform"] or platform()}
    for arch in loadable_on(own)[:-1]:
        with suppress(NoEngine):
            return backend.ask(asked.model_copy(update=here | {"gpu_arch": arch}))
    try:
        return backend.ask(asked.model_copy(update=here | {"gpu_arch": loadable_on(own)[-1]}))
    except NoEngine as error:
        found = "no GPU was found here" if own == "portable" else f"this host's GPU is {own}"
        raise NoEngine(f"{found}, and {error}. Name one with --gpu-arch, or submit the model for this one") from None
