"""Decodes the frames of a video file, with their times."""

import re
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from queue import SimpleQueue
from typing import IO, Any, Literal, TypeVar

import cv2
import numpy as np

from talkface.pipelines.arrays import Image
from talkface.pipelines.context import Context
from talkface.pipelines.limits import Limits
from talkface.pipelines.media.ffmpeg_process import LOST_PACKET_LINE, ffmpeg_input, run_decoder
from talkface.pipelines.media.hdr import is_hdr, tone_map_stream
from talkface.pipelines.media.header import Header, read_header
from talkface.pipelines.media.image.alpha import on_white
from talkface.pipelines.media.probe import check_loss, probe
from talkface.pipelines.media.video.yuv import LUMA_WEIGHTS, Colours, Frame, YuvFrame, sample_count
from talkface.pipelines.progress import Stage
from talkface.pipelines.runtime.files import check_seconds, unreadable_error

VIDEO_STREAM = "V:0"  # The capital V leaves out cover art.
FRAME_LINE = re.compile(r"\bn: *\d+ pts: *(-?\d+) pts_time:")  # The showinfo filter logs this.
# These are the common tags for primaries and transfer curves.
COMMON_TAGS = "unknown|bt709|bt470m|bt470bg|smpte170m|iec61966-2-1"
FIELD_ORDER = r"(?:top|bottom) (?:coded )?first(?: \(swapped\))?"
TELEVISION_SIZE = re.compile(r", \d+x(480|486|576|1080)\b")
ALPHA_FORMAT = re.compile(r", (yuva|ayuv|gbrap|rgba|bgra|argb|abgr|ya\d|pal8)")
WEBM_ALPHA_DECODERS = {"vp8": "libvpx", "vp9": "libvpx-vp9"}  # ffmpeg's own decoders ignore alpha.
MIN_OPAQUE_ALPHA = 250  # Lossy coding leaves an opaque picture a little short of 255.
ALPHA_CHECK_SHRINK = 4  # Frames are checked for transparency with their sides divided by this.
LOG_TIMEOUT_SECONDS = 60  # A frame's time is logged before its pixels are sent, so this is only a safeguard.
# This matches "yuv420p(tv, smpte170m/bt709/bt709, progressive)". Three equal tags are shown as one.
COMMON_YUV = re.compile(
    rf", yuvj?420p(?:\((tv|pc)?(?:, )?(?:({'|'.join(LUMA_WEIGHTS)})(?:/({COMMON_TAGS})/({COMMON_TAGS}))?)?"
    rf"(?:, )?(?:progressive|{FIELD_ORDER})?\))?,"
)
# This maps Y4M's names to ffmpeg's.
CHROMA_LOCATIONS = {b"C420jpeg": "center", b"C420mpeg2": "left", b"C420paldv": "topleft"}

FrameT = TypeVar("FrameT")
# Transparent frames are either kept, as premultiplied RGBA, or flattened to RGB on white.
Transparency = Literal["kept", "flattened"]


@dataclass(frozen=True)
class Video:
    """A video file that has been checked and not yet decoded."""

    path: Path
    seconds: float  # The video ends at this time, by its packets.
    frame_seconds: float  # This is the mean length of a frame.
    pixels: int  # This is the area of a frame.
    is_hdr: bool
    colours: Colours | None  # This is set only if the frames fit a `YuvFrame`.
    header: Header
    start: float  # The first frame is shown so many seconds after the file starts, perhaps with sound.
    delay: float  # So many seconds are added to ffmpeg's frame times.
    may_be_interlaced: bool
    has_alpha: bool  # The video has an alpha channel, which may still be opaque.
    decoder: str | None  # This names a decoder, if ffmpeg's own choice will not do.
    transparency: Transparency | None = None  # `with_transparency` sets this.


