"""Serves /v1/transcripts, which transcribes a short recording while its caller waits. Nothing is stored."""

from pathlib import Path
from typing import Annotated

from anyio import to_thread
from fastapi import APIRouter, FastAPI, Request, Response
from pydantic import Field

from talkface.app.api.intake.fairness import FairSlots
from talkface.app.api.intake.forms import Sources, file_fields, options_field, read_options
from talkface.app.api.problems import ApiError, problem_responses
from talkface.app.api.routes.parameters import AvatarId
from talkface.app.api.service import Owner, Service, ServiceDep
from talkface.app.defaults import refuse_operator_options
from talkface.pipelines import transcription
from talkface.pipelines.errors import InputError
from talkface.pipelines.options.files import InputFile
from talkface.pipelines.options.services import TranslatorOptions
from talkface.pipelines.options.transcription import TranscribeOptions, TranscriptFormat

router = APIRouter(prefix="/v1/transcripts", tags=["speech"])

MEDIA = [InputFile("media", "media", "An audio or video file.")]
MEDIA_TYPES = {
    "json": "application/json",
    "srt": "application/x-subrip; charset=utf-8",
    "vtt": "text/vtt; charset=utf-8",
    "txt": "text/plain; charset=utf-8",
}


class TranscriptOptions(TranscribeOptions):
    format: TranscriptFormat = Field("json", description="The format of the answer. JSON has word times.")


def install(app: FastAPI) -> None:
    # Each key has one recording transcribed at a time, so no key waits for another's, however many it sends.
    app.state.transcript_slots = FairSlots(1)
    app.include_router(router)


@router.post(
    "",
    response_class=Response,
    responses={
        200: {"description": "The transcript.", "content": {name: {} for name in MEDIA_TYPES.values()}},
        **problem_responses(401, 404, 408, 409, 413, 422, 502, 503, 507),
    },
)
async def create_transcript(
    request: Request,
    service: ServiceDep,
    owner: Owner,
    sources: Annotated[Sources, file_fields(MEDIA)],
    avatar: AvatarId = None,
    options: Annotated[str, options_field(TranscriptOptions.__name__)] = "{}",
) -> Response:
    """Writes down what is said in `media` or an avatar's footage, of up to `max_transcript_seconds`."""
    given = read_options(await request.form(), TranscriptOptions.model_fields, MEDIA, ["avatar"])
    if bool(sources) == bool(avatar):
        raise InputError("Send a file named media, or else an avatar. With curl, add -F media=@FILE.")
    refuse_operator_options(given)
    if given.get("translate"):
        given |= service.settings.model_dump(include=set(TranslatorOptions.model_fields))
    parsed = TranscriptOptions.parse({name: value for name, value in given.items() if value is not None})
    record = await to_thread.run_sync(service.usable_avatar, owner, avatar) if avatar else None
    if record and "video" not in record.inputs:
        raise ApiError(409, "not_footage", "This avatar is a photo. Only footage has speech to transcribe.")
    role, slot = "video" if record else "media", request.app.state.transcript_slots.slot(owner)
    return await service.process_files(
        request, sources, lambda inputs: _transcribe(inputs.path(role), parsed, service), record, slot
    )


def _transcribe(media: Path, options: TranscriptOptions, service: Service) -> Response:
    arguments = options.model_dump(exclude={"format"})
    arguments |= service.pipeline_arguments_for(service.settings.max_transcript_seconds)
    transcript = transcription.transcribe(media, resume=False, **arguments)
    return Response(transcript.to_text(options.format), media_type=MEDIA_TYPES[options.format])
