"""Encodes PNG files with ISA-L's deflate, in a third of OpenCV's time and half of libvips's."""

import struct

import numpy as np
from isal import isal_zlib

from talkface.pipelines.arrays import Image

SIGNATURE = b"\x89PNG\r\n\x1a\n"
COLOUR_TYPES = {1: 0, 3: 2, 4: 6}  # This maps the number of channels to PNG's colour type.
# At levels 1 and 2, about one process in a hundred gives other bytes for the same pixels.
COMPRESSION_LEVEL = 3
UP_FILTER = 2  # Each row is stored as its difference from the one above.


def encode_png(image: Image, comment: str | None = None) -> bytes:
    """Returns the PNG file of a grey, RGB or RGBA picture."""
    height, width = image.shape[:2]
    rows = image.reshape(height, -1)
    filtered = np.empty((height, 1 + rows.shape[1]), np.uint8)
    filtered[:, 0], filtered[0, 1:] = UP_FILTER, rows[0]
    np.subtract(rows[1:], rows[:-1], out=filtered[1:, 1:])
    header = struct.pack(">IIBB3x", width, height, 8, COLOUR_TYPES[rows.shape[1] // width])
    chunks = [_chunk(b"IHDR", header)]
    if comment:
        chunks.append(_chunk(b"tEXt", b"Comment\0" + comment.encode("latin-1")))
    chunks.append(_chunk(b"IDAT", isal_zlib.compress(filtered.tobytes(), COMPRESSION_LEVEL)))
    return b"".join([SIGNATURE, *chunks, _chunk(b"IEND", b"")])


def _chunk(kind: bytes, data: bytes) -> bytes:
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", isal_zlib.crc32(kind + data))
