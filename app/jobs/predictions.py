"""A job as cog's protocol shows it, in answers and in webhooks."""

import base64
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

from pydantic import BaseModel, Field

from talkface.app.jobs.job import Record
from talkface.app.jobs.storage import Storage

_STATUSES = {"queued": "starting", "running": "processing"}


class Prediction(BaseModel):
    id: str
    status: Literal["starting", "processing", "succeeded", "failed", "canceled"]
    output: str | None = Field(None, description="The MP4, as a data: URI.")
    error: str | None = None
    logs: str = ""
    metrics: dict[str, float] = {}
    created_at: datetime
    started_at: datetime | None
    completed_at: datetime | None


def data_uri(path: Path, media_type: str) -> str:
    return f"data:{media_type};base64,{base64.b64encode(path.read_bytes()).decode()}"


def as_prediction(job: Record, storage: Storage) -> Prediction:
    ran = job.finished_at - job.started_at if job.started_at and job.finished_at else None
    return Prediction.model_validate(
        {
            "id": job.prediction_id,
            "status": _STATUSES.get(job.status, job.status),
            "output": _video(job, storage) if job.result else None,
            "error": job.error and job.error.message,
            "logs": f"Using seed: {job.result['seed']}\n" if job.result else "",
            "metrics": {"predict_time": ran.total_seconds()} if ran else {},
            "created_at": job.created_at,
            "started_at": job.started_at,
            "completed_at": job.finished_at,
        }
    )


def _video(job: Record, storage: Storage) -> str:
    with TemporaryDirectory() as folder:
        video = Path(folder, job.video)
        storage.get(job.id, job.video, video)
        return data_uri(video, "video/mp4")
