"""Stored files: the models that are sent, and the engines that come back."""

from typing import Annotated

from pydantic import Base64Bytes, Field

from trtfarm.api.base import Request, Result, Verb, route
from trtfarm.api.fields import Digest
from trtfarm.core.roles import Role

MAX_DIGESTS = 1000
MAX_SMALL_BYTES = 1 << 20


class BlobQuery(Request):
    digests: list[Digest] = Field(max_length=MAX_DIGESTS)
    verify: bool = False


class MissingBlobs(Result):
    missing: list[str]


class SmallBlobs(Request):
    blobs: dict[Digest, Annotated[Base64Bytes, Field(max_length=MAX_SMALL_BYTES)]] = Field(max_length=MAX_DIGESTS)


@route("POST /blobs/missing", Role.SUBMIT)
class FindMissingBlobs(Verb[MissingBlobs]):
    """Which of these files must be sent. With `verify`, stored ones are read, and count only if they are sound."""

    body: BlobQuery


@route("POST /blobs", Role.SUBMIT, 204)
class UploadSmallBlobs(Verb[None]):
    """Store many files of up to 1 MiB each at once, in Base64 under their digests."""

    body: SmallBlobs
