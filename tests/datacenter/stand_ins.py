"""NVIDIA's real Python bindings over stand-in libraries. They build and compute nothing, and are no GPU run."""

import functools
import os
import shutil
import subprocess
import sys
import tempfile
import textwrap
import uuid
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from platformdirs import user_cache_path

from tests.needs import missing

ROOT = Path(__file__).parents[2]
SOURCES = Path(__file__).with_name("libraries")
OLDEST, NEWEST_10, NEWEST = RELEASES = ("10.8.0.43", "10.16.1.11", "11.4.0.106")
# What opening a context on a device gives.
HEALTHY, FULL, EXCLUSIVE, BROKEN = 0, 2, 46, 214

_scratch = tempfile.TemporaryDirectory(prefix="trtfarm-stand-ins-")


@functools.cache
def compiled(source, *names):
    """A folder that holds the library under each of these names."""
    compiler = shutil.which("cc" if source.endswith(".c") else "c++") or missing("a compiler", "apt install g++")
    folder = Path(tempfile.mkdtemp(dir=_scratch.name))
    for name in names:
        command = [compiler, "-shared", "-fPIC", "-Wl,-Bsymbolic", f"-Wl,-soname,{name}", "-o", folder / name]
        subprocess.run([*command, SOURCES / source], check=True)
    return folder


def installed(requirement):
    """A folder that holds this one package, kept from run to run."""
    folder = user_cache_path("trtfarm") / f"{requirement.replace('==', '-')}-{sys.implementation.cache_tag}"
    if not folder.exists():
        partial = folder.with_name(f"{folder.name}.{os.getpid()}")
        subprocess.run(
            [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "-t", partial, requirement], check=True
        )
        with suppress(OSError):  # Another process was quicker.
            partial.rename(folder)
    return folder


def tensorrt(release, cuda=12):
    """The environment of a process whose `tensorrt` is that release's bindings."""
    folder = installed(f"tensorrt-cu{cuda}-bindings=={release}")
    # All that NVIDIA's own `tensorrt` package holds. Installing that one would bring gigabytes of libraries.
    if not (module := folder / "tensorrt.py").exists():
        module.write_text("from tensorrt_bindings import *\nfrom tensorrt_bindings import __version__\n")
    names = [f"lib{name}.so.{release.split('.')[0]}" for name in ("nvinfer", "nvinfer_plugin", "nvonnxparser")]
    libraries = compiled("tensorrt.cpp", *names)
    return {"PYTHONPATH": str(folder), "LD_LIBRARY_PATH": str(libraries), "TRTFARM_TENSORRT": "datacenter"}


def cuda_python(version):
    """The environment of a process with that release of cuda-python's bindings, or with the installed one."""
    return {"PYTHONPATH": str(installed(f"cuda-bindings=={version}"))} if version else {}


@dataclass
class Device:
    """Locks are shared by the whole machine, so each device has a UUID of its own. A MIG instance has a `parent`."""

    name: str = "NVIDIA A10"
    arch: str = "sm86"
    parent: str | None = None
    status: int = HEALTHY
    id: uuid.UUID = field(default_factory=uuid.uuid4)

    @property
    def uuid(self):
        return f"{'MIG' if self.parent else 'GPU'}-{self.id}"


def host(folder, *devices, cuda="13.0"):
    """The environment of a process on a host with these devices. Writing the same folder again changes the host."""
    major, minor = map(int, cuda.split("."))
    lines = [f"{d.uuid} {d.parent or d.uuid} {d.arch[2:-1]} {d.arch[-1]} {d.status} {d.name}" for d in devices]
    (file := folder / "host").write_text("\n".join([str(1000 * major + 10 * minor), *lines, ""]))
    driver = compiled("driver.c", "libcuda.so.1", "libnvidia-ml.so.1")
    return {"LD_LIBRARY_PATH": str(driver), "STAND_IN_HOST": str(file)}


def together(*environments):
    """One environment, in which search paths are joined."""
    merged = {}
    for name, value in (pair for environment in environments for pair in environment.items()):
        merged[name] = f"{merged[name]}:{value}" if name in merged and name.endswith("PATH") else value
    return merged


def python(environment, code, *arguments):
    """Run a program, and give what it printed. A library is chosen as a process starts, so each needs its own."""
    outside = {name: value for name, value in os.environ.items() if name != "CUDA_VISIBLE_DEVICES"}
    command = [sys.executable, "-c", textwrap.dedent(code), *map(str, arguments)]
    done = subprocess.run(command, env=outside | environment, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout
