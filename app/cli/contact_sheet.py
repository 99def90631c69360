"""Draws the contact sheets of `find` and `people`, which show each face above a caption."""

from io import BytesIO
from pathlib import Path

import numpy as np
import PIL.Image
import PIL.ImageDraw
import PIL.ImageFont

from talkface.app.cli.drawings import SUFFIXES, check_replaceable, write_drawing
from talkface.pipelines.errors import OptionError
from talkface.pipelines.runtime.files import check_output

COLUMNS = 8
TILE_PIXELS = 160  # This is the side of each face.
GAP_PIXELS = 6
FONT_PIXELS = 12
CAPTION_PIXELS = 54  # This height holds three lines.


def check_sheet(path: Path, *inputs: Path) -> None:
    if path.suffix.lower() not in SUFFIXES:
        raise OptionError(f"--sheet needs a .png, .jpg or .webp file, not {path}.")
    check_output(path, *inputs)
    check_replaceable(path, "--sheet")


def write_sheet(path: Path, tiles: list[tuple[bytes, list[str]]], if_empty: str = "No hits") -> None:
    """`tiles` are JPEGs with their captions' lines. Without any, the sheet says `if_empty`."""
    drawn = [_tile(*tile) for tile in tiles] or [_tile(None, [if_empty])]
    width, height = drawn[0].width + GAP_PIXELS, drawn[0].height
    rows = -(-len(drawn) // COLUMNS)
    sheet = PIL.Image.new("RGB", (GAP_PIXELS + width * min(len(drawn), COLUMNS), GAP_PIXELS + height * rows))
    for number, tile in enumerate(drawn):
        row, column = divmod(number, COLUMNS)
        sheet.paste(tile, (GAP_PIXELS + column * width, GAP_PIXELS + row * height))
    write_drawing(path, np.asarray(sheet))


def _tile(jpeg: bytes | None, lines: list[str]) -> PIL.Image.Image:
    tile = PIL.Image.new("RGB", (TILE_PIXELS, TILE_PIXELS + CAPTION_PIXELS))
    if jpeg:
        tile.paste(PIL.Image.open(BytesIO(jpeg)).resize((TILE_PIXELS, TILE_PIXELS)))
    font = PIL.ImageFont.load_default(FONT_PIXELS)
    PIL.ImageDraw.Draw(tile).text((0, TILE_PIXELS + 2), "\n".join(lines), "white", font)
    return tile
