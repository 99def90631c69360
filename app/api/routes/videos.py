"""Serves /v1/videos, which makes, watches, fetches and removes jobs."""

from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Annotated, Any

from anyio import to_thread
from fastapi import APIRouter, Depends, Form, Header, Query, Request, Response
from fastapi.sse import EventSourceResponse
from pydantic import BaseModel, Field
from sqlalchemy.exc import SQLAlchemyError

from talkface.app.api.intake.forms import (
    PRESENTATION_FORM_LIMITS,
    Sources,
    extra_files,
    file_fields,
    options_field,
    read_options,
)
from talkface.app.api.problems import ApiError, failure_status, problem_responses
from talkface.app.api.routes.downloads import (
    CAPTION_TYPES,
    download,
    download_captions,
    download_transcript,
    download_translation,
)
from talkface.app.api.routes.parameters import NEXT_PAGE, After, AvatarId, IdempotencyKey, Limit, WaitSeconds
from talkface.app.api.service import Owner, ServiceDep
from talkface.app.jobs.inputs import EXTRA_FILES
from talkface.app.jobs.job import ACTIVE, Job, JobRecord, Status
from talkface.app.jobs.persistence.database import jobs
from talkface.app.kinds import FILES, KINDS, OPTIONS
from talkface.pipelines.media.video.formats import DEFAULT_FORMAT, FORMATS
from talkface.pipelines.options.speech import CaptionFormat

router = APIRouter(prefix="/v1/videos", tags=["videos"], responses=problem_responses(401, 422, 503))

VIDEO = {known.media_type: {"schema": {"type": "string", "format": "binary"}} for known in FORMATS}


class Page(BaseModel):
    data: list[Job]
    next: str | None = Field(description=NEXT_PAGE)


def _find_job(service: ServiceDep, owner: Owner, id: str) -> JobRecord:
    return service.find(owner, id)


JobDep = Annotated[JobRecord, Depends(_find_job)]


@router.post(
    "",
    status_code=202,
    form_limits=PRESENTATION_FORM_LIMITS,
    response_model=Job,
    response_description="The job, to poll at the Location header.",
    responses={
        200: {
            "model": Job,
            "description": "The job has ended; or, if asked for, its video.",
            "content": VIDEO,
        },
        **problem_responses(404, 408, 409, 413, 429, 502, 507),
    },
)
async def create_video(
    request: Request,
    response: Response,
    service: ServiceDep,
    wait_seconds: WaitSeconds,
    sources: Annotated[Sources, file_fields(FILES)],
    extra_sources: Annotated[Sources, Depends(extra_files)],
    avatar: AvatarId = None,
    options: Annotated[str, options_field(*(kind.options.__name__ for kind in KINDS.values()))] = "{}",
    webhook_url: Annotated[
        str | None, Form(description="Gets a signed POST of the job when it ends.", examples=[""])
    ] = None,
    idempotency_key: IdempotencyKey = None,
) -> Job | Response:
    """Checks the files and queues a job. With `Accept: video/mp4`, waits and returns the video itself."""
    given = read_options(await request.form(), OPTIONS, FILES, ["avatar", "webhook_url", EXTRA_FILES])
    sources |= extra_sources
    accepted = [known for known in FORMATS if known.media_type in request.headers.get("accept", "")]
    if accepted and DEFAULT_FORMAT not in accepted:
        given.setdefault("format", accepted[0].name)
    key = f"key:{idempotency_key}" if idempotency_key else None
    fields: dict[str, Any] = {"idempotency_key": key, "webhook_url": webhook_url}
    job = await service.submit(request, sources, given, avatar, needs_worker=bool(accepted), **fields)
    location = {"Location": f"{router.prefix}/{job.id}"}
    if accepted:
        job = await service.wait(request, job)
        _require_video(job, location)
        video = await to_thread.run_sync(download, service.store.storage, job)
        video.headers.update(location)
        return video
    job = await service.wait(request, job, wait_seconds)
    response.headers.update(location)
    response.status_code = 202 if job.status in ACTIVE else 200
    return await service.describe_one(job)


@router.get("")
def list_videos(
    service: ServiceDep,
    owner: Owner,
    limit: Limit = 20,
    after: After = None,
    status: Annotated[Status | None, Query(description="Only jobs in this state.")] = None,
) -> Page:
    """Lists this key's jobs, newest first."""
    in_state = [jobs.c.status == status] if status else []
    found, cursor = service.page(owner, limit, after, ~jobs.c.is_avatar, *in_state)
    return Page(data=service.describe(*found), next=cursor)


