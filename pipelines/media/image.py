"""Pictures, read as a viewer shows them."""

from contextlib import suppress
from io import BytesIO
from pathlib import Path
from typing import Any

import cv2
import ffmpeg
import numpy as np
import PIL.Image
from PIL import ImageCms, ImageOps
from pillow_heif import register_heif_opener

from talkface.pipelines.arrays import Image
from talkface.pipelines.errors import LimitError
from talkface.pipelines.limits import Limits
from talkface.pipelines.media.files import check_input, staged, unreadable
from talkface.pipelines.media.hdr import TRANSFERS, tone_map_picture

# Named, because Pillow would hand PostScript to an interpreter.
FORMATS = ("JPEG", "PNG", "HEIF", "WEBP", "AVIF", "TIFF", "BMP", "GIF", "JPEG2000", "PPM")
# A picture over both is a decompression bomb: photos have under 30 pixels to a byte.
BOMB_PIXELS, BOMB_PIXELS_PER_BYTE = 64_000_000, 100

register_heif_opener()
PIL.Image.MAX_IMAGE_PIXELS = Limits.pixels  # Pillow's own limit is below a phone's largest photo


def read_image(path: Path, limits: Limits = Limits(), max_size: int | None = None) -> Image:
    """The picture upright, in sRGB, on white, and shrunk until no side exceeds `max_size`."""
    check_input(path, limits.image_bytes)
    too_large = LimitError(f"{path.name} has more than {limits.pixels:,} pixels, which is the limit.")
    try:
        with PIL.Image.open(path, formats=FORMATS) as picture:
            if (pixels := picture.width * picture.height) > limits.pixels:
                raise too_large
            if pixels > max(BOMB_PIXELS, BOMB_PIXELS_PER_BYTE * path.stat().st_size):
                raise LimitError(f"{path.name} unpacks to {pixels:,} pixels, too many for so small a file.")
            return _as_shown(picture, max_size or max(picture.size))
    except PIL.Image.DecompressionBombError:
        raise too_large from None
    except PIL.UnidentifiedImageError:
        raise unreadable(path, "it is not a picture in a known format, such as JPEG, PNG or HEIC") from None
    except (OSError, SyntaxError, ValueError, EOFError, RuntimeError, ffmpeg.Error) as error:
        # Each decoder has its own.
        raise unreadable(path, "the picture is damaged or cut off") from error


def write_image(path: Path, image: Image) -> None:
    """Saves in the format that the suffix names, with no metadata."""
    with staged(path) as draft:
        PIL.Image.fromarray(image).save(draft, quality=95, compress_level=1)


def as_png(image: Image) -> bytes:
    """Of an RGB or a grey picture. OpenCV takes half of Pillow's least time."""
    stored = cv2.cvtColor(image, cv2.COLOR_RGB2BGR) if image.ndim == 3 else image
    return cv2.imencode(".png", stored)[1].tobytes()


def _as_shown(picture: PIL.Image.Image, max_size: int) -> Image:
    shrink = min(1, max_size / max(picture.size))
    picture.draft(None, (round(picture.width * shrink) or 1, round(picture.height * shrink) or 1))
    ImageOps.exif_transpose(picture, in_place=True)
    info, transparent = picture.info, picture.has_transparency_data
    if picture.mode.startswith("I"):  # 16-bit grey, which `convert` would clip
        picture = PIL.Image.fromarray((np.asarray(picture) >> 8).astype(np.uint8))
    elif picture.mode == "F":  # floating-point grey, from 0 to 1
        picture = picture.point(lambda value: value * 255 + 0.5).convert("L")
    colours = "CMYK" if picture.mode == "CMYK" else "L" if picture.mode in ("1", "L", "LA") else "RGB"
    mode = f"{colours}A" if transparent else colours
    if picture.mode != mode:
        picture = picture.convert(mode)
    picture.thumbnail((max_size, max_size), PIL.Image.Resampling.LANCZOS)
    shown = _in_srgb(picture.convert(colours), info)
    if transparent:
        shown.paste("white", mask=ImageOps.invert(picture.getchannel("A")))
    return np.array(shown)


def _in_srgb(picture: PIL.Image.Image, info: dict[Any, Any]) -> PIL.Image.Image:
    numbers = info.get("nclx_profile", {})  # of a HEIC
    if (transfer := numbers.get("transfer_characteristics")) in TRANSFERS:
        stored = np.asarray(picture.convert("RGB"))
        return PIL.Image.fromarray(tone_map_picture(stored, numbers["color_primaries"], transfer))
    if profile := info.get("icc_profile"):
        with suppress(ImageCms.PyCMSError):  # viewers, too, pass over a profile that is damaged
            srgb = ImageCms.createProfile("sRGB")
            picture = ImageCms.profileToProfile(picture, BytesIO(profile), srgb, outputMode="RGB") or picture
    return picture.convert("RGB")
