"""Whole models as Optimum exports them. It needs an older transformers, and so an environment of its own."""

import subprocess
import sys
import tempfile
from pathlib import Path

from tests.models.catalog import CACHE

PACKAGES = (
    "torch==2.8.0",
    "torchvision==0.23.0",
    "optimum-onnx==0.1.0",
    "transformers==4.57.6",
    "diffusers==0.35.2",
    "timm",
    "onnxruntime",
)


def fetch(name):
    """The model's path. Its folder appears only when it is complete."""
    path = CACHE / name / f"{name}.onnx"
    if not path.exists():
        python = _exporter()
        with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
            folder = Path(scratch, name)
            folder.mkdir()
            subprocess.run(
                [python, Path(__file__).with_name("optimum_export.py"), name, folder / path.name], check=True
            )
            folder.rename(path.parent)
    return path


def _exporter():
    home = CACHE / "optimum-exporter"
    python, installed = home / "bin" / "python", home / "installed.txt"
    if not installed.exists() or installed.read_text().split() != list(PACKAGES):
        subprocess.run([sys.executable, "-m", "venv", home], check=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", *PACKAGES], check=True)
        installed.write_text("\n".join(PACKAGES))
    return python
