"""Which TensorRT is installed, found without loading it."""

import os
from importlib.util import find_spec

MODULES = {"rtx": "tensorrt_rtx", "datacenter": "tensorrt"}


def selected_module() -> str:
    """The build that `TRTFARM_TENSORRT` names, or else the datacenter build where it is installed."""
    choice = os.environ.get("TRTFARM_TENSORRT") or ("datacenter" if find_spec("tensorrt") else "rtx")
    return MODULES[choice.lower()]
