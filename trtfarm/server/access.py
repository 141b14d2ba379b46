"""Who is asking, and what they may do."""

import hmac
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import Depends, Form, Request, Security
from fastapi.security import HTTPBearer, SecurityScopes

from trtfarm.client.direct import Direct
from trtfarm.client.wire import API
from trtfarm.core import digests
from trtfarm.core.errors import Unavailable
from trtfarm.core.roles import Caller, Role
from trtfarm.db import tokens
from trtfarm.db.database import Database
from trtfarm.server.problems import Problem

COOKIE = "trtfarm_session"


@dataclass(frozen=True)
class Visitor(Caller):
    session: str | None = None  # The cookie's secret, where a browser is asking.

    @property
    def csrf(self) -> str:
        """What each of a session's forms must send back. No other site can read it, or work it out."""
        return digests.of_json(["csrf", self.session]).partition(":")[2] if self.session else ""


def identify(database: Database, request: Request) -> Visitor | None:
    """A token counts everywhere. A cookie, which browsers send unasked, does not count in the API."""
    scheme, _, secret = request.headers.get("authorization", "").partition(" ")
    session = None
    if scheme.lower() == "bearer":
        with database.read() as conn:
            holder = tokens.holder_of_token(conn, secret.strip())
    elif (session := request.cookies.get(COOKIE)) and not request.scope["path"].startswith(API):
        with database.read() as conn:
            holder = tokens.holder_of_session(conn, session)
    else:
        return None
    if holder is None:
        return None
    if holder.unnoted:
        with suppress(Unavailable), database.write() as conn:  # A full disk must not stop anyone from reading.
            tokens.note_use(conn, holder.id)
    return Visitor(holder.name, Role(holder.role), tuple(holder.names or ()), session)


async def _direct(request: Request) -> Direct:
    direct: Direct = request.app.state.direct
    return direct


async def _caller(request: Request) -> Visitor:
    caller: Visitor = request.state.caller
    return caller


Farm = Annotated[Direct, Depends(_direct)]
Who = Annotated[Visitor, Depends(_caller)]

# The gate has read the header by the time that this does. It is here to put the scheme into the OpenAPI document.
_bearer = HTTPBearer(scheme_name="token", description="From `trtfarm token create`.", auto_error=False)


async def _check_role(wanted: SecurityScopes, caller: Who, _: Annotated[object, Depends(_bearer)]) -> None:
    for role in map(Role, wanted.scopes):
        if not caller.role.holds(role):
            raise Problem("forbidden", f"this needs the role {role}, and the token {caller.name} has {caller.role}")


async def _check_form(caller: Who, csrf: Annotated[str, Form()] = "") -> None:
    if caller.session and not hmac.compare_digest(csrf.encode(errors="replace"), caller.csrf.encode()):
        raise Problem("forbidden", "this form is not one of this session's. Load its page again")


READ: list[Any] = [Security(_check_role, scopes=[Role.READ.value])]
SUBMIT: list[Any] = [Security(_check_role, scopes=[Role.SUBMIT.value])]
RELEASE: list[Any] = [Security(_check_role, scopes=[Role.RELEASE.value])]
ADMIN: list[Any] = [Security(_check_role, scopes=[Role.ADMIN.value])]
OWN_FORM: list[Any] = [Depends(_check_form)]
