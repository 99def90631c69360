"""Describes how speech with set times lies against its source, which is footage or a subtitle file.

There are two clocks. The source's clock is that of the footage and its subtitles. The output's clock runs
ahead of it from the first place at which the picture was slowed to make room for a line.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import inf
from typing import Literal, NamedTuple, overload

import numpy as np

from talkface.pipelines.arrays import Doubles

# A line borrowed from the pauses around it, or slowed the picture, or was moved to make way for another.
Remedy = Literal["borrowed", "slowed", "moved"]


class Span(NamedTuple):
    start: float  # Times are in seconds.
    end: float


@dataclass(frozen=True)
class TimeMap:
    """Converts between the two clocks. It is linear between its knots, and has slope 1 after the last."""

    source: Sequence[float] = (0.0,)  # Each knot has a time on both clocks, and both rise strictly from 0.
    output: Sequence[float] = (0.0,)

    @property
    def added_seconds(self) -> float:
        return self.output[-1] - self.source[-1]

    @overload
    def to_output(self, seconds: float) -> float: ...

    @overload
    def to_output(self, seconds: Doubles) -> Doubles: ...

    def to_output(self, seconds: float | Doubles) -> float | Doubles:
        return seconds + np.interp(seconds, self.source, np.subtract(self.output, self.source))

    def to_source(self, seconds: float) -> float:
        return seconds - float(np.interp(seconds, self.output, np.subtract(self.output, self.source)))


@dataclass(frozen=True)
class Window:
    """The part of the source that speech may fill. The default is for speech with no footage to fit."""

    start: float = 0
    end: float = inf
    may_slow: bool = False  # If the picture may not be slowed, all speech must be over by `end`.
    frame_seconds: float = 0  # The picture is slowed by a whole number of frames.
    is_retake: bool = False  # Whether everything outside the window stays as it was.


NO_FOOTAGE = Window()


@dataclass(frozen=True)
class UnfittedLine:
    """A line that could not be said within its slot, even at the highest speed."""

    text: str
    start: float  # This and `end` are the slot, on the source's clock.
    end: float
    spoken_start: float  # This and `spoken_end` are on the output's clock.
    spoken_end: float
    remedy: Remedy


@dataclass(frozen=True)
class Timing:
    time_map: TimeMap
    slots: Sequence[Span]  # Each of the speech's lines was meant for this span of the source.
    unfitted: Sequence[UnfittedLine]
    retake: Span | None = None  # Only this span of the source is replaced.
