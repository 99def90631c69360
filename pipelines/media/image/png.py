"""PNG files, made quickly: with ISA-L's deflate, in a third of OpenCV's time and half of libvips's."""

import struct

import numpy as np
from isal import isal_zlib

from talkface.pipelines.arrays import Image

SIGNATURE = b"\x89PNG\r\n\x1a\n"
COLOUR_TYPES = {1: 0, 3: 2, 4: 6}  # by the number of channels
COMPRESSION_LEVEL = 3  # at 1 and 2, about one process in a hundred gives other bytes for the same pixels
UP_FILTER = 2  # a row is stored as its difference from the one above


def as_png(image: Image, comment: str | None = None) -> bytes:
    """Of a grey, RGB or RGBA picture."""
    height, width = image.shape[:2]
    rows = image.reshape(height, -1)
    filtered = np.empty((height, 1 + rows.shape[1]), np.uint8)
    filtered[:, 0], filtered[0, 1:] = UP_FILTER, rows[0]
    np.subtract(rows[1:], rows[:-1], out=filtered[1:, 1:])
    header = struct.pack(">IIBB3x", width, height, 8, COLOUR_TYPES[rows.shape[1] // width])
    chunks = [_chunk(b"IHDR", header)]
    if comment:
        chunks.append(_chunk(b"tEXt", b"Comment\0" + comment.encode("latin-1")))
    chunks += [
        _chunk(b"IDAT", isal_zlib.compress(filtered.tobytes(), COMPRESSION_LEVEL)),
        _chunk(b"IEND", b""),
    ]
    return b"".join([SIGNATURE, *chunks])


def _chunk(kind: bytes, data: bytes) -> bytes:
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", isal_zlib.crc32(kind + data))
