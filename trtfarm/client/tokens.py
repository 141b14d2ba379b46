"""The verbs about tokens, which open the server."""

from trtfarm.client.backend import Connected
from trtfarm.client.wire import NewToken, Token, TokenRequest, Tokens, check_token_name
from trtfarm.core.roles import Role
from trtfarm.options import InputError


class TokenVerbs(Connected):
    """Through a server, each needs the role admin."""

    def token_create(self, name: str, *, role: str = Role.SUBMIT) -> NewToken:
        """Make a token. The result is the only place that ever shows it."""
        if role.strip().lower() not in list(Role):
            raise InputError(f"--role: {role!r} is not one of {', '.join(Role)}")
        return self._backend.create_token(TokenRequest(name=check_token_name(name), role=Role(role.strip().lower())))

    def token_list(self) -> Tokens:
        return self._backend.tokens()

    def token_revoke(self, name: str) -> Token:
        """Close the server to a token, and to each browser that signed in with it, at once."""
        return self._backend.revoke_token(check_token_name(name))
