"""Crops the part of the portrait that is rendered, and pastes the render back."""

import cv2
import numpy as np

from talkface.pipelines.arrays import AnyFloats, Doubles, Floats, Image, Integers

REGION_FACE_SIZES = 2.0  # The square around a face has a side of so many face sizes.
FEATHER_FRACTION = 0.1  # The render fades into the portrait over this fraction of that side.
GRID_PIXELS = 64  # Sides are multiples of this, because the VAE and the UNet halve a picture six times.


class RenderRegion:
    """A region of the portrait, scaled without stretching and padded on the right and below."""

    def __init__(self, portrait: Image, face_box: AnyFloats | None, resolution: int) -> None:
        """Frames the square around `face_box`, as far as the portrait holds it, or else everything."""
        full_size = np.array(portrait.shape[1::-1])
        corner, extent = np.zeros(2, int), full_size
        if face_box is not None:
            low, high = face_box[:2], face_box[2:]
            extent = np.minimum(round(REGION_FACE_SIZES * np.sqrt(np.prod(high - low))), full_size)
            corner = ((low + high - extent) / 2).round().astype(int).clip(0, full_size - extent)
        self.portrait, self.corner, self.extent = portrait, corner, extent
        self.region = np.s_[corner[1] : corner[1] + extent[1], corner[0] : corner[0] + extent[0]]
        self.size = _pair(np.maximum((extent * resolution / extent.max()).round(), 1))
        right, below = (-side % GRID_PIXELS for side in self.size)
        scaled = _resize(portrait[self.region], self.size)
        self.canvas: Image = cv2.copyMakeBorder(scaled, 0, below, 0, right, cv2.BORDER_REPLICATE)
        x_opacity, y_opacity = map(_ramp, corner, extent, full_size)
        self.opacity = np.outer(y_opacity, x_opacity).astype(np.float32)

    def to_canvas(self, points: AnyFloats) -> Floats:
        """Maps points from the portrait's pixels to the canvas's."""
        return ((points - self.corner + 0.5) * self.size / self.extent - 0.5).astype(np.float32)

    def restore(self, frame: Image) -> Image:
        """Returns the portrait with a rendered canvas blended into the region."""
        rendered = _resize(frame[: self.size[1], : self.size[0]], _pair(self.extent))
        if rendered.shape == self.portrait.shape:
            return rendered
        out = self.portrait.copy()
        out[self.region] = cv2.blendLinear(rendered, out[self.region], self.opacity, 1 - self.opacity)
        return out


def _pair(values: AnyFloats | Integers) -> tuple[int, int]:
    return int(values[0]), int(values[1])


def _resize(image: Image, size: tuple[int, int]) -> Image:
    interpolation = cv2.INTER_AREA if size[0] < image.shape[1] else cv2.INTER_CUBIC
    return cv2.resize(image, size, interpolation=interpolation)


def _ramp(start: int, length: int, full_size: int) -> Doubles:
    """Returns the opacity along one axis, which fades towards each edge that lies inside the portrait."""
    rise = np.minimum((np.arange(length) + 0.5) / (FEATHER_FRACTION * length), 1)
    return (rise if start > 0 else np.ones(length)) * (rise[::-1] if start + length < full_size else 1)
