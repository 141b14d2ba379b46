"""Real workers on two releases of TensorRT-RTX, side by side."""

import shutil
import subprocess
import sys

import pytest
from platformdirs import user_cache_path

from trtfarm.core.locks import locked

OLD, NEW = "1.6.1.120", "1.7.1.116"


@pytest.fixture(scope="session")
def releases():
    """For each release, the environment of a worker on it."""
    folder = user_cache_path("trtfarm") / f"tensorrt-rtx-{OLD}-{sys.implementation.cache_tag}"
    folder.parent.mkdir(parents=True, exist_ok=True)
    with locked(folder.parent):  # Two suites may start at once.
        if not folder.exists():
            partial = folder.with_name(f"{folder.name}.partial")
            shutil.rmtree(partial, ignore_errors=True)
            packages = [f"tensorrt-rtx-cu13{part}=={OLD}" for part in ("", "-libs", "-bindings")]
            pip = [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "-t", partial]
            subprocess.run([*pip, *packages], check=True)
            partial.rename(folder)
    return {OLD: {"PYTHONPATH": str(folder)}, NEW: {}}


def start_both(site, releases):
    """The old one first, which makes it the current toolchain."""
    return [site.worker(env=releases[release]) for release in (OLD, NEW)]


def made_by(site, name):
    """The release that made the engine that `fetch` gives, according to the engine's own header."""
    site.farm.fetch(name, plan := site.folder / "fetched.plan")
    (release,) = (one for one in (OLD, NEW) if bytes(map(int, one.split("."))) in plan.read_bytes()[:128])
    return release
