"""Samples as users keep them: an .npz file, or a folder with one for each batch."""

import shutil
import zipfile
from pathlib import Path

LARGEST_BYTES = 8 << 30


def in_folder(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if path.suffix.lower() == ".npz" and not path.name.startswith("."))


def fault(path: Path) -> str | None:
    """What can be told to be wrong without reading them."""
    try:
        files = in_folder(path) if path.is_dir() else [path]
        size = sum(file.stat().st_size for file in files)
    except OSError as error:
        return f"cannot read {error.filename}: {error.strerror}"
    if size > LARGEST_BYTES:
        return f"{path} is larger than {LARGEST_BYTES >> 30} GiB: give fewer samples"
    return None if files else f"{path} holds no .npz file: save one there for each batch"


def pack(folder: Path, packed: Path) -> Path:
    """One zip file to store, whose bytes depend only on the names and contents of the folder's samples."""
    with zipfile.ZipFile(packed, "w") as archive:
        for path in in_folder(folder):
            with path.open("rb") as file, archive.open(zipfile.ZipInfo(path.name), "w", force_zip64=True) as member:
                shutil.copyfileobj(file, member)
    return packed
