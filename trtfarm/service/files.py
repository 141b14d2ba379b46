"""Stored files."""

from collections.abc import Iterable

from sqlalchemy import select

from trtfarm.api.files import FindMissingBlobs, MissingBlobs, UploadSmallBlobs
from trtfarm.core.errors import NotFound
from trtfarm.core.roles import Role
from trtfarm.db import blobs
from trtfarm.db.schema.blobs import blobs as stored
from trtfarm.service.base import Service, answers


@answers
def find_missing(farm: Service, asked: FindMissingBlobs) -> MissingBlobs:
    return MissingBlobs(missing=blobs.missing(farm.database, asked.body.digests, verify=asked.body.verify))


@answers
def upload_small(farm: Service, asked: UploadSmallBlobs) -> None:
    blobs.put_small(farm.database, asked.body.blobs)


def upload(farm: Service, digest: str, data: Iterable[bytes]) -> None:
    farm.caller.require(Role.SUBMIT)
    blobs.put(farm.database, data, digest)


def size(farm: Service, digest: str) -> int:
    with farm.database.read() as conn:
        found: int | None = conn.scalar(select(stored.c.bytes).where(stored.c.digest == digest))
    if found is None:
        raise NotFound(f"the farm holds nothing with the digest {digest}")
    return found
