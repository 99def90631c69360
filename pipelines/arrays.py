"""Names for the arrays that pass between modules, and two small functions of them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Image = NDArray[Any]  # uint8 [height, width, 3], RGB
Floats = NDArray[Any]  # float32 unless said; the shape is given where it is used


def smoothstep(value: Floats, start: float | Floats, stop: float | Floats) -> Floats:
    """0 at `start`, 1 at `stop`, and smooth between."""
    t = np.minimum(np.maximum((value - start) / (stop - start), 0), 1)
    return t * t * (3 - 2 * t)


def true_spans(flags: Floats) -> Floats:
    """[n, 2]: where each stretch of true ones starts and stops."""
    return np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2)
