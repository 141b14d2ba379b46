"""Signing in with a token, and out again."""

import re
from typing import Annotated

from fastapi import APIRouter, Form, Query, Request, Response
from fastapi.responses import RedirectResponse

from trtfarm.db import tokens
from trtfarm.server.access import COOKIE, OWN_FORM, Farm, Who
from trtfarm.server.dashboard.rendering import render

_SESSION_SECONDS = 14 * 86400

router = APIRouter(include_in_schema=False)


@router.get("/login")
def sign_in_page(request: Request, then: Annotated[str, Query(alias="next")] = "/") -> Response:
    return render(request, "login.html", then=then, refused=False)


@router.post("/login")
def sign_in(
    request: Request, farm: Farm, token: Annotated[str, Form()] = "", then: Annotated[str, Form(alias="next")] = "/"
) -> Response:
    with farm.database.read() as conn:
        holder = tokens.holder_of_token(conn, token.strip())
    if holder is None:
        page = render(request, "login.html", then=then, refused=True)
        page.status_code = 401
        return page
    with farm.database.write() as conn:
        session = tokens.open_session(conn, holder.id, _SESSION_SECONDS)
    # Browsers read //HOST and /\HOST as another site.
    response = RedirectResponse(then if re.fullmatch(r"/(?![/\\])[!-~]*", then) else "/", 303)
    secure = request.scope["scheme"] == "https" or request.headers.get("origin", "").startswith("https:")
    response.set_cookie(COOKIE, session, max_age=_SESSION_SECONDS, httponly=True, samesite="lax", secure=secure)
    return response


@router.post("/logout", dependencies=OWN_FORM)
def sign_out(farm: Farm, caller: Who) -> Response:
    if caller.session:
        with farm.database.write() as conn:
            tokens.close_session(conn, caller.session)
    response = RedirectResponse("/login", 303)
    response.delete_cookie(COOKIE)
    return response
