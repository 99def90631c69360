"""What ffmpeg does not tell about a container, read from the file's own bytes."""

import os
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO, Literal

ByteOrder = Literal["little", "big"]

HEADER_BYTES = 4096
MAX_CHUNKS = 100  # before the one with the samples or pixels
UNKNOWN_SIZES = range(0x7F00_0000, 2**32 + 4096)  # what programs that stream a file put in its header
SLACK_BYTES = 1024  # by which writers miscount their own headers
MAX_OGG_PAGE_BYTES = 65_307  # at most
ASF_PROPERTIES_GUID = bytes.fromhex(
    "a1dcab8c47a9cf118ee400c00c205365"
)  # the GUID of the object with the size
ZERO_BLOCK_BYTES, ZERO_SAMPLES = 2048, 200  # even a silent frame of compressed sound has a header in so many
WAV_ENCODINGS = {1: "s{}be", 3: "f{}be", 6: "alaw", 7: "mulaw"}  # format tags, and ffmpeg's raw formats
WAV_EXTENSIBLE = 0xFFFE


def is_cut_off(path: Path) -> bool:
    """Whether the file ends before its header says, or inside an Ogg page or an MP4 fragment."""
    size = path.stat().st_size
    with path.open("rb") as file:
        header = file.read(HEADER_BYTES)
        if header.startswith(b"OggS"):
            return _ends_inside_a_page(file, size)
        if is_fragmented(path):
            return any(kind in (b"moof", b"mdat") and end > size for kind, end in _boxes(file))
    declared = _declared_size(header)
    return size + SLACK_BYTES < declared < 2**63 and declared not in UNKNOWN_SIZES


def is_fragmented(path: Path) -> bool:
    """Whether it is an MP4 written piece by piece, as recorders do, with no index of the whole."""
    with path.open("rb") as file:
        return file.read(8)[4:] == b"ftyp" and any(kind == b"moof" for kind, _ in _boxes(file))


def estimate_zero_bytes(path: Path) -> int:
    """About how many bytes lie in long runs of zeros, as an unfinished download or a failed disk leaves."""
    with path.open("rb") as file:
        header, first = file.read(10), 0
        if header.startswith(b"ID3"):  # a tag is padded with zeros; its size has seven bits to a byte
            first = sum(byte << 7 * index for index, byte in enumerate(reversed(header[6:])))
        step = max(ZERO_BLOCK_BYTES, (path.stat().st_size - first) // ZERO_SAMPLES)
        total = 0
        for offset in range(first, path.stat().st_size, step):
            file.seek(offset)
            total += step * (file.read(ZERO_BLOCK_BYTES) == bytes(ZERO_BLOCK_BYTES))
    return total


def big_endian_wav_options(path: Path) -> dict[str, Any]:
    """ffmpeg's options to read a RIFX file's samples raw, or none for any other file.

    Left to itself, ffmpeg refuses the file, or takes the samples to be little-endian, which is loud noise.
    """
    with path.open("rb") as file:
        if file.read(4) != b"RIFX":
            return {}
        layout = b""
        for kind, size in riff_chunks(file, "big"):
            if kind == b"fmt ":
                layout = file.read(min(size, 28))
            elif kind == b"data":
                return _raw_options(layout.ljust(28, b"\0"), file.tell(), size)
    return {}


def riff_chunks(file: BinaryIO, order: ByteOrder) -> Iterator[tuple[bytes, int]]:
    """The kind and size of a RIFF file's first chunks, with `file` at the start of each one's content."""
    offset = 12
    for _ in range(MAX_CHUNKS):
        file.seek(offset)
        if len(header := file.read(8)) < 8:
            return
        size = int.from_bytes(header[4:], order)
        yield header[:4], size
        offset += 8 + size + size % 2


def _raw_options(layout: bytes, offset: int, size: int) -> dict[str, Any]:
    tag, channels, rate, _, frame_bytes, subformat = struct.unpack(">HHIIH10xI", layout)
    encoding = WAV_ENCODINGS.get(subformat if tag == WAV_EXTENSIBLE else tag)
    if not (encoding and channels and rate and frame_bytes):
        return {}
    name = encoding.format(8 * frame_bytes // channels).replace("s8be", "u8")
    return {
        "format": name,
        "format_whitelist": name,
        "sample_rate": rate,
        "ch_layout": {1: "mono", 2: "stereo"}.get(channels, f"{channels}C"),  # C: channels without places
        "skip_initial_bytes": offset,
        "t": f"{size / frame_bytes / rate:.6f}",
    }


def _declared_size(header: bytes) -> int:
    def number(offset: int, length: int, order: ByteOrder) -> int:
        return int.from_bytes(header[offset : offset + length], order)

    match header[:4]:
        case b"RIFF":  # WAV and AVI
            return number(4, 4, "little")
        case b"RIFX" | b"FORM":  # big-endian WAV, and AIFF
            return number(4, 4, "big")
        case b"RF64" | b"BW64":
            return number(20, 8, "little")
        case b"riff":  # Wave64, whose streamed files state the largest signed number
            return number(16, 8, "little") + 1
        case b".snd":  # AU
            return number(8, 4, "big")
        case b"caff":
            offset = 8
            while offset < len(header) and header[offset : offset + 4] != b"data":
                offset += 12 + number(offset + 4, 8, "big")
            return offset + number(offset + 4, 8, "big")
        case b"\x30\x26\xb2\x75" if (offset := header.find(ASF_PROPERTIES_GUID)) > 0:  # WMA and WMV
            is_broadcast = number(offset + 88, 1, "little") & 1
            return 0 if is_broadcast else number(offset + 40, 8, "little")
    return 0


def _ends_inside_a_page(file: BinaryIO, size: int) -> bool:
    """Not whether it lacks the end-of-stream flag: live recorders stop after a whole page, without it."""
    file.seek(max(0, size - MAX_OGG_PAGE_BYTES))
    _, found, page = file.read().rpartition(b"OggS\0")
    if not found:
        return False
    if len(page) < 22:
        return True
    segments = page[21]
    return len(page) < 22 + segments + sum(page[22 : 22 + segments])


def _boxes(file: BinaryIO) -> Iterator[tuple[bytes, int]]:
    """The kind and the end of each of an MP4's top-level boxes."""
    end = 0
    while end < os.fstat(file.fileno()).st_size:
        file.seek(end)
        size, kind, large_size = struct.unpack(">I4sQ", file.read(16).ljust(16, b"\0"))
        size = large_size if size == 1 else size
        if size < 8:  # it runs to the end of the file, or is not a box
            return
        end += size
        yield kind, end
