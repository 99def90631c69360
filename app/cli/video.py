"""`talkface animate` and `talkface dub`, which each make one video."""

import shlex
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Any

import typer

from talkface.app.cli.flags import (
    Command,
    Folder,
    JsonFlag,
    Mark,
    Overwrite,
    split_variables,
    with_files,
    with_options,
)
from talkface.app.cli.terminal import counted, note, print_json, progress_bar
from talkface.app.kinds import ANIMATE, DUB, Kind, given_names
from talkface.pipelines.options.base import OptionSet
from talkface.pipelines.options.services import OPERATOR_OPTIONS
from talkface.pipelines.preloading import preload_voice
from talkface.pipelines.runtime.processes.settings import import_function

if TYPE_CHECKING:
    from talkface.pipelines.animation import AnimateResult
    from talkface.pipelines.dubbing import DubResult, SpeakerFace, UnfittedLine

MAX_LISTED_SPANS = 10  # A note lists this many, and --json has them all.
UNNAMED = "the lines with no name"
REMEDIES = {
    "borrowed": "Too long, so they use the pauses around them",
    "slowed": "Too long, so the picture is slowed for them",
    "moved": "Moved, so that no two lines overlap",
}

VideoOutput = Annotated[
    str, typer.Option("--output", "-o", help="An .mp4, .webm or .mov file, or FOLDER/ for PNG frames.")
]
CaptionsFile = Annotated[
    str | None, typer.Option(metavar="FILE", help="Write captions to this .srt or .vtt file too.")
]


def video_command(
    kind: Kind,
    help_text: str,
    describe: Callable[[Any, dict[str, Any], float], str],
    *more_options: type[OptionSet],
) -> Command:
    """Returns the command for a kind of video.

    `describe` takes the result, the arguments and the seconds taken. It prints any notes, and returns the
    line that sums the video up. `more_options` declare other arguments of the kind's function.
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
        arguments = without_unused_services(kind, arguments)
        if not {"text", "script"}.isdisjoint(given_names(arguments)):
            preload_voice(arguments)
        with progress_bar(arguments) as show:
            result = import_function(kind.make)(output=output, on_progress=show, **arguments)
        summary = describe(result, arguments, time.monotonic() - started)
        if result.transparency == "flattened":
            note("The transparent video was put on white, as an MP4 has no alpha. A .webm or .mov keeps it.")
        if as_json:
            print_json(asdict(result))
        else:
            print(summary)

    command.__doc__ = help_text
    return with_options(kind.options, *more_options)(with_files(kind.files)(command))


def without_unused_services(kind: Kind, arguments: dict[str, Any]) -> dict[str, Any]:
    """Drops the services that come from variables and that this video has no use for."""
    others, from_variables = split_variables(arguments, OPERATOR_OPTIONS)
    return others | kind.applicable_defaults(from_variables, given_names(others))


def note_unfitted(lines: Sequence["UnfittedLine"]) -> None:
    """Says which lines of subtitles did not fit, by their times in the subtitles."""
    for remedy, explanation in REMEDIES.items():
        if spans := [(line.start, line.end) for line in lines if line.remedy == remedy]:
            note(f"{explanation}: the lines at {_list_spans(spans)}.")


def note_voices(voices: Mapping[str, str]) -> None:
    if any(voices):  # The speakers have names.
        note(f"Voices: {', '.join(f'{voice} for {name or UNNAMED}' for name, voice in voices.items())}.")


def _describe_animation(result: "AnimateResult", arguments: dict[str, Any], seconds: float) -> str:
    if result.faces > 1 and "face" not in arguments:
        name = arguments["portrait"].name
        note(f"{name} has {result.faces} faces, and the largest speaks. Choose another with --face N.")
    if result.missing:
        note(f"The driving video had no face in {result.missing} of its frames, which were bridged.")
    note_unfitted(result.unfitted)
    noun = "PNG frames" if result.output.is_dir() else "frames"
    return (
        f"{result.output}: {result.frames} {noun} of {result.size[0]}x{result.size[1]} "
        f"at {result.fps:g} fps, by {result.engine} on {result.device} in {seconds:.1f} s, seed {result.seed}"
    )


def _describe_dub(result: "DubResult", arguments: dict[str, Any], seconds: float) -> str:
    if result.people > 1 and "face" not in arguments and not arguments["person"] and not result.speakers:
        note(
            f"{arguments['video'].name} has {result.people} people, and the main speaker was dubbed. "
            "Choose another with --face N or --person PHOTO."
        )
    if result.sound_only:
        advice = " No face moved with the old sound. --face N gives the speech to one anyway."
        note(
            f"Nobody who speaks is on screen in {arguments['video'].name}, so only its sound was dubbed."
            + (advice if result.people else "")
        )
    elif result.speakers and (result.people > 1 or len(result.speakers) > 1):
        note(
            f"Faces: {'; '.join(map(_describe_face, result.speakers))}. `talkface people` shows them, and "
            "--speaker NAME=N or --face N chooses others."
        )
    gaps = [] if result.sound_only else result.unchanged_reasons
    for explanation in dict.fromkeys(gap.explanation for gap in gaps):
        spans = [(gap.start, gap.end) for gap in gaps if gap.explanation == explanation]
        note(f"Left unchanged, as {explanation}: {_list_spans(spans)}.")
    if result.slowed_seconds:
        note(
            f"The video is {result.slowed_seconds:.2f} s longer, because its picture is slowed to fit the "
            "speech. --length video prevents that."
        )
    note_voices(result.voices)
    if result.translation:
        note(
            f"The translation is in {result.translation}. To correct it, edit that file and dub again with "
            f"--script {shlex.quote(result.translation)}."
        )
    if result.speech_cut_seconds:
        note(
            f"The last {result.speech_cut_seconds:.1f} s of the speech were cut off, because the video ends "
            "first. --length longer keeps them."
        )
    if result.dropped:
        note(f"Not copied from {arguments['video'].name}: {', '.join(result.dropped)}.")
    note_unfitted(result.unfitted)
    return (
        f"{result.output}: {result.frames} frames of {result.size[0]}x{result.size[1]}, "
        f"{result.seconds:.1f} s long, by {result.engine} on {result.device} in {seconds:.1f} s"
    )


def _describe_face(given: "SpeakerFace") -> str:
    face = "off screen" if given.face is None else f"face {given.face}"
    lines = counted(len(given.lines), "line")
    return f"{face} for {given.name} ({lines})" if given.name else f"{face} for {lines}"


def _list_spans(spans: list[tuple[float, float]]) -> str:
    listed = ", ".join(f"{start:.2f} to {stop:.2f} s" for start, stop in spans[:MAX_LISTED_SPANS])
    more = len(spans) - MAX_LISTED_SPANS
    return f"{listed} and {more} more, which --json lists" if more > 0 else listed


animate = video_command(ANIMATE, "Make a portrait speak.", _describe_animation)
dub = video_command(DUB, "Make someone in a video say something else.", _describe_dub)