def open_video(path: Path, context: Context = Context()) -> Video:
    """Opens a video without decoding it, and refuses a file that is cut off, too long or has no video."""
    header = read_header(path, context.limits)
    track = header.video
    if not track or not (stream := probe(path, VIDEO_STREAM, context)):
        raise unreadable_error(path, "it has no video")
    decoder = WEBM_ALPHA_DECODERS.get(track.codec) if track.has_alpha_tag else None
    has_alpha = bool(decoder or ALPHA_FORMAT.search(stream.description))
    delay = header.delay(track)
    return Video(
        path=path,
        seconds=stream.seconds + delay,
        frame_seconds=stream.packet_seconds,
        pixels=stream.pixels,
        is_hdr=is_hdr(stream.description),
        colours=None if has_alpha else _parse_colours(stream.description),
        header=header,
        start=stream.presentation_start + delay,
        delay=delay,
        may_be_interlaced=_may_be_interlaced(stream.description, header.container, track.codec),
        has_alpha=has_alpha,
        decoder=decoder,
    )


def with_transparency(video: Video, keep: bool, context: Context) -> Video:
    """Sets the video's `transparency`, if any of its frames can be seen through.

    Frames are decoded to find out, because many GIFs and ProRes files have an alpha channel that is opaque.
    """
    if not video.has_alpha:
        return video
    with_alpha = replace(video, transparency="kept")
    with closing(read_frames(with_alpha, context.limits, ALPHA_CHECK_SHRINK)) as frames:
        for seconds, frame in frames:
            context.report(Stage.CHECKING, seconds, video.seconds)
            if frame[..., 3].min() < MIN_OPAQUE_ALPHA:
                return replace(video, transparency="kept" if keep else "flattened")
    return video


def _may_be_interlaced(description: str, container: str, codec: str) -> bool:
    """Returns whether the video needs the deinterlacer, which loses a frame wherever the size changes.

    A broadcast or a DVD can turn interlaced at any frame, and DV says so only in its frames.
    """
    is_television = container in ("mpegts", "mpeg") or codec in ("mpeg2video", "dvvideo")
    states_field_order = re.search(FIELD_ORDER, description)
    return bool(states_field_order or (is_television and TELEVISION_SIZE.search(description)))


def _parse_colours(description: str) -> Colours | None:
    if not (match := COMMON_YUV.search(description)):
        return None
    levels, matrix = match[1] or "unknown", match[2] or "unknown"
    return Colours(levels, matrix, match[3] or matrix, match[4] or matrix)


