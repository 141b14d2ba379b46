"""The build flags, declared once for every command that takes them. `BuildOptions` is what reads their values."""

import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any

import typer


def _value(metavar: str, text: str, *names: str) -> Any:
    return Annotated[str | None, typer.Option(*names, metavar=metavar, help=text)]


def _values(metavar: str, text: str, *names: str) -> Any:
    return Annotated[list[str] | None, typer.Option(*names, metavar=metavar, help=text)]


def _switch(name: str, text: str) -> Any:
    return Annotated[bool | None, typer.Option(name, help=text, show_default=False)]


_FLAGS = {
    "manifest": _value("FILE", "A YAML or JSON list of models, with options for each."),
    "name": _value("NAME", "The name of a single model. Default: its file's stem.", "--name"),
    "precision": _value("fp32|fp16|bf16", "Default: as the model is typed."),
    "keep_fp32": _values("NODE_GLOB", "Spare these nodes from a lower precision. Repeatable."),
    "shapes": _values("S", "Fixed input shapes, as in trtexec: a:1x3x8x8,b:1x8 or *:1x128."),
    "min_shapes": _values("S", "The smallest input shapes. Repeat all three flags for more profiles."),
    "opt_shapes": _values("S", "The input shapes to optimize for."),
    "max_shapes": _values("S", "The largest input shapes."),
    "importer": _value("auto|builtin|nvidia", "Default: auto, which tries NVIDIA's parser where ours has a gap."),
    "verify": _switch("--verify/--no-verify", "Compare results with ONNX Runtime's. Default: off."),
    "verify_inputs": _value("FILE", "Verify on the inputs in this .npz, not on seeded noise."),
    "verify_outputs": _value("FILE", "Expect the outputs in this .npz."),
    "verify_rtol": _value("X", "Relative tolerance. Default: what suits the precision."),
    "verify_atol": _value("X", "Absolute tolerance. Default: what suits the precision."),
    "workspace": _value("SIZE", "The most scratch memory that the engine may use, such as 4GiB."),
    "optimization_level": _value("0-5", "How hard the builder searches."),
    "tf32": _switch("--tf32/--no-tf32", "Allow TF32 arithmetic. Default: on."),
    "version_compatible": _switch("--version-compatible", "Let later TensorRT releases load the engine."),
    "hardware_compatibility": _value("LEVEL", "ampere_plus or same_compute_capability."),
    "timeout": _value("TIME", "Fail a build that takes longer, such as 30m."),
    "force": _switch("--force", "Build even if the engine is stored."),
}


def with_build_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer the flags in place of a command's `**build`."""
    signature = inspect.signature(command)
    own = [parameter for parameter in signature.parameters.values() if parameter.kind is not parameter.VAR_KEYWORD]
    added = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
        for name, annotation in _FLAGS.items()
    ]

    @functools.wraps(command)
    def wrapper(**arguments: Any) -> None:
        command(**arguments)

    wrapper.__signature__ = signature.replace(parameters=[*own, *added])  # type: ignore[attr-defined]
    wrapper.__annotations__ = {parameter.name: parameter.annotation for parameter in (*own, *added)}
    return wrapper
