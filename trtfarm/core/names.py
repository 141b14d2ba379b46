"""Models' names, and the globs that select them."""

import unicodedata
from fnmatch import fnmatchcase


def normal(name: str) -> str:
    return unicodedata.normalize("NFC", name)


def matches(name: str, *patterns: str) -> bool:
    """A name may itself hold brackets, so it always matches its own spelling."""
    return any(name == pattern or fnmatchcase(name, pattern) for pattern in patterns)
