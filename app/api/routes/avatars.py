"""Serves /v1/avatars: photos and footage that are sent and prepared once, for later jobs to name."""

from typing import Annotated

from anyio import to_thread
from fastapi import APIRouter, Depends, Form, Request, Response
from pydantic import BaseModel, Field

from talkface.app.api.intake.forms import Sources, file_fields, read_options
from talkface.app.api.problems import ApiError, problem_responses
from talkface.app.api.routes.parameters import NEXT_PAGE, After, IdempotencyKey, Limit, WaitSeconds
from talkface.app.api.service import Owner, ServiceDep
from talkface.app.jobs.job import ACTIVE, Avatar, AvatarFailedError, JobRecord, require_usable
from talkface.app.jobs.persistence.database import jobs
from talkface.app.kinds import KINDS
from talkface.pipelines.errors import OptionError

router = APIRouter(prefix="/v1/avatars", tags=["avatars"], responses=problem_responses(401, 422, 503))

AVATAR_FILES = [file._replace(required=False) for kind in KINDS.values() for file in kind.speaker_files]


class AvatarPage(BaseModel):
    data: list[Avatar]
    next: str | None = Field(description=NEXT_PAGE)


def _find_avatar(service: ServiceDep, owner: Owner, id: str) -> JobRecord:
    return service.find(owner, id, is_avatar=True)


AvatarDep = Annotated[JobRecord, Depends(_find_avatar)]


@router.post(
    "",
    status_code=201,
    response_description="The avatar: a photo's is ready at once.",
    responses={
        202: {"model": Avatar, "description": "Footage that is being prepared. Jobs may name it already."},
        **problem_responses(404, 408, 409, 413, 429, 507),
    },
)
async def create_avatar(
    request: Request,
    response: Response,
    service: ServiceDep,
    wait_seconds: WaitSeconds,
    sources: Annotated[Sources, file_fields(AVATAR_FILES)],
    face: Annotated[int | None, Form(ge=0, description="Who speaks, counted from 0, largest first.")] = None,
    idempotency_key: IdempotencyKey = None,
) -> Avatar:
    """Checks and keeps an `image` or a `video`, until it is deleted."""
    options = read_options(await request.form(), ["face"], AVATAR_FILES)
    if others := sorted(options.keys() - {"face"}):
        raise OptionError(f"Bad option: an avatar takes no {others[0]}. A video's options go with its job.")
    key = f"avatar:{idempotency_key}" if idempotency_key else None
    avatar = await service.submit(
        request, sources, options, needs_worker=False, is_avatar=True, idempotency_key=key
    )
    avatar = await service.wait(request, avatar, wait_seconds)
    response.headers["Location"] = f"{router.prefix}/{avatar.id}"
    try:
        require_usable(avatar)
    except AvatarFailedError as error:
        raise ApiError(409, error.code, str(error), {"Location": response.headers["Location"]}) from None
    response.status_code = 202 if avatar.status in ACTIVE else 201
    return Avatar.of(await service.describe_one(avatar))


@router.get("")
def list_avatars(service: ServiceDep, owner: Owner, limit: Limit = 20, after: After = None) -> AvatarPage:
    """Lists this key's avatars, newest first."""
    found, cursor = service.page(owner, limit, after, jobs.c.is_avatar)
    return AvatarPage(data=[Avatar.of(job) for job in service.describe(*found)], next=cursor)


@router.get("/{id}", responses=problem_responses(404))
async def get_avatar(
    request: Request, service: ServiceDep, avatar: AvatarDep, wait_seconds: WaitSeconds
) -> Avatar:
    """Returns the avatar, and how far its preparation has come."""
    avatar = await service.wait(request, avatar, wait_seconds)
    return Avatar.of(await service.describe_one(avatar))


@router.delete("/{id}", status_code=204, responses=problem_responses(404))
async def delete_avatar(request: Request, service: ServiceDep, avatar: AvatarDep) -> None:
    """Deletes it with its files. Its live sessions end and its unfinished jobs fail; finished videos stay."""
    await to_thread.run_sync(service.delete, avatar)
    await request.app.state.avatar_copies.erase_deleted()
