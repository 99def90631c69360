"""The frames of a video file, with their times."""

import re
from collections.abc import Generator
from pathlib import Path
from queue import SimpleQueue

import numpy as np

from talkface.pipelines.arrays import Image
from talkface.pipelines.limits import Limits
from talkface.pipelines.media.files import check_input, check_seconds, unreadable
from talkface.pipelines.media.hdr import is_hdr, tone_mapped
from talkface.pipelines.media.probe import probe
from talkface.pipelines.media.process import finish_decoding, running, source
from talkface.pipelines.progress import OnProgress, ignore

STREAM = "V:0"  # the capital leaves out cover art
FRAME_LINE = re.compile(r"\bn: *\d+ pts: *(-?\d+) pts_time:")  # from the showinfo filter


def video_seconds(path: Path, limits: Limits = Limits(), on_progress: OnProgress = ignore) -> float:
    """About how long the video is. It is quick, and refuses a file that is cut off or too long."""
    if (stream := probe(path, STREAM, limits, on_progress)) is None:
        raise unreadable(path, "it has no video")
    return stream.seconds


def read_frames(path: Path, limits: Limits = Limits()) -> Generator[tuple[float, Image]]:
    """Each stored frame once, as (seconds from the file's start, picture): upright, with square pixels."""
    check_input(path, limits.bytes)
    video = source(path, limits)[STREAM]
    job = (
        (tone_mapped(video) if is_hdr(path, STREAM, limits) else video)
        # Resized videos often have pixels that are all but square, and to mend that would triple the time.
        .filter("scale", "if(lt(abs(sar-1),0.01),iw,round(iw*sar))", "ih")
        .filter("settb", "AVTB")
        .filter("showinfo", checksum=0)
        .output("pipe:", format="image2pipe", vcodec="ppm", pix_fmt="rgb24", fps_mode="passthrough")
    )
    microseconds: SimpleQueue[str] = SimpleQueue()

    def note_time(line: str) -> None:
        if frame := FRAME_LINE.search(line):
            microseconds.put(frame[1])

    seconds = None
    with running(job, on_log=note_time) as run:
        while run.pipe.readline():  # "P6", then the size, then the largest value
            width, height = map(int, run.pipe.readline().split())
            run.pipe.readline()
            image = np.empty((height, width, 3), np.uint8)
            if run.pipe.readinto(image) < image.size:  # type: ignore[attr-defined]
                break
            seconds = int(microseconds.get(timeout=60)) / 1e6
            check_seconds(path, seconds, limits)
            yield seconds, image
        finish_decoding(run, path, limits)
    if seconds is None:
        raise unreadable(path, "it has no video")
