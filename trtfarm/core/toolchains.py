"""Which TensorRT is installed, found without loading it."""

import os
import re
from collections.abc import Iterable
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path
from platform import machine

from trtfarm.core.errors import Conflict, InputError, NotFound

MODULES = {"rtx": "tensorrt_rtx", "datacenter": "tensorrt"}


class ToolchainError(Exception):
    """TensorRT, or a plugin library, cannot be loaded here."""


def selected_module(choice: str | None = None) -> str:
    """The build that `choice` or `TRTFARM_TENSORRT` names, or else the datacenter build where it is installed."""
    choice = choice or os.environ.get("TRTFARM_TENSORRT") or ("datacenter" if find_spec("tensorrt") else "rtx")
    if choice.lower() not in MODULES:
        raise ToolchainError(f"TRTFARM_TENSORRT is {choice!r}. Set it to rtx or datacenter.")
    return MODULES[choice.lower()]


def name(module: str, version: str) -> str:
    return f"{module.replace('_', '-')}-{version}"


def installed_name(choice: str | None = None) -> str | None:
    """The toolchain's name according to its package, or None where TensorRT came without one."""
    module = selected_module(choice)
    spec = find_spec(module)
    if spec is None or spec.origin is None:
        return None
    # Only metadata that lies beside the module describes it: another release may be further down the path.
    beside = [str(Path(spec.origin).parent.parent)]
    for package in (f"{module}_cu13", f"{module}_cu12", module):
        for distribution in metadata.distributions(name=package, path=beside):
            return name(module, distribution.version)
    return None


def platform() -> str:
    """Engines do not move between platforms, and a Jetson is not an Arm server."""
    return "jetson" if Path("/etc/nv_tegra_release").exists() else machine()


def matches(prefix: str, toolchain: str) -> bool:
    return f"{toolchain}.".startswith(f"{prefix.strip().lower().rstrip('.')}.")


def select_toolchain(prefix: str, known: Iterable[str]) -> str:
    """The one toolchain that a name, or a prefix that ends at a dot, stands for."""
    every = sorted(set(known))
    found = [name for name in every if matches(prefix, name)]
    if len(found) > 1:
        raise Conflict(f"{prefix} could be {' or '.join(found)}. Give more of its version")
    if not found:
        raise NotFound(f"no toolchain matches {prefix!r}. The known ones are: {', '.join(every) or 'none yet'}")
    return found[0]


def parse_gpu_archs(value: object) -> tuple[str, ...]:
    """Architectures as `sm86`, from that or from `sm_86`, `86` and `8.6`."""
    items = value if isinstance(value, list | tuple) else [value]
    archs = []
    for text in (part.strip().lower() for item in items for part in str(item).split(",")):
        match = re.fullmatch(r"(?:sm_?)?([1-9][0-9]?)\.?([0-9])", text)
        if not match and text != "portable":
            raise InputError(f"{text!r} is not a GPU architecture such as sm86, or portable")
        archs.append(f"sm{match[1]}{match[2]}" if match else text)
    return tuple(dict.fromkeys(archs))
