"""What every kind of video does alike with its options and output, before any slow work."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, TypeVar

from talkface.pipelines.compose.layout import Layout, open_layout
from talkface.pipelines.context import Context
from talkface.pipelines.media.video.encode import check_video_output
from talkface.pipelines.options.layout import split_background
from talkface.pipelines.options.video import AnimateOptions, DubOptions
from talkface.pipelines.render.captions import Captions
from talkface.pipelines.runtime.files import StrPath, optional_path

AnyOptions = TypeVar("AnyOptions", AnimateOptions, DubOptions)


def open_finishing(
    kind: type[AnyOptions],
    given: dict[str, Any],
    output: StrPath | None,
    inputs: Iterable[StrPath | None],
    captions: StrPath | None,
    font: StrPath | None,
    background: StrPath | None,
    context: Context,
    overwrite: bool = False,
) -> tuple[AnyOptions, Captions, Layout]:
    """Refuses an output or captions that would replace one of `inputs`, the font or the background."""
    backdrop, word = split_background(background)
    options = kind.parse(given | word)
    files = [Path(name) for name in (*inputs, font, backdrop) if name]
    if output is not None:
        check_video_output(output, *files)
    captioner = Captions(captions, optional_path(font), options, output, *files, overwrite=overwrite)
    scene = open_layout(
        options,
        backdrop,
        output,
        Context(context.limits, models=optional_path(context.models), on_progress=context.on_progress),
    )
    return options, captioner, scene
