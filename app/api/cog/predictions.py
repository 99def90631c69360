"""Serves cog's prediction protocol, in which each prediction is an ordinary job."""

import platform
import secrets
from collections.abc import Iterator
from contextlib import closing
from datetime import UTC, datetime
from typing import Annotated, Literal

from anyio import to_thread
from fastapi import APIRouter, Depends, Header, Path, Request, Response
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, Field

from talkface.app.api.cog.route_class import INVALID, CogRoute
from talkface.app.api.cog.schema import ENGINE, ID, Input, PredictionRequest
from talkface.app.api.intake.sources import Source, from_data_uri, from_url
from talkface.app.api.problems import ApiError, not_in_storage, problem_responses
from talkface.app.api.service import Owner, Service, ServiceDep
from talkface.app.jobs.job import ACTIVE, JobRecord
from talkface.app.jobs.predictions import Prediction, prediction_json

router = APIRouter(tags=["cog"], route_class=CogRoute, responses=INVALID | problem_responses(503))

Prefer = Annotated[str, Header(description="`respond-async` answers at once, with 202.")]
PredictionId = Annotated[str, Path(pattern=ID)]
ANSWERS = {
    202: {"model": Prediction, "description": "Under way."},
    **problem_responses(401, 408, 409, 413, 429, 507),
}


def _find_job(id: PredictionId, service: ServiceDep, owner: Owner) -> JobRecord:
    if job := service.store.with_key(owner, f"cog:{id}"):
        return job
    raise ApiError(404, "not_found", "There is no such prediction.")


JobDep = Annotated[JobRecord, Depends(_find_job)]


@router.post("/predictions", response_model=Prediction, responses=ANSWERS)
async def predict(
    body: PredictionRequest, request: Request, service: ServiceDep, prefer: Prefer = ""
) -> Response:
    """Renders with the vexpress engine, and answers when it is done."""
    return await predict_once(body.id or secrets.token_hex(13), body, request, service, prefer)


@router.put("/predictions/{id}", response_model=Prediction, responses=ANSWERS)
async def predict_once(
    id: PredictionId, body: PredictionRequest, request: Request, service: ServiceDep, prefer: Prefer = ""
) -> Response:
    """Does the same as POST, but a repeat with the same id returns the same prediction."""
    if body.id not in (None, id):
        raise ApiError(422, "bad_request", "The body's id differs from the one in the URL.", field="id")
    job = await service.submit(
        request,
        _sources(body.input, request),
        body.input.options(),
        needs_worker=True,
        prediction_id=id,
        idempotency_key=f"cog:{id}",
        webhook_url=body.webhook,
        webhook_events=body.webhook_events(),
    )
    for uri in request.state.data_uris.values():
        uri.file.close()  # This frees the disk before any wait.
    if "respond-async" not in prefer:
        job = await service.wait(request, job)
    return await to_thread.run_sync(_answer, service, job)


@router.post("/predictions/{id}/cancel", response_model=Prediction, responses=problem_responses(401, 404))
def cancel_prediction(service: ServiceDep, job: JobDep) -> Response:
    """Stops a prediction."""
    service.store.cancel(job)
    return _answer(service, service.find(job.owner, job.id))


@router.delete("/predictions/{id}", status_code=204, responses=problem_responses(401, 404))
def delete_prediction(service: ServiceDep, job: JobDep) -> None:
    """Cancels the prediction if need be, and deletes it with all its files."""
    service.delete(job)


def _sources(given: Input, request: Request) -> dict[str, Source]:
    def source(name: str) -> Source:
        text = getattr(given, name)
        uri = request.state.data_uris.get(text)
        return from_data_uri(name, uri) if uri else from_url(name, text)

    return {role: source(name) for role, name in given.files().items()}


def _answer(service: Service, job: JobRecord) -> Response:
    pieces = prediction_json(job, service.store.storage)
    try:
        first = next(pieces)  # This opens the video, while a failure can still be reported.
    except FileNotFoundError:
        raise not_in_storage("video") from None

    def body() -> Iterator[bytes]:
        with closing(pieces):
            yield first
            yield from pieces

    return StreamingResponse(body(), 202 if job.status in ACTIVE else 200, media_type="application/json")


class Setup(BaseModel):
    status: Literal["starting", "succeeded", "failed"] = "starting"
    logs: str = ""
    started_at: datetime = Field(description="When this server started.")
    completed_at: datetime | None = Field(default=None, description="When it first reported this status.")


class CogHealth(BaseModel):
    status: Literal["STARTING", "READY", "SETUP_FAILED"]
    setup: Setup
    version: dict[str, str] = Field(description="Of talkface and Python.")


@router.get("/health-check", response_model_exclude_none=True)
def check_predictions(request: Request, service: ServiceDep) -> CogHealth:
    """Reports whether a worker can run the vexpress engine."""
    status, change = "STARTING", {"status": "starting", "logs": ""}
    if ENGINE in service.registry.ready():
        status, change = "READY", {"status": "succeeded", "logs": ""}
    elif logs := service.registry.why_unavailable(ENGINE):
        status, change = "SETUP_FAILED", {"status": "failed", "logs": logs}
    state = request.app.state
    if state.cog_setup.status != change["status"]:
        completed_at = None if status == "STARTING" else datetime.now(UTC)
        state.cog_setup = state.cog_setup.model_copy(update={**change, "completed_at": completed_at})
    version = {"talkface": request.app.version, "python": platform.python_version()}
    return CogHealth.model_validate({"status": status, "setup": state.cog_setup, "version": version})
