"""Writing an engine to a file, whole or not at all."""

import os
import secrets
import stat
from contextlib import suppress
from pathlib import Path

from blake3 import blake3

from trtfarm.api.base import Backend
from trtfarm.api.engines import Engine
from trtfarm.core import digests
from trtfarm.core.errors import Damaged, FarmError


def save(backend: Backend, engine: Engine, path: Path, spare: Path | None = None) -> None:
    """A file that already holds this engine is left as it is. A `spare` copy is moved there, where it can be."""
    try:
        if path.is_file() and path.stat().st_size == engine.bytes and digests.of_file(path) == engine.digest:
            return
        if path.exists() and not path.is_file():
            raise FarmError(f"cannot write the engine to {path}, which is not a plain file")
        path.parent.mkdir(parents=True, exist_ok=True)
        if not (spare and _move(spare, path)):
            _write(backend, engine, path)
    except OSError as error:
        raise FarmError(f"cannot write {path}: {error.strerror}") from error


def _move(spare: Path, path: Path) -> bool:
    with suppress(OSError):
        # A moved file would not inherit a group, an ACL or a label that the folder hands down.
        if not (path.parent.stat().st_mode & stat.S_ISGID or os.listxattr(path.parent)):
            spare.replace(path)
            return True
    return False


def _write(backend: Backend, engine: Engine, path: Path) -> None:
    partial = path.with_name(f".trtfarm-{secrets.token_hex(6)}.partial")
    try:
        hasher = blake3()
        with partial.open("xb") as file:
            for data in backend.read_blob(engine.digest):
                hasher.update(data)
                file.write(data)
        if digests.of_hasher(hasher) != engine.digest:
            raise Damaged(f"the engine {engine.digest[:23]} arrived damaged. Submit its model again with --force")
        partial.replace(path)
    finally:
        with suppress(OSError):
            partial.unlink()
