"""Every public name, signature, flag, route and JSON field. The list may grow, and never shrink.

`make docs` adds what is new. Nothing takes a line away.
"""

import dataclasses
import enum
import inspect
import typing
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

import typer.main
from pydantic import BaseModel

from trtfarm.cli.app import app
from trtfarm.core.diagnostics import Code
from trtfarm.core.settings import Settings
from trtfarm.options import FLAGS
from trtfarm.server.app import create_app
from trtfarm.service import Service

LIST = Path(__file__).with_name("public_surface.txt")
MODULES = ("trtfarm.client", "trtfarm.importer", "trtfarm.importer.backend")


def signature(name, function):
    """A line for each parameter, so that one more with a default is growth. One more without is not."""
    parameters = [one for one in inspect.signature(function).parameters.values() if one.name not in ("self", "cls")]
    for place, one in enumerate(parameters):
        if one.kind in (one.VAR_POSITIONAL, one.VAR_KEYWORD):
            yield f"python {name}({'*' if one.kind is one.VAR_POSITIONAL else '**'})"
        else:
            default = "" if one.default is one.empty else f"={'...' if callable(one.default) else repr(one.default)}"
            yield f"python {name}({'' if one.kind is one.KEYWORD_ONLY else f'{place}: '}{one.name}{default})"
    needed = [one.name for one in parameters if one.default is one.empty and not one.kind.name.startswith("VAR")]
    yield f"python {name} requires {', '.join(needed) or 'nothing'}"


def fields(kind):
    """Those of each model that an annotation holds, at any depth."""
    for inner in typing.get_args(kind):
        yield from fields(inner)
    if isinstance(kind, type) and (issubclass(kind, BaseModel) or dataclasses.is_dataclass(kind)):
        hints = typing.get_type_hints(kind)
        for name in getattr(kind, "model_fields", None) or [field.name for field in dataclasses.fields(kind)]:
            if not name.startswith("_"):
                yield f"field {kind.__name__}.{name}"
                yield from fields(hints[name])


def python(name, value):
    yield f"python {name}"
    if inspect.isfunction(value) or inspect.ismethod(value):
        yield from signature(name, value)
        if name.startswith("trtfarm.client.Farm."):
            yield from fields(value.__annotations__.get("return"))
    elif isinstance(value, enum.EnumType):
        yield from (f"python {name}.{member.name} = {member.value}" for member in value)
    elif isinstance(value, type):
        ours = [base for base in value.__mro__ if base.__module__.startswith("trtfarm")]
        if issubclass(value, Exception):
            yield from (f"python {name} is a {base.__name__}" for base in value.__mro__[1:-3])
        if name.startswith("trtfarm.client"):
            yield from fields(value)
        for member in {member for base in ours for member in (*vars(base), *vars(base).get("__annotations__", ()))}:
            is_field = issubclass(value, BaseModel) and member in (*value.model_fields, "model_config")
            if not member.startswith("_") and not is_field:
                yield from python(f"{name}.{member}", getattr(value, member, None))


def commands(name, command):
    yield f"command {name}"
    for parameter in command.params:
        yield from (f"command {name} {flag}" for flag in (*parameter.opts, *parameter.secondary_opts) if flag[0] == "-")
    for own, inner in getattr(command, "commands", {}).items():
        yield from commands(f"{name} {own}", inner)


def routes(document):
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            route, parameters = f"route {method.upper()} {path}", operation.get("parameters", ())
            yield f"{route} is {operation['operationId']}"
            yield from (f"{route} takes {one['name']} in the {one['in']}" for one in parameters)
            needed = sorted(one["name"] for one in parameters if one["required"])
            yield f"{route} requires {', '.join(needed) or 'nothing'}"
            answers = {"body": operation.get("requestBody", {})} | operation["responses"]
            for part, content in answers.items():
                schema = content.get("content", {}).get("application/json", {}).get("schema", {})
                if part == "body" or part.startswith("2"):
                    yield f"{route} {part}: {schema.get('$ref', '/-').rpartition('/')[2]}"
    for name, schema in document["components"]["schemas"].items():
        yield from (f"field {name}.{field}" for field in schema.get("properties", ()))


def surface():
    found = {*commands("trtfarm", typer.main.get_command(app))}
    for module in map(import_module, MODULES):
        found.update(
            line for name in module.__all__ for line in python(f"{module.__name__}.{name}", getattr(module, name))
        )
    found.update(f"option {name}" for name in FLAGS)
    found.update(f"setting {name}" for name in Settings.model_fields)
    found.update(f"diagnostic {code}" for code in Code)
    with TemporaryDirectory() as home:
        service = Service(Settings(home=home))
        found.update(routes(create_app(service).openapi()))
        service.close()
    return found


def test_the_public_surface_is_the_one_that_is_listed():
    listed, found = set(LIST.read_text().splitlines()), surface()
    assert sorted(listed - found) == [], "programs may rely on these, so they must stay"
    assert sorted(found - listed) == [], "run `make docs`, if these are meant to be public for good"


if __name__ == "__main__":
    LIST.write_text("".join(f"{line}\n" for line in sorted({*LIST.read_text().splitlines(), *surface()})))
