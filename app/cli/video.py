"""`talkface animate` and `talkface dub`, which each make one video."""

import time
from collections.abc import Callable
from dataclasses import asdict
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Annotated, Any

import typer

from talkface.app.cli.flags import Command, Folder, JsonFlag, Mark, Overwrite, with_files, with_options
from talkface.app.cli.terminal import note, print_json, progress_bar
from talkface.app.kinds import ANIMATE, DUB, Kind

if TYPE_CHECKING:
    from talkface.pipelines.animation import AnimateResult
    from talkface.pipelines.dubbing import DubResult

MAX_LISTED_SPANS = 10  # A note lists this many, and --json has them all.

VideoOutput = Annotated[
    str, typer.Option("--output", "-o", help="An .mp4, .webm or .mov file, or FOLDER/ for PNG frames.")
]
CaptionsFile = Annotated[
    str | None, typer.Option(metavar="FILE", help="Write captions to this .srt or .vtt file too.")
]


def video_command(
    kind: Kind, help_text: str, describe: Callable[[Any, dict[str, Any], float], str]
) -> Command:
    """Returns the command for a kind of video.

    `describe` takes the result, the arguments and the seconds taken. It prints any notes, and returns the
    line that sums the video up.
    """

    def command(
        *,
        output: VideoOutput,
        captions: CaptionsFile = None,
        overwrite: Overwrite = False,
        models: Folder = None,
        mark: Mark = True,
        as_json: JsonFlag = False,
        **arguments: Any,
    ) -> None:
        started = time.monotonic()
        arguments |= {"captions": captions, "overwrite": overwrite, "models": models, "mark": mark}
        with progress_bar(arguments) as show:
            result = resolve_name(kind.make)(output=output, on_progress=show, **arguments)
        summary = describe(result, arguments, time.monotonic() - started)
        if result.transparency == "flattened":
            note("The transparent video was put on white, as an MP4 has no alpha. A .webm or .mov keeps it.")
        if as_json:
            print_json(asdict(result))
        else:
            print(summary)

    command.__doc__ = help_text
    return with_options(kind.options)(with_files(kind.files)(command))


def _describe_animation(result: "AnimateResult", arguments: dict[str, Any], seconds: float) -> str:
    if result.faces > 1 and "face" not in arguments:
        name = arguments["portrait"].name
        note(f"{name} has {result.faces} faces, and the largest speaks. Choose another with --face N.")
    if result.missing:
        note(f"The driving video had no face in {result.missing} of its frames, which were bridged.")
    noun = "PNG frames" if result.output.is_dir() else "frames"
    return (
        f"{result.output}: {result.frames} {noun} of {result.size[0]}x{result.size[1]} "
        f"at {result.fps:g} fps, by {result.engine} on {result.device} in {seconds:.1f} s, seed {result.seed}"
    )


def _describe_dub(result: "DubResult", arguments: dict[str, Any], seconds: float) -> str:
    if result.people > 1 and "face" not in arguments and not arguments["person"]:
        note(
            f"{arguments['video'].name} has {result.people} people, and the main speaker was dubbed. "
            "Choose another with --face N or --person PHOTO."
        )
    for explanation in dict.fromkeys(gap.explanation for gap in result.unchanged_reasons):
        spans = [(gap.start, gap.end) for gap in result.unchanged_reasons if gap.explanation == explanation]
        note(f"Left unchanged, as {explanation}: {_list_spans(spans)}.")
    if result.speech_cut_seconds:
        note(
            f"The last {result.speech_cut_seconds:.1f} s of the speech were cut off, because the video ends "
            "first. --length longer keeps them."
        )
    if result.dropped:
        note(f"Not copied from {arguments['video'].name}: {', '.join(result.dropped)}.")
    return (
        f"{result.output}: {result.frames} frames of {result.size[0]}x{result.size[1]}, "
        f"{result.seconds:.1f} s long, by {result.engine} on {result.device} in {seconds:.1f} s"
    )


def _list_spans(spans: list[tuple[float, float]]) -> str:
    listed = ", ".join(f"{start:.2f} to {stop:.2f} s" for start, stop in spans[:MAX_LISTED_SPANS])
    more = len(spans) - MAX_LISTED_SPANS
    return f"{listed} and {more} more, which --json lists" if more > 0 else listed


animate = video_command(ANIMATE, "Make a portrait speak.", _describe_animation)
dub = video_command(DUB, "Make someone in a video say something else.", _describe_dub)
