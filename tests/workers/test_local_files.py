import time

import pytest

from trtfarm.core import digests
from trtfarm.core.errors import FarmError
from trtfarm.workers.local_files import LocalFiles, Original


def test_a_change_that_is_undone_during_the_build_still_counts(tmp_path):
    (file := tmp_path.resolve() / "model.onnx").write_bytes(b"stored")
    local_files = LocalFiles(wants_engines=False, originals={"model": Original(file, {file: digests.of_file(file)})})
    with local_files.model("model") as path:
        assert path == file

    def build():
        with local_files.model("model"):
            file.write_bytes(b"other")
            time.sleep(0.02)  # A tick of the clock that stamps files.
            file.write_bytes(b"stored")

    with pytest.raises(FarmError, match="has changed"):
        build()
    assert local_files.model("model") is None
