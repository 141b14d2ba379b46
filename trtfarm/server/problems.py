"""The one format of errors: JSON for programs, and a page for browsers."""

import json
import logging
from collections.abc import Mapping

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from trtfarm.api.base import API
from trtfarm.api.errors import ERRORS
from trtfarm.core.errors import FarmError, InputError, Unavailable

_SHOWN = 20

log = logging.getLogger("trtfarm.server")


class Problem(HTTPException):
    """An error of HTTP's own, which the farm has no exception for."""

    def __init__(self, code: str, message: str, headers: Mapping[str, str] | None = None) -> None:
        super().__init__(ERRORS[code][0], message, headers)
        self.code = code


EXPECTED = (FarmError, InputError, HTTPException, RequestValidationError, ClientDisconnect)


def respond(request: Request, error: Exception) -> Response:
    from trtfarm.server.dashboard.rendering import render

    problem = _as_problem(error)
    if isinstance(error, Unavailable) and request.state.caller is None:
        log.warning("%s", error)
        problem = Problem(problem.code, "the server cannot use its database")  # Strangers are not told its address.
    if wants_page(request):
        page = render(request, "problem.html", problem=problem)
        return Response(page.body, problem.status_code, problem.headers, "text/html")
    body = json.dumps({"error": {"code": problem.code, "message": problem.detail}})
    return Response(body, problem.status_code, problem.headers, "application/json")


def wants_page(request: Request) -> bool:
    return not request.scope["path"].startswith(API) and "text/html" in request.headers.get("accept", "")


def _as_problem(error: Exception) -> Problem:
    if isinstance(error, Problem):
        return error
    if isinstance(error, RequestValidationError):
        found = error.errors()
        lines = [
            f"{'.'.join(map(str, e['loc']))[:200]}: {e['msg'].removeprefix('Value error, ')}" for e in found[:_SHOWN]
        ]
        return Problem("invalid", "\n".join(lines + [f"and {len(found) - _SHOWN:,} more"] * (len(found) > _SHOWN)))
    if isinstance(error, HTTPException):
        code = {404: "not-found", 405: "method-not-allowed"}.get(error.status_code, "refused")
        return Problem(code, "there is nothing at this address" if code == "not-found" else error.detail, error.headers)
    if isinstance(error, ClientDisconnect):
        return Problem("refused", "the request broke off")
    for code, (_, kind) in ERRORS.items():
        if isinstance(error, kind):
            return Problem(code, str(error))
    return Problem("internal", "the server met an error of its own. Its log has the details")
