"""Serves /v1/speech, which reads a short script aloud while its caller waits. Nothing is stored."""

from typing import Annotated, Any

from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field

from talkface.app.api.intake.data_uris import data_uri
from talkface.app.api.intake.fairness import FairSlots
from talkface.app.api.intake.forms import Sources, file_fields, options_field, read_options
from talkface.app.api.problems import problem_responses
from talkface.app.api.routes.schemas import request_schema
from talkface.app.api.service import Owner, Service, ServiceDep
from talkface.app.defaults import Defaults, refuse_operator_options
from talkface.app.jobs.inputs import Inputs
from talkface.app.kinds import ANIMATE, SCRIPT_FILES
from talkface.pipelines import narration
from talkface.pipelines.options.speech import CaptionFormat, VoiceOptions

router = APIRouter(prefix="/v1/speech", tags=["speech"])

MEDIA_TYPE = "audio/wav"


class SayOptions(VoiceOptions):
    captions: CaptionFormat | None = Field(None, description="Return JSON, with captions in this format.")


class CaptionedSpeech(BaseModel):
    audio: str = Field(description="A data: URI of the WAV file.")
    captions: str = Field(description="The text of the caption file.")
    seconds: float


def install(app: FastAPI) -> None:
    # Each key speaks one request at a time, and the keys' requests take turns with a sentence each.
    app.state.speech_slots = FairSlots(1)
    app.include_router(router)


def say_options_schema(defaults: Defaults) -> dict[str, Any]:
    """Returns the JSON Schema of the options that a request may give, with this server's defaults."""
    return request_schema(SayOptions, _voice_options(defaults.video_values(ANIMATE)))


@router.post(
    "",
    response_class=Response,
    responses={
        200: {
            "description": "The speech as a mono WAV file; or, with `captions`, JSON that holds both.",
            "content": {
                MEDIA_TYPE: {"schema": {"type": "string", "format": "binary"}},
                "application/json": {"schema": CaptionedSpeech.model_json_schema()},
            },
        },
        **problem_responses(401, 408, 413, 422, 502, 503, 507),
    },
)
async def create_speech(
    request: Request,
    service: ServiceDep,
    owner: Owner,
    sources: Annotated[Sources, file_fields(SCRIPT_FILES)],
    options: Annotated[str, options_field(SayOptions.__name__)] = "{}",
) -> Response:
    """Reads `text` or a `script` aloud. The speech may last up to the server's `max_speech_seconds`."""
    given = read_options(await request.form(), SayOptions.model_fields, SCRIPT_FILES)
    refuse_operator_options(given)
    defaults = _voice_options(service.defaults.video_values(ANIMATE) | service.settings.operator_options)
    parsed = SayOptions.parse(defaults | {name: value for name, value in given.items() if value is not None})
    slot = request.app.state.speech_slots.slot(owner)
    return await service.process_files(
        request, sources, lambda inputs: _speak(inputs, parsed, service), turn=slot
    )


def _voice_options(values: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if name in VoiceOptions.model_fields}


def _speak(inputs: Inputs, options: SayOptions, service: Service) -> Response:
    arguments = options.model_dump(exclude_unset=True) | inputs.arguments()
    arguments |= service.pipeline_arguments_for(service.settings.max_speech_seconds)
    result = narration.say(output=inputs.folder / "speech.wav", **arguments)
    if not result.captions:
        return Response(result.output.read_bytes(), media_type=MEDIA_TYPE)
    audio, captions = data_uri(result.output, MEDIA_TYPE), result.captions.read_text("utf-8")
    return JSONResponse(CaptionedSpeech(audio=audio, captions=captions, seconds=result.seconds).model_dump())
