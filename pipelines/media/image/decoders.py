"""Chooses a decoder for each picture format, and estimates the memory that it takes.

libvips decodes a few rows at a time, and shrinks JPEG and WebP as it goes. Formats that its wheel lacks are
decoded whole. The costs are measured by benchmarks/pictures.py.
"""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pillow_heif
import pyvips
from PIL.BmpImagePlugin import BmpImageFile
from PIL.ImageFile import ImageFile
from PIL.Jpeg2KImagePlugin import Jpeg2KImageFile
from PIL.PpmImagePlugin import PpmImageFile
from PIL.TiffImagePlugin import TiffImageFile

from talkface.pipelines.media.containers import riff_chunks

BUFFERED_ROWS = 4096  # libvips holds so many rows, over all the steps from a decoder to a shrunk picture.
UNPACKED_BYTES_PER_PIXEL = 8.5  # This much stays in use once a picture has been decoded whole.
JPEG_SHRINKS = (8, 4, 2, 1)
# These are no compression, fax, LZW, JPEG, Deflate and PackBits.
VIPS_TIFF_COMPRESSIONS = (1, 2, 3, 4, 5, 7, 8, 32773, 32946)

pyvips.cache_set_max(0)  # The cache of operations would keep each decoder's memory, and its file open.
pyvips.concurrency_set(1)  # libvips sizes its buffers by this, and pictures are read on the caller's thread.


@dataclass(frozen=True)
class Decoder:
    """What a file's header says, and how to get its pixels."""

    size: tuple[int, int]  # This is the width and height as stored, before any rotation.
    # The result can be read once, from the top. It is shrunk by no more than was asked.
    load: Callable[[], pyvips.Image]
    reading_bytes: float  # The decoder takes this much memory while its rows are read.
    unpacking_bytes: float = 0  # It takes this much before that, if it decodes the whole picture first.
    orientation: int = 1  # This is the EXIF orientation.
    colours: dict[str, Any] = field(default_factory=dict)  # A HEIC or an AVIF has H.273's colour tags.


# This function takes the stored size, and returns how many times smaller each side may be.
Shrink = Callable[[tuple[int, int]], float]


def _jpeg(path: Path, shrink: Shrink) -> Decoder:
    header = _load("jpeg", path)
    factor = next(factor for factor in JPEG_SHRINKS if factor <= min(shrink(_size(header)), *_size(header)))
    decoder_bytes = 0.0
    # A progressive JPEG holds two bytes for each sample, whatever the scale.
    if _metadata(header, "jpeg-multiscan"):
        is_subsampled = _metadata(header, "jpeg-chroma-subsample") == "4:2:0" and header.bands == 3
        # libvips reports 4:2:2 as 4:2:0 too, so this allows for two thirds of the samples.
        decoder_bytes = 2 * _decoded_bytes(header) * (0.67 if is_subsampled else 1)
    return _streaming(header, lambda: _load("jpeg", path, shrink=factor), decoder_bytes, 1 / factor)


def _png(path: Path, _: Shrink) -> Decoder:
    header = _load("png", path)
    decoder_bytes = _decoded_bytes(header) if _metadata(header, "interlaced") else 0
    return _streaming(header, lambda: _load("png", path), decoder_bytes)


def _webp(path: Path, shrink: Shrink) -> Decoder:
    header = _load("webp", path)
    scale, pixels = 1 / min(shrink(_size(header)), *_size(header)), header.width * header.height
    with path.open("rb") as file:
        is_lossy = not {b"VP8L", b"ALPH", b"ANMF"} & {kind for kind, _ in riff_chunks(file, "little")}
    # The decoder holds two RGBA copies of the shrunk picture. A lossless picture, or alpha, is first unpacked
    # whole.
    decoder_bytes = path.stat().st_size + 8 * pixels * scale**2 + (0 if is_lossy else 5 * pixels)
    return _streaming(header, lambda: _load("webp", path, scale=scale), decoder_bytes, scale=0)


