"""cog's prediction protocol, with the inputs of V-Express's Replicate wrapper, over the same jobs."""

import secrets
from typing import Annotated, Any, Literal

from anyio import to_thread
from fastapi import APIRouter, Header, Path, Request, Response
from pydantic import BaseModel, ConfigDict, Field

from talkface.app.api.problems import Refusal, documented
from talkface.app.api.service import Owner, TheService
from talkface.app.jobs.job import ACTIVE
from talkface.app.jobs.predictions import Prediction, as_prediction
from talkface.pipelines.errors import InputError

router = APIRouter(tags=["cog"], responses=documented(422, 503))

ENGINE = "vexpress"
ID = r"^[\w.-]{1,200}$"
RETARGET = {
    "standard": "fix_face",
    "gentle": "offset_retarget",
    "normal": "offset_retarget",
    "fast": "naive_retarget",
}


class PredictionInput(BaseModel):
    """Files are http(s) URLs or data: URIs."""

    model_config = ConfigDict(extra="forbid")

    reference_image: str
    driving_audio: str | None = None
    driving_video: str | None = None
    use_video_audio: bool = Field(False, description="Take the sound from driving_video.")
    motion_mode: Literal["standard", "gentle", "normal", "fast"] = "fast"
    image_width: int = Field(
        512, ge=64, le=1024, description="The longer of width and height is the video's."
    )
    image_height: int = Field(512, ge=64, le=1024, description="The picture keeps its shape.")
    # These pass straight on, and Options checks their ranges.
    reference_weight: float = Field(0.95, alias="reference_attention_weight")
    audio_weight: float = Field(3.0, alias="audio_attention_weight")
    steps: int = Field(25, alias="num_inference_steps")
    fps: float = Field(30, alias="frames_per_second")
    guidance: float = Field(3.5, alias="guidance_scale")
    window: int = Field(12, alias="num_context_frames")
    stride: int = Field(1, alias="context_stride")
    overlap: int = Field(4, alias="context_overlap")
    audio_padding: int = Field(2, alias="num_audio_padding_frames")
    seed: int | None = Field(None, alias="seed")

    def sources(self) -> dict[str, str]:
        if self.use_video_audio and not self.driving_video:
            raise InputError("use_video_audio needs a driving_video.")
        audio = None if self.use_video_audio else self.driving_audio
        given = {"audio": audio, "driving_video": self.driving_video}
        return {"image": self.reference_image} | {role: url for role, url in given.items() if url}

    def options(self) -> dict[str, Any]:
        side = max(self.image_width, self.image_height)
        options = {
            name: getattr(self, name) for name, field in type(self).model_fields.items() if field.alias
        }
        options |= {
            "engine": ENGINE,
            "framing": "whole",
            "resolution": round(side / 64) * 64,
            "max_size": side,
        }
        if self.driving_video:  # the wrapper stretches any video to the audio's length
            options |= {"retarget": RETARGET[self.motion_mode], "fit": "stretch"}
        return options


class PredictionRequest(BaseModel):
    id: str | None = Field(None, pattern=ID)
    input: PredictionInput
    webhook: str | None = None
    webhook_events_filter: list[Literal["start", "output", "logs", "completed"]] = ["start", "completed"]
    output_file_prefix: None = Field(None, description="Not supported: the output is a data: URI.")


Prefer = Annotated[str, Header(description="`respond-async` answers at once, with 202.")]
PredictionId = Annotated[str, Path(pattern=ID)]
ANSWERS = {202: {"model": Prediction, "description": "Under way."}, **documented(401, 409, 413, 429, 507)}


@router.post("/predictions", responses=ANSWERS)
async def predict(
    body: PredictionRequest,
    request: Request,
    response: Response,
    service: TheService,
    owner: Owner,
    prefer: Prefer = "",
) -> Prediction:
    """Renders with the vexpress engine, and answers when it is done."""
    return await predict_once(
        body.id or secrets.token_hex(13), body, request, response, service, owner, prefer
    )


@router.put("/predictions/{id}", responses=ANSWERS)
async def predict_once(
    id: PredictionId,
    body: PredictionRequest,
    request: Request,
    response: Response,
    service: TheService,
    owner: Owner,
    prefer: Prefer = "",
) -> Prediction:
    """As POST, but a repeat with the same id returns the same prediction."""
    job = await service.submit(
        owner,
        body.input.sources(),
        body.input.options(),
        attended=True,
        prediction_id=id,
        idempotency_key=f"cog:{id}",
        webhook_url=body.webhook,
        # The one output comes with the end.
        webhook_events=sorted({"start" if e == "start" else "completed" for e in body.webhook_events_filter}),
    )
    if "respond-async" not in prefer:
        job = await service.wait(request, job)
    response.status_code = 202 if job.status in ACTIVE else 200
    return await to_thread.run_sync(as_prediction, job, service.store.storage, limiter=service.intake)


@router.post("/predictions/{id}/cancel", responses=documented(401, 404))
def cancel_prediction(id: PredictionId, service: TheService, owner: Owner) -> Prediction:
    """Stops a prediction."""
    job = service.store.with_key(owner, f"cog:{id}")
    if job is None:
        raise Refusal(404, "not_found", "There is no such prediction.")
    service.store.cancel(job)
    return as_prediction(service.find(owner, job.id), service.store.storage)


class CogHealth(BaseModel):
    status: Literal["STARTING", "READY", "SETUP_FAILED"]
    setup: dict[str, str]


@router.get("/health-check")
def check_predictions(service: TheService) -> CogHealth:
    """Whether a worker can run the vexpress engine."""
    if ENGINE in service.roster.ready():
        return CogHealth(status="READY", setup={"status": "succeeded"})
    if service.roster.obstacle(ENGINE):  # which can name the server's folders, and this route needs no key
        logs = "No worker can run the vexpress engine. It needs `talkface models pull v-express`."
        return CogHealth(status="SETUP_FAILED", setup={"status": "failed", "logs": logs})
    return CogHealth(status="STARTING", setup={"status": "starting"})
