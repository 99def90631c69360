"""Names for the arrays that pass between modules."""

from typing import Any

from numpy.typing import NDArray

Image = NDArray[Any]  # uint8 [height, width, 3], RGB
Floats = NDArray[Any]  # float32 unless said; the shape is given where it is used