@router.get("/{id}", responses=problem_responses(404))
async def get_video(request: Request, service: ServiceDep, job: JobDep, wait_seconds: WaitSeconds) -> Job:
    """Returns the job's status and progress."""
    return await service.describe_one(await service.wait(request, job, wait_seconds))


@router.get("/{id}/events", response_class=EventSourceResponse, responses=problem_responses(404))
async def watch_video(service: ServiceDep, job: JobDep) -> AsyncIterator[Job]:
    """Sends the job as a server-sent event, now and at each change. The stream closes when the job ends."""
    last = None
    async for newer in service.watcher.follow(job):
        current = newer.public()
        with suppress(SQLAlchemyError):
            current = await service.describe_one(newer)
        if current != last:
            yield (last := current)


@router.get(
    "/{id}/content",
    response_class=Response,
    responses={
        200: {"description": "The video.", "content": VIDEO},
        206: {"description": "The bytes that Range asked for.", "content": VIDEO},
        **problem_responses(404, 409, 416),
    },
)
def download_video(
    service: ServiceDep,
    job: JobDep,
    range: Annotated[str | None, Header(description="Such as `bytes=0-1023`.")] = None,
) -> Response:
    """Returns the video of a job that has succeeded."""
    if job.status != "succeeded":
        raise ApiError(409, "no_video", f"The job has no video: its status is {job.status}.")
    return download(service.store.storage, job, range)


@router.get(
    "/{id}/captions",
    response_class=Response,
    responses={
        200: {"description": "The captions.", "content": {name: {} for name in CAPTION_TYPES.values()}},
        **problem_responses(404, 409),
    },
)
def get_captions(
    service: ServiceDep,
    job: JobDep,
    format: Annotated[CaptionFormat | None, Query(description="Default: the job's, or vtt.")] = None,
) -> Response:
    """Returns the captions of a job whose words are known, or that had `captions` or `burn_captions`."""
    return download_captions(service.store.storage, job, format or job.options.get("captions") or "vtt")


@router.get(
    "/{id}/translation",
    response_class=Response,
    responses={
        200: {"description": "The translated subtitles.", "content": {CAPTION_TYPES["vtt"]: {}}},
        **problem_responses(404, 409),
    },
)
def get_translation(service: ServiceDep, job: JobDep) -> Response:
    """Returns a translated dub's subtitles. Correct them, and send them as the `script` of a new job."""
    return download_translation(service.store.storage, job)


@router.get(
    "/{id}/transcript",
    response_class=Response,
    responses={
        200: {"description": "The transcript.", "content": {CAPTION_TYPES["vtt"]: {}}},
        **problem_responses(404, 409),
    },
)
def get_transcript(service: ServiceDep, job: JobDep) -> Response:
    """Returns who says what in a presented recording. Correct it, and send it as a new job's `script`."""
    return download_transcript(service.store.storage, job)


@router.post("/{id}/cancel", responses=problem_responses(404))
def cancel_video(service: ServiceDep, job: JobDep) -> Job:
    """Stops the job and deletes its uploads. A job that has ended stays as it is."""
    service.store.cancel(job)
    return service.find(job.owner, job.id).public()


@router.post("/{id}/retry", status_code=202, responses=problem_responses(404, 409, 429))
def retry_video(service: ServiceDep, job: JobDep) -> Job:
    """Queues a failed job again, with its stored inputs and three new tries."""
    if job.status != "failed":
        detail = f"Only a failed job can be retried; this one's status is {job.status}."
        raise ApiError(409, "not_failed", detail)
    if job.avatar:
        service.usable_avatar(job.owner, job.avatar)
    service.store.retry(job)
    return service.describe(service.find(job.owner, job.id))[0]


@router.delete("/{id}", status_code=204, responses=problem_responses(404))
def delete_video(service: ServiceDep, job: JobDep) -> None:
    """Cancels the job if need be, and deletes it with all its files."""
    service.delete(job)


def _require_video(job: JobRecord, location: dict[str, str]) -> None:
    """Raises the error for a caller who waited for a video that was not made."""
    if job.status in ACTIVE:
        detail = f"The wait ended before the job did. Look for it at {location['Location']}."
        raise ApiError(503, "wait_interrupted", detail, location)
    if job.status == "canceled":
        raise ApiError(409, "canceled", "The job was canceled.", location)
    if job.error:
        raise ApiError(failure_status(job.error.code), job.error.code, job.error.message, location)
