"""How an option is declared. Its flag, manifest key, JSON schema and row in the manual all follow from that."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from trtfarm.core import quantities


@dataclass(frozen=True)
class Value:
    """A kind of value: how help shows it, and what reads it as users type it. A switch has no `metavar`."""

    metavar: str | None
    read: Callable[[object], object]
    repeatable: bool = False


@dataclass(frozen=True)
class Option:
    value: Value
    help: str
    in_key: bool = True  # False where it decides whether an engine is accepted, and never what is in it.
    negatable: bool = False  # A switch that also has a --no- flag.


def option(default: object, value: Value, help: str, *, in_key: bool = True, negatable: bool = False) -> Any:
    return field(default=default, metadata={Option: Option(value, help, in_key, negatable)})


def choice(*choices: str, **aliases: str) -> Value:
    spellings = {name.replace("_", ""): name for name in choices} | aliases
    return Value("|".join(choices), lambda value: quantities.parse_choice(value, spellings))


def level(highest: int) -> Value:
    return Value(f"0-{highest}", lambda value: quantities.parse_level(value, highest))


def texts(metavar: str) -> Value:
    return Value(metavar, quantities.parse_texts, repeatable=True)


SWITCH = Value(None, quantities.parse_switch)
NUMBER = Value("X", quantities.parse_number)
SIZE = Value("SIZE", quantities.parse_size)
TIME = Value("TIME", quantities.parse_duration)
# Its path or, once the farm has stored it with the recipe, its digest.
FILE = Value("FILE", lambda value: quantities.parse_text(os.fspath(value) if isinstance(value, os.PathLike) else value))
