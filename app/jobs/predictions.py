"""Presents a job as a prediction of cog's protocol, for responses and webhooks."""

import base64
from collections.abc import Generator
from datetime import datetime
from io import BufferedReader
from typing import Annotated, Literal

from pydantic import BaseModel, Field, WithJsonSchema

from talkface.app.jobs.job import JobRecord
from talkface.app.jobs.persistence.storage import FolderStorage, Storage

CHUNK_BYTES = 3 * 2**16  # This is a multiple of three, so that the pieces of base64 join up.
_STATUSES = {"queued": "starting", "running": "processing"}

# The client of cog saves the output to a file only if its schema is a plain string of this format.
OUTPUT_SCHEMA = {"type": "string", "format": "uri", "description": "The video, as a data: URI."}


class Prediction(BaseModel):
    id: str
    status: Literal["starting", "processing", "succeeded", "failed", "canceled"]
    output: Annotated[str | None, WithJsonSchema(OUTPUT_SCHEMA)] = None
    error: str | None = None
    logs: str = ""
    metrics: dict[str, float] = Field({}, description="`predict_time`, in seconds.")
    created_at: datetime
    started_at: datetime | None
    completed_at: datetime | None


def prediction_json(job: JobRecord, storage: Storage) -> Generator[bytes]:
    """Yields the JSON of a `Prediction` in pieces. A missing video raises before the first piece."""
    prediction = _without_output(job)
    if not job.result:
        yield prediction.model_dump_json().encode()
        return
    with _open_video(job, storage) as video:
        others = prediction.model_dump_json(exclude={"output"}).removesuffix("}")
        yield f'{others},"output":"data:{job.media_type};base64,'.encode()
        while chunk := video.read(CHUNK_BYTES):
            yield base64.b64encode(chunk)
        yield b'"}'


def _without_output(job: JobRecord) -> Prediction:
    ran = job.finished_at - job.started_at if job.started_at and job.finished_at else None
    return Prediction.model_validate(
        {
            "id": job.prediction_id,
            "status": _STATUSES.get(job.status, job.status),
            "error": job.error and job.error.message,
            "logs": f"Using seed: {job.result['seed']}\n" if job.result else "",
            "metrics": {"predict_time": ran.total_seconds()} if ran else {},
            "created_at": job.created_at,
            "started_at": job.started_at,
            "completed_at": job.finished_at,
        }
    )


def _open_video(job: JobRecord, storage: Storage) -> BufferedReader:
    """Opens the video with buffering, so that only the last read is short."""
    if isinstance(storage, FolderStorage):
        return storage.path(job.id, job.video).open("rb")
    return BufferedReader(storage.open(job.id, job.video, None)["Body"])
