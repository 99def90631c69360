"""Which part of the portrait is rendered, and how it is put back."""

import cv2
import numpy as np

from talkface.pipelines.arrays import Floats, Image

FACE_SIZES = 2.0  # the side of the square around a face
FEATHER = 0.1  # of that side
GRID = 64  # the VAE and the UNet halve a picture six times


class RenderRegion:
    """A region of the portrait, scaled without stretching and padded on the right and below."""

    def __init__(self, portrait: Image, face_box: Floats | None, resolution: int) -> None:
        """Frames the square around `face_box`, as far as the portrait holds it, or else everything."""
        whole = np.array(portrait.shape[1::-1])
        corner, extent = np.zeros(2, int), whole
        if face_box is not None:
            extent = np.minimum(round(FACE_SIZES * np.sqrt(np.prod(face_box[2:] - face_box[:2]))), whole)
            corner = ((face_box[:2] + face_box[2:] - extent) / 2).round().astype(int).clip(0, whole - extent)
        self.portrait, self.corner, self.extent = portrait, corner, extent
        self.region = np.s_[corner[1] : corner[1] + extent[1], corner[0] : corner[0] + extent[0]]
        self.size = _pair(np.maximum((extent * resolution / extent.max()).round(), 1))
        right, below = (-side % GRID for side in self.size)
        scaled = _resized(portrait[self.region], self.size)
        self.canvas: Image = cv2.copyMakeBorder(scaled, 0, below, 0, right, cv2.BORDER_REPLICATE)
        across, down = map(_ramp, corner, extent, whole)
        self.opacity = np.outer(down, across).astype(np.float32)

    def to_canvas(self, points: Floats) -> Floats:
        """From the portrait's pixels to the canvas's."""
        return ((points - self.corner + 0.5) * self.size / self.extent - 0.5).astype(np.float32)

    def restore(self, frame: Image) -> Image:
        """The portrait, with a rendered canvas in its place."""
        rendered = _resized(frame[: self.size[1], : self.size[0]], _pair(self.extent))
        if rendered.shape == self.portrait.shape:
            return rendered
        out = self.portrait.copy()
        out[self.region] = cv2.blendLinear(rendered, out[self.region], self.opacity, 1 - self.opacity)
        return out


def _pair(values: Floats) -> tuple[int, int]:
    return int(values[0]), int(values[1])


def _resized(image: Image, size: tuple[int, int]) -> Image:
    return cv2.resize(
        image, size, interpolation=cv2.INTER_AREA if size[0] < image.shape[1] else cv2.INTER_CUBIC
    )


def _ramp(start: int, length: int, whole: int) -> Floats:
    """Opacity along one axis: it fades towards each edge that lies inside the portrait."""
    rise = np.minimum((np.arange(length) + 0.5) / (FEATHER * length), 1)
    return (rise if start > 0 else np.ones(length)) * (rise[::-1] if start + length < whole else 1)
