import os
import time
from unittest.mock import Mock

import pytest

from trtfarm.core import digests
from trtfarm.core.errors import FarmError
from trtfarm.workers import local_files as local_files_module
from trtfarm.workers.local_files import LocalFiles, Original, Stamp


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


@pytest.fixture
def settled(monkeypatch):
    """Every file counts as left alone for long enough."""
    monkeypatch.setattr(local_files_module, "SETTLED_SECONDS", -1)


def overwrite(file, data):
    """As `cp -p` would, with nothing to show in the size or the time of modification."""
    before = file.stat()
    time.sleep(0.02)
    file.write_bytes(data)
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))


def test_a_settled_file_is_read_once_until_it_changes(tmp_path, settled):
    (file := tmp_path / "model.onnx").write_bytes(b"first")
    local_files, read = LocalFiles(wants_engines=False), Mock(wraps=digests.of_file)
    assert [local_files.digest(file, read) for _ in range(2)] == [digests.of_bytes(b"first")] * 2
    assert read.call_count == 1
    overwrite(file, b"other")
    assert local_files.digest(file, read) == digests.of_bytes(b"other")


def test_the_stamp_of_a_file_that_was_just_written_is_not_trusted(tmp_path, monkeypatch):
    (file := tmp_path / "model.onnx").write_bytes(b"first")
    monkeypatch.setattr(Stamp, "of", Mock(return_value=Stamp.of(file)))  # A clock that has not ticked.
    local_files = LocalFiles(wants_engines=False)
    local_files.digest(file)
    file.write_bytes(b"other")
    assert local_files.digest(file) == digests.of_bytes(b"other")


def test_what_was_read_from_a_changing_file_is_thrown_away(tmp_path, settled):
    (file := tmp_path / "model.onnx").write_bytes(b"first")

    def torn(path):
        overwrite(path, b"other")
        return digests.of_bytes(b"firer")

    assert LocalFiles(wants_engines=False).digest(file, torn) == digests.of_bytes(b"other")


def test_a_settled_file_that_changed_before_its_build_does_not_stand_in(tmp_path, settled):
    (file := tmp_path.resolve() / "model.onnx").write_bytes(b"first")
    local_files = LocalFiles(wants_engines=False)
    local_files.originals["model"] = Original(file, {file: local_files.digest(file)})
    overwrite(file, b"other")
    with pytest.raises(FarmError, match="has changed"), local_files.model("model"):
        pass
