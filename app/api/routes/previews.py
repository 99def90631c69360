"""Serves /v1/previews, which a form shows before its video is requested. Nothing is stored."""

from pkgutil import resolve_name
from typing import Annotated

from anyio import to_thread
from fastapi import APIRouter, Request
from pydantic import BaseModel, Field

from talkface.app.api.intake.data_uris import picture_uri
from talkface.app.api.intake.forms import Sources, file_fields, options_field, read_options
from talkface.app.api.problems import problem_responses
from talkface.app.api.routes.file_checks import CHECKED_FILES, INSPECTORS, CheckedFile
from talkface.app.api.routes.filmed_people import FilmedPeople
from talkface.app.api.routes.parameters import AvatarId
from talkface.app.api.service import Owner, Service, ServiceDep, kind_of_request
from talkface.app.jobs.inputs import Inputs
from talkface.app.jobs.job import JobRecord
from talkface.app.kinds import DUB, FILES, KINDS, OPTIONS, SPEAKER_KINDS, Kind, VideoOptions
from talkface.pipelines.arrays import Image
from talkface.pipelines.errors import InputError
from talkface.pipelines.media.image.io import size_of
from talkface.pipelines.media.image.raster import limit_size
from talkface.pipelines.media.video.codecs import unpremultiply
from talkface.pipelines.options.base import OptionSet

router = APIRouter(
    prefix="/v1/previews",
    tags=["previews"],
    responses=problem_responses(401, 404, 408, 409, 413, 422, 503, 507),
)

PREVIEW_FILES = [file for file in FILES if file.http_name in ("image", "video", "background", "logo", "font")]
FOOTAGE = DUB.files[:1]
PREVIEW_PIXELS = 960  # This limits the longer side.


class Framing(BaseModel):
    size: tuple[int, int] = Field(description="The video's width and height.")
    picture: str = Field(description="A data: URI of a JPEG or, if transparent, a PNG. It may be smaller.")


@router.post("/file", response_model_exclude_none=True)
async def check_file(
    request: Request,
    service: ServiceDep,
    owner: Owner,
    sources: Annotated[Sources, file_fields(CHECKED_FILES)],
    avatar: AvatarId = None,
) -> CheckedFile:
    """Checks one file, or an avatar's, and says what it holds."""
    # This refuses any option.
    OptionSet.parse(read_options(await request.form(), (), CHECKED_FILES, ["avatar"]))
    if len(sources) + bool(avatar) != 1:
        raise InputError(f"Send one of {', '.join(INSPECTORS)} or avatar. With curl, add -F speaker=@FILE.")
    record = await _find(service, owner, avatar)
    inspect, _ = INSPECTORS[next(iter(sources), "speaker")]
    role = KINDS[record.kind].files[0].http_name if record else next(iter(sources))

    def work(inputs: Inputs) -> CheckedFile:
        return CheckedFile.from_summary(inspect(inputs.path(role), service.context))

    return await service.process_files(request, sources, work, record)


@router.post("/frame")
async def preview_frame(
    request: Request,
    service: ServiceDep,
    owner: Owner,
    sources: Annotated[Sources, file_fields(PREVIEW_FILES)],
    avatar: AvatarId = None,
    options: Annotated[str, options_field(*(kind.options.__name__ for kind in SPEAKER_KINDS))] = "{}",
) -> Framing:
    """Returns a frame as a job with these files and options would lay it out.

    For `video` or `background`, the `picture` that `/v1/previews/file` gave may stand for the whole video.
    """
    given = read_options(await request.form(), OPTIONS, PREVIEW_FILES, ["avatar"])
    record = await _find(service, owner, avatar)
    kind = kind_of_request(sources, given, record)
    parsed = service.defaults.video_of(kind, given | (record.options if record else {}), sources)

    def work(inputs: Inputs) -> Framing:
        frame = _frame(kind, inputs, parsed, service)
        width, height = (side // 2 * 2 for side in size_of(frame))  # The encoder crops to even sides.
        small = unpremultiply(limit_size(frame[:height, :width], PREVIEW_PIXELS))
        return Framing(size=(width, height), picture=picture_uri(small))

    return await service.process_files(request, sources, work, record)


@router.post("/people")
async def list_video_people(
    request: Request, service: ServiceDep, sources: Annotated[Sources, file_fields(FOOTAGE)]
) -> FilmedPeople:
    """Tracks a whole `video`, and lists everyone in it, largest first."""
    OptionSet.parse(read_options(await request.form(), (), FOOTAGE))  # This refuses any option.

    def work(inputs: Inputs) -> FilmedPeople:
        from talkface.pipelines.speakers import people

        recognizer = service.settings.recognizer
        return FilmedPeople.of(
            people(inputs.path("video"), recognizer=recognizer, **service.pipeline_arguments)
        )

    return await service.process_files(request, sources, work)


async def _find(service: Service, owner: str, avatar: str | None) -> JobRecord | None:
    return await to_thread.run_sync(service.usable_avatar, owner, avatar) if avatar else None


def _frame(kind: Kind, inputs: Inputs, options: VideoOptions, service: Service) -> Image:
    names = {file.http_name: file.name for file in PREVIEW_FILES}
    files = {names[role]: inputs.path(role) for role in inputs.names if role in names}
    if not options.burn_captions:
        files.pop("font", None)
    arguments = options.model_dump(exclude_unset=True) | files
    return resolve_name(kind.preview)(**arguments, **service.pipeline_arguments)
