"""Put one question to the NVIDIA driver, and print the answer as JSON. `workers.gpus` runs this as a program."""

import ctypes
import json
import sys
from contextlib import suppress
from typing import Any

from trtfarm.importer.runtime import cuda


def list_devices() -> dict[str, Any]:
    cuda.call("cuInit", 0)
    partitions = _partitions()
    devices = [_describe(cuda.call("cuDeviceGet", index), partitions) for index in range(cuda.call("cuDeviceGetCount"))]
    major, rest = divmod(cuda.call("cuDriverGetVersion"), 1000)
    return {"devices": devices, "partitions": partitions, "driver": f"{major}.{rest // 10}"}


def _describe(device: Any, partitions: list[str]) -> dict[str, Any]:
    uuid = cuda.device_uuid(device)
    name = cuda.device_name(device)
    is_instance = f"MIG-{uuid}" in partitions or " MIG " in name
    return {
        "uuid": f"{'MIG' if is_instance else 'GPU'}-{uuid}",
        "name": name,
        "arch": cuda.architecture(device),
        "memory": cuda.call("cuDeviceTotalMem", device),
    }


def _partitions() -> list[str]:
    """On a host that uses MIG, the UUID of each instance and of each GPU that is left whole."""
    try:
        from cuda.bindings import nvml

        nvml.init_v2()
        gpus = [nvml.device_get_handle_by_index_v2(index) for index in range(nvml.device_get_count_v2())]
    except Exception:  # Jetsons and many containers have no NVML. What CUDA shows is then all that there is.
        return []
    uuids: list[str] = []
    for gpu in gpus:
        instances = []
        with suppress(nvml.NvmlError):
            for index in range(nvml.device_get_max_mig_device_count(gpu)):
                with suppress(nvml.NvmlError):  # Instances leave gaps in the numbering.
                    instances.append(nvml.device_get_mig_device_handle_by_index(gpu, index))
        uuids += [nvml.device_get_uuid(device) for device in instances or [gpu]]
    return uuids if any(uuid.startswith("MIG-") for uuid in uuids) else []


def test_device() -> dict[str, Any]:
    """Fill some of the GPU's memory, and read it back."""
    size, pattern = 1 << 20, 0xA5
    host = ctypes.create_string_buffer(size)
    try:
        with cuda.context():
            memory = cuda.call("cuMemAlloc", size)
            cuda.call("cuMemsetD8", memory, pattern, size)
            cuda.call("cuMemcpyDtoH", ctypes.addressof(host), memory, size)
    except cuda.CudaError as error:
        if error.status in (cuda.FULL, cuda.TAKEN):  # Neither is broken.
            return {}
        raise
    return {} if host.raw == bytes([pattern]) * size else {"error": "its memory does not hold what was written"}


if __name__ == "__main__":
    try:
        answer = {"list": list_devices, "test": test_device}[sys.argv[1]]()
    except RuntimeError as error:
        answer = {"error": str(error)}
    print(json.dumps(answer))
