"""Files that a private worker and its submitter hand each other, to spare copying them out of the database.

The database still gets every one of them, and serves wherever these fall short.
"""

import tempfile
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from trtfarm.core import digests
from trtfarm.core.errors import FarmError


@dataclass(frozen=True)
class Original:
    """A model where its user keeps it, with the digest that each of its files had when it was stored."""

    main: Path
    files: Mapping[Path, str]

    def stamps(self) -> list[tuple[int, int]] | None:
        """Any write changes these, even one that is undone. None where the files cannot stand in for a copy."""
        with suppress(OSError):
            stats = [path.stat() for path in self.files]
            # ONNX and ONNX Runtime refuse external data that is behind a link.
            if all(stat.st_nlink == 1 for stat in stats) and all(path.resolve() == path for path in self.files):
                return [(stat.st_ino, stat.st_ctime_ns) for stat in stats]
        return None

    def is_as_stored(self) -> bool:
        return all(digests.of_file(path) == digest for path, digest in self.files.items())


@dataclass
class LocalFiles:
    """Both mappings are by digest."""

    wants_engines: bool
    originals: dict[str, Original] = field(default_factory=dict)
    engines: dict[str, Path] = field(default_factory=dict)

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
            if original.is_as_stored() and original.stamps() == before:
                return
        self.originals.pop(digest, None)
        raise FarmError(f"{original.main} has changed since it was stored, so the stored copy must be built")
