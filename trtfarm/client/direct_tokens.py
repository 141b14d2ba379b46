"""Tokens, on the database itself."""

from trtfarm.client.users import local_user
from trtfarm.client.wire import NewToken, Token, TokenRequest, Tokens
from trtfarm.db import tokens
from trtfarm.db.database import Database


class DirectTokens:
    database: Database

    def create_token(self, request: TokenRequest, *, by: str | None = None) -> NewToken:
        with self.database.write() as conn:
            row, secret = tokens.create(conn, request.name, request.role, by or local_user())
        return NewToken.model_validate(row._asdict() | {"token": secret})

    def tokens(self) -> Tokens:
        with self.database.read() as conn:
            return Tokens(tokens=[Token.model_validate(row._asdict()) for row in tokens.every(conn)])

    def revoke_token(self, name: str) -> Token:
        with self.database.write() as conn:
            return Token.model_validate(tokens.revoke(conn, name)._asdict())
