"""Works on frames with an alpha channel. In memory, their colour is premultiplied by alpha."""

import cv2

from talkface.pipelines.arrays import Image


def on_white(frame: Image) -> Image:
    """Composites an RGBA frame on white, and returns RGB. An RGB frame is returned as it is."""
    if frame.shape[2] == 3:
        return frame
    return cv2.add(cv2.cvtColor(frame, cv2.COLOR_RGBA2RGB), _white_behind(frame))


def recolour(frame: Image, colours: Image) -> None:
    """Changes a frame in place so that `on_white` gives the RGB `colours`. Any alpha stays as it is."""
    frame[..., :3] = colours if frame.shape[2] == 3 else cv2.subtract(colours, _white_behind(frame))


def _white_behind(frame: Image) -> Image:
    return cv2.cvtColor(cv2.bitwise_not(cv2.extractChannel(frame, 3)), cv2.COLOR_GRAY2RGB)
