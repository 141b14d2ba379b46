"""Labels, which tie a revision to a commit or a training run. Each is the text KEY=VALUE."""

import re
from collections.abc import Iterable, Mapping

from trtfarm.core.errors import InputError

MAX_LABELS = 64
_MAX_VALUE = 500

Labels = dict[str, list[str]]  # A key keeps every value that it was given.


def parse_labels(value: object) -> tuple[str, ...]:
    """From KEY=VALUE, a list of those, or a mapping."""
    found = sorted(set(map(_checked, _flat(value))))
    if len(found) > MAX_LABELS:
        raise InputError(f"give at most {MAX_LABELS} labels at once, not {len(found)}")
    return tuple(found)


def by_key(labels: Iterable[str]) -> Labels:
    found: Labels = {}
    for label in labels:
        key, _, value = label.partition("=")
        found.setdefault(key, []).append(value)
    return found


def spelled(labels: Labels) -> list[str]:
    return [f"{key}={value}" for key, values in labels.items() for value in values]


def _flat(value: object) -> list[str]:
    if isinstance(value, Mapping):
        return [f"{key}={one}" for key, values in value.items() for one in _flat("" if values is None else values)]
    return [one for item in value for one in _flat(item)] if isinstance(value, list | tuple) else [str(value)]


def _checked(label: str) -> str:
    key, _, value = (part.strip() for part in label.partition("="))
    if not re.fullmatch(r"[\w./-]{1,100}", key) or not value:
        raise InputError(f"{label[:100]!r} is not KEY=VALUE, such as commit=4f2a9c1, with no space in the key")
    if len(value) > _MAX_VALUE or not value.isprintable():
        raise InputError(f"the value of {key} must be one line of at most {_MAX_VALUE} characters")
    return f"{key}={value}"
