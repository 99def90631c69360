"""Describes what a face does, as changes from its portrait. Every array has time on its first axis.

Lengths are in centimetres of the canonical face. The axes are the picture's: x is right, y down and z away.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import cache
from typing import Self

import numpy as np

from talkface.pipelines.arrays import AnyFloats, Floats, Integers, Mask
from talkface.pipelines.runtime.paths import BUNDLED_MODELS

SHAPE_MODES = 3  # The lips have this many modes besides their gap and width.
EXPRESSION_SHAPES = ("happy", "serious", "concerned")  # These are the columns of `Expression.weights`.
HAPPY = EXPRESSION_SHAPES.index("happy")
EXPRESSION_SHAPES_PATH = BUNDLED_MODELS / "lite/expression_shapes.npy"
_NOT_GIVEN = np.zeros(0, np.float32)


@cache
def lip_modes() -> Floats:
    """Returns [5, 468, 3]: how a centimetre of the lips' gap, width and each shape mode moves the mesh."""
    return np.load(BUNDLED_MODELS / "lite/lip_modes.npy")


@cache
def expression_shapes() -> Floats:
    """Returns [3, 468, 3]: how each of `EXPRESSION_SHAPES` moves the mesh. training/expressions fits them."""
    return np.load(EXPRESSION_SHAPES_PATH)


@dataclass(frozen=True, eq=False)
class Series:
    """A time series. Its fields are arrays of one length, or further series of that length."""

    @classmethod
    def at_rest(cls, count: int) -> Self:
        """Returns a series of `count` entries in which nothing moves."""
        return cls(*(np.zeros(count, np.float32) for _ in fields(cls)))

    @classmethod
    def join(cls, pieces: Sequence[Self]) -> Self:
        """Concatenates series in time."""
        return pieces[0].map(lambda *arrays: np.concatenate(arrays), *pieces[1:])

    @classmethod
    def from_arrays(cls, named: Mapping[str, Floats], prefix: str = "") -> Self:
        """Builds a series from what `arrays` returned."""
        parts = (
            part.from_arrays(named, f"{prefix}{name}.")
            if isinstance(part, Series)
            else np.asarray(named[prefix + name], np.float32)
            for name, part in vars(cls.at_rest(0)).items()
        )
        return cls(*parts)

    def arrays(self, prefix: str = "") -> dict[str, Floats]:
        """Returns every array by its dotted name, such as `head.yaw_rad`."""
        named: dict[str, Floats] = {}
        for name, part in vars(self).items():
            named |= part.arrays(f"{prefix}{name}.") if isinstance(part, Series) else {prefix + name: part}
        return named

    def map(self, function: Callable[..., AnyFloats], *others: Self) -> Self:
        """Applies `function` to each array, which is followed by the same array of each of `others`."""
        matching = zip(*(vars(series).values() for series in (self, *others)))
        parts = (
            part.map(function, *rest) if isinstance(part, Series) else function(part, *rest)
            for part, *rest in matching
        )
        return type(self)(*parts)

    def then(self, later: Self) -> Self:
        """Returns this series followed by `later`."""
        return self.join([self, later])

    def blend(self, other: Self, weights: AnyFloats) -> Self:
        """Interpolates towards `other`, with one weight for each entry. A weight of 1 gives `other`."""
        return self.map(lambda start, end: start + ((end - start).T * weights.astype(np.float32)).T, other)

    def at(self, positions: AnyFloats) -> Self:
        """Returns the entries at fractional indices, by linear interpolation."""
        before = positions.astype(int)
        return self[before].blend(self[np.minimum(before + 1, len(self) - 1)], positions - before)

    def scaled(self, factor: float | AnyFloats) -> Self:
        """Multiplies every array by one number, or by one number for each entry."""
        return self.map(lambda values: (values.T * factor).T.astype(np.float32))

    def __len__(self) -> int:
        return len(next(iter(vars(self).values())))

    def __getitem__(self, indices: slice | list[int] | Integers | Mask) -> Self:
        return self.map(lambda values: values[indices])


@dataclass(frozen=True, eq=False)
class Lips(Series):
    gap_cm: Floats
    width_cm: Floats
    shape_cm: Floats  # [n, SHAPE_MODES]: the principal components of what gap and width leave unexplained.
    teeth_gap_cm: Floats
    # These two run from 0 to 1. Only speech can tell them, so they are zero unless they are given.
    protrusion: Floats = field(default_factory=lambda: _NOT_GIVEN)  # The lips push forward on sh, w and oo.
    tuck: Floats = field(default_factory=lambda: _NOT_GIVEN)  # The lower lip meets the teeth on f and v.

    def __post_init__(self) -> None:
        for name in ("protrusion", "tuck"):
            if getattr(self, name) is _NOT_GIVEN:
                object.__setattr__(self, name, np.zeros_like(self.gap_cm))

    @classmethod
    def at_rest(cls, count: int) -> Self:
        zeros = np.zeros(count, np.float32)
        return cls(zeros, zeros, np.zeros((count, SHAPE_MODES), np.float32), zeros)


@dataclass(frozen=True, eq=False)
class Head(Series):
    """The angles are one rotation vector, about the top of the neck and in the head's own axes."""

    pitch_rad: Floats  # Above 0, it looks down.
    yaw_rad: Floats  # Above 0, it looks to the picture's left.
    roll_rad: Floats  # Above 0, it tilts clockwise.
    x_cm: Floats
    y_cm: Floats
    zoom: Floats  # At 0.1, it is a tenth larger.


@dataclass(frozen=True, eq=False)
class Eyes(Series):
    blink: Floats  # At 1 they are shut, and below 0 they are wider open than the portrait's.
    gaze_x_cm: Floats  # Gaze is the shift of the irises.
    gaze_y_cm: Floats


@dataclass(frozen=True, eq=False)
class Expression(Series):
    """What the face does besides speaking."""

    # [n, 4], upwards. The brows' ends, from the picture's left, are: outer, inner, inner, outer.
    brows_cm: Floats
    cheeks_cm: Floats  # Above 0, they are raised.
    jaw_drop_cm: Floats  # This is added to the drop that the lips' gap gives.
    weights: Floats  # [n, 3]: how much of each of `EXPRESSION_SHAPES` shows. At 1, it shows in full.

    @classmethod
    def at_rest(cls, count: int) -> Self:
        zeros = np.zeros(count, np.float32)
        weights = np.zeros((count, len(EXPRESSION_SHAPES)), np.float32)
        return cls(np.zeros((count, 4), np.float32), zeros, zeros, weights)


@dataclass(frozen=True, eq=False)
class Motion(Series):
    """Everything that an engine needs to know to pose a face."""

    lips: Lips
    head: Head
    eyes: Eyes
    expression: Expression
    shoulders_cm: Floats  # Above 0, they are raised.

    @classmethod
    def at_rest(cls, count: int) -> Self:
        parts = Lips.at_rest(count), Head.at_rest(count), Eyes.at_rest(count), Expression.at_rest(count)
        return cls(*parts, np.zeros(count, np.float32))


def in_windows(chunks: Iterable[Motion], frames: int) -> Iterator[Motion]:
    """Yields the same motion in windows of `frames` frames. The last may be shorter."""
    buffer = Motion.at_rest(0)
    for chunk in chunks:
        buffer = buffer.then(chunk)
        while len(buffer) >= frames:
            yield buffer[:frames]
            buffer = buffer[frames:]
    if len(buffer):
        yield buffer
