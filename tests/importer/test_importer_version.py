"""The networks of a fixed set of models change only with IMPORTER_VERSION. Run this module to record them."""

import json
import sys
from contextlib import suppress
from pathlib import Path

import numpy as np

from tests.importer import harness
from trtfarm.core import digests
from trtfarm.importer import IMPORTER_VERSION
from trtfarm.importer.evaluator.graph import Graph

HERE = Path(__file__).parent
RECORD = HERE / "networks.json"
UNSHAPING = {"name", "metadata"}


def plain(value):
    """Floats are rounded, since the last digits of a folded constant depend on the processor."""
    if hasattr(value, "numpy"):
        value = value.numpy()
    if isinstance(value, np.ndarray | float):
        array = np.asarray(value)
        return [f"{float(number):.4g}" for number in array.ravel()] if array.dtype.kind != "i" else array.tolist()
    return None if "object at 0x" in repr(value) else str(value)


def settings(layer):
    for name in sorted(set(dir(type(layer))) - UNSHAPING):
        if isinstance(getattr(type(layer), name), property):
            with suppress(ValueError, RuntimeError):  # A setting that an input replaces cannot be read.
                yield name, plain(getattr(layer, name))


def fingerprint(model, precision=None):
    imported = harness.convert(model, precision=precision)
    if not imported.ok:
        return None
    numbers, layers = {}, []
    for node in Graph(imported.network).nodes:
        wiring = [numbers.setdefault(name, len(numbers)) for name in (*node.inputs, *node.outputs)]
        layers.append([wiring, dict(settings(node.layer))])
    return digests.of_json(layers)[-16:]


def fingerprints():
    return {
        f"{path.relative_to(HERE)} {precision or 'as typed'}": fingerprint(path, precision)
        for path in sorted(HERE.glob("cases/**/*.onnxtxt"))
        for precision in (None, "fp16")
    }


def changed(recorded, now):
    """A model that was refused has no engine that could be outdated."""
    return [key for key, found in recorded["networks"].items() if found and now.get(key) != found]


def test_networks_change_only_with_the_version():
    recorded = json.loads(RECORD.read_text())
    assert recorded["importer_version"] == IMPORTER_VERSION, f"run python -m {__name__}"
    assert not changed(recorded, fingerprints()), f"raise IMPORTER_VERSION, and run python -m {__name__}"


def test_a_fingerprint_tells_weights_settings_and_wiring_apart():
    def of(weight=2, alpha=0.1, order="w, h"):
        nodes = f"h = LeakyRelu<alpha={alpha}>(x)  y = Sub({order})"
        return fingerprint(f"g (float[2] x) => (float[2] y) <float[2] w = {{1, {weight}}}> {{ {nodes} }}")

    assert of() == of()
    assert len({of(), of(weight=3), of(alpha=0.2), of(order="h, w")}) == 4


if __name__ == "__main__":
    before, found = json.loads(RECORD.read_text()), fingerprints()
    if before["importer_version"] == IMPORTER_VERSION and (differing := changed(before, found)):
        sys.exit(f"Raise IMPORTER_VERSION first. These have other networks: {', '.join(differing)}")
    RECORD.write_text(json.dumps({"importer_version": IMPORTER_VERSION, "networks": found}, indent=1) + "\n")
