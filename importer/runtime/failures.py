"""Whose fault it is when an engine does not run: the engine's, the host's, or a lack of memory."""

import re
from typing import Any

from trtfarm.importer.runtime import cuda
from trtfarm.importer.runtime.runner import RunError
from trtfarm.importer.tensorrt import trt

_NO_MEMORY = re.compile(r"out.?of.?memory|bad_alloc|insufficient.(gpu.)?memory", re.IGNORECASE)
_HOST = re.compile(
    rf"{cuda.TAKEN}|busy or unavailable|driver version is insufficient|DRIVER_MISMATCH|OLD_CUDA_|\bCUDA_ERROR\b"
)


def raise_unless_engines(error: Exception) -> None:
    """Raise MemoryError or OSError where another attempt, or another host, might run the same engine."""
    if _NO_MEMORY.search(str(error)):
        raise MemoryError(str(error)) from None
    if _HOST.search(str(error)):
        raise OSError(f"its GPU cannot run engines just now. {error} Run `trtfarm doctor` there.") from None


def is_for_another_architecture(validity: Any, diagnostics: int) -> bool:
    """Read TensorRT-RTX's `get_engine_validity`. An engine that is invalid for any other reason is a RunError."""
    if validity != trt.EngineValidity.INVALID:
        return False
    # Where the driver cannot so much as describe the GPU, no bit is set.
    diagnostics = diagnostics or int(trt.EngineInvalidityDiagnostics.CUDA_ERROR)
    reasons = [name for name, bit in trt.EngineInvalidityDiagnostics.__members__.items() if diagnostics & int(bit)]
    if reasons != ["UNSUPPORTED_CC"]:
        raise RunError(f"TensorRT-RTX calls it invalid ({', '.join(reasons)}).")
    return True
