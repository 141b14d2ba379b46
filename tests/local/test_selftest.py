import pytest

from tests.farms import site
from trtfarm.client import FarmError
from trtfarm.workers.selftest.cases import CASES

__all__ = ["site"]


def test_with_no_gpu_every_network_is_checked_on_the_cpu(site):
    done = site.json("selftest", env={"CUDA_VISIBLE_DEVICES": "", "TRTFARM_TENSORRT": "rtx"})
    (device,) = done["devices"]
    assert (done["ok"], done["level"], device["gpu"]) == (True, "cpu", None)
    assert {case["name"]: (case["status"], case["verified"]) for case in device["cases"]} == {
        case.name: ("skipped", "no") if case.datacenter else ("passed", "cpu") for case in CASES
    }
    assert not site.settings["home"].exists()


def test_a_gpu_that_is_not_there_is_an_error(site, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    with pytest.raises(FarmError, match="--gpu 0 needs a GPU"):
        site.farm.selftest(gpu="0")
