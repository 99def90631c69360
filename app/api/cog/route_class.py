"""Adapts routes to cog's protocol, in which files come inside JSON and a 422 is a list of faults."""

from collections.abc import Callable, Coroutine
from contextlib import closing
from typing import Any

from anyio import to_thread
from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.routing import APIRoute
from pydantic import BaseModel, Field

from talkface.app.api.cog.schema import Input
from talkface.app.api.intake.data_uris import JsonSplitter
from talkface.app.api.problems import ApiError, as_api_error
from talkface.pipelines.errors import InputError, describe_field_error


class Fault(BaseModel):
    loc: list[str] = Field(description="Where it is.", examples=[["body", "input", "reference_image"]])
    msg: str
    type: str


class Faults(BaseModel):
    detail: list[Fault]
    code: str = Field(description="As on the other routes.", examples=["no_face"])


INVALID: dict[int | str, dict[str, Any]] = {422: {"model": Faults, "description": "An input cannot be used."}}


class _SplitRequest(Request):
    """A request whose body is the JSON without its data: URIs, which are in `state.data_uris`."""

    async def body(self) -> bytes:
        return self.state.json


class CogRoute(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def handle_as_cog(request: Request) -> Response:
            try:
                if not self.body_field:
                    return await handle(request)
                with closing(JsonSplitter()) as splitter:
                    async for chunk in request.stream():
                        await to_thread.run_sync(splitter.feed, chunk)
                    request.state.json, request.state.data_uris = bytes(splitter.text), splitter.uris
                    return await handle(_SplitRequest(request.scope, request.receive))
            except (RequestValidationError, InputError, ApiError) as error:
                api_error = as_api_error(request, error)
                if api_error.problem.status != 422:
                    raise
                faults = Faults(detail=_faults(error, api_error), code=api_error.problem.code)
                return JSONResponse(faults.model_dump(), 422)

        return handle_as_cog


def _faults(error: Exception, api_error: ApiError) -> list[Fault]:
    if isinstance(error, RequestValidationError):
        return [
            Fault(loc=list(map(str, e["loc"])), msg=describe_field_error(e), type=e["type"])
            for e in error.errors()
        ]
    problem, location = api_error.problem, ["body"]
    if problem.field:
        location += ["input", problem.field] if problem.field in Input.model_fields else [problem.field]
    return [Fault(loc=location, msg=problem.detail, type=problem.code)]
