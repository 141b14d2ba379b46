"""`--gpu-arch auto`: which engines this host can load."""

from trtfarm.core.toolchains import platform

__all__ = ["gpu_archs", "is_auto", "platform"]


def is_auto(gpu_arch: str | None) -> bool:
    return (gpu_arch or "").strip().lower() == "auto"


def gpu_archs() -> tuple[str, ...]:
    """Those of the GPUs that this process may use, the first GPU's first."""
    from trtfarm.workers import gpus

    return tuple(dict.fromkeys(gpu.arch for gpu in gpus.discover().gpus))
