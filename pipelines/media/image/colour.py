"""Converts the samples that a picture file stores to the 8-bit sRGB that a viewer shows."""

from collections.abc import Callable
from contextlib import suppress

import pyvips

WHITE_LEVELS = {"uchar": 255, "ushort": 65535, "char": 127, "short": 32767}
# Wider samples have no agreed white: programs save 0 to 1, or 8-bit or 16-bit values, or the whole range.
USUAL_WHITE_LEVELS = (1, 255, 65535)
MAX_WHITE_LEVELS = {"int": 2**31 - 1, "uint": 2**32 - 1}
LAB_SPACES = ("lab", "labs")
# For each number of colour channels, an ICC profile must name this colour space at its byte 16.
PROFILE_SPACES = {1: b"GRAY", 3: b"RGB ", 4: b"CMYK"}


def flatten(picture: pyvips.Image, reload: Callable[[], pyvips.Image]) -> pyvips.Image:
    """Returns the picture composited on white, with 8-bit or 16-bit samples.

    Wider samples take a first pass, over the picture from `reload`, to find their range.
    """
    if picture.interpretation in LAB_SPACES:
        picture = picture.colourspace("srgb").copy()
        picture.remove("icc-profile-data")
    colours = _colour_bands(picture)
    if picture.format not in ("uchar", "ushort"):
        white = WHITE_LEVELS.get(picture.format) or _guess_white_level(reload()[:colours])
        picture = (_finite(picture) * (65535 / white) + 0.5).cast("ushort")
    is_16_bit = picture.format == "ushort"
    spaces = {1: "grey16" if is_16_bit else "b-w", 3: "rgb16" if is_16_bit else "srgb", 4: "cmyk"}
    picture = picture.copy(interpretation=spaces[colours])
    if picture.bands == colours:
        return picture
    white = WHITE_LEVELS[picture.format]
    return picture[: colours + 1].flatten(background=0 if colours == 4 else white, max_alpha=white)


def load_alpha(load: Callable[[], pyvips.Image]) -> pyvips.Image:
    """Returns a picture's alpha channel as a grey picture, which is white if it has none."""
    picture = load()
    colours = _colour_bands(picture)
    if picture.bands == colours:
        return (pyvips.Image.black(picture.width, picture.height) + 255).cast("uchar")
    alpha = picture[colours].copy(interpretation="b-w")
    alpha.remove("icc-profile-data")
    return alpha


def to_srgb(picture: pyvips.Image) -> pyvips.Image:
    """Converts the result of `flatten` to 8-bit sRGB, through its ICC profile if it has one."""
    profile = picture.get("icc-profile-data") if picture.get_typeof("icc-profile-data") else b""
    if profile[16:20] == PROFILE_SPACES[picture.bands]:
        with suppress(pyvips.Error):  # Viewers also ignore a damaged profile.
            return picture.icc_transform("srgb", embedded=True, intent="perceptual", depth=8)
    picture = picture.cast("uchar", shift=True)
    if picture.interpretation == "cmyk":
        light = picture.invert()
        return (light[:3] * light[3] / 255 + 0.5).cast("uchar")
    return picture.bandjoin([picture, picture]) if picture.bands == 1 else picture


def _colour_bands(picture: pyvips.Image) -> int:
    return 4 if picture.interpretation == "cmyk" else 3 if picture.bands >= 3 else 1


def _guess_white_level(picture: pyvips.Image) -> float:
    """Guesses the value of white from the mean, because HDR highlights go far above white."""
    mean = _finite(picture).avg()
    largest = MAX_WHITE_LEVELS.get(picture.format, 2**32 - 1)
    return next((white for white in USUAL_WHITE_LEVELS if mean <= white), largest)


def _finite(picture: pyvips.Image) -> pyvips.Image:
    return (picture.abs() < 2**33).ifthenelse(picture, 0)
