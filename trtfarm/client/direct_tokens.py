"""Tokens, on the database itself."""

from trtfarm.client.wire import NewToken, Token, TokenRequest, Tokens
from trtfarm.core.roles import Caller
from trtfarm.db import tokens
from trtfarm.db.database import Database
from trtfarm.db.sql import AnyRow


class DirectTokens:
    database: Database

    def create_token(self, request: TokenRequest, *, by: Caller | None = None) -> NewToken:
        by = by or Caller.local()
        by.require_whole_farm()
        with self.database.write() as conn:
            row, secret = tokens.create(conn, request.name, request.role, request.names, by.name)
        return NewToken(**dict(_token(row)), token=secret)

    def tokens(self) -> Tokens:
        with self.database.read() as conn:
            return Tokens(tokens=list(map(_token, tokens.every(conn))))

    def revoke_token(self, name: str, *, by: Caller | None = None) -> Token:
        (by or Caller.local()).require_whole_farm()
        with self.database.write() as conn:
            return _token(tokens.revoke(conn, name))


def _token(row: AnyRow) -> Token:
    return Token.model_validate(row._asdict() | {"names": row.names or []})
