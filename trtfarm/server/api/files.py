"""Engines, and the files of models. The server moves their bytes, and never looks inside."""

from collections.abc import AsyncIterator, Iterator
from typing import Annotated

import anyio.from_thread
import anyio.to_thread
from fastapi import Depends, Path, Query, Request, Response

from trtfarm.client.requests import EngineQuery
from trtfarm.client.results import Engine, Engines
from trtfarm.client.wire import BlobQuery, MissingBlobs, SmallBlobs
from trtfarm.core import digests
from trtfarm.db import blobs
from trtfarm.server import downloads
from trtfarm.server.access import READ, SUBMIT, Farm
from trtfarm.server.api.common import Cursor, Limit, Platform, Search, Toolchain, router

# Each upload holds a thread and a few chunks. More wait their turn, and take no thread from other requests.
_UPLOADS = anyio.CapacityLimiter(16)

engine_routes, blob_routes = router("engines"), router("files")

Digest = Annotated[str, Path(pattern=digests.PATTERN, description="`blake3:`, and the file's hash in hexadecimal.")]
EngineRef = Annotated[str, Query(max_length=1000, description="A model's name, or a job's id.")]


@engine_routes.get("/engines", dependencies=READ)
def list_engines(
    farm: Farm, name: Search = None, toolchain: Toolchain = None, limit: Limit = 100, cursor: Cursor = None
) -> Engines:
    """What each name serves, on every toolchain. `limit` counts names."""
    return farm.engines(EngineQuery(name=name, toolchain=toolchain, limit=limit, cursor=cursor))


@engine_routes.get("/engines/find", dependencies=READ)
def find_engine(
    farm: Farm,
    ref: EngineRef,
    toolchain: Toolchain = None,
    gpu_arch: Annotated[str | None, Query(max_length=200, description="Needed where there are several.")] = None,
    platform: Platform = None,
) -> Engine:
    """The one engine that `trtfarm fetch` would give."""
    return farm.find_engine(ref, toolchain=toolchain, gpu_arch=gpu_arch, platform=platform)


@engine_routes.head("/engines/download", dependencies=READ, include_in_schema=False)
@engine_routes.get("/engines/download", dependencies=READ, response_class=Response, responses=downloads.RESPONSES)
def download_engine(
    request: Request, farm: Farm, ref: EngineRef, engine: Annotated[Engine, Depends(find_engine)]
) -> Response:
    """The bytes of that engine. The ETag is its digest, and `Range` works."""
    return downloads.send(request, farm.database, engine.digest, ref)


@blob_routes.post("/blobs/missing", dependencies=SUBMIT)
def find_missing_blobs(farm: Farm, query: BlobQuery) -> MissingBlobs:
    """Which of these files must be sent. With `verify`, stored ones are read, and count only if they are sound."""
    return MissingBlobs(missing=farm.missing_blobs(query.digests, verify=query.verify))


@blob_routes.put(
    "/blobs/{digest}",
    dependencies=SUBMIT,
    status_code=204,
    openapi_extra={"requestBody": {"content": {downloads.OCTETS: {"schema": {"type": "string", "format": "binary"}}}}},
)
async def upload_blob(request: Request, farm: Farm, digest: Digest) -> None:
    """Store the body as a file. It is refused unless it has this digest."""
    await anyio.to_thread.run_sync(blobs.put, farm.database, _blocking(request.stream()), digest, limiter=_UPLOADS)


@blob_routes.post("/blobs", dependencies=SUBMIT, status_code=204)
def upload_small_blobs(farm: Farm, files: SmallBlobs) -> None:
    """Store many files of up to 1 MiB each at once, in Base64 under their digests."""
    blobs.put_small(farm.database, files.blobs)


@blob_routes.head("/blobs/{digest}", dependencies=READ, include_in_schema=False)
@blob_routes.get("/blobs/{digest}", dependencies=READ, response_class=Response, responses=downloads.RESPONSES)
def download_blob(request: Request, farm: Farm, digest: Digest) -> Response:
    """A stored file, such as an engine, by its digest. `Range` works."""
    return downloads.send(request, farm.database, digest)


def _blocking(body: AsyncIterator[bytes]) -> Iterator[bytes]:
    """A request's body, for a worker thread to read."""

    async def more() -> bytes | None:
        return await anext(body, None)

    while (data := anyio.from_thread.run(more)) is not None:
        yield data