def _tiff(path: Path, shrink: Shrink) -> Decoder:
    import tifffile  # libvips reports neither the compression nor the height of a strip.

    with tifffile.TiffFile(path) as file:
        page = file.pages.first
    if page.bitspersample == 64:  # This is NumPy's default, which neither libvips nor Pillow reads.

        def load() -> pyvips.Image:
            samples = tifffile.imread(path, key=0).astype(np.float32)
            return from_array(np.moveaxis(samples, 0, -1) if page.axes.startswith("S") else samples)

        return _in_memory((page.imagewidth, page.imagelength), load, 16 * page.samplesperpixel, path)
    is_8_bit_lab = page.photometric == tifffile.PHOTOMETRIC.CIELAB and page.bitspersample == 8
    if page.compression not in VIPS_TIFF_COMPRESSIONS or is_8_bit_lab:  # libvips 8.18 fails on these.
        return _pillow(TiffImageFile, 13)(path, shrink)
    header = _load("tiff", path)
    is_read_by_rows = page.planarconfig == tifffile.PLANARCONFIG.CONTIG and not page.is_subsampled
    rows = 3 * page.tilelength if page.is_tiled else 0 if is_read_by_rows else 3 * page.rowsperstrip
    decoder_bytes = _decoded_bytes(header) * rows / header.height + max(page.databytecounts, default=0)
    return _streaming(header, lambda: _load("tiff", path, unlimited=True), decoder_bytes)


def _gif(path: Path, _: Shrink) -> Decoder:
    header = _load("gif", path)
    decoder_bytes = path.stat().st_size + 8 * header.width * header.height
    return _streaming(header, lambda: _load("gif", path), decoder_bytes)


def _heif(path: Path, _: Shrink) -> Decoder:
    """Opens a HEIC or an AVIF. Both decoders turn the picture upright themselves."""
    file = pillow_heif.open_heif(path)
    info = file.info
    is_avif = "avif" in pillow_heif.get_file_mimetype(path)

    def load() -> pyvips.Image:
        if is_avif:
            return _load("heif", path)
        return from_array(np.asarray(file), info.get("icc_profile"))

    samples = {420: 1.5, 422: 2}.get(info.get("chroma", 0), 3) + 2 * file.has_alpha
    plane_bytes = samples * (1 if info["bit_depth"] <= 8 else 2)
    pixel_bytes = 2.3 * plane_bytes + 12.5 if is_avif else 2 * plane_bytes + 5.5
    return replace(_in_memory(file.size, load, pixel_bytes, path), colours=info.get("nclx_profile", {}))


def _pillow(kind: type[ImageFile], pixel_bytes: int) -> Callable[[Path, Shrink], Decoder]:
    """Returns a function that opens one of Pillow's formats, at a cost of `pixel_bytes` for each pixel.

    It avoids `PIL.Image.open`, whose limit on pixels can only be set for the whole process.
    """

    def decoder(path: Path, _: Shrink) -> Decoder:
        def load() -> pyvips.Image:
            with kind(path) as picture:
                profile = picture.info.get("icc_profile")
                if picture.mode in ("1", "P", "PA", "CMYK", "LAB", "YCbCr"):
                    return from_array(np.asarray(picture.convert("RGBA")), profile)
                return from_array(np.asarray(picture), profile)

        with kind(path) as header:
            return _in_memory(header.size, load, pixel_bytes, path)

    return decoder


