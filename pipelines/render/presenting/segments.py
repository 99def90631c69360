"""Takes from a soundtrack all that decides the frames of one span, and generates its speakers' motion.

A segment does not know where it is in the video, so its frames can be used again after an edit has moved it.
Every face is at rest on its first and last frames, so any segment can follow any other.
"""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from math import ceil
from typing import NamedTuple

import numpy as np

from talkface.pipelines.arrays import Doubles, Floats, smoothstep
from talkface.pipelines.media.audio.decode import SAMPLE_RATE
from talkface.pipelines.motion.expressions import EASE_SECONDS, LEAD_SECONDS, ExpressionEasing
from talkface.pipelines.motion.generator import MotionGenerator
from talkface.pipelines.motion.idle.generator import OPTIONS as IDLE_OPTIONS
from talkface.pipelines.motion.motion import Motion
from talkface.pipelines.options.motion import ExpressionName
from talkface.pipelines.render.presenting.soundtrack import Soundtrack
from talkface.pipelines.speech.lines import Line, expression_changes

LINE_MARGIN_SECONDS = 0.3  # A line's times are not exact, so its speaker has this much more at each end.
LIP_FADE_SECONDS = 0.07  # The lips and lids come to rest over this time at each end of a segment.
CHUNK_SAMPLES = 2 * SAMPLE_RATE  # The lip model gets audio in small pieces, so the first frames come soon.
TIME_DECIMALS = 6
# Sums of times differ in their last bits with the order of addition. Adding this before rounding keeps a
# time that lies exactly between two steps from going either way.
ROUNDING_BIAS_SECONDS = 1e-8


@dataclass(frozen=True, eq=False)
class Role:
    """What one presenter does in a segment."""

    samples: Floats  # This is the segment's audio at `SAMPLE_RATE`, silenced outside their own lines.
    expression: ExpressionName  # They start with this one.
    expression_changes: Sequence[tuple[float, ExpressionName]]

    def digest(self) -> str:
        changes = repr((self.expression, self.expression_changes)).encode()
        return hashlib.sha256(self.samples.tobytes() + changes).hexdigest()


class Segment(NamedTuple):
    frames: int
    fps: float
    roles: Sequence[Role]  # There is one for each presenter, in order.

    def digest(self) -> str:
        return hashlib.sha256(
            repr((self.frames, [role.digest() for role in self.roles])).encode()
        ).hexdigest()

    def generate_motion(self, presenter: int, seed: int, liveliness: float) -> Iterator[Motion]:
        """Yields a presenter's motion in chunks. It differs between segments, and between listeners."""
        role, done = self.roles[presenter], 0
        own_seed = int(hashlib.sha256(f"{seed} {presenter} {self.digest()}".encode()).hexdigest(), 16)
        generator = MotionGenerator(self.fps, own_seed, liveliness)
        ease = ExpressionEasing(self.fps, role.expression, role.expression_changes)
        starts = range(0, len(role.samples), CHUNK_SAMPLES)
        chunks = (role.samples[start : start + CHUNK_SAMPLES] for start in starts)
        for motion in generator.generate(chunks if role.samples.any() else (), self.frames):
            indices, done = done + np.arange(len(motion)), done + len(motion)
            yield ease(_settle(motion, indices / self.fps, (self.frames - 1 - indices) / self.fps))


class SegmentReader:
    """Reads segments from a soundtrack. A speaker of None says everything."""

    def __init__(
        self, soundtrack: Soundtrack, speakers: Sequence[str | None], expression: ExpressionName, fps: float
    ) -> None:
        self._soundtrack, self._expression, self._fps = soundtrack, expression, fps
        lines = sorted(soundtrack.lines, key=lambda line: line.start)
        slots, names = _line_slots(lines), np.array([line.speaker for line in lines], object)
        self._slots = [slots[names == name] if len(speakers) > 1 else None for name in speakers]
        self._changes = [
            expression_changes(line for line in lines if name in (None, line.speaker)) for name in speakers
        ]

    def read(self, frames: range) -> Segment:
        start, seconds = frames.start / self._fps, len(frames) / self._fps
        first = round(start * SAMPLE_RATE)
        samples = self._soundtrack.read(first, first + round(seconds * SAMPLE_RATE))
        roles = []
        for slots, changes in zip(self._slots, self._changes):
            own = samples if slots is None else _keep_only(samples, _since(start, slots))
            times = _since(start, np.array([time for time, _ in changes])).tolist()
            before = [name for time, (_, name) in zip(times, changes) if time < 0]
            # A change must be over by the last frame, because the next segment starts with it in full.
            latest = seconds - 1 / self._fps - (EASE_SECONDS - LEAD_SECONDS)
            during = [
                (min(time, latest), name) for time, (_, name) in zip(times, changes) if 0 <= time < seconds
            ]
            roles.append(Role(own, before[-1] if before else self._expression, during))
        return Segment(len(frames), self._fps, roles)


def cues_within(cues: Sequence[Line], frames: range, fps: float) -> list[Line]:
    """Returns the cues that show on these frames, timed from the first one and in whole frames."""
    start, shown = frames.start / fps, []
    for cue in cues:
        if cue.start < frames.stop / fps and cue.end > start:
            times = _since(start, np.array([cue.start, cue.end]))
            first, stop = (min(max(ceil(time * fps), 0), len(frames)) for time in times)
            if first < stop:
                shown.append(Line(cue.text, first / fps, stop / fps))
    return shown


def _since(start: float, times: Doubles) -> Doubles:
    """Returns the times as seconds since `start`, with the same bits wherever in the video they are."""
    return np.round(times - start + ROUNDING_BIAS_SECONDS, TIME_DECIMALS)


def _line_slots(lines: Sequence[Line]) -> Doubles:
    """Returns [lines, 2]: each line's start and end, with margins that stop halfway to its neighbours."""
    starts, ends = np.array([(line.start, line.end) for line in lines]).reshape(-1, 2).T
    half_gaps = (starts[1:] - np.maximum.accumulate(ends)[:-1]) / 2
    margins = np.concatenate([[np.inf], half_gaps, [np.inf]]).clip(0, LINE_MARGIN_SECONDS)
    return np.column_stack([starts - margins[: len(lines)], ends + margins[1 : len(lines) + 1]])


def _keep_only(samples: Floats, slots: Doubles) -> Floats:
    """Returns the samples that lie in the slots [n, 2], which are in seconds, and zeros elsewhere."""
    kept = np.zeros_like(samples)
    for start, stop in np.round(slots * SAMPLE_RATE).clip(0, len(samples)).astype(int):
        kept[start:stop] = samples[start:stop]
    return kept


def _settle(motion: Motion, seconds_gone: Doubles, seconds_left: Doubles) -> Motion:
    """Eases the head back to the photo's pose at the end, as the generator eases it away at the start."""
    quick = smoothstep(np.minimum(seconds_gone, seconds_left), 0, LIP_FADE_SECONDS)
    settled = motion.scaled(quick * smoothstep(seconds_left, 0, IDLE_OPTIONS.fade_in_seconds))
    blink = (motion.eyes.blink * quick).astype(np.float32)  # Half a blink would look wrong.
    return replace(settled, lips=motion.lips.scaled(quick), eyes=replace(settled.eyes, blink=blink))
