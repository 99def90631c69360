"""One face in one picture."""

from dataclasses import dataclass

import numpy as np

from talkface.pipelines.arrays import Floats


@dataclass(frozen=True, eq=False)
class Face:
    """Coordinates are in pixels, with the centre of the top left pixel at (0, 0), as in OpenCV."""

    box: Floats  # [4]: left, top, right, bottom
    score: float
    keypoints: Floats  # [5, 2]: eyes, nose tip, mouth corners; each pair from the image's left
    mesh: Floats | None = None  # [478, 3], z at x's scale; from the built-in pack

    @property
    def centre(self) -> Floats:
        return (self.box[:2] + self.box[2:]) / 2

    @property
    def size(self) -> float:
        """The side of a square with the box's area."""
        return float(np.sqrt(np.prod(self.box[2:] - self.box[:2])))
