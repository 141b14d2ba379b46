"""Errors, as they cross HTTP."""

from trtfarm.api.base import Result
from trtfarm.core import errors

# Each code of an error, with its HTTP status and what the client raises. A subclass comes before its base.
ERRORS: dict[str, tuple[int, type[Exception]]] = {
    "invalid": (422, errors.InputError),
    "forbidden": (403, errors.Denied),
    "unauthorized": (401, errors.Denied),
    "not-found": (404, errors.NotFound),
    "no-engine": (409, errors.NoEngine),
    "blocked": (409, errors.Blocked),
    "conflict": (409, errors.Conflict),
    "damaged": (409, errors.Damaged),
    "storage-full": (507, errors.StorageFull),
    "unavailable": (503, errors.Unavailable),
    "refused": (400, errors.FarmError),
    "method-not-allowed": (405, errors.FarmError),
    "timeout": (408, errors.Unavailable),
    "too-large": (413, errors.InputError),
    "bad-range": (416, errors.FarmError),
    "internal": (500, errors.FarmError),
}


class Error(Result):
    code: str
    message: str


class ErrorBody(Result):
    error: Error
