"""Importing a whole model."""

import math
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import onnx

from trtfarm.core.diagnostics import ModelError
from trtfarm.importer.conversion import ImportResult
from trtfarm.importer.interface import DeclaredShapes, Profiles, Shapes
from trtfarm.importer.passes.io_types import TYPES as IO_TYPES
from trtfarm.importer.planning.plan import Goal, Plan
from trtfarm.importer.precision import QUANTIZED_TYPES, TYPES
from trtfarm.importer.source import Source
from trtfarm.importer.tensor.network import Network
from trtfarm.importer.tensorrt import trt

__all__ = ["ImportResult", "import_model"]


def import_model(
    model: str | os.PathLike[str] | onnx.ModelProto,
    network: Any,
    precision: str | None = None,
    *,
    keep_fp32: Sequence[str] = (),
    shapes: Shapes | Callable[[DeclaredShapes], Shapes] | None = None,
    profiles: Profiles | Callable[[DeclaredShapes], Profiles] = (),
    calibration_data: str | os.PathLike[str] | None = None,
    calibration_cache: str | os.PathLike[str] | None = None,
    max_error: float | None = None,
    io_types: Mapping[str, str] | None = None,
    plan: bytes | None = None,
    progress: Callable[[str], None] = lambda step: None,
) -> ImportResult:
    """Fill an empty, strongly typed `INetworkDefinition`. What is wrong with a model is reported, never raised.

    `precision` is "fp32", "fp16", "bf16", "int8" or "fp8", and `keep_fp32` holds the nodes that it spares: globs of
    their names, `op:TYPE` or `auto`. The last two precisions need `calibration_data`, an .npz file or a folder of
    them, or TensorRT's `calibration_cache`. More nodes are spared until the error is at most `max_error`, while
    `progress` hears of each step. An earlier result's `plan`, for the same model and options, skips all of that.

    `io_types` gives inputs and outputs other types, as in `{"image": "uint8", "*": "fp16"}`.

    `shapes` fixes dynamic dimensions of inputs, with -1 for those that stay dynamic. It may be a function of
    the shapes that the model declares, and so may `profiles`, which gives each input's min, opt and max shapes
    in each optimization profile that the engine will have.
    """
    if precision not in TYPES:
        raise ValueError(f"precision must be fp32, fp16, bf16, int8 or fp8, not {precision!r}")
    if max_error is not None and not 0 < max_error < math.inf:
        raise ValueError(f"max_error must be a number above zero, not {max_error!r}")
    if calibration_cache is not None and precision not in QUANTIZED_TYPES:
        raise ValueError("calibration_cache needs the precision int8 or fp8")
    if not set((io_types or {}).values()) <= IO_TYPES.keys():
        raise ValueError(f"each of io_types must be one of {', '.join(IO_TYPES)}")
    strongly_typed = network.get_flag(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED)
    if network.num_layers or network.num_inputs or not strongly_typed:
        raise ValueError("the network must be empty and strongly typed")
    patterns = [keep_fp32] if isinstance(keep_fp32, str) else keep_fp32
    data, cache = (None if path is None else Path(path) for path in (calibration_data, calibration_cache))
    goal = Goal(data, cache, max_error, auto="auto" in patterns)
    named = [pattern for pattern in patterns if pattern != "auto"]
    source = Source(
        model, precision, named, shapes, profiles, is_planned=goal != Goal() or precision in QUANTIZED_TYPES
    )
    try:
        if not source.is_planned:
            return source.convert(network, Plan(), io_types)
        if plan is None:
            # ONNX Runtime loads slowly, and few imports need it.
            from trtfarm.importer.planning.planner import Planner, refusal

            if refused := refusal(source, network):
                return refused
            plan = Planner(source, goal, network, progress).plan().to_bytes()
        result = source.convert(network, Plan.from_bytes(plan), io_types)
    except ModelError as error:
        return ImportResult(Network(network), [error.diagnostic])
    result.plan = plan
    return result
