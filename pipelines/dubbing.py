"""Gives a person in footage new speech, with lips that match it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from talkface.pipelines.arrays import Image
from talkface.pipelines.engines import load_dub_engine
from talkface.pipelines.options.speakers import split_speaker_photos
from talkface.pipelines.options.video import DubOptions
from talkface.pipelines.render.destination import write
from talkface.pipelines.render.dubbing.first_pass import FootageSource, probe_footage
from talkface.pipelines.render.dubbing.speakers import SpeakerFace
from talkface.pipelines.render.dubbing.subject import (
    DubResult,
    FootageExtent,
    FootageResult,
    plan_dub,
    start_analysis,
    summarize,
    timeline_for,
)
from talkface.pipelines.render.plan import Plan, render
from talkface.pipelines.render.preview import preview_footage
from talkface.pipelines.render.request import parse_request
from talkface.pipelines.runtime.files import StrPath, check_output, optional_path
from talkface.pipelines.speech.timing import UnfittedLine
from talkface.pipelines.tracking.survey_file import write_survey

__all__ = [
    "DubResult",
    "FootageResult",
    "SpeakerFace",
    "UnfittedLine",
    "check",
    "check_speaker",
    "dub",
    "plan",
    "prepare",
    "preview",
]


def dub(
    video: StrPath, audio: StrPath | None = None, output: StrPath = "out.mp4", **arguments: Any
) -> DubResult:
    """Makes the main speaker of `video`, or the `person` in a photo, say `audio`.

    The other arguments are those of `plan`. Bad input raises an `InputError` before any frame is rendered,
    and `output` is touched only once the video is complete.
    """
    planned = plan(video, audio, output, **arguments)
    with start_analysis(planned) as started, render(started) as clip:
        write(clip, planned.request.destination)
    return clip.result


def plan(
    video: StrPath | None,
    audio: StrPath | None = None,
    output: StrPath | None = None,
    *,
    person: StrPath | None = None,
    speaker: Sequence[str] | str = (),
    survey: StrPath | None = None,
    prepared: Mapping[str, Any] | None = None,
    **arguments: Any,
) -> Plan[DubResult]:
    """Validates a request for a dub. It decodes no footage, so it cannot tell whether the speaker is in it.

    `speaker` may give photos, as NAME=PHOTO, which the option of that name cannot.
    `survey` is a file that `prepare` made of this video and speaker, and saves making the first pass again.
    `video` may be None if it has been validated before and the plan is only a check, and `prepared` may then
    hold the fields that `prepare` returned. The other arguments are those of `parse_request` and the fields
    of `DubOptions`.
    """
    photos, faces = split_speaker_photos(speaker)
    files = video, person, survey, *photos.values()
    request = parse_request(DubOptions, files, audio, output, speaker=faces, **arguments)
    extent = FootageExtent()
    if prepared:
        extent = FootageExtent(
            0, prepared["seconds"], prepared["frames"] / prepared["seconds"], prepared["size"]
        )
    return plan_dub(
        request, optional_path(video), optional_path(person), optional_path(survey), extent, photos
    )


def check(*files: StrPath | None, **arguments: Any) -> int:
    """Validates a request as `plan` does, decodes the start of its audio, and estimates its frame count."""
    return plan(*files, **arguments).decode_start()


def check_speaker(video: StrPath, *, person: StrPath | None = None, **arguments: Any) -> FootageSource:
    """Validates footage before it is surveyed, without decoding it."""
    request = parse_request(DubOptions, (), **arguments)
    return probe_footage(Path(video), optional_path(person), request.options, request.context)


def prepare(
    video: StrPath, output: StrPath, *, person: StrPath | None = None, **arguments: Any
) -> FootageResult:
    """Tracks the speaker and collects their mouths, for `dub` to take as `survey` any number of times."""
    check_output(Path(output), Path(video), optional_path(person))
    source = check_speaker(video, person=person, **arguments)
    with source.predicting_lips():
        fingerprint, footage = source.fingerprint(), source.find_speaker()
    engine = load_dub_engine(source.options.engine, source.options.device, source.context.models)
    arrays = engine.prepare_footage(footage, source).to_arrays()
    write_survey(Path(output), replace(footage, prepared=arrays), fingerprint)
    return summarize(
        footage, timeline_for(footage, footage.seconds), footage.seconds, footage.size, Path(output)
    )


def preview(video: StrPath, **arguments: Any) -> Image:
    """Returns a frame as `dub` would lay it out. A picture may stand for the video."""
    return preview_footage(parse_request(DubOptions, (), **arguments), Path(video))
