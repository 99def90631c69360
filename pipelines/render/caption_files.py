"""Validates and writes the caption file that goes with a video or with speech."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import cast, get_args

from talkface.pipelines.errors import InputError
from talkface.pipelines.options.speech import CaptionFormat
from talkface.pipelines.render.caption_ownership import is_users_work, record_as_ours
from talkface.pipelines.runtime.files import StrPath, atomic_output, check_output, write_errors
from talkface.pipelines.speech.lines import Line
from talkface.pipelines.speech.subtitles.files import format_subtitles

CAPTION_FORMATS = get_args(CaptionFormat)


def plan_caption_file(name: StrPath, output: Path, inputs: Sequence[Path], overwrite: bool) -> Path:
    """Refuses a file that cannot be written, or that would replace an input or the user's own work.

    `name` is a path, or a format for a file beside `output`.
    """
    path = output.absolute().with_suffix(f".{name}") if name in CAPTION_FORMATS else Path(name)
    if _caption_format(path) not in CAPTION_FORMATS or path.is_dir():
        raise InputError(f"Cannot write captions to {path}: name an .srt or .vtt file.")
    if path.resolve().is_relative_to(output.resolve()):
        raise InputError(f"Cannot write captions to {path}: name a file outside the folder of frames.")
    check_output(path, *inputs)
    if not overwrite and is_users_work(path):
        raise InputError(
            f"Cannot write captions to {path}: that file has been edited, or talkface did not "
            "write it. Move it, choose another name, or give --overwrite."
        )
    return path


@contextmanager
def writing_captions(path: Path, cues: Sequence[Line], overwrite: bool, what: str) -> Iterator[None]:
    """Writes the cues if the block succeeds. The block writes `what` they go with, such as "video"."""
    content = format_subtitles(cues, _caption_format(path)).encode()
    with atomic_output(path) as draft:
        with write_errors(path):
            draft.write_bytes(content)
        yield
        if not overwrite and is_users_work(path):
            raise InputError(
                f"{path} was changed during the render, so it has been kept. "
                f"The {what} was written, but its caption file was not."
            )
    record_as_ours(path, content)


def _caption_format(path: Path) -> CaptionFormat:
    return cast(CaptionFormat, path.suffix.lower().removeprefix("."))
