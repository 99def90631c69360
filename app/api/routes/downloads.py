"""Sends a finished video, whole or in ranges, and its captions, from either kind of storage."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePath
from tempfile import TemporaryDirectory

from fastapi.responses import FileResponse, Response, StreamingResponse

from talkface.app.api.problems import ApiError, not_in_storage
from talkface.app.jobs.job import JobRecord
from talkface.app.jobs.persistence.storage import FolderStorage, Storage
from talkface.pipelines.captions import convert_captions
from talkface.pipelines.options.speech import CaptionFormat

CHUNK_BYTES = 2**18
CAPTION_TYPES = {"vtt": "text/vtt", "srt": "application/x-subrip"}


def download(storage: Storage, job: JobRecord, byte_range: str | None = None) -> Response:
    headers = {
        "Content-Disposition": f'inline; filename="{job.id}{PurePath(job.video).suffix}"',
        "Content-Location": str(job.content_url),
    }
    try:
        if isinstance(storage, FolderStorage):
            path = storage.path(job.id, job.video)
            return FileResponse(path, headers=headers, media_type=job.media_type, stat_result=path.stat())
        found = storage.open(job.id, job.video, byte_range)
    except FileNotFoundError:
        raise not_in_storage("video") from None
    except IndexError:
        raise ApiError(416, "bad_range", "The range lies outside the video.") from None

    def chunks() -> Iterator[bytes]:
        with found["Body"] as body:
            yield from iter(lambda: body.read(CHUNK_BYTES), b"")

    headers |= {
        "Accept-Ranges": "bytes",
        "Content-Length": str(found["ContentLength"]),
        "ETag": found["ETag"],
    }
    if "ContentRange" in found:
        headers["Content-Range"] = found["ContentRange"]
    return StreamingResponse(chunks(), 206 if "ContentRange" in found else 200, headers, job.media_type)


def download_captions(storage: Storage, job: JobRecord, kind: CaptionFormat) -> Response:
    if job.status != "succeeded":
        raise ApiError(409, "no_video", f"The job has no captions: its status is {job.status}.")
    if not job.captions:
        raise ApiError(404, "no_captions", "The job has no captions. With audio, send captions=vtt or srt.")
    with _local_copy(storage, job, job.captions, "caption file") as copy:
        return _subtitles_response(convert_captions(copy, kind), job.id, kind)


def download_translation(storage: Storage, job: JobRecord) -> Response:
    return _download_editable(storage, job, "translation", "Ask for one with translate=LANG.")


def download_transcript(storage: Storage, job: JobRecord) -> Response:
    return _download_editable(
        storage, job, "transcript", "A presented recording has one, unless it had a script."
    )


def _download_editable(storage: Storage, job: JobRecord, what: str, advice: str) -> Response:
    """Sends the file as it is, because its names and its note are for the job that takes it as a script."""
    if job.status != "succeeded":
        raise ApiError(409, "no_video", f"The job has no {what}: its status is {job.status}.")
    if not (job.result and job.result.get(what)):
        raise ApiError(404, f"no_{what}", f"The job has no {what}. {advice}")
    with _local_copy(storage, job, job.editable_files[what], what) as copy:
        return _subtitles_response(copy.read_bytes(), f"{job.id}.{what}", "vtt")


@contextmanager
def _local_copy(storage: Storage, job: JobRecord, name: str, what: str) -> Iterator[Path]:
    with TemporaryDirectory() as folder:
        try:
            storage.get(job.id, name, copy := Path(folder, name))
        except FileNotFoundError:
            raise not_in_storage(what) from None
        yield copy


def _subtitles_response(content: str | bytes, stem: str, kind: CaptionFormat) -> Response:
    headers = {"Content-Disposition": f'inline; filename="{stem}.{kind}"'}
    return Response(content, headers=headers, media_type=f"{CAPTION_TYPES[kind]}; charset=utf-8")
