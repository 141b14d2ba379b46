"""Importing a whole model."""

import os
from collections.abc import Callable, Sequence
from typing import Any

import onnx

from trtfarm.core.diagnostics import ModelError
from trtfarm.importer.conversion import ImportResult
from trtfarm.importer.interface import DeclaredShapes, Profiles, Shapes
from trtfarm.importer.precision import TYPES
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
) -> ImportResult:
    """Fill an empty, strongly typed `INetworkDefinition`. What is wrong with a model is reported, never raised.

    `precision` is "fp32", "fp16" or "bf16", and `keep_fp32` holds the nodes that it spares: globs, or `op:TYPE`.
    `shapes` fixes dynamic dimensions of inputs, with -1 for those that stay dynamic. It may be a function of
    the shapes that the model declares, and so may `profiles`, which gives each input's min, opt and max shapes
    in each optimization profile that the engine will have.
    """
    if precision not in TYPES:
        raise ValueError(f"precision must be fp32, fp16 or bf16, not {precision!r}")
    strongly_typed = network.get_flag(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED)
    if network.num_layers or network.num_inputs or not strongly_typed:
        raise ValueError("the network must be empty and strongly typed")
    patterns = [keep_fp32] if isinstance(keep_fp32, str) else keep_fp32
    try:
        return Source(model, precision, patterns, shapes, profiles).convert(network)
    except ModelError as error:
        return ImportResult(Network(network), [error.diagnostic])
