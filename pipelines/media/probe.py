"""Measures a stream from its packets without decoding them, because a header's duration can be a guess."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from fractions import Fraction
from pathlib import Path

from talkface.pipelines.context import Context
from talkface.pipelines.media import containers
from talkface.pipelines.media.ffmpeg_process import FfmpegProcess, ffmpeg_input, run_decoder
from talkface.pipelines.progress import Stage
from talkface.pipelines.runtime.files import check_seconds, unreadable_error

STATED_DURATION = re.compile(r"Duration: (\d+):(\d+):([\d.]+)")
# A live recording may end anywhere.
DEMUXER_ERROR = re.compile(r"\[in#.*(\[error\] (?!File ended prematurely)|Packet corrupt)")
# In these formats, the stated duration is that of the only stream.
ONE_STREAM_FORMATS = ("flac", "mp3", "aiff", "wv", "ape")
# In these, ffmpeg measures the duration from what is there.
MEASURED_FORMATS = ("ogg", "mpeg", "mpegts", "gif")
# In these codecs, a run of zeros is damage. In PCM, for example, it is silence.
COMPRESSED_CODECS = re.compile(
    r"aac.*|alac|e?ac3|amr.*|flac|mp[23]|opus|vorbis|wavpack|wma.*|"
    r"av1|flv1|gif|h264|hevc|mjpeg|m?s?mpeg.*|prores|theora|vp[89]|wmv.*"
)
MIN_ZERO_PACKET_BYTES = 16  # A shorter packet of zeros can be a codec's way to say "no change".
PACKETS_PER_REPORT = 256
GAP_SECONDS = 0.25  # A shorter gap between packets is only timestamp jitter.

# These say how much may be missing from a usable file. Real files have the odd bad packet or stale header.
STRAY_LOSS_SECONDS = 1.2  # One bad byte loses an Ogg page, which lasts a second.
STRAY_LOSS_FRACTION = 0.25  # A short recording may lose no more than this fraction of its length.
SHORTFALL_SECONDS = 0.15  # An encoder's padding, or a few MP3 frames, may be missing from the stated length.
LOSS_PER_SECOND = 0.001  # Each second of a file adds this to the loss and to the shortfall that are allowed.
PADDING_BYTES = 4096  # A file may hold so many zeros as padding.
PADDING_FRACTION = 0.1  # A larger file may hold this fraction of its size.


@dataclass(frozen=True)
class StreamInfo:
    """The measurements of one stream. Times are seconds after the start of the file's earliest stream."""

    start: float  # The first packet is decoded at this time.
    presentation_start: float  # It is shown at this time, which in a video can be later.
    seconds: float  # The stream ends at this time, though decoding may trim a little.
    packet_seconds: float  # This is the mean length of a packet.
    layout: str  # This is an audio stream's channel layout, such as "stereo", "5.1" or "9 channels".
    sample_rate: int  # This is 0 for a video.
    pixels: int  # This is the area of a video's frame.
    description: str  # ffmpeg's description of the stream includes a video's colour space.


@dataclass
class _PacketSummary:
    header: dict[str, str] = field(default_factory=dict)
    count: int = 0
    start: float = 0
    presentation_start: float = 0
    decode_end: float = 0  # With reordered frames, this is earlier than `end`.
    end: float = 0
    gap_seconds: float = 0
    zeroed_seconds: float = 0


def probe(path: Path, stream: str, context: Context) -> StreamInfo | None:
    """Measures the file's `stream`, or returns None if it has none.

    A file that is damaged, cut off or too long is refused.
    """
    containers.check_media_file(path, context.limits.bytes)
    job = ffmpeg_input(path, context.limits)[stream].output("pipe:", format="framecrc", codec="copy")
    demuxer_errors, description = 0, ""

    def read_log(line: str) -> None:
        nonlocal demuxer_errors, description
        demuxer_errors += bool(DEMUXER_ERROR.match(line))
        # The output's description comes last.
        if re.match(r"\[info\] +Stream #0:0.*: (Audio|Video): ", line):
            description = line

    with run_decoder(job, path, context.limits, read_log) as process:
        packets = _read_packets(process.pipe, path, context)
    check_seconds(path, packets.end - 1, context.limits)  # The last second is checked when it is decoded.
    if not packets.count:
        return None
    _check_intact(path, packets, process, demuxer_errors)
    packet_seconds = (packets.decode_end - packets.start - packets.gap_seconds) / packets.count
    layout = packets.header.get("channel_layout_name", "")
    rate = int(packets.header.get("sample_rate", 0))
    pixels = math.prod(map(int, packets.header.get("dimensions", "0").split("x")))
    return StreamInfo(
        packets.start,
        packets.presentation_start,
        packets.end,
        packet_seconds,
        layout,
        rate,
        pixels,
        description,
    )


