"""Makes a talking video from a portrait and speech, and optionally a driving video."""

from pathlib import Path
from typing import Any

from talkface.pipelines.arrays import Image
from talkface.pipelines.options.video import AnimateOptions
from talkface.pipelines.render.destination import write
from talkface.pipelines.render.plan import Plan, render
from talkface.pipelines.render.portrait import AnimateResult, plan_portrait, read_speaking_portrait
from talkface.pipelines.render.preview import preview_portrait
from talkface.pipelines.render.request import parse_request
from talkface.pipelines.runtime.files import StrPath, optional_path


def animate(
    portrait: StrPath, audio: StrPath | None = None, output: StrPath = "out.mp4", **arguments: Any
) -> AnimateResult:
    """Renders `portrait` speaking `audio` to an MP4, WebM or MOV, or to PNG frames if `output` is a folder.

    The other arguments are those of `plan`. Bad input raises an `InputError` before any frame is rendered,
    and `output` is touched only once the video is complete.
    """
    planned = plan(portrait, audio, output, **arguments)
    with render(planned) as clip:
        write(clip, planned.request.destination)
    return clip.result


def plan(
    portrait: StrPath | None,
    audio: StrPath | None = None,
    output: StrPath | None = None,
    *,
    driving: StrPath | None = None,
    keypoints: StrPath | None = None,
    **arguments: Any,
) -> Plan[AnimateResult]:
    """Validates a request to animate a portrait.

    The head moves as in the `driving` video or the `keypoints` file. Without other speech, the driving
    video's sound is used. `portrait` may be None if it has been validated before and the plan is only a
    check. The other arguments are those of `parse_request` and the fields of `AnimateOptions`.
    """
    request = parse_request(AnimateOptions, (portrait, driving, keypoints), audio, output, **arguments)
    return plan_portrait(request, optional_path(portrait), optional_path(driving), optional_path(keypoints))


def check(*files: StrPath | None, **arguments: Any) -> int:
    """Raises the `InputError` that `animate` would, or else returns about how many frames it would make."""
    return plan(*files, **arguments).decode_start()


def check_speaker(portrait: StrPath, **arguments: Any) -> None:
    """Validates a photo that comes without speech, such as one that is saved as an avatar."""
    request = parse_request(AnimateOptions, (), **arguments)
    read_speaking_portrait(Path(portrait), request.options, request.options.max_size, request.context)


def preview(portrait: StrPath, **arguments: Any) -> Image:
    """Returns a frame as `animate` would lay it out, with the speaker at rest."""
    return preview_portrait(parse_request(AnimateOptions, (), **arguments), Path(portrait))
