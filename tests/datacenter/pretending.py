"""Makes a real RTX worker behave as on a host that this one is not. It builds real engines, and runs none.

`environment` has each Python process of the worker call `pretend` as it starts.
"""

import json
import os
import platform
import sys
from pathlib import Path


def environment(folder, **pretence):
    """`machine` is the platform. `latency` is that of every engine, by architecture. `faulty` spoils importers."""
    (hook := folder / "pretending").mkdir(exist_ok=True)
    (hook / "sitecustomize.py").write_text(f"import runpy\nrunpy.run_path({__file__!r})['pretend']()\n")
    return {"PYTHONPATH": str(hook), "PRETENCE": json.dumps(pretence)}


def pretend():
    pretence = json.loads(os.environ["PRETENCE"])
    if "machine" in pretence:
        platform.machine = lambda: pretence["machine"]
    if "trtfarm.workers.process.helper" in sys.orig_argv and pretence.keys() - {"machine"}:
        _run_on_the_evaluator(pretence.get("latency", {}), pretence.get("faulty", ()))


def _run_on_the_evaluator(latency, faulty):
    """The network that was built last stands in for its engine."""
    from trtfarm.importer.evaluator import evaluate
    from trtfarm.importer.runtime import runner
    from trtfarm.importer.tensorrt import trt

    built, parsed = [], []
    gpu = next(
        line.split(maxsplit=5)
        for line in Path(os.environ["STAND_IN_HOST"]).read_text().splitlines()
        if line.startswith(os.environ["CUDA_VISIBLE_DEVICES"])
    )
    parser = trt.OnnxParser

    class Runner:
        def __init__(self, *_):
            self.gpu, self.network = gpu[5], built[-1]
            self.is_faulty = ("nvidia" if self.network in parsed else "builtin") in faulty

        def __enter__(self):
            return self

        def __exit__(self, *_):
            pass

        def run(self, feeds, profile=0):
            outputs = evaluate(self.network, feeds)
            return {name: value[..., ::-1] for name, value in outputs.items()} if self.is_faulty else outputs

        def latency_ms(self):
            return latency.get(f"sm{gpu[2]}{gpu[3]}", 1.0)

    runner.Runner = Runner
    trt.Runtime.get_engine_validity = lambda *_: (trt.EngineValidity.VALID, 0)
    trt.OnnxParser = lambda network, logger: parsed.append(network) or parser(network, logger)

    def noting(build):
        return lambda self, network, *rest: built.append(network) or build(self, network, *rest)

    for name in ("build_serialized_network", "build_serialized_network_to_stream"):
        setattr(trt.Builder, name, noting(getattr(trt.Builder, name)))
