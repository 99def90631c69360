"""Serves /v1/availability, which tells a form whether this server can honour one of its choices."""

from typing import Annotated, Literal

from fastapi import APIRouter, Query
from pydantic import BaseModel, Field

from talkface.app.api.problems import problem_responses
from talkface.app.api.service import Owner, Service, ServiceDep
from talkface.app.public_errors import public_message
from talkface.pipelines import availability
from talkface.pipelines.errors import OptionError, TalkfaceError, described_pattern

router = APIRouter(prefix="/v1/availability", tags=["previews"], responses=problem_responses(401, 422, 503))

Need = Literal["recognition", "transcription", "matting", "translation", "voice", "matched_voice", "engine"]
NAMED_NEEDS = ("translation", "voice", "matched_voice", "engine")
NAME = described_pattern(r"^\w[\w-]{0,99}$", "a language's code, or the name of a voice or an engine")


class Availability(BaseModel):
    available: bool
    reason: str | None = Field(description="Why it is not available.")


@router.get("")
async def get_availability(
    service: ServiceDep,
    owner: Owner,
    need: Annotated[Need, Query(description="What the choice needs.")],
    name: Annotated[
        str | None,
        Query(pattern=NAME, description="The language's code, the voice or the engine."),
    ] = None,
) -> Availability:
    """Says whether a model is installed or can be downloaded, or a worker runs an engine."""
    if (need in NAMED_NEEDS) != (name is not None):
        raise OptionError(f"Bad option: {need} {'takes no' if name else 'needs a'} name.")
    reason = await service.intake.run_io(owner, _why_unavailable, service, need, name or "")
    return Availability(available=reason is None, reason=reason)


def _why_unavailable(service: Service, need: Need, name: str) -> str | None:
    settings, context = service.settings, service.context
    if need == "engine":
        return service.registry.why_unavailable(name)
    if not settings.worker:  # Its workers are other processes, which may have models that it lacks.
        return None
    checks = {
        "recognition": lambda: availability.check_recognition(settings.recognizer, context),
        "transcription": lambda: availability.check_transcription(context),
        "matting": lambda: availability.check_matting(context),
        "translation": lambda: availability.check_translation(name, settings, context),
        "voice": lambda: availability.check_voice(name, settings, context),
        "matched_voice": lambda: availability.check_matched_voice(name, settings, context),
    }
    try:
        checks[need]()
    except TalkfaceError as error:
        return public_message(error)
    return None
