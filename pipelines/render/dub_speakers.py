"""Finds who speaks in a dub, and draws their mouths."""

from collections.abc import Generator, Iterable
from dataclasses import dataclass
from pathlib import Path

from talkface.pipelines.engines.protocols import DubEngine, Layer
from talkface.pipelines.media.video.timeline import Timeline
from talkface.pipelines.media.video.yuv import Frame
from talkface.pipelines.motion.generator import lip_motion_at
from talkface.pipelines.options.video import DubOptions
from talkface.pipelines.render.first_pass import FootageSource
from talkface.pipelines.runtime.prefetch import prefetch
from talkface.pipelines.speech.recording import Speech
from talkface.pipelines.tracking.footage import Footage


@dataclass(frozen=True)
class Speaker:
    footage: Footage


def find_speakers(
    source: FootageSource, saved_survey: Path | None, speech: Speech, options: DubOptions
) -> list[Speaker]:
    """Returns the people who are dubbed. The layout is built around the first of them."""
    return [Speaker(source.find_speaker(saved_survey))]


def draw_speakers(
    speakers: list[Speaker],
    frames: Iterable[tuple[int, Frame]],
    timeline: Timeline,
    speech: Speech,
    engine: DubEngine,
    source: FootageSource,
) -> Generator[list[Layer]]:
    # The first of the motion is generated while the engine collects the speaker's mouths.
    with prefetch(lip_motion_at(timeline.times, speech.chunks())) as motion:
        prepared = engine.prepare_footage(speakers[0].footage, source)
        yield from prepared.render(frames, motion, len(timeline.frames), source.context)
