"""From the samples that a picture file stores to the 8-bit sRGB that a viewer shows."""

from collections.abc import Callable
from contextlib import suppress

import pyvips

WHITES = {"uchar": 255, "ushort": 65535, "char": 127, "short": 32767}
# Wider samples have no agreed white: programs save 0 to 1, or 8-bit or 16-bit values, or the whole range.
USUAL_WHITES = (1, 255, 65535)
LARGEST_WHITES = {"int": 2**31 - 1, "uint": 2**32 - 1}
LAB = ("lab", "labs")
PROFILE_SPACES = {
    1: b"GRAY",
    3: b"RGB ",
    4: b"CMYK",
}  # by the number of colours; at byte 16 of an ICC profile


def opaque(picture: pyvips.Image, load_again: Callable[[], pyvips.Image]) -> pyvips.Image:
    """With 8-bit or 16-bit samples, and on white. Wide samples take a first pass to find their range."""
    if picture.interpretation in LAB:
        picture = picture.colourspace("srgb").copy()
        picture.remove("icc-profile-data")
    colours = 4 if picture.interpretation == "cmyk" else 3 if picture.bands >= 3 else 1
    if picture.format not in ("uchar", "ushort"):
        white = WHITES.get(picture.format) or _white(load_again()[:colours])
        picture = (_finite(picture) * (65535 / white) + 0.5).cast("ushort")
    is_deep = picture.format == "ushort"
    spaces = {1: "grey16" if is_deep else "b-w", 3: "rgb16" if is_deep else "srgb", 4: "cmyk"}
    picture = picture.copy(interpretation=spaces[colours])
    if picture.bands == colours:
        return picture
    white = WHITES[picture.format]
    return picture[: colours + 1].flatten(background=0 if colours == 4 else white, max_alpha=white)


def in_srgb(picture: pyvips.Image) -> pyvips.Image:
    """Of what `opaque` gives."""
    profile = picture.get("icc-profile-data") if picture.get_typeof("icc-profile-data") else b""
    if profile[16:20] == PROFILE_SPACES[picture.bands]:
        with suppress(pyvips.Error):  # viewers, too, pass over a profile that is damaged
            return picture.icc_transform("srgb", embedded=True, intent="perceptual", depth=8)
    picture = picture.cast("uchar", shift=True)
    if picture.interpretation == "cmyk":
        light = picture.invert()
        return (light[:3] * light[3] / 255 + 0.5).cast("uchar")
    return picture.bandjoin([picture, picture]) if picture.bands == 1 else picture


def _white(picture: pyvips.Image) -> float:
    """By the mean, because an HDR picture's highlights go far above its white."""
    mean = _finite(picture).avg()
    largest = LARGEST_WHITES.get(picture.format, 2**32 - 1)
    return next((white for white in USUAL_WHITES if mean <= white), largest)


def _finite(picture: pyvips.Image) -> pyvips.Image:
    return (picture.abs() < 2**33).ifthenelse(picture, 0)
