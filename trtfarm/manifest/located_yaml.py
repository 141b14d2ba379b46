"""A YAML or JSON file whose faults are gathered, each with its line and column.

Every scalar stays the text that was typed, so a model named `no`, `1.10` or `007` keeps its name.
"""

import re
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from ruamel.yaml import YAML
from ruamel.yaml.composer import MaxDepthExceededError
from ruamel.yaml.error import MarkedYAMLError, YAMLWarning
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode
from ruamel.yaml.reader import ReaderError

from trtfarm.core.errors import InputError
from trtfarm.core.text import unknown_key

__all__ = ["Document", "Entry", "Node"]

MAX_BYTES = 8 << 20
MAX_VALUES = 1_000_000  # with aliases expanded
_MAX_DEPTH = 20
_SYNTAX_HINTS = {
    r"(^|[\s\[{,])\*[^\w\s]": "put quotes around a value that starts with *",
    r"^ *\t|:\t": "indent with spaces, not tabs",
    r'"[^"]*\\': "in double quotes, write / for each backslash",
    "\xa0": "this line holds a no-break space",
    r"(^|\s)(//|/\*\s)": "a comment starts with #",
    "^```": "remove the Markdown fence around it",
    r"^\s*(- )?[\w-]+:\S": "put a space after the colon",
}


class Entry(NamedTuple):
    place: Node | None
    value: object


class Document:
    def __init__(self, file: Path) -> None:
        self.file = file
        self.problems: dict[tuple[int, int, str], None] = {}
        self._values = 0
        self.root = _compose(file)

    def complain(self, node: Node | None, message: str) -> None:
        mark = node and node.start_mark
        self.problems[(mark.line + 1, mark.column + 1, message) if mark else (0, 0, message)] = None

    def raise_problems(self) -> None:
        if self.problems:
            found = sorted(self.problems)
            raise InputError("\n".join(f"{self.file}:{y}:{x}: {text}" if y else text for y, x, text in found))

    @staticmethod
    def is_list(node: Node) -> bool:
        return isinstance(node, SequenceNode)

    @staticmethod
    def is_text(node: Node) -> bool:
        return isinstance(node, ScalarNode) and not _is_null(node)

    def items(self, node: Node) -> list[Node]:
        if isinstance(node, SequenceNode):
            return [item for item in node.value if not _is_null(item)]
        if not _is_null(node):
            self.complain(node, "expected a list, with `- ` before each item")
        return []

    def sections(self, node: Node, keys: Sequence[str]) -> dict[str, Node]:
        """Like `entries`, with the values left as nodes."""
        return {key: value for key, (_, value) in self._known(node, keys, {}).items()}

    def entries(self, node: Node, keys: Sequence[str], aliases: Mapping[str, str]) -> dict[str, Entry]:
        """A mapping under its proper keys, however they were cased or hyphenated."""
        known = self._known(node, keys, aliases)
        return {key: Entry(place, self._plain(value, 0)) for key, (place, value) in known.items()}

    def _known(self, node: Node, keys: Sequence[str], aliases: Mapping[str, str]) -> dict[str, tuple[Node, Node]]:
        spellings = {key.replace("_", ""): key for key in keys} | dict(aliases)
        known = {}
        for spelling, (place, value) in self._pairs(node, 0, fold=True).items():
            if spelling in spellings:
                known[spellings[spelling]] = (place, value)
            elif not str(place.value).startswith("x-"):  # As in Compose, x- keys are there to hold anchors.
                reason = "put a plain space after the colon" if ":" in spelling else unknown_key(str(place.value), keys)
                self.complain(place, f"{place.value!r}: {reason}")
        return known

    def _pairs(self, node: Node, depth: int, *, fold: bool) -> dict[str, tuple[Node, Node]]:
        self._count(node, depth)
        if not isinstance(node, MappingNode):
            if not _is_null(node):
                odd = " (this is a no-break space)" * (isinstance(node, ScalarNode) and "\xa0" in node.value)
                self.complain(node, f"expected keys and values, as `key: value` with a space after the colon{odd}")
            return {}
        merged: dict[str, tuple[Node, Node]] = {}
        own: dict[str, tuple[Node, Node]] = {}
        for place, value in node.value:
            if not isinstance(place, ScalarNode):
                self.complain(place, "a key must be plain text")
            elif place.value == "<<":
                for source in value.value if isinstance(value, SequenceNode) else [value]:
                    merged = self._pairs(source, depth + 1, fold=fold) | merged
            elif (key := re.sub(r"[-_ ]", "", place.value.lower()) if fold else place.value) in own:
                self.complain(place, f"{place.value!r} is given twice, first on line {own[key][0].start_mark.line + 1}")
            else:
                own[key] = (place, value)
        return merged | own

    def _plain(self, node: Node, depth: int) -> object:
        self._count(node, depth)
        if isinstance(node, SequenceNode):
            return [self._plain(item, depth + 1) for item in node.value]
        if isinstance(node, MappingNode):
            pairs = self._pairs(node, depth, fold=False)
            return {key: self._plain(value, depth + 1) for key, (_, value) in pairs.items()}
        # JSON escapes a character beyond U+FFFF as two halves, which a YAML reader leaves apart.
        return None if _is_null(node) else node.value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")

    def _count(self, node: Node, depth: int) -> None:
        self._values += 1
        if self._values > MAX_VALUES or depth > _MAX_DEPTH:
            self.complain(node, f"the limits are {MAX_VALUES:,} values and {_MAX_DEPTH} levels, with aliases expanded")
            self.raise_problems()


def _is_null(node: Node) -> bool:
    return str(node.tag) == "tag:yaml.org,2002:null"


def _compose(file: Path) -> Node:
    try:
        with file.open("rb") as stream:
            content = stream.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot read {file}: {error.strerror}") from error
    if len(content) > MAX_BYTES:
        raise InputError(f"{file} is larger than {MAX_BYTES >> 20} MiB: split it, or use globs")
    reader = YAML(typ="safe", pure=True)
    reader.max_depth = _MAX_DEPTH
    try:
        with warnings.catch_warnings(action="ignore", category=YAMLWarning):
            roots: list[Node] = [root for root in reader.compose_all(content) if not _is_null(root)]
    except ReaderError as error:
        raise InputError(f"{file} is not UTF-8 text (at byte {error.position}): save it as UTF-8") from error
    except MaxDepthExceededError as error:
        raise InputError(f"{file} is nested too deeply: the limit is {_MAX_DEPTH} levels") from error
    except MarkedYAMLError as error:
        raise InputError(_syntax_error(file, content, error)) from error
    if not roots:
        raise InputError(f"{file} is empty")
    if len(roots) > 1:
        raise InputError(f"{file}:{roots[1].start_mark.line + 1}:1: a second YAML document starts here: join the two")
    return roots[0]


def _syntax_error(file: Path, content: bytes, error: MarkedYAMLError) -> str:
    mark = error.problem_mark or error.context_mark
    lines = content.decode(errors="replace").splitlines()[max(mark.line - 1, 0) : mark.line + 1]
    hints = (hint for line in lines[::-1] for pattern, hint in _SYNTAX_HINTS.items() if re.search(pattern, line[:500]))
    hint = next(hints, "check the indentation, quotes and commas here and just above")
    return f"{file}:{mark.line + 1}:{mark.column + 1}: {error.problem}: {hint}"
