"""Reports the server's health, readiness, metrics, capabilities, voices and webhook secret."""

from dataclasses import asdict
from typing import Any, Literal

from fastapi import APIRouter, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from pydantic import BaseModel, Field

from talkface.app.api.problems import ApiError, problem_responses
from talkface.app.api.routes.schemas import options_schema
from talkface.app.api.service import Owner, ServiceDep
from talkface.app.jobs.webhooks import signing_secret
from talkface.app.kinds import ANIMATE, DUB, PRESENT
from talkface.pipelines import voices
from talkface.pipelines.availability import translation_languages
from talkface.pipelines.engines import ENGINES
from talkface.pipelines.media.video.formats import FORMATS
from talkface.pipelines.options.services import DEFAULT_TTS_VOICE

router = APIRouter(tags=["server"])


class Readiness(BaseModel):
    workers: dict[str, int] = Field(description="How many warm workers each engine has.")


class EngineAbilities(BaseModel):
    footage: bool = Field(description="Whether it can dub.")
    presentations: bool = Field(description="Whether it can present.")
    alpha: bool = Field(description="Whether it can change the background.")


class FormatAbilities(BaseModel):
    alpha: bool = Field(description="Whether it can be transparent.")


class Capabilities(Readiness):
    engines: dict[str, EngineAbilities]
    formats: dict[str, FormatAbilities] = Field(description="The first is the default.")
    options: dict[str, Any] = Field(description="The JSON Schema of a portrait's video's options.")
    dub_options: dict[str, Any] = Field(description="The same for footage.")
    present_options: dict[str, Any] = Field(description="The same for a presentation.")
    translation_languages: list[str] = Field(description="The codes that a form offers for `translate`.")
    max_upload_bytes: int
    max_seconds: float
    max_speech_seconds: float
    max_transcript_seconds: float
    max_pixels: int
    max_output_gb: float
    max_voices_mb: int
    max_avatars: int
    retention_days: float


class WebhookSecret(BaseModel):
    secret: str


class Voice(BaseModel):
    name: str = Field(description="For the `voice` option.")
    label: str = Field(description="A name for people to read.")
    language: str | None = Field(description="Such as en-US or es. It is null if it is not known.")
    sex: Literal["female", "male"] | None = Field(description="It is null if it is not known.")
    family: Literal["piper", "kokoro", "service"]
    group: str = Field(description="Its language in English, or that it is in the server's models folder.")
    ready: bool = Field(description="Whether this server can use it without a download.")


class Voices(BaseModel):
    data: list[Voice]


@router.get("/healthz")
async def check_health() -> dict[str, str]:
    """Answers while the process runs."""
    return {"status": "ok"}


@router.get("/readyz", responses=problem_responses(503))
def check_readiness(service: ServiceDep) -> Readiness:
    """Succeeds once the database answers and some worker has rendered a trial video."""
    if not (workers := service.registry.ready()):
        raise ApiError(503, "not_ready", "No worker is warm yet.")
    return Readiness(workers=workers)


@router.get("/metrics", response_class=Response, responses=problem_responses(401))
def get_metrics(request: Request) -> Response:
    """Returns Prometheus metrics."""
    return Response(generate_latest(request.app.state.metrics), media_type=CONTENT_TYPE_LATEST)


@router.get("/v1/capabilities", responses=problem_responses(401, 503))
def get_capabilities(service: ServiceDep) -> Capabilities:
    """Returns the engines that are ready, their options, and this server's limits."""
    names = [name for name in Capabilities.model_fields if name.startswith("max_")] + ["retention_days"]
    limits = {name: getattr(service.settings, name) for name in names}
    return Capabilities(
        workers=service.registry.ready(),
        engines={
            name: EngineAbilities(
                footage=bool(each.load_for_dubs), presentations=each.takes_motion, alpha=each.alpha
            )
            for name, each in ENGINES.items()
        },
        formats={known.name: FormatAbilities(alpha=known.alpha) for known in FORMATS},
        options=options_schema(service.defaults, ANIMATE),
        dub_options=options_schema(service.defaults, DUB),
        present_options=options_schema(service.defaults, PRESENT),
        translation_languages=translation_languages(service.settings),
        **limits,
    )


@router.get("/v1/voices", responses=problem_responses(401, 503))
def list_voices(service: ServiceDep) -> Voices:
    """Lists the voices that can read a script. A worker downloads one when it is first used."""
    if service.settings.tts:  # The speech API has no way to list a service's voices.
        name = service.defaults.video_values(ANIMATE).get("voice", DEFAULT_TTS_VOICE)
        listed = [voices.VoiceInfo(name, name, None, None, "service", "speech service", downloaded=True)]
    else:
        listed = voices.list_voices(service.settings.models)
    return Voices(data=[_describe_voice(voice) for voice in listed])


def _describe_voice(voice: voices.VoiceInfo) -> Voice:
    language = voice.locale and voice.locale.replace("_", "-")
    return Voice(**asdict(voice), language=language, ready=voices.is_ready(voice))


@router.get("/v1/webhook-secret", responses=problem_responses(401, 503))
def get_webhook_secret(service: ServiceDep, owner: Owner) -> WebhookSecret:
    """Returns the secret that signs this key's webhooks, for any Standard Webhooks library."""
    return WebhookSecret(secret=signing_secret(service.store.database, owner))
