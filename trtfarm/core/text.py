"""Text for people to read, in a terminal or on a page."""

import difflib
import re
from collections.abc import Iterable

_ACTIVE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def inert(text: str, *, lines: bool = False) -> str:
    """Spell out each character that a terminal would act on. With `lines`, line ends and tabs stay."""
    kept = "\n\t" if lines else ""
    return _ACTIVE.sub(lambda match: match[0] if match[0] in kept else ascii(match[0])[1:-1], text)


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def unknown_key(key: str, known: Iterable[str]) -> str:
    keys = sorted(known)
    close = difflib.get_close_matches(key.lower(), keys, n=1)
    return f"unknown key; did you mean {close[0]}?" if close else f"unknown key; the keys are {', '.join(keys)}"
