"""Validates the parts of a request that are the same for every kind of video."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

from talkface.pipelines.compose.layout import Layout
from talkface.pipelines.context import Context
from talkface.pipelines.errors import InputError, OptionError
from talkface.pipelines.limits import Limits
from talkface.pipelines.media.audio.decode import AudioTrack
from talkface.pipelines.media.audio.music import open_music
from talkface.pipelines.options.layout import split_background
from talkface.pipelines.options.video import VideoOptions
from talkface.pipelines.progress import OnProgress, ignore_progress
from talkface.pipelines.render.background import plan_layout
from talkface.pipelines.render.caption_ownership import is_users_work, write_as_ours
from talkface.pipelines.render.captions import Captions
from talkface.pipelines.render.destination import Destination, plan_destination
from talkface.pipelines.runtime.files import StrPath, check_output, optional_path
from talkface.pipelines.speech.sources import SpeechSource, probe_speech
from talkface.pipelines.speech.text.lexicon import with_lexicon
from talkface.pipelines.speech.timing import NO_FOOTAGE, Window

OptionsT = TypeVar("OptionsT", bound=VideoOptions, covariant=True)


@dataclass(frozen=True)
class Request(Generic[OptionsT]):
    """Everything about a video except who is in it."""

    context: Context
    options: OptionsT
    audio: Path | None
    script: Path | None
    layout: Layout
    captions: Captions
    destination: Destination
    inputs: list[Path]  # No output may replace any of these files.
    translation_file: Path | None = None
    checkpoints: Path | None = None
    music: AudioTrack | None = None

    def probe_speech(self, window: Window = NO_FOOTAGE) -> SpeechSource | None:
        """Call this after reading the subject, whose error explains files that were given out of order."""
        return probe_speech(self.audio, self.script, self.options, self.context, window)

    def check_output_size(self, frames: int, size: tuple[int, int]) -> None:
        self.context.limits.check_output(frames, size, self.options.format)

    def check_editable_file(self, path: Path, what: str) -> None:
        """Refuses a file that cannot be written, or that would replace an input or the user's own work.

        `what` names the subtitles that are saved there for the user to correct, such as "translation".
        """
        check_output(path, *self.inputs)
        captions = self.destination.caption_file
        if path.is_dir() or (captions and captions.resolve() == path.resolve()):
            raise InputError(f"Cannot save the {what} as {path}: a folder or the captions have that name.")
        if not self.destination.overwrite and is_users_work(path):
            raise InputError(
                f"Cannot save the {what} as {path}: that file has been edited, or talkface did not write it. "
                f"To use it, give it as --script. To make a new {what}, move it or give --overwrite."
            )

    def save_editable_file(self, path: Path, what: str, subtitles: str) -> None:
        write_as_ours(path, subtitles.encode(), lambda: self.check_editable_file(path, what))


def parse_request(
    options_type: type[OptionsT],
    subject_files: Iterable[StrPath | None],
    audio: StrPath | None = None,
    output: StrPath | None = None,
    *,
    script: StrPath | None = None,
    lexicon: StrPath | None = None,
    font: StrPath | None = None,
    background: StrPath | None = None,
    logo: StrPath | None = None,
    music: StrPath | None = None,
    captions: StrPath | None = None,
    translation_file: StrPath | None = None,
    checkpoints: StrPath | None = None,
    overwrite: bool = False,
    mark: bool = True,
    models: StrPath | None = None,
    limits: Limits = Limits(),
    on_progress: OnProgress = ignore_progress,
    **values: Any,
) -> Request[OptionsT]:
    """Raises an `InputError` for a bad option, background, logo, music, font or output.

    Args:
        subject_files: The other files that the job reads, which no output may replace.
        audio: The speech. The `text` option or a `script` file can take its place.
        output: An MP4, WebM or MOV file, or a folder for PNG frames. It is None if nothing will be written.
        lexicon: A file of pronunciations, which the `pronounce` option overrides.
        background: "transparent", "blur", a colour, or a picture or video file.
        logo: A picture to show in a top corner.
        music: Audio to play under the speech.
        captions: An .srt or .vtt file to write, or one of those formats to write it beside the output.
        translation_file: Where a translated dub saves its subtitles, if not beside the output.
        checkpoints: The folder in which a translated dub keeps finished steps, if not in the cache.
        overwrite: Whether to replace a caption file that talkface did not write, or that has been edited.
        mark: Whether to mark the video as AI-generated.
        values: The fields of `options_type`.
    """
    context = Context(limits, optional_path(models), on_progress)
    background_file, background_option = split_background(background)
    options = with_lexicon(options_type.parse(values | background_option), optional_path(lexicon))
    files = *subject_files, audio, script, lexicon, font, background_file, logo, music
    inputs = [Path(name) for name in files if name]
    destination = plan_destination(output, captions, options.format, inputs, overwrite=overwrite, mark=mark)
    if music and not destination.format:
        raise OptionError("Bad option: a folder of PNG frames has no sound, so it cannot have music.")
    return Request(
        context=context,
        options=options,
        audio=optional_path(audio),
        script=optional_path(script),
        captions=Captions.plan(options, optional_path(font), has_file=bool(captions)),
        layout=plan_layout(options, background_file, optional_path(logo), destination, context),
        destination=destination,
        inputs=inputs,
        translation_file=optional_path(translation_file),
        checkpoints=optional_path(checkpoints),
        music=open_music(Path(music), context) if music else None,
    )