# Formats are recognised by their first bytes. They are listed one by one, because libvips and Pillow would
# also run SVG and PostScript.
DECODERS = {
    rb"\xff\xd8\xff": _jpeg,
    rb"\x89PNG": _png,
    rb"RIFF....WEBP": _webp,
    rb"II[*+]\0|MM\0[*+]": _tiff,
    rb"GIF8": _gif,
    rb"....ftyp(hei[cxms]|hev[cxms]|m[is]f1|avi[fs])": _heif,
    rb"BM....\0\0\0\0": _pillow(BmpImageFile, 13),
    rb"P[1-6f]\s": _pillow(PpmImageFile, 13),
    rb"\0\0\0\x0cjP  |\xff\x4f\xff\x51": _pillow(Jpeg2KImageFile, 20),
}
# fmt: off
IMAGE_SUFFIXES = {
    ".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".apng", ".webp", ".tif", ".tiff", ".gif",
    ".heic", ".heif", ".heics", ".heifs", ".hif", ".avif", ".avifs",
    ".bmp", ".pbm", ".pgm", ".ppm", ".pnm", ".pfm", ".jp2", ".j2k", ".jpc", ".jpf", ".jpx", ".j2c",
}
# fmt: on
# The libraries raise all of these for damaged files.
DECODE_ERRORS = (
    pyvips.Error,
    OSError,
    SyntaxError,
    ValueError,
    EOFError,
    RuntimeError,
    LookupError,
    TypeError,
    ArithmeticError,
)


def find_decoder(path: Path) -> Callable[[Path, Shrink], Decoder] | None:
    """Returns the function that opens this file's format, or None if it is not a known picture format."""
    with path.open("rb") as file:
        start = file.read(16)
    return next((decoder for magic, decoder in DECODERS.items() if re.match(magic, start, re.DOTALL)), None)


def _load(kind: str, path: Path, **options: Any) -> pyvips.Image:
    # A source is used because libvips would read options from brackets in a file name.
    source = pyvips.Source.new_from_file(os.fsencode(path))
    loader = getattr(pyvips.Image, f"{kind}load_source")
    return loader(source, access="sequential", fail_on="error", **options)


def _streaming(
    header: pyvips.Image, load: Callable[[], pyvips.Image], decoder_bytes: float, scale: float = 1
) -> Decoder:
    """Describes a decoder that streams rows at `scale`, and itself holds `decoder_bytes` of memory."""
    buffers = _decoded_bytes(header) / header.height * scale * min(BUFFERED_ROWS, 2 * header.height * scale)
    orientation = _metadata(header, "orientation") or 1
    return Decoder(_size(header), load, decoder_bytes + buffers, orientation=orientation)


def _in_memory(
    size: tuple[int, int], load: Callable[[], pyvips.Image], pixel_bytes: float, path: Path
) -> Decoder:
    """Describes a decoder that decodes the whole picture at once, with `pixel_bytes` for each pixel."""
    pixels, stored = size[0] * size[1], path.stat().st_size
    return Decoder(size, load, UNPACKED_BYTES_PER_PIXEL * pixels, pixel_bytes * pixels + stored)


def from_array(pixels: np.ndarray, profile: bytes | None = None) -> pyvips.Image:
    """Wraps an array as a libvips image, which shares its memory if it can."""
    height, width = pixels.shape[:2]
    bands = pixels.size // (height * width)
    pixels = np.ascontiguousarray(pixels, pixels.dtype.newbyteorder("="))
    samples = pyvips.vimage.TYPESTR_TO_FORMAT[pixels.dtype.str]
    picture = pyvips.Image.new_from_memory(pixels.data, width, height, bands, samples).copy()
    if profile:
        picture.set_type(pyvips.GValue.blob_type, "icc-profile-data", profile)
    return picture


def _size(picture: pyvips.Image) -> tuple[int, int]:
    return picture.width, picture.height


def _decoded_bytes(picture: pyvips.Image) -> int:
    sample_bytes = np.dtype(pyvips.vimage.FORMAT_TO_TYPESTR[picture.format]).itemsize
    return picture.width * picture.height * picture.bands * sample_bytes


def _metadata(picture: pyvips.Image, name: str) -> Any:
    return picture.get(name) if picture.get_typeof(name) else 0
