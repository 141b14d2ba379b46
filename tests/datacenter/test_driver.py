"""Finding and testing GPUs, through the real cuda-python."""

import json
import uuid

import pytest

from tests.datacenter import stand_ins
from tests.datacenter.stand_ins import BROKEN, EXCLUSIVE, FULL, HEALTHY, Device, host, python, together

pytestmark = pytest.mark.long("datacenter")

DISCOVER = """
    import dataclasses, json
    from trtfarm.workers import gpus
    print(json.dumps(dataclasses.asdict(gpus.discover())))
"""


@pytest.fixture(params=["12.9.11", None], ids=["cuda-python-12", "installed"])
def bindings(request):
    return stand_ins.cuda_python(request.param)


def discover(*environments):
    return json.loads(python(together(*environments), DISCOVER))


def uuids(found):
    return [gpu["uuid"] for gpu in found["gpus"]]


def instances(count):
    parent = f"GPU-{uuid.uuid4()}"
    return [Device("NVIDIA H100 MIG 1g.10gb", "sm90", parent) for _ in range(count)]


def test_each_gpu_is_described(tmp_path, bindings):
    first, second = Device(), Device("NVIDIA B200", "sm100")
    found = discover(bindings, host(tmp_path, first, second, cuda="12.2"))
    assert found["driver"] == "12.2"
    assert found["gpus"] == [
        {"index": 0, "uuid": first.uuid, "name": "NVIDIA A10", "arch": "sm86", "memory": 24 << 30},
        {"index": 1, "uuid": second.uuid, "name": "NVIDIA B200", "arch": "sm100", "memory": 24 << 30},
    ]


def test_an_inherited_choice_is_honoured(tmp_path):
    devices = [Device() for _ in range(3)]
    environment = host(tmp_path, *devices)
    assert uuids(discover(environment, {"CUDA_VISIBLE_DEVICES": "2,0"})) == [devices[2].uuid, devices[0].uuid]
    reason = discover(environment, {"CUDA_VISIBLE_DEVICES": ""})["reason"]
    assert reason == "the driver offers no GPU with CUDA_VISIBLE_DEVICES='' (cuInit: CUDA_ERROR_NO_DEVICE)"


def test_each_mig_instance_has_its_own_uuid(tmp_path, bindings):
    devices = [Device(), *instances(2)]
    environment = together(bindings, host(tmp_path, *devices))
    assert uuids(discover(environment)) == [device.uuid for device in devices]
    assert uuids(discover(environment, {"CUDA_VISIBLE_DEVICES": devices[2].uuid})) == [devices[2].uuid]


@pytest.mark.parametrize(
    ("status", "fault"),
    [
        (HEALTHY, "None"),
        (FULL, "None"),
        (EXCLUSIVE, "None"),
        (BROKEN, "cuDevicePrimaryCtxRetain: CUDA_ERROR_ECC_UNCORRECTABLE"),
    ],
)
def test_a_gpu_that_is_full_or_taken_has_no_fault(tmp_path, status, fault):
    code = "from trtfarm.workers import gpus; print(gpus.fault(gpus.discover().gpus[1]))"
    assert python(host(tmp_path, Device(status=BROKEN), Device(status=status)), code).strip() == fault
