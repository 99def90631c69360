"""Turns every error into an application/problem+json response (RFC 9457)."""

import logging
from http import HTTPStatus
from typing import Any

import sqlalchemy as sa
from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field, ValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from talkface.app.jobs.persistence.disk import disk_error
from talkface.app.jobs.persistence.storage import StorageError
from talkface.app.kinds import OPTIONS
from talkface.app.public_errors import public_message
from talkface.pipelines.errors import (
    DeviceError,
    InputError,
    ModelError,
    OptionError,
    OutputError,
    TalkfaceError,
    WorkerError,
    describe_field_error,
    describe_field_errors,
)

log = logging.getLogger(__name__)

MEDIA_TYPE = "application/problem+json"
RETRY_SOON = {"Retry-After": "5"}  # The value is in seconds.
_STATUSES = {
    "not_found": 404,
    "wrong_recognizer": 409,
    "queue_full": 429,
    "too_many_avatars": 409,
    "avatar_failed": 409,
    "output_failed": 507,
    "service_failed": 502,
}
_SERVER_FAILURES = {kind.code for kind in (DeviceError, ModelError, OutputError, StorageError, WorkerError)}
_STATUS_DESCRIPTIONS = {
    401: "The API key is missing or wrong.",
    404: "There is no such job, avatar or person for this key.",
    408: "The upload stalled.",
    409: "Forbidden by the state of a job, avatar or gallery, by a limit, or by an idempotency key's use.",
    413: "The request is too large.",
    416: "The range lies outside the video.",
    422: "A file or an option cannot be used; `detail` says which and why.",
    429: "The queue is full, or the key has its limit of live sessions.",
    502: "A speech or translation service that this server uses has failed.",
    503: "The database, the storage, a model or a worker is unavailable; or the server is stopping.",
    507: "The server's disk is full.",
}


class Problem(BaseModel):
    status: int
    title: str
    code: str = Field(description="Stable, for programs.", examples=["no_face"])
    detail: str = Field(description="What is wrong and what to do.")
    field: str | None = Field(None, description="The form's field that is at fault, where that is known.")
    reason: str | None = Field(None, description="For an option: what is wrong, without the option's name.")


class ApiError(Exception):
    """An error with its HTTP response. `field` is the part of the request that is at fault, if known."""

    def __init__(
        self,
        status: int,
        code: str,
        detail: str,
        headers: dict[str, str] | None = None,
        field: str | None = None,
        reason: str | None = None,
    ) -> None:
        title = HTTPStatus(status).phrase
        self.problem = Problem(
            status=status, title=title, code=code, detail=detail, field=field, reason=reason
        )
        self.headers = (RETRY_SOON if status in (429, 503) else {}) | (headers or {})

    def response(self) -> JSONResponse:
        content = self.problem.model_dump(exclude_none=True)
        return JSONResponse(content, self.problem.status, self.headers, MEDIA_TYPE)


def failure_status(code: str) -> int:
    """Returns the status for a caller who waited for a job that failed with this code."""
    return 500 if code in _SERVER_FAILURES else _STATUSES.get(code, 422)


def too_large(limit: int) -> ApiError:
    return ApiError(413, "too_large", f"The request is larger than the limit of {limit / 2**20:g} MB.")


def not_in_storage(what: str) -> ApiError:
    return ApiError(404, "not_found", f"The {what} is not in this server's storage.")


def server_stopping() -> ApiError:
    detail = "The server is stopping, and has kept nothing of this request. Send it again."
    return ApiError(503, "stopping", detail, {"Connection": "close"})


def disconnected() -> ApiError:
    """Returns an error that only the log and the metrics will see, since the caller has left."""
    return ApiError(400, "disconnected", "The connection closed before the answer.")


def problem_responses(*statuses: int) -> dict[int | str, dict[str, Any]]:
    """Describes a route's error responses for OpenAPI."""
    content = {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}
    return {status: {"description": _STATUS_DESCRIPTIONS[status], "content": content} for status in statuses}


def handle_errors(app: FastAPI) -> None:
    """Makes the application answer every exception with a `Problem`."""

    async def answer(request: Request, error: Exception) -> JSONResponse:
        return as_api_error(request, error).response()

    ours = ApiError, TalkfaceError
    fastapis = RequestValidationError, HTTPException, ClientDisconnect
    for kind in (*ours, *fastapis, OSError, sa.exc.OperationalError, sa.exc.TimeoutError, Exception):
        app.add_exception_handler(kind, answer)


def as_api_error(request: Request, error: Exception) -> ApiError:
    """Chooses the status, code and message that a caller gets for an exception."""
    error = disk_error(error) or error
    match error:
        case ApiError():
            return error
        case HTTPException(__cause__=ApiError() as api_error):
            return api_error
        case ClientDisconnect():
            return disconnected()
        case StorageError():
            log.warning("storage unavailable", extra={"cause": str(error)})
            return ApiError(503, error.code, "The file storage cannot be reached. Try again shortly.")
        case OptionError(__context__=ValidationError() as faults):
            first = faults.errors()[0]
            reason = describe_field_error(first)
            # A rule that joins two options has no location, but its message starts with the name of one.
            field = str(first["loc"][0]) if first["loc"] else reason.split()[0]
            option = field if field in OPTIONS else None
            return ApiError(422, error.code, str(error), field=option, reason=reason)
        case TalkfaceError():
            status = _STATUSES.get(error.code, 422 if isinstance(error, InputError) else 503)
            return ApiError(status, error.code, public_message(error))
        case RequestValidationError():
            if texts := [fault["loc"][1] for fault in error.errors() if "UploadFile" in fault["msg"]]:
                advice = f"With curl, use -F {texts[0]}=@FILE."
                return ApiError(422, "bad_request", f"The form's {texts[0]} is text, not a file. {advice}")
            return ApiError(422, "bad_request", f"Bad request: {describe_field_errors(error.errors())}.")
        case HTTPException(status_code=413):
            return too_large(request.state.max_bytes)
        case HTTPException():
            code = HTTPStatus(error.status_code).name.lower()
            return ApiError(error.status_code, code, error.detail, dict(error.headers or {}))
        case sa.exc.OperationalError() | sa.exc.TimeoutError():
            detail = "The job database is unavailable. Try again shortly."
            return ApiError(503, "database_unavailable", detail)
        case OSError():  # Other unforeseen errors are logged by uvicorn itself.
            log.error("request failed", exc_info=error)
    return ApiError(500, "internal_error", "Something went wrong on the server; its log has more.")
