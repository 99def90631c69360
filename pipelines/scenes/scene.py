"""Defines the scenes of a presentation, which are the same whatever its source was."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from talkface.pipelines.media.audio.decode import AudioTrack
from talkface.pipelines.scenes.slides import Slide
from talkface.pipelines.speech.lines import Line


@dataclass(frozen=True)
class Turn:
    """What one speaker says until another speaks or the scene ends."""

    script: str  # This is Markdown with tags, as `split_script` reads it. It may have several paragraphs.
    speaker: str | None  # It is None if the presentation has no named speakers.


@dataclass(frozen=True)
class Scene:
    """A slide, and what is said while it is shown."""

    location: str  # This says where the scene is in its source, such as "Slide 3" or "Line 12".
    title: str | None = None  # A title starts a chapter. A scene without one continues the last chapter.
    slide: Slide | None = None
    turns: Sequence[Turn] = ()  # A scene without any is shown in silence.
    pause_seconds: float | None = None  # A silent scene lasts this long, if its script is only pause tags.


@dataclass(frozen=True)
class Presentation:
    """A source that has been read and checked. It has either scenes or a recording."""

    files: Sequence[Path]  # These are all the files that it is made from, which no output may replace.
    scenes: Sequence[Scene] = ()
    recording: AudioTrack | None = None
    lines: Sequence[Line] | None = None  # A recording has these if a transcript came with it.
