"""The verbs about tokens, which open the server."""

from collections.abc import Sequence

from trtfarm.client.backend import Connected
from trtfarm.client.requests import check_glob
from trtfarm.client.wire import NewToken, Token, TokenRequest, Tokens, check_token_name
from trtfarm.core.roles import Role
from trtfarm.options import InputError


class TokenVerbs(Connected):
    """Through a server, each needs the role admin."""

    def token_create(self, name: str, *, role: str = Role.SUBMIT, names: str | Sequence[str] = ()) -> NewToken:
        """Make a token, for the names that match these globs or else for all. Only this result ever shows it."""
        if role.strip().lower() not in list(Role):
            raise InputError(f"--role: {role!r} is not one of {', '.join(Role)}")
        globs = tuple(map(check_glob, [names] if isinstance(names, str) else names))
        request = TokenRequest(name=check_token_name(name), role=Role(role.strip().lower()), names=globs)
        return self._backend.create_token(request)

    def token_list(self) -> Tokens:
        return self._backend.tokens()

    def token_revoke(self, name: str) -> Token:
        """Close the server to a token, and to each browser that signed in with it, at once."""
        return self._backend.revoke_token(check_token_name(name))
