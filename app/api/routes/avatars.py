"""Serves /v1/avatars: photos and footage that are sent and prepared once, for later jobs to name."""

from base64 import b64encode
from typing import TYPE_CHECKING, Annotated, Self

from anyio import to_thread
from fastapi import APIRouter, Depends, Form, Request, Response
from pydantic import BaseModel, Field

from talkface.app.api.intake.forms import Sources, file_fields, read_options
from talkface.app.api.problems import RETRY_SOON, ApiError, not_in_storage, problem_responses
from talkface.app.api.routes.parameters import NEXT_PAGE, After, IdempotencyKey, Limit, WaitSeconds
from talkface.app.api.service import Owner, ServiceDep
from talkface.app.jobs.inputs import Inputs
from talkface.app.jobs.job import ACTIVE, Avatar, AvatarFailedError, JobRecord, require_usable
from talkface.app.jobs.persistence.database import jobs
from talkface.app.kinds import KINDS, SPEAKER_KINDS
from talkface.pipelines.errors import OptionError

if TYPE_CHECKING:
    from talkface.pipelines.speakers import FilmedPerson

router = APIRouter(prefix="/v1/avatars", tags=["avatars"], responses=problem_responses(401, 422, 503))

AVATAR_FILES = [file._replace(required=False) for kind in SPEAKER_KINDS for file in kind.speaker_files]


class AvatarPage(BaseModel):
    data: list[Avatar]
    next: str | None = Field(description=NEXT_PAGE)


class AvatarPerson(BaseModel):
    """Someone in an avatar's footage."""

    face: int = Field(description="The number that the `face` and `speaker` options take.")
    main_speaker: bool = Field(description="Whether they are dubbed when nothing else says who speaks.")
    seconds: float = Field(description="How long they are in view.")
    clear_seconds: float = Field(description="How long their mouth is in plain view.")
    appearances: list[tuple[float, float]] = Field(description="The start and end of each, in seconds.")
    box: list[int] = Field(description="Their face where they first appear: left, top, right and bottom.")
    portrait: str = Field(description="A JPEG of their head, as a data: URI.")

    @classmethod
    def of(cls, person: "FilmedPerson") -> Self:
        portrait = f"data:image/jpeg;base64,{b64encode(person.portrait).decode()}"
        return cls.model_validate(vars(person) | {"portrait": portrait})


class AvatarPeople(BaseModel):
    data: list[AvatarPerson]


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


@router.get("/{id}/people", responses=problem_responses(404, 409))
async def list_avatar_people(
    request: Request, service: ServiceDep, avatar: AvatarDep, wait_seconds: WaitSeconds
) -> AvatarPeople:
    """Lists everyone in the avatar's footage, largest first."""
    if not KINDS[avatar.kind].prepare:
        raise ApiError(409, "not_footage", "This avatar is a photo. Only footage has a list of people.")
    avatar = require_usable(await service.wait(request, avatar, wait_seconds))
    if avatar.status in ACTIVE:
        raise ApiError(409, "avatar_preparing", "The avatar is not ready yet.", RETRY_SOON)

    def read_people(inputs: Inputs) -> "list[FilmedPerson]":
        from talkface.pipelines.speakers import people, surveyed_people

        try:
            service.store.storage.get(avatar.id, avatar.output, inputs.folder / avatar.output)
            if found := surveyed_people(inputs.folder / avatar.output):
                return found
            service.store.fetch(avatar, inputs.folder)  # Release 0.2.0 saved only the speaker.
        except FileNotFoundError:
            raise not_in_storage("avatar") from None
        inputs.names.update(avatar.inputs)
        recognizer = service.settings.recognizer
        return people(inputs.path("video"), recognizer=recognizer, **service.pipeline_arguments)

    found = await service.process_files(request, {}, read_people)
    return AvatarPeople(data=[AvatarPerson.of(person) for person in found])


@router.delete("/{id}", status_code=204, responses=problem_responses(404))
async def delete_avatar(request: Request, service: ServiceDep, avatar: AvatarDep) -> None:
    """Deletes it with its files. Its live sessions end and its unfinished jobs fail; finished videos stay."""
    await to_thread.run_sync(service.delete, avatar)
    await request.app.state.avatar_copies.erase_deleted()
