"""Reads pictures as a viewer shows them, in bounded memory, and writes them."""

import math
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import ffmpeg
import numpy as np
import pyvips
from numpy.typing import NDArray

from talkface.pipelines.arrays import Image
from talkface.pipelines.context import Context
from talkface.pipelines.errors import LimitError
from talkface.pipelines.limits import Limits
from talkface.pipelines.media.documents import refuse_document
from talkface.pipelines.media.ffmpeg_process import is_audio_or_video
from talkface.pipelines.media.hdr import HDR_TRANSFERS, tone_map_picture
from talkface.pipelines.media.image.budget import DECODE_BUDGET
from talkface.pipelines.media.image.colour import flatten, load_alpha, to_srgb
from talkface.pipelines.media.image.decoders import DECODE_ERRORS, Decoder, Shrink, find_decoder, from_array
from talkface.pipelines.progress import Stage
from talkface.pipelines.runtime.files import atomic_write, check_input, unreadable_error

# A picture that exceeds both of these is a decompression bomb. Photos have under 30 pixels to a byte.
BOMB_PIXELS = 64_000_000
BOMB_PIXELS_PER_BYTE = 100
WORKING_PIXELS = Limits.pixels // 4  # A 50-megapixel photo stays whole, and the largest picture is halved.
# Memory is reserved for the picture, a rotated or annotated copy, and the detector's pyramid.
WORKING_COPIES = 2.5
BAND_PIXELS = 1_000_000  # So many pixels are decoded at a time.
MAX_BAND_ROWS = 128  # A band covers no more rows of the stored picture.
# For each EXIF orientation, this says whether the stored picture is the upright one transposed, and gives
# the steps along its rows and columns after that.
ORIENTATIONS = {
    1: (False, 1, 1),
    2: (False, 1, -1),
    3: (False, -1, -1),
    4: (False, -1, 1),
    5: (True, 1, 1),
    6: (True, -1, 1),
    7: (True, -1, -1),
    8: (True, 1, -1),
}


@dataclass(frozen=True)
class Picture:
    image: Image  # It is upright, in sRGB, composited on white, and perhaps shrunk.
    size: tuple[int, int]  # This is the width and height of the full picture, upright.
    path: Path | None = None


def read_image(path: Path, context: Context = Context(), max_size: int | None = None) -> Image:
    """Returns the picture upright, in sRGB, on white, and shrunk until no side exceeds `max_size`."""
    with _open(path, context, partial(_shrink_to, max_size), 1) as picture:
        return picture.image


def read_rgba(path: Path, context: Context = Context(), max_size: int | None = None) -> Image:
    """Works like `read_image`, but keeps any transparency, and returns premultiplied RGBA."""
    on_white = read_image(path, context, max_size)
    with _open(path, context, partial(_shrink_to, max_size), 1, only_alpha=True) as picture:
        alpha = picture.image
    return np.dstack([np.maximum(on_white, 255 - alpha) - (255 - alpha), alpha[..., 0]])


@contextmanager
def open_picture(path: Path, context: Context = Context()) -> Iterator[Picture]:
    """Opens a picture, shrunk to `WORKING_PIXELS`, and reserves memory to work on it until the block ends.

    It waits while other threads' pictures fill `limits.decode_bytes`. To give up, raise from `on_progress`.
    """

    def shrink(size: tuple[int, int]) -> int:
        return math.ceil(math.sqrt(math.prod(size) / WORKING_PIXELS))

    with _open(path, context, shrink, WORKING_COPIES) as picture:
        yield picture


def size_of(image: NDArray[np.generic]) -> tuple[int, int]:
    """Returns an image's width and height."""
    return image.shape[1], image.shape[0]


def is_picture(path: Path) -> bool:
    """Returns whether the file's first bytes are those of a picture, whatever its name."""
    with suppress(OSError):
        return path.is_file() and find_decoder(path) is not None
    return False


def write_image(path: Path, image: Image) -> None:
    """Saves a picture in the format that the suffix names, with no metadata."""
    suffix = path.suffix.lower()
    options = {"compression": 1} if suffix == ".png" else {"Q": 95}
    picture = from_array(image).copy(interpretation="srgb" if image.ndim == 3 else "b-w")
    try:
        data = picture.write_to_buffer(suffix, keep="none", **options)
    except pyvips.Error as error:
        raise LimitError(f"Cannot write {path.name}: the picture is too large for this format.") from error
    with atomic_write(path) as draft:
        draft.write_bytes(data)


