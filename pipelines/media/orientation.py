"""Maps upright coordinates to those of the pixels that a file stores, for programs that ignore rotation."""

from contextlib import suppress
from pathlib import Path

import cv2
import numpy as np

from talkface.pipelines.arrays import Doubles, Image
from talkface.pipelines.limits import Limits
from talkface.pipelines.media.ffmpeg_process import ffmpeg_input, run_decoder
from talkface.pipelines.media.image.decoders import DECODE_ERRORS, find_decoder
from talkface.pipelines.media.image.io import ORIENTATIONS, size_of
from talkface.pipelines.media.video.decode import VIDEO_STREAM
from talkface.pipelines.runtime.files import unreadable_error

Size = tuple[int, int]  # (width, height)
SEEK_MARGIN_SECONDS = 0.001  # Seeking aims this far before a frame, so that rounding cannot skip it.


def picture_to_stored(path: Path, display_size: Size) -> Doubles:
    """Returns the matrix [2, 3] from the upright picture to the stored one.

    A file that can no longer be read is taken to be upright.
    """
    orientation = 1
    with suppress(*DECODE_ERRORS):
        if read_header := find_decoder(path):
            orientation = read_header(path, lambda _: 1).orientation
    return _to_stored(orientation if orientation in ORIENTATIONS else 1, display_size, display_size)


def video_to_stored(path: Path, display_size: Size, seconds: float, limits: Limits) -> Doubles:
    """Returns the matrix [2, 3] from a displayed frame to the stored one, whose pixels may not be square.

    ffmpeg reports a rotation but not a mirroring, so the frame at `seconds`, which must not be blank, is
    decoded both ways and compared.
    """
    upright, stored = (_read_grey_frame(path, seconds, limits, autorotate) for autorotate in (True, False))

    def difference(orientation: int) -> float:
        is_transposed, row_step, column_step = ORIENTATIONS[orientation]
        oriented = (upright.T if is_transposed else upright)[::row_step, ::column_step]
        return cv2.norm(oriented, stored, cv2.NORM_L1) if oriented.shape == stored.shape else np.inf

    return _to_stored(min(ORIENTATIONS, key=difference), display_size, size_of(upright))


def resize_matrix(old: Size, new: Size) -> Doubles:
    """Returns the matrix [3, 3] of a resize, with pixel centres at whole numbers."""
    x, y = np.divide(new, old)
    return np.array([[x, 0, (x - 1) / 2], [0, y, (y - 1) / 2], [0, 0, 1]])


def _to_stored(orientation: int, display_size: Size, upright: Size) -> Doubles:
    is_transposed, row_step, column_step = ORIENTATIONS[orientation]
    matrix = resize_matrix(display_size, upright)[[1, 0] if is_transposed else [0, 1]]
    stored = upright[::-1] if is_transposed else upright
    for axis, step in enumerate((column_step, row_step)):
        if step < 0:
            matrix[axis] = (0, 0, stored[axis] - 1) - matrix[axis]
    return matrix


def _read_grey_frame(path: Path, seconds: float, limits: Limits, autorotate: bool) -> Image:
    """Returns the frame at `seconds` in grey, as [height, width]."""
    options = {"ss": max(0, seconds - SEEK_MARGIN_SECONDS)} | ({} if autorotate else {"noautorotate": None})
    video = ffmpeg_input(path, limits, **options)[VIDEO_STREAM]
    job = video.output("pipe:", format="image2pipe", vcodec="pgm", pix_fmt="gray", vframes=1)
    with run_decoder(job, path, limits) as process:
        data = process.pipe.read()
    if not data:
        raise unreadable_error(path, f"it has no frame at {seconds:g} s")
    return cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_GRAYSCALE)
