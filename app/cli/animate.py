"""`talkface animate`: one video."""

import time
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

from talkface.app.cli.flags import Folder, JsonFlag, Mark, with_options
from talkface.app.cli.terminal import note, print_json, progress_bar
from talkface.pipelines.options import Options
from talkface.pipelines.progress import Progress


@with_options(Options)
def animate(
    portrait: Annotated[Path, typer.Argument(help="A picture with a face.")],
    audio: Annotated[Path | None, typer.Argument(help="Speech, in an audio or video file.")] = None,
    *,
    output: Annotated[str, typer.Option("--output", "-o", help="An .mp4 file, or FOLDER/ for PNG frames.")],
    driving: Annotated[
        Path | None, typer.Option(help="A video to take the head's motion from, and without AUDIO the sound.")
    ] = None,
    keypoints: Annotated[Path | None, typer.Option(help="The head's motion, as .npz, .npy or .pth.")] = None,
    models: Folder = None,
    mark: Mark = True,
    as_json: JsonFlag = False,
    **options: Any,
) -> None:
    """Make a portrait speak."""
    started = time.monotonic()
    from talkface.pipelines import animation

    with progress_bar() as show:
        device = ""

        def on_progress(progress: Progress) -> None:
            nonlocal device
            if progress.stage.startswith(animation.STARTING):
                device = progress.stage.removeprefix(animation.STARTING)
            elif device:
                progress = progress._replace(stage=f"{progress.stage} on {device}")
            show(progress)

        result = animation.animate(
            portrait,
            audio,
            output,
            driving=driving,
            keypoints=keypoints,
            models=models,
            mark=mark,
            on_progress=on_progress,
            **options,
        )
    if result.faces > 1 and "face" not in options:
        note(
            f"{portrait.name} has {result.faces} faces, and the largest speaks. Choose another with --face N."
        )
    if result.missing:
        note(f"The driving video had no face in {result.missing} of its frames, which were bridged.")
    if as_json:
        print_json(asdict(result))
    else:
        kind = "PNG frames" if result.output.is_dir() else "frames"
        print(
            f"{result.output}: {result.frames} {kind} of {result.size[0]}x{result.size[1]} "
            f"at {result.fps:g} fps, by {result.engine} on {result.device} "
            f"in {time.monotonic() - started:.1f} s, seed {result.seed}"
        )
