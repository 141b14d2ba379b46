"""The application, and running it."""

import gc
import logging
import socket
import warnings
from contextlib import closing, suppress

import uvicorn
from fastapi import FastAPI, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from trtfarm import __version__
from trtfarm.api.tokens import ListTokens
from trtfarm.core.errors import FarmError
from trtfarm.server import problems, routes, streams
from trtfarm.server.access import READ, Farm
from trtfarm.server.dashboard import pages, rollouts, signin
from trtfarm.server.middleware import AuthenticationAndLimits
from trtfarm.service import Service, fleet
from trtfarm.service.metrics import registry

_SHUTDOWN_SECONDS = 10
_KEEP_ALIVE_SECONDS = 75  # Longer than clients and proxies keep a connection, so that they are the ones to close it.

log = logging.getLogger("trtfarm.server")
operations = routes.router(prefix="")


def create_app(service: Service) -> FastAPI:
    # FastAPI hides this warning of pydantic's as it builds a route. Our models are built later, at their first use.
    warnings.filterwarnings("ignore", "The 'alias' attribute with value")
    app = FastAPI(
        title="trtfarm",
        summary="A build farm for TensorRT engines.",
        version=__version__,
        docs_url=None,
        redoc_url=None,
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.service = service
    app.state.metrics = registry(service.database)
    app.add_middleware(AuthenticationAndLimits, service=service)
    for kind in problems.EXPECTED:
        app.add_exception_handler(kind, _answer_error)
    for router in (routes.verb_routes(), streams.routes, operations, signin.router, pages.router, rollouts.router):
        app.include_router(router)
    return app


@operations.get("/healthz", tags=["operations"])
def health(farm: Farm) -> dict[str, str]:
    """Whether the server can reach its database. It needs no token."""
    fleet.reach_database(farm)
    return {"status": "ok"}


@operations.get(
    "/metrics",
    tags=["operations"],
    dependencies=READ,
    response_class=Response,
    responses={200: {"content": {"text/plain": {}}}},
)
def metrics(request: Request) -> Response:
    """Metrics, in the text format of Prometheus."""
    return Response(generate_latest(request.app.state.metrics), media_type=CONTENT_TYPE_LATEST)


def serve(service: Service, host: str, port: int) -> None:
    """Answer requests until SIGTERM or SIGINT."""
    service.database.stores.check_setting()
    config = uvicorn.Config(
        create_app(service),
        log_config=None,
        access_log=False,
        server_header=False,
        ws="none",
        timeout_keep_alive=_KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=_SHUTDOWN_SECONDS,
    )
    gc.freeze()  # Or else a large answer would pay for sweeps of everything that has been imported.
    with closing(_listen(host, port)) as listener, suppress(KeyboardInterrupt):
        log.info("The server is ready at http://%s:%d", f"[{host}]" if ":" in host else host, listener.getsockname()[1])
        if not any(token.revoked_at is None for token in service.ask(ListTokens()).tokens):
            log.warning("No token can open it yet. Make one with `trtfarm token create NAME --role admin`")
        uvicorn.Server(config).run([listener])


async def _answer_error(request: Request, error: Exception) -> Response:
    return problems.respond(request, error)


def _listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise FarmError(f"cannot listen on port {port} of {host}: {error.strerror}") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
