"""A video's captions: in a file of their own, on its frames, or both."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import cast, get_args

from talkface.pipelines.compose.text_rendering import Font, burn
from talkface.pipelines.context import Context
from talkface.pipelines.errors import InputError, OptionError
from talkface.pipelines.media.video.yuv import Frame
from talkface.pipelines.options.speech import CaptionFormat, SpeechOptions
from talkface.pipelines.progress import OnProgress
from talkface.pipelines.render.caption_ownership import is_users_work, record_as_ours
from talkface.pipelines.runtime.files import atomic_output, check_output, write_errors
from talkface.pipelines.speech.asr.transcription import check_language, transcribe
from talkface.pipelines.speech.recording import Speech
from talkface.pipelines.speech.subtitles.cues import Cue, as_text, make_cues

FORMATS = get_args(CaptionFormat)


class Captions:
    """Making one checks what was asked for. If that is nothing, its methods do nothing."""

    def __init__(
        self,
        name: str | Path | None,
        font: Path | None,
        options: SpeechOptions,
        output: str | Path | None,
        *inputs: Path | None,
        overwrite: bool = False,
    ) -> None:
        """`name` is a file's, or a format, which puts the file beside `output` under the same name.

        Without `overwrite`, the only file that may be replaced is an unedited one that talkface wrote.
        """
        if font and not options.burn_captions:
            raise OptionError("A font is used only with the burn_captions option.")
        self._wanted, self._language = bool(name) or options.burn_captions, options.language_code
        self._font = Font(font) if options.burn_captions else None
        self._path = _checked_path(name, Path(output), font, *inputs) if name and output else None
        self._cues: list[Cue] = []
        self._overwrite = overwrite
        if self._path and not overwrite and is_users_work(self._path):
            raise InputError(
                f"Cannot write captions to {self._path}: that file has been edited, or talkface did not "
                "write it. Move it, choose another name, or give --overwrite."
            )

    def check(self, speech: Speech | None) -> None:
        """Refuses what can be known without a transcription."""
        if not self._wanted:
            is_script = speech is not None and speech.words is not None  # its voice must speak the language
            if self._language and not is_script:
                raise OptionError("The language option needs captions or burn_captions.")
            return
        if speech is None:
            raise OptionError("Captions need speech, and this video has none.")
        if speech.words is None:
            check_language(self._language)
        elif self._font:
            self._font.check("".join(word.text for word in speech.words))

    def listen(
        self, speech: Speech | None, seconds: float, models: Path | None, on_progress: OnProgress
    ) -> None:
        """Makes the cues of a video that lasts `seconds`."""
        self.check(speech)
        if self._wanted and speech:
            words = speech.words or transcribe(
                speech, self._language, Context(models=models, on_progress=on_progress)
            )
            self._cues = make_cues(words, seconds)
        if self._font:
            self._font.check("".join(line for cue in self._cues for line in cue.lines))

    @contextmanager
    def added_to(self, frames: Iterable[Frame], times: Iterable[float]) -> Iterator[Iterable[Frame]]:
        """The frames to write. The file appears only if the block ends well."""
        frames = burn(frames, times, self._cues, self._font) if self._font else frames
        if not self._path:
            yield frames
            return
        content = as_text(self._cues, _format_of(self._path)).encode()
        with atomic_output(self._path) as draft:
            with write_errors(self._path):
                draft.write_bytes(content)
            yield frames
            if not self._overwrite and is_users_work(self._path):
                raise InputError(
                    f"{self._path} was changed during the render, so it has been kept. "
                    "The video was written, but its caption file was not."
                )
        record_as_ours(self._path, content)


def _checked_path(name: str | Path, output: Path, *inputs: Path | None) -> Path:
    path = output.absolute().with_suffix(f".{name}") if name in FORMATS else Path(name)
    if _format_of(path) not in FORMATS or path.is_dir():
        raise InputError(f"Cannot write captions to {path}: name an .srt or .vtt file.")
    if path.resolve().is_relative_to(output.resolve()):
        raise InputError(f"Cannot write captions to {path}: name a file outside the folder of frames.")
    check_output(path, *inputs)
    return path


def _format_of(path: Path) -> CaptionFormat:
    return cast(CaptionFormat, path.suffix.lower().removeprefix("."))
