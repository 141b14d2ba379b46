"""The build flags, for every command that takes them. `BuildOptions` declares them, and reads their values."""

import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any

import typer

from trtfarm.options import OPTIONS, SHAPE_FLAGS
from trtfarm.options.declaring import FILE, SWITCH, Option, Value, texts


def _flag(name: str, option: Option) -> Any:
    flag, value = name.replace("_", "-"), option.value
    if value.metavar is None:
        spelling = f"--{flag}/--no-{flag}" if option.negatable else f"--{flag}"
        return Annotated[bool | None, typer.Option(spelling, help=option.help, show_default=False)]
    shown = typer.Option(f"--{flag}", metavar=value.metavar, help=option.help + " Repeatable." * value.repeatable)
    return Annotated[list[str] | None, shown] if value.repeatable else Annotated[str | None, shown]


_FLAGS = {
    "manifest": Option(FILE, "A YAML or JSON list of models, with options for each."),
    "name": Option(Value("NAME", str), "The name of a single model. Default: its file's stem."),
    **{name: Option(texts("S"), text) for name, text in SHAPE_FLAGS.items()},
    # Each command has its own --plugin: a path where it builds, and a name where it submits.
    **{name: option for name, option in OPTIONS.items() if name != "plugins"},
    "label": Option(texts("KEY=VALUE"), "Tie the revision to a commit or a training run."),
    "triton": Option(Value("JSON", str), "For config.pbtxt: max_batch_size, dynamic_batching, instance_group."),
    "force": Option(SWITCH, "Build even if the engine is stored."),
}


def with_build_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer the flags in place of a command's `**build`."""
    signature = inspect.signature(command)
    own = [parameter for parameter in signature.parameters.values() if parameter.kind is not parameter.VAR_KEYWORD]
    added = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=_flag(name, option))
        for name, option in _FLAGS.items()
    ]

    @functools.wraps(command)
    def wrapper(**arguments: Any) -> None:
        command(**arguments)

    wrapper.__signature__ = signature.replace(parameters=[*own, *added])  # type: ignore[attr-defined]
    wrapper.__annotations__ = {parameter.name: parameter.annotation for parameter in (*own, *added)}
    return wrapper
