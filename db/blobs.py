"""The blob store: bytes in chunks, streamed both ways and checked as they are read."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import NamedTuple

from blake3 import blake3
from sqlalchemy import Connection, Executable, Insert, bindparam, delete, select, update

from trtfarm.core import digests
from trtfarm.core.errors import Conflict, Damaged, NotFound
from trtfarm.db.database import Database
from trtfarm.db.schema.blobs import BlobState, blobs, chunks
from trtfarm.db.sql import now, pieces, upsert_replacing

CHUNK_BYTES = 4 << 20

_FIND = select(blobs.c.id, blobs.c.bytes).where(blobs.c.digest == bindparam("digest"))
_CHUNK = (
    select(chunks.c.checksum, chunks.c.data)
    .where(chunks.c.blob_id == bindparam("blob"), chunks.c.number == bindparam("number"))
    .execution_options(binary_results=True)
)


class Blob(NamedTuple):
    digest: str
    bytes: int


def missing(database: Database, wanted: Collection[str], *, verify: bool = False) -> list[str]:
    """Those of `wanted` that must be stored. The others are touched, so that `gc` leaves them for an hour.

    With `verify`, each is read through, and one that turns out to be damaged is missing too.
    """
    held: set[str] = set()
    for piece in pieces(sorted(set(wanted))):
        whole = select(blobs.c.id).where(blobs.c.digest.in_(piece), blobs.c.state == BlobState.COMPLETE)
        in_order = whole.order_by(blobs.c.digest).with_for_update(key_share=True)
        with database.write() as conn:
            touch = update(blobs).where(blobs.c.id.in_(in_order)).values(touched_at=now())
            held.update(conn.scalars(touch.returning(blobs.c.digest)))
    if verify:
        held = {digest for digest in held if is_sound(database, digest)}
    return [digest for digest in dict.fromkeys(wanted) if digest not in held]


def put(database: Database, data: Iterable[bytes], expected: str | None = None) -> Blob:
    """Store a stream. Each chunk is committed by itself, so that no heartbeat waits for a large file."""
    with database.write() as conn:
        blob_id = conn.execute(blobs.insert().values(state=BlobState.WRITING).returning(blobs.c.id)).scalar_one()
    hasher, size = blake3(), 0
    for number, chunk in enumerate(_rechunk(data)):
        hasher.update(chunk)
        size += len(chunk)
        row = _chunk_row(blob_id, number, chunk)
        with database.write() as conn:
            _still_writing(conn, blob_id)
            conn.execute(chunks.insert(), row)
    blob = Blob(digests.of_hasher(hasher), size)
    if expected not in (None, blob.digest):
        discard(database, blob_id)
        raise Conflict(f"the bytes that were sent as {expected} are {blob.digest}. Did the file change meanwhile?")
    if not _complete(database, blob_id, blob):
        discard(database, blob_id)
    return blob


def put_files(database: Database, files: Mapping[str, Path]) -> None:
    """Store files under their digests. Small ones share a transaction."""
    small: dict[str, bytes] = {}
    waiting = 0
    for digest, path in files.items():
        if path.stat().st_size > CHUNK_BYTES:
            put(database, _read_file(path), digest)
            continue
        small[digest] = path.read_bytes()
        waiting += len(small[digest])
        if waiting >= CHUNK_BYTES or len(small) >= 1000:
            put_small(database, small)
            small, waiting = {}, 0
    put_small(database, small)


def put_file(database: Database, path: Path, *, verify: bool = False) -> Blob:
    """Store a file, unless the farm has it."""
    blob = Blob(digests.of_file(path), path.stat().st_size)
    if (blob.bytes <= CHUNK_BYTES and not verify) or missing(database, [blob.digest], verify=verify):
        put_files(database, {blob.digest: path})
    return blob


def put_small(database: Database, contents: Mapping[str, bytes]) -> None:
    """Store blobs of at most one chunk each, in one transaction. Any that the farm has are written afresh."""
    if not contents:
        return
    for digest, data in contents.items():
        if digests.of_bytes(data) != digest or len(data) > CHUNK_BYTES:
            raise Conflict(f"the bytes that were sent as {digest} are not those. Did the file change meanwhile?")
    with database.write() as conn:
        write_small(conn, contents)


def write_small(conn: Connection, contents: Mapping[str, bytes]) -> None:
    """The same within the caller's transaction, for bytes that the caller has hashed itself."""
    rows = [{"digest": key, "bytes": len(contents[key]), "state": BlobState.COMPLETE} for key in sorted(contents)]
    insert = upsert_replacing(conn, blobs, ("digest",), "state", "touched_at")
    stored = conn.execute(_returning_ids(insert), rows).all()
    if new := [_chunk_row(blob_id, 0, contents[digest]) for blob_id, digest in stored if contents[digest]]:
        conn.execute(upsert_replacing(conn, chunks, ("blob_id", "number"), "data", "checksum"), new)


