"""Draws a scene's title in place of a slide, where the other scenes have slides and it has none."""

import textwrap
from pathlib import Path

import numpy as np
import PIL.Image
from PIL import ImageDraw, ImageFont

from talkface.pipelines.arrays import Image
from talkface.pipelines.compose.text_rendering import BUNDLED_FONT, Font, FontError

CARD_RGB = (38, 43, 54)
ROW_CHARACTERS = 26
MAX_ROWS = 4
FONT_SIZE = 0.06  # This is a share of the card's width. The text shrinks if it does not fit at this size.
MAX_TEXT_SIZE = 0.84  # This is a share of the card's width, and of its height.
ROW_GAP_EMS = 0.3


def draw_title_card(title: str, size: tuple[int, int], font_file: Path | None) -> Image:
    """The card stays blank if the font cannot write the title, which is still its chapter's name."""
    card = PIL.Image.new("RGB", size, CARD_RGB)
    try:
        Font(font_file).check(title)
    except FontError:
        return np.array(card)
    pen, text = (
        ImageDraw.Draw(card),
        textwrap.fill(title, ROW_CHARACTERS, max_lines=MAX_ROWS, placeholder="…"),
    )

    def font_of(pixels: float) -> ImageFont.FreeTypeFont:
        return ImageFont.truetype(font_file or BUNDLED_FONT, max(pixels, 1))

    pixels = FONT_SIZE * size[0]
    _, _, width, height = pen.multiline_textbbox((0, 0), text, font_of(pixels), spacing=ROW_GAP_EMS * pixels)
    pixels *= min(1, MAX_TEXT_SIZE * size[0] / max(width, 1), MAX_TEXT_SIZE * size[1] / max(height, 1))
    centre = size[0] / 2, size[1] / 2
    pen.multiline_text(centre, text, "white", font_of(pixels), "mm", ROW_GAP_EMS * pixels, "center")
    return np.array(card)