def _shrink_to(max_size: int | None, size: tuple[int, int]) -> float:
    return max(1, max(size) / (max_size or math.inf))


@contextmanager
def _open(
    path: Path, context: Context, shrink: Shrink, copies: float, only_alpha: bool = False
) -> Iterator[Picture]:
    decoder = _read_header(path, context.limits, shrink)
    if only_alpha:
        decoder = replace(decoder, load=partial(load_alpha, decoder.load), colours={})
    factor = shrink(decoder.size)
    width, height = (max(1, math.ceil(side / factor - 0.5)) for side in decoder.size)  # Halves round down.
    image_bytes = 3 * width * height
    needed = round(max(decoder.unpacking_bytes, decoder.reading_bytes + image_bytes, copies * image_bytes))
    if needed > context.limits.decode_bytes:
        raise LimitError(
            f"{path.name} needs {needed / 1e6:,.0f} MB of memory to decode, and the limit is "
            f"{context.limits.decode_bytes / 1e6:,.0f} MB: "
            "save it smaller, or as a JPEG that is not progressive."
        )
    size = decoder.size[::-1] if _orientation(decoder)[0] else decoder.size
    with DECODE_BUDGET.reserve(needed, context.limits.decode_bytes, lambda: context.report(Stage.CHECKING)):
        with _refuse_damage(path):
            image = _decode(decoder, width, height)
            if decoder.colours.get("transfer_characteristics") in HDR_TRANSFERS:
                _tone_map(image, decoder.colours)
        del decoder  # It may hold the whole picture.
        yield Picture(image, size, path)


def _read_header(path: Path, limits: Limits, shrink: Shrink) -> Decoder:
    check_input(path, limits.image_bytes)
    if (read := find_decoder(path)) is None:
        if is_audio_or_video(path, limits):
            raise unreadable_error(
                path, "it is not a picture but audio or video, so check the order of the files"
            )
        refuse_document(path)
        raise unreadable_error(path, "it is not a picture in a known format, such as JPEG, PNG or HEIC")
    with _refuse_damage(path):
        decoder = read(path, shrink)
    if (pixels := math.prod(decoder.size)) > limits.pixels:
        raise LimitError(f"{path.name} has more than {limits.pixels:,} pixels, which is the limit.")
    if pixels > max(BOMB_PIXELS, BOMB_PIXELS_PER_BYTE * path.stat().st_size):
        raise LimitError(f"{path.name} unpacks to {pixels:,} pixels, too many for so small a file.")
    return decoder


@contextmanager
def _refuse_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except (*DECODE_ERRORS, ffmpeg.Error) as error:
        raise unreadable_error(path, "the picture is damaged or cut off") from error


def _orientation(decoder: Decoder) -> tuple[bool, int, int]:
    return ORIENTATIONS.get(decoder.orientation, ORIENTATIONS[1])


def _decode(decoder: Decoder, width: int, height: int) -> Image:
    """Decodes the picture, shrunk to this size before rotation. Each band is written directly upright."""
    is_transposed, row_step, column_step = _orientation(decoder)
    upright = np.empty((width, height, 3) if is_transposed else (height, width, 3), np.uint8)
    stored = (upright.swapaxes(0, 1) if is_transposed else upright)[::row_step, ::column_step]
    loaded = decoder.load()
    picture = flatten(loaded, decoder.load)
    if (picture.width, picture.height) != (width, height):
        # The width is shrunk first, so that the rows which are buffered to shrink the height are short.
        picture = picture.resize(width / picture.width, vscale=1).resize(1, vscale=height / picture.height)
    region = pyvips.Region.new(to_srgb(picture))
    rows = max(1, min(BAND_PIXELS // width, MAX_BAND_ROWS * height // loaded.height))
    for top in range(0, height, rows):
        band = stored[top : top + rows]
        band[:] = np.frombuffer(region.fetch(0, top, width, len(band)), np.uint8).reshape(band.shape)
    return upright


def _tone_map(image: Image, colours: dict[str, Any]) -> None:
    """Tone-maps a picture in place. It works in bands, because the filters take 40 bytes a pixel."""
    for band in np.array_split(image, min(len(image), math.ceil(image.size / 3 / BAND_PIXELS))):
        band[:] = tone_map_picture(band, colours["color_primaries"], colours["transfer_characteristics"])