def read(database: Database, digest: str, start: int = 0, stop: int | None = None) -> Iterator[bytes]:
    """A blob's bytes from `start` up to `stop`. No chunk is given out before it has passed its check."""
    with database.read() as conn:
        blob = conn.execute(_FIND, {"digest": digest}).first()
    if blob is None:
        raise NotFound(f"the farm holds nothing with the digest {digest}")
    stop = blob.bytes if stop is None else min(stop, blob.bytes)
    for offset in range(start - start % CHUNK_BYTES, stop, CHUNK_BYTES):
        number = offset // CHUNK_BYTES
        checksum, data = _fetch_chunk(database, blob.id, number)
        if checksum != _checksum(number, data):
            raise _mark_damaged(database, digest, f"chunk {number} fails its checksum or is missing")
        yield data[max(start - offset, 0) : stop - offset]


def save(database: Database, digest: str, path: Path) -> None:
    with path.open("wb") as file:
        file.writelines(read(database, digest))


def is_sound(database: Database, digest: str) -> bool:
    """Read a whole blob and compare its digest. One that fails is marked, so that storing it again repairs it."""
    hasher = blake3()
    try:
        for data in read(database, digest):
            hasher.update(data)
    except Damaged:
        return False
    if digests.of_hasher(hasher) != digest:
        _mark_damaged(database, digest, "its digest differs")
        return False
    return True


def discard(database: Database, blob_id: int) -> None:
    """Delete a blob that has no digest, a few chunks at a time."""
    some = select(chunks.c.number).where(chunks.c.blob_id == blob_id).limit(16)
    while True:
        with database.write() as conn:
            if conn.execute(delete(chunks).where(chunks.c.blob_id == blob_id, chunks.c.number.in_(some))).rowcount < 16:
                conn.execute(delete(blobs).where(blobs.c.id == blob_id))
                return


def _complete(database: Database, blob_id: int, blob: Blob) -> bool:
    """Give a written blob its digest. False where the farm has that digest already, and this copy is left over."""
    with database.write() as conn:
        _still_writing(conn, blob_id)
        if conn.dialect.name == "postgresql":
            conn.exec_driver_sql("SELECT pg_advisory_xact_lock(hashtextextended(%s, 0))", (blob.digest,))
        touch = update(blobs).where(blobs.c.digest == blob.digest).values(touched_at=now())
        other = conn.execute(touch.returning(blobs.c.id, blobs.c.state)).first()
        if other is None:
            whole = {"digest": blob.digest, "bytes": blob.bytes, "state": BlobState.COMPLETE}
            conn.execute(update(blobs).where(blobs.c.id == blob_id).values(whole))
        elif other.state == BlobState.DAMAGED:
            conn.execute(delete(chunks).where(chunks.c.blob_id == other.id))
            conn.execute(update(chunks).where(chunks.c.blob_id == blob_id).values(blob_id=other.id))
            conn.execute(update(blobs).where(blobs.c.id == other.id).values(state=BlobState.COMPLETE, bytes=blob.bytes))
        return other is None


@cache
def _returning_ids(insert: Insert) -> Executable:
    return insert.returning(blobs.c.id, blobs.c.digest)


def _still_writing(conn: Connection, blob_id: int) -> None:
    touch = update(blobs).where(blobs.c.id == blob_id, blobs.c.state == BlobState.WRITING).values(touched_at=now())
    if not conn.execute(touch).rowcount:
        raise Conflict("storing a file stalled for so long that `gc` removed what had been written. Try again")


def _fetch_chunk(database: Database, blob_id: int, number: int) -> tuple[bytes, bytes]:
    with database.read() as conn:
        row = conn.execute(_CHUNK, {"blob": blob_id, "number": number}).first()
    return (row.checksum, row.data) if row and isinstance(row.data, bytes) else (b"", b"")


def _mark_damaged(database: Database, digest: str, reason: str) -> Damaged:
    with database.write() as conn:
        conn.execute(update(blobs).where(blobs.c.digest == digest).values(state=BlobState.DAMAGED))
    return Damaged(f"the stored file {digest[:23]} is damaged: {reason}. Submit its model again to repair it")


def _chunk_row(blob_id: int, number: int, data: bytes) -> dict[str, object]:
    return {"blob_id": blob_id, "number": number, "checksum": _checksum(number, data), "data": data}


def _checksum(number: int, data: bytes) -> bytes:
    return blake3(number.to_bytes(8, "little")).update(data).digest(16)


def _read_file(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        while data := file.read(CHUNK_BYTES):
            yield data


def _rechunk(data: Iterable[bytes]) -> Iterator[bytes]:
    buffer = bytearray()
    for piece in data:
        if not buffer and len(piece) == CHUNK_BYTES:
            yield piece
            continue
        buffer += piece
        while len(buffer) >= CHUNK_BYTES:
            yield bytes(buffer[:CHUNK_BYTES])
            del buffer[:CHUNK_BYTES]
    if buffer:
        yield bytes(buffer)
