"""Alpha-composites layers."""

import cv2

from talkface.pipelines.arrays import Image
from talkface.pipelines.engines.protocols import Layer
from talkface.pipelines.media.image.raster import Box
from talkface.pipelines.media.video.yuv import Frame, YuvFrame, to_rgb


def flatten(layers: list[Layer]) -> Frame:
    """Returns a copy of the first layer's picture, with the other layers pasted over it in order."""
    picture = layers[0].image.copy()
    for layer in layers[1:]:
        paste(picture, layer)
    return picture


def flatten_within(layers: list[Layer], box: Box) -> Image:
    """Works like `flatten`, but makes only the part that lies in the box, as RGB or RGBA."""
    picture = to_rgb(layers[0].image, box).copy()
    for image, left, top in layers[1:]:
        paste(picture, Layer(image, left - box.left, top - box.top))
    return picture


def paste(picture: Frame, layer: Layer) -> None:
    """Draws the layer on the picture in place, clipped to its edges. An RGBA picture needs an RGBA layer."""
    left, top = max(layer.left, 0), max(layer.top, 0)
    image = to_rgb(layer.image)[top - layer.top :, left - layer.left :]
    image = image[: max(picture.shape[0] - top, 0), : max(picture.shape[1] - left, 0)]
    if not image.size:
        return
    bounds = left, top, left + image.shape[1], top + image.shape[0]
    if isinstance(picture, YuvFrame):
        picture.put(image if image.shape[2] == 3 else _draw_over(picture.rgb(bounds), image), bounds)
    else:
        _draw_over(to_rgb(picture, bounds), image)


def _draw_over(under: Image, image: Image) -> Image:
    """Composites a premultiplied image over `under`, which it changes and returns."""
    if image.shape[2] == 3:
        under[:] = image
        return under
    transparency = cv2.bitwise_not(cv2.extractChannel(image, 3))
    if under.shape[2] == 3:
        transparency, image = (
            cv2.cvtColor(transparency, cv2.COLOR_GRAY2RGB),
            cv2.cvtColor(image, cv2.COLOR_RGBA2RGB),
        )
    else:
        transparency = cv2.merge([transparency] * 4)
    return cv2.add(cv2.multiply(under, transparency, transparency, 1 / 255), image, under)
