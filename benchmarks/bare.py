"""The least that a script can do to build engines: `python bare.py IMPORTER LIST.json FOLDER`.

It prints what the last model took, once the libraries had loaded.
"""

import json
import sys
import time
from pathlib import Path

import tensorrt_rtx as trt


def main(importer: str, listing: str, folder: str) -> None:
    if importer == "builtin":
        from trtfarm.importer import import_model

    logger = trt.Logger(trt.Logger.ERROR)
    builder = trt.Builder(logger)
    for path, shapes in json.loads(Path(listing).read_text()).items():
        started = time.perf_counter()
        network = builder.create_network(1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED))
        if importer == "builtin":
            owner = import_model(path, network)
            assert owner.ok, owner.diagnostics
        else:
            owner = trt.OnnxParser(network, logger)
            assert owner.parse_from_file(path)
        config = builder.create_builder_config()
        if shapes:
            profile = builder.create_optimization_profile()
            for name, bounds in shapes.items():
                profile.set_shape(name, *bounds)
            config.add_optimization_profile(profile)
        plan = builder.build_serialized_network(network, config)
        seconds = time.perf_counter() - started
        size = Path(folder, Path(path).stem).with_suffix(".plan").write_bytes(plan)
        del plan, network, owner
    # Unlike `ru_maxrss`, this mark does not start from the parent's.
    (peak,) = (line.split()[1] for line in Path("/proc/self/status").read_text().splitlines() if "VmHWM" in line)
    print(json.dumps({"seconds": seconds, "memory": int(peak), "bytes": size}))


if __name__ == "__main__":
    main(*sys.argv[1:])
