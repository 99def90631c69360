"""Makes a whole frame follow a fade in the footage, so that the person does not fade against a background."""

from typing import NamedTuple

import cv2
import numpy as np

from talkface.pipelines.arrays import Image

MIN_VISIBILITY = 0.1  # Too little is left of a fainter picture to restore it, so the fade ends here.


class Fade(NamedTuple):
    """How far one frame of footage has faded to a plain colour."""

    visibility: float  # This is 1 for the whole picture, and 0 for the colour alone.
    colour: tuple[float, float, float]
    steady_frame: int  # The picture is whole on this frame, just before or after the fade.

    @property
    def is_blank(self) -> bool:
        return self.visibility <= MIN_VISIBILITY

    def undo(self, picture: Image) -> Image:
        """Returns the RGB picture as it was before the fade."""
        matrix = np.column_stack([np.eye(3), np.multiply(self.colour, self.visibility - 1)])
        return cv2.transform(picture, matrix / self.visibility)

    def apply(self, frame: Image) -> Image:
        """Fades a finished frame. One that has alpha fades to transparent."""
        visibility = max(self.visibility - MIN_VISIBILITY, 0) / (1 - MIN_VISIBILITY)
        if frame.shape[2] == 4:
            return cv2.convertScaleAbs(frame, alpha=visibility)
        matrix = np.column_stack([visibility * np.eye(3), np.multiply(self.colour, 1 - visibility)])
        return cv2.transform(frame, matrix)
