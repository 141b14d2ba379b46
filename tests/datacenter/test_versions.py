import pytest

from tests.farms import small_model
from tests.server.served import open_served
from trtfarm.client import InputError


def test_a_job_for_a_release_that_is_too_old_is_refused(tmp_path):
    model = small_model(tmp_path / "m.onnx")
    with open_served(tmp_path) as served:
        for farm in (served.site.farm, served.farm()):
            for toolchain in ("tensorrt-10.3", " TensorRT-10.7.0.23", "tensorrt-8", "tensorrt-9.3."):
                with pytest.raises(InputError, match=r"too old.*10\.8 or later.*JetPack 6"):
                    farm.submit(model, toolchain=toolchain)
        assert not farm.status().jobs
        for toolchain in ("tensorrt-10", "tensorrt-10.8", "tensorrt-10.10", "tensorrt-11.0", "tensorrt-rtx-1.7"):
            assert farm.submit(model, toolchain=toolchain).jobs[0].state == "queued"
