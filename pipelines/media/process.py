"""Running ffmpeg on files that nobody has vouched for."""

import re
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from subprocess import DEVNULL, PIPE, Popen
from threading import Thread
from typing import IO, Any, cast

import ffmpeg
from imageio_ffmpeg import get_ffmpeg_exe

from talkface.pipelines.errors import LimitError
from talkface.pipelines.limits import Limits
from talkface.pipelines.media.files import check_input, check_seconds, unreadable

# Containers that hold their own media. A playlist under any name would make ffmpeg open other files.
CONTAINERS = (
    "aac,ac3,aiff,amr,ape,asf,au,avi,caf,dv,eac3,flac,flv,gif,ivf,matroska,mov,mp3,mpeg,mpegts,mxf,"
    "nistsphere,ogg,w64,wav,wv,yuv4mpegpipe"
)
COMPLAINT = re.compile(r"(?:\[[^]]+ @ \w+\] )*\[(?:warning|error|fatal)\] (.*)")
CUT_OFF = re.compile("partial file|moov atom not found|File ended prematurely")


def source(path: Path, limits: Limits, **options: Any) -> Any:
    """An ffmpeg-python input that reads this one file, whatever its name."""
    return ffmpeg.input(
        f"file:{path.absolute()}",
        protocol_whitelist="file",
        format_whitelist=CONTAINERS,
        max_pixels=limits.video_pixels,
        **options,
    )


class Run:
    """One ffmpeg process, with its pipe and the last of its complaints."""

    def __init__(self, process: Popen[bytes], on_log: Callable[[str], None]) -> None:
        self.pipe = cast(IO[bytes], process.stdin or process.stdout)
        self.complaints: deque[str] = deque(maxlen=50)
        self._process = process
        self._listener = Thread(target=self._listen, args=(on_log,), daemon=True)
        self._listener.start()

    def _listen(self, on_log: Callable[[str], None]) -> None:
        with cast(IO[bytes], self._process.stderr) as log:
            for raw in log:
                line = raw.decode(errors="replace").rstrip()
                on_log(line)
                if complaint := COMPLAINT.match(line):
                    self.complaints.append(complaint[1])

    def finish(self) -> bool:
        """Closes the pipe and waits; true if ffmpeg ended well."""
        with suppress(OSError):  # it has gone already, and its exit code will say so
            self.pipe.close()
        self._listener.join()
        return self._process.wait() == 0


@contextmanager
def running(job: Any, *, feed: bool = False, on_log: Callable[[str], None] = lambda _: None) -> Iterator[Run]:
    """Runs an ffmpeg-python job, piped from its stdout or, with `feed`, to its stdin. It ends with the block."""
    command = [get_ffmpeg_exe(), "-hide_banner", "-nostdin", "-nostats", "-loglevel", "repeat+level+info"]
    stdin, stdout = (PIPE, DEVNULL) if feed else (DEVNULL, PIPE)
    process = Popen([*command, *job.get_args()], stdin=stdin, stdout=stdout, stderr=PIPE)
    run = Run(process, on_log)
    try:
        yield run
    finally:
        process.kill()
        run.finish()


def duration(path: Path, stream: str, limits: Limits) -> float | None:
    """Seconds, near enough, of the file's `stream`, or None if it has none; refuses a file unfit to decode.

    This reads the packets without decoding them, which is quick. A header's duration can be absent or a guess.
    """
    check_input(path, limits.bytes)
    job = source(path, limits)[stream].output("-", format="null", codec="copy", t=limits.seconds + 60)
    with running(job.global_args("-progress", "pipe:")) as run:
        times = re.findall(rb"out_time_us=(\d+)", run.pipe.read())
        if not finish_decoding(run, path, limits):
            return None
    seconds = int(times[-1]) / 1e6 if times else 0
    check_seconds(path, seconds - 1, limits)  # decoding settles the last second
    return seconds


def finish_decoding(run: Run, path: Path, limits: Limits) -> bool:
    """Whether the file had a stream of the kind asked for; raises if it could not be decoded."""
    ended_well = run.finish()
    log = "\n".join(run.complaints)
    if "exceeds specified max pixel count" in log and not ended_well:
        raise LimitError(f"{path.name} has frames of more than {limits.video_pixels:,} pixels, the limit.")
    if CUT_OFF.search(log):
        raise unreadable(path, "the file is cut off")
    if "matches no streams" in log:
        return False
    if not ended_well:
        raise unreadable(path, "it is damaged, or is not audio or video in a known format")
    return True
