import os

import pytest

from trtfarm.core.errors import InputError
from trtfarm.core.names import check_name
from trtfarm.manifest.sources import find_models


def make(folder, *names, content=None):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content or os.fsencode(name))


def names(*paths, **flags):
    return [spec.name for spec in find_models(paths, **flags)]


def test_a_model_is_named_by_its_path_below_the_folder_or_by_its_stem(tmp_path):
    make(tmp_path, "a/v1.2.onnx", "B.ONNX", "cafe\u0301 [x].onnx", "notes.txt", "._B.onnx", ".git/c.onnx", "t.onnxtxt")
    (tmp_path / "a/loop").symlink_to(tmp_path)
    assert names(tmp_path) == ["B", "a/v1.2", "caf\xe9 [x]"]
    assert names(tmp_path / "a/v1.2.onnx", tmp_path / "t.onnxtxt") == ["v1.2", "t"]
    assert names(tmp_path / "B.ONNX", name="team/b") == ["team/b"]


def test_an_odd_file_name_is_mended(tmp_path):
    make(tmp_path, "a\x1b[31m.onnx", "...onnx", os.fsdecode(b"caf\xe9.onnx"))
    assert names(*sorted(tmp_path.iterdir())) == ["_", "a_[31m", "caf_"]


@pytest.mark.parametrize("name", ["../x", "a/../../x", "/etc/x", "a//b", "a/", ".", "a\\b", "a\nb", "x" * 241])
def test_an_unsafe_name_is_refused(name):
    with pytest.raises(InputError):
        check_name(name)


def test_one_name_holds_one_model(tmp_path):
    make(tmp_path, "a/m.onnx", "b/m.onnx", content=b"same")
    make(tmp_path, "c/m.onnx", "d/m.onnx", content=b"location of weights")
    assert names(tmp_path / "a", tmp_path / "a/m.onnx", tmp_path / "b") == ["m"]
    for pair in ("ac", "cd"):
        with pytest.raises(InputError, match="two different models are named 'm'"):
            names(*(tmp_path / folder for folder in pair))
    with pytest.raises(InputError, match="--name names one model"):
        names(tmp_path, name="all")


def test_paths_without_models_are_refused(tmp_path):
    with pytest.raises(InputError, match="holds no"):
        names(tmp_path)
    with pytest.raises(InputError, match="does not exist"):
        names(tmp_path / "gone.onnx")


def test_the_flags_of_a_submission(tmp_path):
    make(tmp_path, "m.onnx")
    (spec,) = find_models([tmp_path], gpu_arch=["SM_86", "8.6,120"], priority="9", force=True)
    assert (spec.gpu_archs, spec.priority, spec.force) == (("sm86", "sm120"), 9, True)
    with pytest.raises(InputError, match=r"(?s)--gpu-arch.*--priority.*--precision"):
        find_models([tmp_path], gpu_arch="h100", priority=10, precision="half")
