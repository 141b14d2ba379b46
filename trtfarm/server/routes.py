"""The routes under /api/v1/, one for each verb that the service answers."""

from inspect import Parameter, Signature
from typing import Annotated, Any

from fastapi import APIRouter, Body, Header, Path, Query
from pydantic.alias_generators import to_snake

from trtfarm.api.base import API, HEADER, Verb
from trtfarm.api.errors import ErrorBody
from trtfarm.server.access import Farm, needs
from trtfarm.service import ANSWERS


def router(prefix: str = API) -> APIRouter:
    refused = {"model": ErrorBody, "description": "What is wrong, and what to do."}
    return APIRouter(prefix=prefix, responses={"4XX": refused, "5XX": refused})


def verb_routes() -> APIRouter:
    routes = router()
    for verb in ANSWERS:
        routes.add_api_route(
            verb.route.path,
            endpoint(verb),
            methods=[verb.route.method],
            name=to_snake(verb.__name__),
            description=verb.__doc__,
            tags=[verb.__module__.rpartition(".")[2]],
            status_code=verb.route.status,
            response_model=verb.route.result,
            dependencies=needs(verb.route.role),
        )
    return routes


def endpoint(verb: type[Verb[Any]]) -> Any:
    """A function whose parameters are the verb's fields, which FastAPI reads and checks."""

    def answer(farm: Farm, **fields: Any) -> Any:
        return farm.ask(verb.model_construct(**fields))

    parameters = [Parameter("farm", Parameter.KEYWORD_ONLY, annotation=Farm)]
    for name, field in verb.model_fields.items():
        source: Any = Path if f"{{{name}}}" in verb.route.path else Header if HEADER in field.metadata else Query
        source = Body() if name == "body" else source(description=field.description, examples=field.examples)
        annotation = Annotated[field.annotation, *field.metadata, source]  # type: ignore[name-defined]
        default = Parameter.empty if field.is_required() else field.default
        parameters.append(Parameter(name, Parameter.KEYWORD_ONLY, default=default, annotation=annotation))
    answer.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
    return answer
