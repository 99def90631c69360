"""Makes fonts that open, but cannot be drawn."""

from fontTools.ttLib import TTFont

from talkface.pipelines.compose.text_rendering import BUNDLED_FONT


def damaged_font(path, table="glyf", byte=0xFF):
    """Writes the bundled font with one of its tables filled with `byte`, and returns `path`."""
    content = bytearray(BUNDLED_FONT.read_bytes())
    with TTFont(BUNDLED_FONT) as font:
        entry = font.reader.tables[table]
    content[entry.offset : entry.offset + entry.length] = [byte] * entry.length
    path.write_bytes(content)
    return path
