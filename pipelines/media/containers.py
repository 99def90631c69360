"""Reads from a file's own bytes what ffmpeg does not report about its container."""

import os
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO, Literal

from talkface.pipelines.runtime.files import check_input, unreadable_error

ByteOrder = Literal["little", "big"]

HEADER_BYTES = 4096
MAX_CHUNKS = 100  # No more RIFF chunks are searched for the one with the samples or pixels.
UNKNOWN_SIZES = range(0x7F00_0000, 2**32 + 4096)  # Programs that stream a file put such a size in its header.
SLACK_BYTES = 1024  # Writers miscount their own headers by up to this much.
MAX_OGG_PAGE_BYTES = 65_307
ASF_PROPERTIES_GUID = bytes.fromhex("a1dcab8c47a9cf118ee400c00c205365")  # This object holds the size.
ZERO_BLOCK_BYTES = 2048  # Even silence has a frame header within so many bytes, when it is compressed.
ZERO_SAMPLES = 200  # So many blocks of a file are checked for zeros.
# This maps WAV's format tags to ffmpeg's raw formats.
WAV_ENCODINGS = {1: "s{}be", 3: "f{}be", 6: "alaw", 7: "mulaw"}
WAV_EXTENSIBLE = 0xFFFE


def check_media_file(path: Path, max_bytes: int) -> None:
    """Refuses an audio or video file that is unreadable, too large or cut off, without running ffmpeg."""
    check_input(path, max_bytes)
    if _is_cut_off(path):
        raise unreadable_error(path, "the file is cut off")


def _is_cut_off(path: Path) -> bool:
    """Returns whether the file ends before its header says, or inside an Ogg page or an MP4 fragment."""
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
    """Returns whether the file is an MP4 written in pieces with no overall index, as recorders do."""
    with path.open("rb") as file:
        return file.read(8)[4:] == b"ftyp" and any(kind == b"moof" for kind, _ in _boxes(file))


def estimate_zero_bytes(path: Path) -> int:
    """Estimates the bytes in long runs of zeros, which an unfinished download or a failed disk leaves."""
    with path.open("rb") as file:
        header, first = file.read(10), 0
        # An ID3 tag is padded with zeros. Its size is stored with seven bits to a byte.
        if header.startswith(b"ID3"):
            first = sum(byte << 7 * index for index, byte in enumerate(reversed(header[6:])))
        step = max(ZERO_BLOCK_BYTES, (path.stat().st_size - first) // ZERO_SAMPLES)
        total = 0
        for offset in range(first, path.stat().st_size, step):
            file.seek(offset)
            total += step * (file.read(ZERO_BLOCK_BYTES) == bytes(ZERO_BLOCK_BYTES))
    return total


def big_endian_wav_options(path: Path) -> dict[str, Any]:
    """Returns ffmpeg's options for reading a RIFX file's samples raw, or no options for any other file.

    Without them, ffmpeg refuses the file, or takes the samples to be little-endian, which is loud noise.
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
    """Yields the kind and size of a RIFF file's first chunks, with `file` at the start of each one's data."""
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
        # In ffmpeg's notation, "9C" means nine channels with no speaker positions.
        "ch_layout": {1: "mono", 2: "stereo"}.get(channels, f"{channels}C"),
        "skip_initial_bytes": offset,
        "t": f"{size / frame_bytes / rate:.6f}",
    }


def _declared_size(header: bytes) -> int:
    """Returns the file size that the header declares, or 0 if its format declares none."""

    def number(offset: int, length: int, order: ByteOrder) -> int:
        return int.from_bytes(header[offset : offset + length], order)

    match header[:4]:
        case b"RIFF":  # WAV and AVI
            return number(4, 4, "little")
        case b"RIFX" | b"FORM":  # Big-endian WAV and AIFF
            return number(4, 4, "big")
        case b"RF64" | b"BW64":
            return number(20, 8, "little")
        case b"riff":  # This is Wave64, whose streamed files state the largest signed number.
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
    """Returns whether an Ogg file's last page is incomplete.

    The end-of-stream flag is ignored, because live recorders stop after a whole page without setting it.
    """
    file.seek(max(0, size - MAX_OGG_PAGE_BYTES))
    _, found, page = file.read().rpartition(b"OggS\0")
    if not found:
        return False
    # After the five bytes that were matched, a page has 22 bytes of header. The last counts its segments,
    # whose sizes follow.
    if len(page) < 22:
        return True
    segments = page[21]
    return len(page) < 22 + segments + sum(page[22 : 22 + segments])


def _boxes(file: BinaryIO) -> Iterator[tuple[bytes, int]]:
    """Yields the kind and the end offset of each of an MP4's top-level boxes."""
    end = 0
    while end < os.fstat(file.fileno()).st_size:
        file.seek(end)
        size, kind, large_size = struct.unpack(">I4sQ", file.read(16).ljust(16, b"\0"))
        size = large_size if size == 1 else size
        if size < 8:  # The box runs to the end of the file, or this is not a box.
            return
        end += size
        yield kind, end
