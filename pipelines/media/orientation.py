"""How the pixels that a file stores lie, for programs that do not turn them upright as we do."""

from contextlib import suppress
from pathlib import Path

import cv2
import numpy as np

from talkface.pipelines.arrays import Floats, Image
from talkface.pipelines.limits import Limits
from talkface.pipelines.media.ffmpeg_process import ffmpeg_input, finish_decoding, run_ffmpeg
from talkface.pipelines.media.image.decoders import ERRORS, decoder_of
from talkface.pipelines.media.image.io import ORIENTATIONS, size_of
from talkface.pipelines.media.video.decode import STREAM
from talkface.pipelines.runtime.files import unreadable_error

Size = tuple[int, int]  # width, height
SEEK_MARGIN = 0.001  # seconds before a frame, so that rounding cannot pass it


def picture_to_stored(path: Path, shown: Size) -> Floats:
    """The matrix [2, 3] from the upright picture to the stored one. A file that has gone is upright."""
    orientation = 1
    with suppress(*ERRORS):
        if read_header := decoder_of(path):
            orientation = read_header(path, lambda _: 1).orientation
    return _to_stored(orientation if orientation in ORIENTATIONS else 1, shown, shown)


def video_to_stored(path: Path, shown: Size, seconds: float, limits: Limits) -> Floats:
    """The same for a video's frames, whose stored pixels may not be square either.

    ffmpeg reports a rotation but not a mirroring, so the frame at `seconds`, which must not be blank, is
    decoded both ways and compared.
    """
    upright, stored = (_frame(path, seconds, limits, autorotate) for autorotate in (True, False))

    def difference(orientation: int) -> float:
        is_transposed, row_step, column_step = ORIENTATIONS[orientation]
        turned = (upright.T if is_transposed else upright)[::row_step, ::column_step]
        return cv2.norm(turned, stored, cv2.NORM_L1) if turned.shape == stored.shape else np.inf

    return _to_stored(min(ORIENTATIONS, key=difference), shown, size_of(upright))


def scaling(old: Size, new: Size) -> Floats:
    """The matrix [3, 3] of a resize, with pixels' centres at whole numbers."""
    x, y = np.divide(new, old)
    return np.array([[x, 0, (x - 1) / 2], [0, y, (y - 1) / 2], [0, 0, 1]])


def _to_stored(orientation: int, shown: Size, upright: Size) -> Floats:
    is_transposed, row_step, column_step = ORIENTATIONS[orientation]
    matrix = scaling(shown, upright)[[1, 0] if is_transposed else [0, 1]]
    stored = upright[::-1] if is_transposed else upright
    for axis, step in enumerate((column_step, row_step)):
        if step < 0:
            matrix[axis] = (0, 0, stored[axis] - 1) - matrix[axis]
    return matrix


def _frame(path: Path, seconds: float, limits: Limits, autorotate: bool) -> Image:
    """In grey, [height, width]."""
    options = {"ss": max(0, seconds - SEEK_MARGIN)} | ({} if autorotate else {"noautorotate": None})
    video = ffmpeg_input(path, limits, **options)[STREAM]
    with run_ffmpeg(
        video.output("pipe:", format="image2pipe", vcodec="pgm", pix_fmt="gray", vframes=1)
    ) as run:
        data = run.pipe.read()
        finish_decoding(run, path, limits)
    if not data:
        raise unreadable_error(path, f"it has no frame at {seconds:g} s")
    return np.asarray(cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_GRAYSCALE))
