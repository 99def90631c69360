"""Defines a presentation's speech, and the segments into which its pauses divide the video."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from talkface.pipelines.speech.recording import Speech


class Span(NamedTuple):
    """Consecutive frames of one scene, which are rendered and cached together."""

    scene: int  # This is the scene's index.
    frames: range  # They are counted from the video's start.


@dataclass(frozen=True, kw_only=True)
class Soundtrack(Speech):
    """All of a presentation's speech. Its spans are in order, and together cover every frame."""

    spans: Sequence[Span]
