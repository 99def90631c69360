"""Names for the kinds of array that pass between modules, and two small functions that many of them use.

A type gives only the dtype. The shape is stated where the array is declared, as in `[frames, 3, 2]`.
"""

from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

Image = NDArray[np.uint8]  # A picture is [height, width, 3] in RGB, unless it is said to be RGBA or grey.
Floats = NDArray[np.float32]
Doubles = NDArray[np.float64]
AnyFloats = NDArray[np.floating]  # This is for geometry that works in either precision.
Pcm16 = NDArray[np.int16]  # These are audio samples.
Integers = NDArray[np.integer]
Mask = NDArray[np.bool_]
Records = NDArray[np.void]  # These are rows of a structured dtype.

ScalarT = TypeVar("ScalarT", bound=np.generic)  # This is for functions that keep their input's dtype.


def smoothstep(value: AnyFloats | Integers, start: float | AnyFloats, stop: float | AnyFloats) -> AnyFloats:
    """Rises smoothly from 0 at `start` to 1 at `stop`, which may be the smaller of the two."""
    t = np.minimum(np.maximum((value - start) / (stop - start), 0), 1)
    return t * t * (3 - 2 * t)


def true_spans(mask: Mask) -> Integers:
    """Returns [n, 2]: the index at which each run of true values starts, and the one after its end."""
    return np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)
