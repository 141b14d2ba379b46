"""The models that benchmarks convert."""

import json
import os
import sys
from pathlib import Path

import numpy as np

from benchmarks.measure import command
from tests.farms import write_model
from tests.models.catalog import MODELS
from tests.models.fetch import fetch
from trtfarm.workers.process.child import DEFAULT_ENVIRONMENT, ENVIRONMENT

# Each model's path, with the smallest, usual and largest shape of each dynamic input.
Workload = dict[str, dict[str, tuple[tuple[int, ...], ...]]]

REAL = ("minilm", "resnet50", "whisper-encoder", "vit", "distilbert", "distilgpt2")


def real(*names: str) -> Workload:
    for name in names:
        fetch(MODELS[name])
    return {str(MODELS[name].path): MODELS[name].shapes for name in names}


def small(folder: Path, count: int) -> Workload:
    """Classifiers of one convolution and one dense layer, no two alike in weights or width."""
    workload: Workload = {}
    for seed in range(count):
        rng, width = np.random.default_rng(seed), 8 + seed
        graph = """g (float[1,3,32,32] x) => (float[1,10] y) {
            c = Conv(x, w) r = Relu(c) p = GlobalAveragePool(r) f = Flatten(p) d = MatMul(f, v) y = Softmax(d) }"""
        weights = {"w": rng.standard_normal((width, 3, 3, 3), "f"), "v": rng.standard_normal((width, 10), "f")}
        workload[str(write_model(folder / f"small{seed}.onnx", graph, **weights))] = {}
    return workload


def build_bare(importer: str, workload: Workload, folder: Path) -> dict[str, float]:
    listing = folder / "workload.json"
    listing.write_text(json.dumps(workload))
    env = DEFAULT_ENVIRONMENT | os.environ | ENVIRONMENT if importer == "worker" else None
    output = command([sys.executable, "-P", Path(__file__).with_name("bare.py"), importer, listing, folder], env)
    return dict(json.loads(output.splitlines()[-1]))
