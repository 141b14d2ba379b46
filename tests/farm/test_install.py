"""Installed in a new environment outside the checkout, the package converts a model."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.farms import small_model
from tests.needs import missing

pytestmark = pytest.mark.long("install")

CHECKOUT = Path(__file__).resolve().parents[2]


def run(*command, cwd):
    environment = {name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "VIRTUAL_ENV")}
    done = subprocess.run(command, cwd=cwd, env=environment | {"TRTFARM_HOME": str(cwd / "home")}, capture_output=True)
    assert done.returncode == 0, (done.stdout + done.stderr).decode()
    return done.stdout.decode()


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_package_writes_an_engine(tmp_path, source):
    if not shutil.which("git") or not (CHECKOUT / ".git").exists():
        missing("a git checkout", "apt install git, and clone the repository")
    package = f"git+{CHECKOUT.as_uri()}"
    if source == "wheel":
        run("git", "clone", "--quiet", CHECKOUT, "clone", cwd=tmp_path)
        run(sys.executable, "-m", "build", "--outdir", "dist", "clone", cwd=tmp_path)
        shutil.rmtree(tmp_path / "clone")
        (package,) = (tmp_path / "dist").glob("*.whl")
    run(sys.executable, "-m", "venv", "venv", cwd=tmp_path)
    run("venv/bin/pip", "install", "--quiet", "--no-compile", package, cwd=tmp_path)

    small_model(tmp_path / "a.onnx")
    run("venv/bin/trtfarm", "convert", "a.onnx", "-o", "out", cwd=tmp_path)
    assert (tmp_path / "out" / "a.plan").read_bytes()[1:4] == b"trt"
    assert "up to date" in run("venv/bin/trtfarm", "db", "upgrade", cwd=tmp_path)
    shutil.rmtree(tmp_path / "venv")
