"""Defines a job as callers see it, and as the service stores it.

An avatar is kept as a job that never expires and keeps its inputs. Its work, if any, is its kind's `prepare`.
"""

import secrets
from datetime import datetime
from typing import Any, Literal, Self

from pydantic import BaseModel, Field, computed_field

from talkface.app.kinds import PRESENT, KindName
from talkface.pipelines.engines import EngineName
from talkface.pipelines.errors import InputError
from talkface.pipelines.media.video.formats import format_named

Status = Literal["queued", "running", "succeeded", "failed", "canceled"]
Event = Literal["start", "completed"]

ACTIVE = ("queued", "running")
CHECKPOINTS = (
    "checkpoints.zip"  # This stored file lets a job's next try resume. It is a presentation's cache.
)


class AvatarDeletedError(InputError):
    code = "avatar_deleted"


class AvatarFailedError(InputError):
    code = "avatar_failed"


class Failure(BaseModel):
    code: str = Field(description="Stable, for programs.", examples=["output_failed"])
    message: str = Field(description="What happened and what to do.")


AVATAR_DELETED = Failure(
    code=AvatarDeletedError.code, message="The avatar was deleted before the video was made."
)


class Job(BaseModel):
    """A video that was asked for."""

    id: str
    kind: KindName = Field(description="What the job does.")
    status: Status
    progress: float = Field(0, description="From 0 to 1.")
    stage: str | None = Field(None, description="What a running job is doing.")
    error: Failure | None = Field(None, description="Why the job failed.")
    notice: str | None = Field(None, description="Set while no worker can run this job.")
    engine: EngineName
    options: dict[str, Any] = Field(description="The options that were given.")
    inputs: dict[str, str] = Field(description="The names of the files that were sent, by field.")
    avatar: str | None = Field(None, description="The id of the avatar that speaks, if one was named.")
    tries: int = Field(0, description="How many of its three tries the job has used.")
    result: dict[str, Any] | None = Field(
        None, description="The video's frames, size and device; a portrait's seed; a dub's `unchanged` times."
    )
    created_at: datetime
    started_at: datetime | None = None
    finished_at: datetime | None = None
    expires_at: datetime | None = Field(None, description="When the job and its files will be deleted.")

    @computed_field(description="Where to download the video, once it is made.")  # type: ignore[prop-decorator]
    @property
    def content_url(self) -> str | None:
        return f"/v1/videos/{self.id}/content" if self.status == "succeeded" else None


class Avatar(BaseModel):
    """A photo or footage that jobs can name."""

    id: str
    name: str | None = Field(description="A name for people to read, if it has been given one.")
    kind: KindName = Field(description="Of its jobs: animate for a photo, dub for footage.")
    status: Literal["preparing", "ready", "failed"]
    progress: float = Field(description="From 0 to 1.")
    error: Failure | None = Field(description="Why it could not be prepared.")
    notice: str | None = Field(description="Set while no worker can prepare it.")
    options: dict[str, Any] = Field(description="The `face`, if one was given.")
    inputs: dict[str, str] = Field(description="The names of the files that were sent, by field.")
    result: dict[str, Any] | None = Field(description="Footage's frames, size, people and `unchanged` times.")
    created_at: datetime
    expires_at: datetime | None = Field(description="Null, unless it has failed.")

    @classmethod
    def of(cls, job: Job, name: str | None) -> Self:
        status = "preparing" if job.status in ACTIVE else "ready" if job.status == "succeeded" else "failed"
        return cls.model_validate(job.model_dump() | {"status": status, "name": name})


class JobRecord(Job):
    """A row of the jobs table."""

    owner: str
    is_avatar: bool = False
    name: str | None = None  # Only an avatar has one.
    idempotency_key: str | None = None
    fingerprint: str  # This hash of the request tells a repeat from another use of its idempotency key.
    webhook_url: str | None = None
    webhook_events: list[Event]
    prediction_id: str | None = None  # This is set if the job came through cog's protocol.
    workflow: str = ""  # This is the id of the only queue entry that may run the job.
    attempt: str | None = None  # This is the id of the only attempt that may finish the job.
    node: str | None = None
    revision: int = 0  # This grows with every change.

    def public(self, notice: str | None = None) -> Job:
        return Job.model_validate(self.model_dump(include=set(Job.model_fields)) | {"notice": notice})

    def new_webhook_id(self) -> str:
        """Makes a message's id. It ends with a tag of the queue entry, so that `is_current` can judge it."""
        return f"msg_{secrets.token_hex(12)}-{self._entry_tag}"

    def is_current(self, webhook_id: str) -> bool:
        """Tells whether a message is about the job's latest run. The ids of earlier releases have no tag."""
        return webhook_id.partition("-")[2] in ("", self._entry_tag)

    @property
    def _entry_tag(self) -> str:
        return self.workflow.partition(".")[2]

    @property
    def video(self) -> str:
        """The video's name. Each attempt has its own, so an abandoned worker cannot overwrite a result."""
        return f"{self.attempt}{format_named(self.options.get('format')).suffix}"

    @property
    def output(self) -> str:
        """The name of the file that the job makes: a video, or an avatar's survey."""
        return f"{self.attempt}.npz" if self.is_avatar else self.video

    @property
    def captions(self) -> str | None:
        """The WebVTT file beside its video. It is made if asked for, or if the words are known anyway."""
        options_with_words = ("text", "translate", "captions", "burn_captions")
        has_script = "script" in self.inputs or self.kind == PRESENT.name
        known = has_script or any(map(self.options.get, options_with_words))
        return f"{self.attempt}.vtt" if known and not self.is_avatar else None

    @property
    def editable_files(self) -> dict[str, str]:
        """The WebVTT files that it may save, to be corrected and sent as a script, by their result field."""
        is_saved = {"translation": self.options.get("translate"), "transcript": self.kind == PRESENT.name}
        return {field: f"{self.attempt}.{field}.vtt" for field in is_saved if is_saved[field]}

    @property
    def outputs(self) -> list[str]:
        return [self.output, *filter(None, [self.captions]), *self.editable_files.values()]

    @property
    def media_type(self) -> str:
        return format_named(self.options.get("format")).media_type


def require_usable(avatar: JobRecord | None) -> JobRecord:
    """Returns the avatar unless it was deleted or has failed.

    One that is still being prepared is usable, since a job can make the first pass itself.
    """
    if avatar is None:
        raise AvatarDeletedError(AVATAR_DELETED.message)
    if avatar.error:
        raise AvatarFailedError(f"The avatar could not be prepared. {avatar.error.message}")
    return avatar
