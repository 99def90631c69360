"""`talkface dub`: new speech on footage."""

import time
from dataclasses import asdict
from typing import Any

from talkface.app.cli.flags import (
    CaptionsFile,
    Folder,
    JsonFlag,
    Mark,
    Overwrite,
    VideoOutput,
    with_files,
    with_options,
)
from talkface.app.cli.terminal import note, note_transparency, print_json, progress_bar
from talkface.app.kinds import DUB

LISTED_SPANS = 10  # --json has them all


@with_options(DUB.options)
@with_files(DUB.files)
def dub(
    *,
    output: VideoOutput,
    captions: CaptionsFile = None,
    overwrite: Overwrite = False,
    models: Folder = None,
    mark: Mark = True,
    as_json: JsonFlag = False,
    **arguments: Any,
) -> None:
    """Make someone in a video say something else."""
    started = time.monotonic()
    from talkface.pipelines import dubbing

    with progress_bar(arguments) as show:
        result = dubbing.dub(
            output=output,
            captions=captions,
            overwrite=overwrite,
            models=models,
            mark=mark,
            on_progress=show,
            **arguments,
        )
    if result.people > 1 and "face" not in arguments and not arguments["person"]:
        note(
            f"{arguments['video'].name} has {result.people} people, and the main speaker was dubbed. "
            "Choose another with --face N or --person PHOTO."
        )
    for explanation in dict.fromkeys(gap.explanation for gap in result.unchanged_reasons):
        spans = [(gap.start, gap.end) for gap in result.unchanged_reasons if gap.explanation == explanation]
        note(f"Left unchanged, as {explanation}: {_spans(spans)}.")
    if result.speech_cut_seconds:
        note(
            f"The last {result.speech_cut_seconds:.1f} s of the speech were cut off, because the video ends "
            "first. --length longer keeps them."
        )
    if result.dropped:
        note(f"Not copied from {arguments['video'].name}: {', '.join(result.dropped)}.")
    note_transparency(result.transparency)
    if as_json:
        print_json(asdict(result))
    else:
        print(
            f"{result.output}: {result.frames} frames of {result.size[0]}x{result.size[1]}, "
            f"{result.seconds:.1f} s long, by {result.engine} on {result.device} "
            f"in {time.monotonic() - started:.1f} s"
        )


def _spans(spans: list[tuple[float, float]]) -> str:
    listed = ", ".join(f"{start:.2f} to {stop:.2f} s" for start, stop in spans[:LISTED_SPANS])
    more = len(spans) - LISTED_SPANS
    return f"{listed} and {more} more, which --json lists" if more > 0 else listed