def check_loss(path: Path, lost_seconds: float, seconds: float) -> None:
    """Refuses a file that has lost more of its `seconds` than a stray bad packet explains."""
    if lost_seconds > min(STRAY_LOSS_FRACTION * seconds, STRAY_LOSS_SECONDS + LOSS_PER_SECOND * seconds):
        raise unreadable_error(path, f"it is damaged, and at least {lost_seconds:.1f} seconds of it are lost")


def _read_packets(lines: Iterable[bytes], path: Path, context: Context) -> _PacketSummary:
    """Summarises ffmpeg's framecrc output, which has a header and then a line for each packet."""
    packets, time_base = _PacketSummary(), 0.0
    for line in map(bytes.decode, lines):
        if line.startswith("#"):
            name, _, value = line[1:].strip().partition(" 0: ")
            packets.header[name] = value
            time_base = float(Fraction(packets.header.get("tb", 0)))
            continue
        _, *times, size, checksum = line.split(",")[:6]
        dts, pts, length = (int(time) * time_base for time in times)
        if not packets.count:
            packets.start, packets.presentation_start = dts, max(pts, 0)
        elif dts - packets.decode_end > GAP_SECONDS:
            packets.gap_seconds += dts - packets.decode_end
        # ffmpeg starts Adler-32 from zero, so zeros give zero.
        if int(checksum, 16) == 0 and int(size) >= MIN_ZERO_PACKET_BYTES:
            packets.zeroed_seconds += length
        packets.decode_end = dts + length
        packets.end = max(packets.end, max(dts, pts) + length)
        if packets.count % PACKETS_PER_REPORT == 0:
            check_seconds(path, packets.end - 1, context.limits)
            context.report(Stage.CHECKING, packets.end, 0)
        packets.count += 1
    return packets


def _check_intact(path: Path, packets: _PacketSummary, process: FfmpegProcess, demuxer_errors: int) -> None:
    """Refuses a file whose packets, or ffmpeg's log of reading them, show that part of it is lost."""
    container, log = process.container, "\n".join([*process.log_start, *process.warnings])
    stated = _stated_seconds(path, container, log)
    shortfall = max(0, stated - packets.end)
    if (stated and "File ended prematurely" in log) or (
        container in ONE_STREAM_FORMATS and shortfall > SHORTFALL_SECONDS + LOSS_PER_SECOND * stated
    ):
        raise unreadable_error(path, "the file is cut off")
    if not COMPRESSED_CODECS.fullmatch(packets.header.get("codec_id", "")):
        return
    check_loss(path, packets.zeroed_seconds, packets.end)
    has_zeros = containers.estimate_zero_bytes(path) > max(
        PADDING_BYTES, PADDING_FRACTION * path.stat().st_size
    )
    # Without a sign of damage, a gap is a pause in a call or a still screen, and a stream may end early.
    # ffmpeg logs no errors for damage to FLAC or AVI.
    if demuxer_errors or container == "flac" or (has_zeros and container == "avi"):
        check_loss(path, packets.gap_seconds + shortfall, max(stated, packets.end))
    if has_zeros and not stated:
        raise unreadable_error(path, "it is damaged: part of it is only zeros, as in an unfinished download")


def _stated_seconds(path: Path, container: str, log: str) -> float:
    """Returns the length that the file itself declares, or 0. Live recordings declare none."""
    stated = STATED_DURATION.search(log)
    if not stated or "Estimating duration" in log:
        return 0
    if container in MEASURED_FORMATS or containers.is_fragmented(path):
        return 0
    return int(stated[1]) * 3600 + int(stated[2]) * 60 + float(stated[3])
