"""What the server and its client agree on, beyond the farm's own requests and results."""

import re
from datetime import datetime
from typing import Annotated, Self

from pydantic import AfterValidator, Base64Bytes, Field

from trtfarm.client.requests import Digest, Glob, Request
from trtfarm.client.results import Attempt, Result
from trtfarm.core.errors import (
    Blocked,
    Conflict,
    Damaged,
    Denied,
    FarmError,
    NoEngine,
    NotFound,
    StorageFull,
    Unavailable,
)
from trtfarm.core.roles import Role
from trtfarm.core.states import State
from trtfarm.options import InputError

API = "/api/v1"
MAX_DIGESTS = 1000
MAX_SMALL_BYTES = 1 << 20

# Each code of an error, with its HTTP status and what the client raises. A subclass comes before its base.
ERRORS: dict[str, tuple[int, type[Exception]]] = {
    "invalid": (422, InputError),
    "forbidden": (403, Denied),
    "unauthorized": (401, Denied),
    "not-found": (404, NotFound),
    "no-engine": (409, NoEngine),
    "blocked": (409, Blocked),
    "conflict": (409, Conflict),
    "damaged": (409, Damaged),
    "storage-full": (507, StorageFull),
    "unavailable": (503, Unavailable),
    "refused": (400, FarmError),
    "method-not-allowed": (405, FarmError),
    "timeout": (408, Unavailable),
    "too-large": (413, InputError),
    "bad-range": (416, FarmError),
    "internal": (500, FarmError),
}


class Error(Result):
    code: str
    message: str


class ErrorBody(Result):
    error: Error


class BlobQuery(Request):
    digests: list[Digest] = Field(max_length=MAX_DIGESTS)
    verify: bool = False


class MissingBlobs(Result):
    missing: list[str]


class SmallBlobs(Request):
    blobs: dict[Digest, Annotated[Base64Bytes, Field(max_length=MAX_SMALL_BYTES)]] = Field(max_length=MAX_DIGESTS)


class Batch(Result):
    id: str
    submitted_by: str | None
    created_at: datetime
    counts: dict[State, int]


class Batches(Result):
    batches: list[Batch]
    next_cursor: str | None = None


class Attempts(Result):
    attempts: list[Attempt]


class Changed(Result):
    jobs: list[str]


def check_token_name(name: str) -> str:
    if not re.fullmatch(r"\w[\w.@+ -]{0,99}", name.strip()):
        raise InputError(f"{name!r} cannot name a token: use up to 100 letters, digits, spaces and . @ + - _")
    return name.strip()


class TokenRequest(Request):
    name: Annotated[str, AfterValidator(check_token_name)]
    role: Role = Role.SUBMIT
    names: tuple[Glob, ...] = Field((), max_length=100)  # Globs of the names that it may change. With none, all.


class Token(Result):
    name: str
    role: Role
    names: list[str] = Field(default_factory=list)
    # Over HTTP a list gives the role `release` here, and `submit` as `role`, which is all that older clients can read.
    full_role: Role | None = Field(None, exclude_if=lambda role: role is None)
    created_by: str
    created_at: datetime
    last_used_at: datetime | None
    revoked_at: datetime | None

    def for_any_client(self) -> Self:
        return (
            self.model_copy(update={"role": Role.SUBMIT, "full_role": self.role}) if self.role is Role.RELEASE else self
        )

    def with_full_role(self) -> Self:
        return self.model_copy(update={"role": self.full_role or self.role, "full_role": None})


class NewToken(Token):
    token: str


class Tokens(Result):
    tokens: list[Token]
