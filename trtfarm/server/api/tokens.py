"""Tokens."""

from trtfarm.client.wire import NewToken, Token, TokenRequest, Tokens
from trtfarm.server.access import ADMIN, Farm, Who
from trtfarm.server.api.common import router

routes = router("tokens")


@routes.post("/tokens", dependencies=ADMIN, status_code=201)
def create_token(farm: Farm, caller: Who, request: TokenRequest) -> NewToken:
    """Make a token. This answer is the only one that shows it."""
    return farm.create_token(request, by=caller)


@routes.get("/tokens", dependencies=ADMIN)
def list_tokens(farm: Farm) -> Tokens:
    """Every token's name and role, revoked ones too."""
    return Tokens(tokens=[token.for_any_client() for token in farm.tokens().tokens])


@routes.delete("/tokens/{name}", dependencies=ADMIN)
def revoke_token(farm: Farm, caller: Who, name: str) -> Token:
    """Revoke a token, and end its sessions."""
    return farm.revoke_token(name, by=caller).for_any_client()
