"""Finds the lines that a video's captions show, and draws them on its frames if that was asked for."""

from collections.abc import Generator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from talkface.pipelines.compose.text_rendering import Font, burn_cues
from talkface.pipelines.context import Context
from talkface.pipelines.errors import OptionError
from talkface.pipelines.media.video.yuv import Frame
from talkface.pipelines.options.speech import SpeechOptions
from talkface.pipelines.render.clip import Clip
from talkface.pipelines.speech.asr.transcription import check_language, transcribe
from talkface.pipelines.speech.lines import Line
from talkface.pipelines.speech.recording import Speech
from talkface.pipelines.speech.sources import SpeechSource
from talkface.pipelines.speech.subtitles.cues import make_cues


@dataclass(frozen=True)
class Captions:
    are_wanted: bool  # They are wanted in a file, on the frames, or both.
    language: str | None
    font: Font | None  # There is a font only if captions are drawn on the frames.

    @classmethod
    def plan(cls, options: SpeechOptions, font: Path | None, has_file: bool) -> Self:
        if font and not options.burn_captions:
            raise OptionError("A font is used only with the burn_captions option.")
        are_wanted = has_file or options.burn_captions
        return cls(are_wanted, options.language_code, Font(font) if options.burn_captions else None)

    def check(self, speech: SpeechSource | None) -> None:
        """Refuses whatever can be known to be wrong without a transcription."""
        script_lines = speech.lines if speech else None
        if not self.are_wanted:
            if self.language and script_lines is None:  # With a script, it checks the voice's language.
                raise OptionError("The language option needs captions or burn_captions.")
        elif not speech:
            raise OptionError("Captions need speech, and this video has none.")
        elif script_lines is None:
            check_language(self.language)
        elif self.font:
            self.font.check("".join(line.text for line in script_lines))

    def lines_of(self, speech: Speech | None, context: Context) -> Sequence[Line]:
        """Returns a script's lines. A recording is transcribed, but only if captions are wanted."""
        if not speech:
            return ()
        return speech.lines or (transcribe(speech, self.language, context) if self.are_wanted else ())

    def burn_into(self, clip: Clip[object]) -> Generator[Frame]:
        if not self.font:
            return clip.frames
        cues = make_cues(clip.lines, clip.seconds)
        self.font.check("".join(cue.text for cue in cues))
        return burn_cues(clip.frames, clip.times, cues, self.font, clip.caption_boxes)
