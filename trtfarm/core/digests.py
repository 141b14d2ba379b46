"""Content addresses."""

import json
from pathlib import Path

from blake3 import blake3

PATTERN = r"^blake3:[0-9a-f]{64}$"
_BLOCK = 1 << 20


def of_hasher(hasher: blake3) -> str:
    return f"blake3:{hasher.hexdigest()}"


def of_bytes(data: bytes) -> str:
    return of_hasher(blake3(data))


def of_json(value: object) -> str:
    return of_bytes(json.dumps(value, sort_keys=True).encode())


def of_file(path: Path) -> str:
    """Read, not mapped: a mapped file counts towards the memory of the process."""
    hasher = blake3()
    with path.open("rb", buffering=0) as file:
        while block := file.read(_BLOCK):
            hasher.update(block)
    return of_hasher(hasher)
