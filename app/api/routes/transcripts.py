"""Serves /v1/transcripts, which transcribes a short recording while its caller waits. Nothing is stored."""

from typing import Annotated

from fastapi import APIRouter, FastAPI, Request, Response
from pydantic import Field

from talkface.app.api.intake.fairness import FairSlots
from talkface.app.api.intake.forms import Sources, file_fields, options_field, read_options
from talkface.app.api.problems import problem_responses
from talkface.app.api.service import Owner, Service, ServiceDep
from talkface.app.defaults import refuse_operator_options
from talkface.app.jobs.inputs import Inputs
from talkface.pipelines import transcription
from talkface.pipelines.options.files import InputFile
from talkface.pipelines.options.services import TranslatorOptions
from talkface.pipelines.options.transcription import TranscribeOptions, TranscriptFormat

router = APIRouter(prefix="/v1/transcripts", tags=["speech"])

MEDIA = [InputFile("media", "media", "An audio or video file.", required=True)]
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
        **problem_responses(401, 408, 413, 422, 502, 503, 507),
    },
)
async def create_transcript(
    request: Request,
    service: ServiceDep,
    owner: Owner,
    sources: Annotated[Sources, file_fields(MEDIA)],
    options: Annotated[str, options_field(TranscriptOptions.__name__)] = "{}",
) -> Response:
    """Writes down what is said in `media`, which may last up to the server's `max_transcript_seconds`."""
    given = read_options(await request.form(), TranscriptOptions.model_fields, MEDIA)
    refuse_operator_options(given)
    if given.get("translate"):
        given |= service.settings.model_dump(include=set(TranslatorOptions.model_fields))
    parsed = TranscriptOptions.parse({name: value for name, value in given.items() if value is not None})
    slot = request.app.state.transcript_slots.slot(owner)
    return await service.process_files(
        request, sources, lambda inputs: _transcribe(inputs, parsed, service), turn=slot
    )


def _transcribe(inputs: Inputs, options: TranscriptOptions, service: Service) -> Response:
    arguments = options.model_dump(exclude={"format"})
    arguments |= service.pipeline_arguments_for(service.settings.max_transcript_seconds)
    transcript = transcription.transcribe(inputs.path("media"), resume=False, **arguments)
    return Response(transcript.to_text(options.format), media_type=MEDIA_TYPES[options.format])
