"""`talkface animate`: one video."""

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
from talkface.pipelines.options.files import ANIMATE_FILES
from talkface.pipelines.options.video import AnimateOptions


@with_options(AnimateOptions)
@with_files(ANIMATE_FILES)
def animate(
    *,
    output: VideoOutput,
    captions: CaptionsFile = None,
    overwrite: Overwrite = False,
    models: Folder = None,
    mark: Mark = True,
    as_json: JsonFlag = False,
    **arguments: Any,
) -> None:
    """Make a portrait speak."""
    started = time.monotonic()
    from talkface.pipelines import animation

    with progress_bar(arguments) as show:
        result = animation.animate(
            output=output,
            captions=captions,
            overwrite=overwrite,
            models=models,
            mark=mark,
            on_progress=show,
            **arguments,
        )
    if result.faces > 1 and "face" not in arguments:
        name = arguments["portrait"].name
        note(f"{name} has {result.faces} faces, and the largest speaks. Choose another with --face N.")
    if result.missing:
        note(f"The driving video had no face in {result.missing} of its frames, which were bridged.")
    note_transparency(result.transparency)
    if as_json:
        print_json(asdict(result))
    else:
        kind = "PNG frames" if result.output.is_dir() else "frames"
        print(
            f"{result.output}: {result.frames} {kind} of {result.size[0]}x{result.size[1]} "
            f"at {result.fps:g} fps, by {result.engine} on {result.device} "
            f"in {time.monotonic() - started:.1f} s, seed {result.seed}"
        )
