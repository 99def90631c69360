"""What a file holds, learned from its packets without decoding them: a header's duration can be a guess."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from fractions import Fraction
from pathlib import Path

from talkface.pipelines.context import Context
from talkface.pipelines.media import containers
from talkface.pipelines.media.ffmpeg_process import ffmpeg_input, finish_decoding, run_ffmpeg
from talkface.pipelines.progress import Stage
from talkface.pipelines.runtime.files import check_input, check_seconds, unreadable_error

STATED_DURATION = re.compile(r"Duration: (\d+):(\d+):([\d.]+)")
# A live recording may end anywhere.
DEMUXER_ERROR = re.compile(r"\[in#.*(\[error\] (?!File ended prematurely)|Packet corrupt)")
ONE_STREAM_FORMATS = ("flac", "mp3", "aiff", "wv", "ape")  # so the stated duration is that stream's
MEASURED_FORMATS = ("ogg", "mpeg", "mpegts", "gif")  # ffmpeg measures their duration from what is there
# Codecs in which a process of zeros is damage. In PCM, for one, it is silence.
COMPRESSED_CODECS = re.compile(
    r"aac.*|alac|e?ac3|amr.*|flac|mp[23]|opus|vorbis|wavpack|wma.*|"
    r"av1|flv1|gif|h264|hevc|mjpeg|m?s?mpeg.*|prores|theora|vp[89]|wmv.*"
)
MIN_ZERO_PACKET_BYTES = 16  # bytes; a shorter one can be a codec's way to say "no change"
GAP_SECONDS = 0.25  # between packets; less is the jitter of timestamps

# How much may be missing from a file that is still used. Real files have the odd bad packet or stale header.
STRAY_LOSS_SECONDS = 1.2  # one bad byte loses an Ogg page, which is a second
STRAY_LOSS_FRACTION = 0.25  # of a recording too short to lose that much
SHORTFALL_SECONDS = 0.15  # against a stated length: an encoder's padding, or a few MP3 frames
LOSS_PER_SECOND = 0.001  # more of either, in a long file
PADDING_BYTES, PADDING_FRACTION = 4096, 0.1  # of zeros, in a file that states no length


@dataclass(frozen=True)
class StreamInfo:
    start: float  # seconds after the file's earliest stream
    presentation_start: float  # the same, when its first packet is pts, which in a video is after it is dts
    seconds: float  # at its end; decoding may trim a little
    packet_seconds: float  # on average
    layout: str  # of audio, in ffmpeg's words: "stereo", "5.1", or "9 channels" if they have no places
    pixels: int  # of a video's frame
    description: str  # ffmpeg's, with a video's colour space


@dataclass
class _PacketSummary:
    header: dict[str, str] = field(default_factory=dict)
    count: int = 0
    start: float = 0
    presentation_start: float = 0
    end: float = 0
    gap_seconds: float = 0
    zeroed_seconds: float = 0


def probe(path: Path, stream: str, context: Context) -> StreamInfo | None:
    """The file's `stream`, or None if it has none. Refuses a file that is damaged, cut off or too long."""
    check_input(path, context.limits.bytes)
    if containers.is_cut_off(path):
        raise unreadable_error(path, "the file is cut off")
    job = ffmpeg_input(path, context.limits)[stream].output("pipe:", format="framecrc", codec="copy")
    demuxer_errors, descriptions = 0, [""]

    def read_log(line: str) -> None:
        nonlocal demuxer_errors
        demuxer_errors += bool(DEMUXER_ERROR.match(line))
        if re.match(r"\[info\] +Stream #0:0.*: (Audio|Video): ", line):  # the output's comes last
            descriptions[0] = line

    with run_ffmpeg(job, on_log=read_log) as process:
        packets = _read_packets(process.pipe, path, context)
        finish_decoding(process, path, context.limits)
    check_seconds(path, packets.end - 1, context.limits)  # decoding settles the last second
    if not packets.count:
        return None
    _check_intact(path, packets, "\n".join(process.log_start + list(process.warnings)), demuxer_errors)
    packet_seconds = (packets.end - packets.start - packets.gap_seconds) / packets.count
    layout = packets.header.get("channel_layout_name", "")
    pixels = math.prod(map(int, packets.header.get("dimensions", "0").split("x")))
    return StreamInfo(
        packets.start,
        packets.presentation_start,
        packets.end,
        packet_seconds,
        layout,
        pixels,
        descriptions[0],
    )


def check_loss(path: Path, lost_seconds: float, seconds: float) -> None:
    """Refuses a file that has lost more of its `seconds` than a stray bad packet explains."""
    if lost_seconds > min(STRAY_LOSS_FRACTION * seconds, STRAY_LOSS_SECONDS + LOSS_PER_SECOND * seconds):
        raise unreadable_error(path, f"it is damaged, and at least {lost_seconds:.1f} seconds of it are lost")


def _read_packets(lines: Iterable[bytes], path: Path, context: Context) -> _PacketSummary:
    packets, time_base, next_dts = _PacketSummary(), 0.0, 0.0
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
        elif dts - next_dts > GAP_SECONDS:
            packets.gap_seconds += dts - next_dts
        if int(checksum, 16) == 0 and int(size) >= MIN_ZERO_PACKET_BYTES:  # Adler-32, started from zero
            packets.zeroed_seconds += length
        next_dts = dts + length
        packets.end = max(packets.end, max(dts, pts) + length)
        if packets.count % 256 == 0:
            check_seconds(path, packets.end - 1, context.limits)
            context.report(Stage.CHECKING, packets.end, 0)
        packets.count += 1
    return packets


def _check_intact(path: Path, packets: _PacketSummary, log: str, demuxer_errors: int) -> None:
    container = "".join(re.findall(r"Input #0, (\w+)", log)[:1])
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
    if demuxer_errors or container == "flac" or (has_zeros and container == "avi"):  # these two log none
        check_loss(path, packets.gap_seconds + shortfall, max(stated, packets.end))
    if has_zeros and not stated:
        raise unreadable_error(path, "it is damaged: part of it is only zeros, as in an unfinished download")


def _stated_seconds(path: Path, container: str, log: str) -> float:
    """The length that the file itself declares, or 0. Live recordings declare none."""
    stated = STATED_DURATION.search(log)
    if not stated or "Estimating duration" in log:
        return 0
    if container in MEASURED_FORMATS or containers.is_fragmented(path):
        return 0
    return int(stated[1]) * 3600 + int(stated[2]) * 60 + float(stated[3])