def _select_expression(frames: Sequence[int]) -> str:
    """Returns an expression that selects these frames. It is a balanced tree, because ffmpeg limits depth."""
    if not (half := len(frames) // 2):
        return f"eq(n,{frames[0]})"
    return f"({_select_expression(frames[:half])}+{_select_expression(frames[half:])})"


def read_frames(
    video: Video | Path,
    limits: Limits = Limits(),
    shrink: int = 1,
    indices: Sequence[int] = (),
    exact: bool = False,
    fps: float | None = None,
    seek_seconds: float = 0,
) -> Generator[tuple[float, Image]]:
    """Yields each stored frame once, with its time in seconds from the file's start.

    Frames are upright and deinterlaced, and have square pixels. Transparent frames are put on white, unless
    `video.transparency` is "kept".

    Both sides are divided by `shrink`.
    `indices` lists the indices of the frames that are wanted, in order. The others are never converted.
    With `fps`, the frames are those on show at that constant rate.
    With `seek_seconds`, they start at the last key frame before that time.
    Without `exact`, colours come out one level too dark, in half the time.
    """
    video = video if isinstance(video, Video) else open_video(video, Context(limits))
    stream = _select_frames(video, limits, indices, fps, seek_seconds)
    pixel_format = "rgba" if video.has_alpha else "rgb24"
    if shrink > 1:  # This comes early, because each later filter queues several frames.
        stream = stream.filter("scale", f"ceil(iw/{shrink})", f"ceil(ih/{shrink})", flags="area")
    if video.is_hdr:
        stream = tone_map_stream(stream, video.has_alpha)
    elif exact:
        stream = stream.filter("scale", flags="neighbor+accurate_rnd+full_chroma_int")
        stream = stream.filter("format", pixel_format)
    parse = partial(_pam_frames, keep_alpha=video.transparency == "kept")
    yield from _decode(video, limits, stream, parse, format="image2pipe", vcodec="pam", pix_fmt=pixel_format)


def read_native_frames(
    video: Video, limits: Limits, indices: Sequence[int] = ()
) -> Generator[tuple[float, Frame]]:
    """Works like `read_frames` with `exact`, but leaves common video in YUV, in a third of the time."""
    if not video.colours:
        return read_frames(video, limits, indices=indices, exact=True)
    stream = _select_frames(video, limits, indices).filter("format", "yuv420p|yuvj420p")
    return _decode(video, limits, stream, partial(_y4m_frames, colours=video.colours), format="yuv4mpegpipe")


def _select_frames(
    video: Video, limits: Limits, indices: Sequence[int], fps: float | None = None, seek_seconds: float = 0
) -> Any:
    options: dict[str, Any] = {"vcodec": video.decoder} if video.decoder else {}
    if seek_seconds:  # The flags keep the frames' times as they are without a seek.
        options |= {"ss": f"{seek_seconds:.6f}"} | dict.fromkeys(
            ["noaccurate_seek", "copyts", "start_at_zero"]
        )
    stream = ffmpeg_input(video.path, limits, **options)[VIDEO_STREAM]
    if video.may_be_interlaced:  # This comes first, because it needs each frame's neighbours at full size.
        stream = stream.filter("bwdif", mode="send_frame", deint="interlaced")
    if video.delay:
        stream = stream.filter("setpts", f"PTS+round({video.delay:.6f}/TB)")
    if fps:
        stream = stream.filter("fps", fps, round="up")
    if indices:
        stream = stream.filter("select", _select_expression(indices)).filter("trim", end_frame=len(indices))
    return stream


def _pam_frames(pipe: IO[bytes], keep_alpha: bool) -> Iterator[Image]:
    # A header is "P7" and lines for WIDTH, HEIGHT, DEPTH, MAXVAL, TUPLTYPE and ENDHDR.
    while pipe.readline():
        lines = [pipe.readline() for _ in range(6)]
        width, height, channels = (int(line.split()[1]) for line in lines[:3])
        if not _read_into(image := np.empty((height, width, channels), np.uint8), pipe):
            return
        frame = cv2.cvtColor(image, cv2.COLOR_RGBA2mRGBA) if channels == 4 else image
        yield frame if keep_alpha else on_white(frame)


def _y4m_frames(pipe: IO[bytes], colours: Colours) -> Iterator[YuvFrame]:
    if not (header := pipe.readline().split()):  # It is like "YUV4MPEG2 W640 H360 F25:1 Ip A1:1 C420mpeg2".
        return
    size = int(header[1][1:]), int(header[2][1:])
    colours = colours._replace(chroma_location=CHROMA_LOCATIONS[header[6]])
    while pipe.readline() and _read_into(samples := np.empty(sample_count(*size), np.uint8), pipe):
        yield YuvFrame(samples, size, colours)


def _read_into(array: Image, pipe: IO[bytes]) -> bool:
    return pipe.readinto(array) == array.size  # type: ignore[attr-defined]


def _decode(
    video: Video, limits: Limits, stream: Any, parse: Callable[[IO[bytes]], Iterator[FrameT]], **output: str
) -> Generator[tuple[float, FrameT]]:
    """Runs ffmpeg on `stream`, and pairs the frames that `parse` reads from it with the times in its log."""
    path = video.path
    job = (
        stream
        # Resized videos often have almost square pixels, and correcting those would triple the time.
        .filter("scale", "if(lt(abs(sar-1),0.01),iw,round(iw*sar))", "ih")
        .filter("settb", "AVTB")
        .filter("showinfo", checksum=0)
        .output("pipe:", fps_mode="passthrough", **output)
    )
    microseconds: SimpleQueue[str] = SimpleQueue()
    started, lost_frames = False, 0

    def read_log(line: str) -> None:
        nonlocal started, lost_frames
        if frame := FRAME_LINE.search(line):
            started = True
            microseconds.put(frame[1])
        # Losses before the first frame do not count, since a capture can begin between key frames.
        elif started and LOST_PACKET_LINE.search(line):
            lost_frames += 1

    seconds = None
    with run_decoder(job, path, limits, read_log) as process:
        for frame in parse(process.pipe):
            seconds = int(microseconds.get(timeout=LOG_TIMEOUT_SECONDS)) / 1e6
            check_seconds(path, seconds, limits)
            check_loss(path, lost_frames * video.frame_seconds, video.seconds)
            yield seconds, frame
    check_loss(path, lost_frames * video.frame_seconds, video.seconds)
    if seconds is None:
        raise unreadable_error(path, "it has no video")
