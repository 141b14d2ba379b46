import time

import pytest

from trtfarm.core import digests
from trtfarm.core.errors import FarmError
from trtfarm.workers.nearby import Nearby, Original


def test_a_change_that_is_undone_during_the_build_still_counts(tmp_path):
    (file := tmp_path.resolve() / "model.onnx").write_bytes(b"stored")
    nearby = Nearby(wants_engines=False, originals={"model": Original(file, {file: digests.of_file(file)})})
    with nearby.model("model") as path:
        assert path == file

    def build():
        with nearby.model("model"):
            file.write_bytes(b"other")
            time.sleep(0.02)  # A tick of the clock that stamps files.
            file.write_bytes(b"stored")

    with pytest.raises(FarmError, match="has changed"):
        build()
    assert nearby.model("model") is None
