"""Serves /v1/avatars: photos and footage that are sent and prepared once, for later jobs to name."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from anyio import to_thread
from fastapi import APIRouter, Depends, Form, Request, Response
from pydantic import BaseModel, Field

from talkface.app.api.intake.forms import Sources, file_fields, read_options
from talkface.app.api.problems import RETRY_SOON, ApiError, not_in_storage, problem_responses
from talkface.app.api.routes.filmed_people import FilmedPeople
from talkface.app.api.routes.parameters import NEXT_PAGE, After, IdempotencyKey, Limit, WaitSeconds
from talkface.app.api.service import Owner, Service, ServiceDep
from talkface.app.jobs.inputs import Inputs
from talkface.app.jobs.job import ACTIVE, Avatar, AvatarFailedError, JobRecord, require_usable
from talkface.app.jobs.persistence.database import jobs
from talkface.app.kinds import KINDS, SPEAKER_KINDS
from talkface.pipelines.errors import OptionError
from talkface.pipelines.gallery import clean_name
from talkface.pipelines.inspection import head_thumbnail
from talkface.pipelines.options.base import OptionSet

if TYPE_CHECKING:
    from talkface.pipelines.speakers import FilmedPerson

router = APIRouter(prefix="/v1/avatars", tags=["avatars"], responses=problem_responses(401, 422, 503))

AVATAR_FILES = [file._replace(required=False) for kind in SPEAKER_KINDS for file in kind.speaker_files]
NAME_DESCRIPTION = "A name for people to read: any one line of text."
JPEG = "image/jpeg"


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
    name: Annotated[str | None, Form(description=NAME_DESCRIPTION, examples=[""])] = None,
    idempotency_key: IdempotencyKey = None,
) -> Avatar:
    """Checks and keeps an `image` or a `video`, until it is deleted."""
    options = read_options(await request.form(), ["face"], AVATAR_FILES, ["name"])
    if others := sorted(options.keys() - {"face"}):
        raise OptionError(f"Bad option: an avatar takes no {others[0]}. A video's options go with its job.")
    key = f"avatar:{idempotency_key}" if idempotency_key else None
    fields: dict[str, Any] = {"is_avatar": True, "idempotency_key": key}
    if name:  # A request without one keeps the fingerprint that it had in earlier releases.
        fields["name"] = clean_name(name)
    avatar = await service.submit(request, sources, options, needs_worker=False, **fields)
    avatar = await service.wait(request, avatar, wait_seconds)
    response.headers["Location"] = f"{router.prefix}/{avatar.id}"
    try:
        require_usable(avatar)
    except AvatarFailedError as error:
        raise ApiError(409, error.code, str(error), {"Location": response.headers["Location"]}) from None
    response.status_code = 202 if avatar.status in ACTIVE else 201
    return Avatar.of(await service.describe_one(avatar), avatar.name)


@router.get("")
def list_avatars(service: ServiceDep, owner: Owner, limit: Limit = 20, after: After = None) -> AvatarPage:
    """Lists this key's avatars, newest first."""
    found, cursor = service.page(owner, limit, after, jobs.c.is_avatar)
    avatars = [Avatar.of(job, record.name) for job, record in zip(service.describe(*found), found)]
    return AvatarPage(data=avatars, next=cursor)


@router.get("/{id}", responses=problem_responses(404))
async def get_avatar(
    request: Request, service: ServiceDep, avatar: AvatarDep, wait_seconds: WaitSeconds
) -> Avatar:
    """Returns the avatar, and how far its preparation has come."""
    avatar = await service.wait(request, avatar, wait_seconds)
    return Avatar.of(await service.describe_one(avatar), avatar.name)


@router.patch("/{id}", responses=problem_responses(404))
async def rename_avatar(
    request: Request,
    service: ServiceDep,
    owner: Owner,
    id: str,
    name: Annotated[str, Form(description=NAME_DESCRIPTION)],
) -> Avatar:
    """Gives the avatar a new name. Several avatars may have the same one."""
    OptionSet.parse(read_options(await request.form(), (), [], ["name"]))  # This refuses any other field.

    def rename() -> JobRecord:
        service.store.rename(_find_avatar(service, owner, id), clean_name(name))
        return _find_avatar(service, owner, id)

    avatar = await service.intake.run_io(owner, rename)
    return Avatar.of(await service.describe_one(avatar), avatar.name)


@router.get(
    "/{id}/portrait",
    response_class=Response,
    responses={200: {"description": "The thumbnail.", "content": {JPEG: {}}}, **problem_responses(404, 409)},
)
async def get_avatar_portrait(request: Request, service: ServiceDep, avatar: AvatarDep) -> Response:
    """Returns a thumbnail of the avatar's speaker."""
    _require_ready(avatar)

    def crop_photo(inputs: Inputs) -> bytes | None:
        return head_thumbnail(inputs.path("image"), avatar.options.get("face") or 0, service.context)

    def read_survey(inputs: Inputs) -> bytes | None:
        from talkface.pipelines.speakers import surveyed_speaker

        speaker = surveyed_speaker(_fetch_survey(service, avatar, inputs))
        return speaker.portrait if speaker else None

    if KINDS[avatar.kind].prepare:
        jpeg = await service.process_files(request, {}, read_survey)
    else:
        jpeg = await service.process_files(request, {}, crop_photo, avatar)
    if not jpeg:
        raise ApiError(404, "no_portrait", "Footage that was prepared by release 0.2.0 has no thumbnail.")
    return Response(jpeg, media_type=JPEG)


@router.get("/{id}/people", responses=problem_responses(404, 409))
async def list_avatar_people(
    request: Request, service: ServiceDep, avatar: AvatarDep, wait_seconds: WaitSeconds
) -> FilmedPeople:
    """Lists everyone in the avatar's footage, largest first."""
    if not KINDS[avatar.kind].prepare:
        raise ApiError(409, "not_footage", "This avatar is a photo. Only footage has a list of people.")
    avatar = _require_ready(await service.wait(request, avatar, wait_seconds))

    def read_people(inputs: Inputs) -> "list[FilmedPerson]":
        from talkface.pipelines.speakers import people, surveyed_people

        if found := surveyed_people(_fetch_survey(service, avatar, inputs)):
            return found
        try:
            service.store.fetch(avatar, inputs.folder)  # Release 0.2.0 saved only the speaker.
        except FileNotFoundError:
            raise not_in_storage("avatar") from None
        inputs.names.update(avatar.inputs)
        recognizer = service.settings.recognizer
        return people(inputs.path("video"), recognizer=recognizer, **service.pipeline_arguments)

    return FilmedPeople.of(await service.process_files(request, {}, read_people))


@router.delete("/{id}", status_code=204, responses=problem_responses(404))
async def delete_avatar(request: Request, service: ServiceDep, avatar: AvatarDep) -> None:
    """Deletes it with its files. Its live sessions end and its unfinished jobs fail; finished videos stay."""
    await to_thread.run_sync(service.delete, avatar)
    await request.app.state.avatar_copies.erase_deleted()


def _require_ready(avatar: JobRecord) -> JobRecord:
    if require_usable(avatar).status in ACTIVE:
        raise ApiError(409, "avatar_preparing", "The avatar is not ready yet.", RETRY_SOON)
    return avatar


def _fetch_survey(service: Service, avatar: JobRecord, inputs: Inputs) -> Path:
    """Copies the result of the first pass over an avatar's footage into the request's folder."""
    try:
        service.store.storage.get(avatar.id, avatar.output, path := inputs.folder / avatar.output)
    except FileNotFoundError:
        raise not_in_storage("avatar") from None
    return path
