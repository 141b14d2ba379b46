"""Files that a private worker and its submitter hand each other, to spare copying them out of the database.

The database still gets every one of them, and serves wherever these fall short.
"""

import os
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from trtfarm.core import digests
from trtfarm.core.errors import FarmError

SETTLED_SECONDS = 5  # Longer than a tick of any file system's clock.


class Stamp(NamedTuple):
    """A write changes it, even one that is undone, unless it falls within the same tick as the write before."""

    path: Path
    inode: int
    bytes: int
    changed_ns: int

    @classmethod
    def of(cls, path: Path) -> "Stamp":
        with path.open("rb") as file:  # NFS asks its server afresh only when a file is opened.
            status = os.fstat(file.fileno())
        return cls(path, status.st_ino, status.st_size, status.st_ctime_ns)


@dataclass(frozen=True)
class Original:
    """A model where its user keeps it, with the digest that each of its files had when it was stored."""

    main: Path
    files: Mapping[Path, str]

    def stamps(self) -> list[Stamp] | None:
        """None where the files cannot stand in for a copy."""
        with suppress(OSError):
            # ONNX and ONNX Runtime refuse external data that is behind a link.
            if all(path.stat().st_nlink == 1 and path.resolve() == path for path in self.files):
                return [Stamp.of(path) for path in self.files]
        return None


@dataclass
class LocalFiles:
    """Originals and engines are by digest."""

    wants_engines: bool
    originals: dict[str, Original] = field(default_factory=dict)
    engines: dict[str, Path] = field(default_factory=dict)
    _digests: dict[Stamp, str] = field(default_factory=dict)

    def digest(self, path: Path, read: Callable[[Path], str] = digests.of_file) -> str:
        """A file that has settled is read once, by `read`. Any other is hashed each time."""
        stamp = Stamp.of(path.resolve())
        if stamp not in self._digests and stamp.changed_ns < time.time_ns() - SETTLED_SECONDS * 10**9:
            digest = read(path)
            if Stamp.of(path.resolve()) == stamp:
                self._digests[stamp] = digest
        return self._digests.get(stamp) or digests.of_file(path)

    def model(self, digest: str) -> AbstractContextManager[Path] | None:
        """The user's own file, if it is there. Where it did not hold the model throughout, the block's end raises."""
        original = self.originals.get(digest)
        return self._watched(digest, original, before) if original and (before := original.stamps()) else None

    def keep_engine(self, digest: str, file: Path, folder: Path) -> None:
        if self.wants_engines:
            self.engines[digest] = file.rename(Path(tempfile.mkdtemp(prefix="engine-", dir=folder), file.name))

    @contextmanager
    def _watched(self, digest: str, original: Original, before: object) -> Iterator[Path]:
        yield original.main
        with suppress(OSError):
            is_as_stored = all(self.digest(path) == stored for path, stored in original.files.items())
            if is_as_stored and original.stamps() == before:
                return
        self.originals.pop(digest, None)
        raise FarmError(f"{original.main} has changed since it was stored, so the stored copy must be built")
