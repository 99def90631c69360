"""Defines the EXIF tag by which talkface recognises its own contact sheets and annotated pictures."""

from pathlib import Path

import PIL.Image
from PIL.ExifTags import Base as Tag

SOFTWARE = "talkface analyze"


def is_drawing(path: Path) -> bool:
    if not path.is_file():
        return False
    try:
        with PIL.Image.open(path, formats=("PNG", "JPEG", "WEBP")) as picture:
            exif = PIL.Image.Exif()
            exif.load(picture.info.get("exif", b""))  # `getexif` would decode a PNG that has no EXIF.
            return exif.get(Tag.Software) == SOFTWARE
    except (OSError, ValueError, SyntaxError, PIL.Image.DecompressionBombError):
        return False
