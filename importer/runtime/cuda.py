"""The little of CUDA's driver API that finding a GPU and running an engine take."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from uuid import UUID

from cuda.bindings import driver

FULL = "CUDA_ERROR_OUT_OF_MEMORY"
TAKEN = "CUDA_ERROR_DEVICE_UNAVAILABLE"  # The GPU is in exclusive mode, and another process has it.


class CudaError(RuntimeError):
    """A driver call failed. `status` is CUDA's name for the cause."""

    def __init__(self, function: str, status: str) -> None:
        super().__init__(f"{function}: {status}")
        self.status = status


def call(function: str, *arguments: Any) -> Any:
    """Call the driver, and return what follows the status, if anything does."""
    status, *values = getattr(driver, function)(*arguments)
    if status != driver.CUresult.CUDA_SUCCESS:
        raise CudaError(function, status.name)
    return values[0] if values else None


def release(function: str, *arguments: Any) -> None:
    """Give something back. After a fault this fails too, which must not hide the fault."""
    getattr(driver, function)(*arguments)


def architecture(device: Any) -> str:
    attributes = driver.CUdevice_attribute
    major = call("cuDeviceGetAttribute", attributes.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device)
    minor = call("cuDeviceGetAttribute", attributes.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device)
    return f"sm{major}{minor}"


def device_name(device: Any) -> str:
    name: bytes = call("cuDeviceGetName", 256, device)
    return name.partition(b"\0")[0].decode()


def device_uuid(device: Any) -> UUID:
    # In cuda-python 12, the plain name gives a MIG instance the UUID of its parent.
    function = "cuDeviceGetUuid_v2" if hasattr(driver, "cuDeviceGetUuid_v2") else "cuDeviceGetUuid"
    return UUID(bytes=call(function, device).bytes)


def first_device() -> Any:
    call("cuInit", 0)
    return call("cuDeviceGet", 0)


@contextmanager
def context() -> Iterator[None]:
    """Make the first device's primary context current: it is the one that TensorRT uses."""
    call("cuCtxPushCurrent", call("cuDevicePrimaryCtxRetain", first_device()))
    try:
        yield
    finally:
        # The context stays retained, since making it anew takes longer than most runs.
        release("cuCtxPopCurrent")
