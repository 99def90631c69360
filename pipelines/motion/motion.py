"""What a face does, as changes from its portrait. Every array has time on its first axis.

Lengths are centimetres of the canonical face, and axes are the picture's: x right, y down, z away.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cache
from typing import Self

import numpy as np

from talkface.pipelines.arrays import Floats
from talkface.pipelines.runtime.paths import BUNDLED_MODELS

SHAPE_MODES = 3


@cache
def lip_modes() -> Floats:
    """[5, 468, 3]: how a centimetre of the lips' gap, width and each further shape moves the mesh."""
    return np.load(BUNDLED_MODELS / "lite/lip_modes.npy")


@dataclass(frozen=True, eq=False)
class Series:
    """Named arrays of one length, or further series of them."""

    @classmethod
    def at_rest(cls, count: int) -> Self:
        return cls(*(np.zeros(count, np.float32) for _ in fields(cls)))

    def map(self, function: Callable[..., Floats], *others: Self) -> Self:
        """`function` of each array, and of its like in `others`."""
        alike = zip(*(vars(series).values() for series in (self, *others)))
        return type(self)(
            *(
                own.map(function, *rest) if isinstance(own, Series) else function(own, *rest)
                for own, *rest in alike
            )
        )

    def then(self, later: Self) -> Self:
        return self.join([self, later])

    @classmethod
    def join(cls, pieces: Sequence[Self]) -> Self:
        return pieces[0].map(lambda *arrays: np.concatenate(arrays), *pieces[1:])

    def blend(self, other: Self, share: Floats) -> Self:
        """With `share` [n] of `other`."""
        return self.map(lambda own, others: own + ((others - own).T * share.astype(np.float32)).T, other)

    def at(self, moments: Floats) -> Self:
        """Between entries, linearly."""
        before = moments.astype(int)
        return self[before].blend(self[np.minimum(before + 1, len(self) - 1)], moments - before)

    def scaled(self, factor: float | Floats) -> Self:
        """By one number, or by one for each moment."""
        return self.map(lambda values: (values.T * factor).T.astype(np.float32))

    def arrays(self, prefix: str = "") -> dict[str, Floats]:
        """By their dotted names, such as `head.yaw_rad`."""
        named: dict[str, Floats] = {}
        for name, own in vars(self).items():
            named |= own.arrays(f"{prefix}{name}.") if isinstance(own, Series) else {prefix + name: own}
        return named

    @classmethod
    def from_arrays(cls, named: Mapping[str, Floats], prefix: str = "") -> Self:
        """The reverse of `arrays`."""
        parts = (
            own.from_arrays(named, f"{prefix}{name}.")
            if isinstance(own, Series)
            else np.asarray(named[prefix + name], np.float32)
            for name, own in vars(cls.at_rest(0)).items()
        )
        return cls(*parts)

    def __len__(self) -> int:
        return len(next(iter(vars(self).values())))

    def __getitem__(self, moments: slice | list[int] | Floats) -> Self:
        return self.map(lambda values: values[moments])


@dataclass(frozen=True, eq=False)
class Lips(Series):
    gap_cm: Floats
    width_cm: Floats
    shape_cm: Floats  # [n, SHAPE_MODES]: the main components of what gap and width leave unexplained
    teeth_gap_cm: Floats

    @classmethod
    def at_rest(cls, count: int) -> Self:
        zeros = np.zeros(count, np.float32)
        return cls(zeros, zeros, np.zeros((count, SHAPE_MODES), np.float32), zeros)


@dataclass(frozen=True, eq=False)
class Head(Series):
    """The angles are one rotation vector, about the top of the neck and in the head's own axes."""

    pitch_rad: Floats  # looks down
    yaw_rad: Floats  # looks to the picture's left
    roll_rad: Floats  # tilts clockwise
    x_cm: Floats
    y_cm: Floats
    zoom: Floats  # 0.1 is a tenth larger


@dataclass(frozen=True, eq=False)
class Eyes(Series):
    blink: Floats  # 1 is shut, and below 0 is wider open than the portrait
    gaze_x_cm: Floats  # of the irises
    gaze_y_cm: Floats


@dataclass(frozen=True, eq=False)
class Expression(Series):
    """What the face does besides speaking."""

    brows_cm: (
        Floats  # [n, 4], upwards: the outer and inner end of the picture's left brow, then inner and outer
    )
    cheeks_cm: Floats  # upwards
    jaw_drop_cm: Floats  # beyond what the lips give

    @classmethod
    def at_rest(cls, count: int) -> Self:
        zeros = np.zeros(count, np.float32)
        return cls(np.zeros((count, 4), np.float32), zeros, zeros)


@dataclass(frozen=True, eq=False)
class Motion(Series):
    lips: Lips
    head: Head
    eyes: Eyes
    expression: Expression
    shoulders_cm: Floats  # upwards

    @classmethod
    def at_rest(cls, count: int) -> Self:
        parts = Lips.at_rest(count), Head.at_rest(count), Eyes.at_rest(count), Expression.at_rest(count)
        return cls(*parts, np.zeros(count, np.float32))


def in_windows(chunks: Iterable[Motion], frames: int) -> Iterator[Motion]:
    """The same motion, cut anew into windows of so many frames. The last may be shorter."""
    waiting = Motion.at_rest(0)
    for chunk in chunks:
        waiting = waiting.then(chunk)
        while len(waiting) >= frames:
            yield waiting[:frames]
            waiting = waiting[frames:]
    if len(waiting):
        yield waiting
