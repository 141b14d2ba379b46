"""What the API's routes share."""

from typing import Annotated

from fastapi import APIRouter, Path, Query

from trtfarm.client.requests import MAX_LIMIT
from trtfarm.client.wire import API, ErrorBody

JobId = Annotated[str, Path(description="A job's id.", examples=["job-1"])]
BatchId = Annotated[str, Path(description="A batch's id.", examples=["batch-1"])]
Ref = Annotated[str | None, Query(description="A batch's id or a job's. Default: the whole farm.")]
Search = Annotated[str | None, Query(max_length=1000, description="Part of a name, in any letter case.")]
Cursor = Annotated[str | None, Query(description="The `next_cursor` of the page before.")]
Limit = Annotated[int, Query(ge=1, le=MAX_LIMIT)]
LogCursor = Annotated[int, Query(ge=0, lt=10**15, description="The `cursor` of the piece before.")]
Toolchain = Annotated[str | None, Query(max_length=200, description="A toolchain, or a prefix that ends at a dot.")]
Platform = Annotated[str | None, Query(max_length=200, description="Needed where the fleet has several.")]


def router(tag: str, prefix: str = API) -> APIRouter:
    refused = {"model": ErrorBody, "description": "What is wrong, and what to do."}
    return APIRouter(prefix=prefix, tags=[tag], responses={"4XX": refused, "5XX": refused})
