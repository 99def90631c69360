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
from talkface.pipelines.media.containers import big_endian_wav
from talkface.pipelines.media.documents import refuse_document
from talkface.pipelines.media.image.decoders import decoder_of
from talkface.pipelines.runtime.cpus import usable_cpus
from talkface.pipelines.runtime.files import unreadable_error

# Containers that hold their own media. A playlist under any name would make ffmpeg open other files.
CONTAINERS = (
    "aac,ac3,aiff,amr,ape,asf,au,avi,caf,dv,eac3,flac,flv,gif,ivf,matroska,mov,mp3,mpeg,mpegts,mxf,"
    "nistsphere,ogg,w64,wav,wv,yuv4mpegpipe"
)
MAX_DECODER_THREADS = 4  # each holds a frame or two
COMPLAINT = re.compile(r"(?:\[[^]]+ @ \w+\] )*\[(?:warning|error|fatal)\] (.*)")
# AMR's decoder also refuses the packets that stand for a pause.
LOST_PACKET = re.compile(r"\[dec:(?!amr).*(Error submitting packet|Decoding error)")


def ffmpeg_input(path: Path, limits: Limits, **options: Any) -> Any:
    """An ffmpeg-python input that reads this one file, whatever its name."""
    return ffmpeg.input(
        f"file:{path.absolute()}",
        protocol_whitelist="file",
        **big_endian_wav(path) or {"format_whitelist": CONTAINERS},
        max_pixels=limits.video_pixels,
        threads=min(usable_cpus(), MAX_DECODER_THREADS),
        guess_layout_max=2,  # a guess could make a microphone the subwoofer, which a downmix drops
        **options,
    )


class Run:
    """One ffmpeg process, with its pipe, the start of its log and the last of its complaints."""

    def __init__(self, process: Popen[bytes], on_log: Callable[[str], None]) -> None:
        self.pipe = cast(IO[bytes], process.stdin or process.stdout)
        self.opening: list[str] = []
        self.complaints: deque[str] = deque(maxlen=50)
        self.lost_packets = 0  # that a decoder has refused so far
        self._process = process
        self._listener = Thread(target=self._listen, args=(on_log,), daemon=True)
        self._listener.start()

    def _listen(self, on_log: Callable[[str], None]) -> None:
        with cast(IO[bytes], self._process.stderr) as log:
            for raw in log:
                line = raw.decode(errors="replace").rstrip()
                on_log(line)
                if len(self.opening) < 200:
                    self.opening.append(line)
                if complaint := COMPLAINT.match(line):
                    self.complaints.append(complaint[1])
                    self.lost_packets += bool(LOST_PACKET.search(line))

    def finish(self) -> bool:
        """Closes the pipe and waits; true if ffmpeg ended well."""
        with suppress(OSError):  # it has gone already, and its exit code will say so
            self.pipe.close()
        self._listener.join()
        return self._process.wait() == 0


@contextmanager
def run_ffmpeg(
    job: Any, *, feed: bool = False, on_log: Callable[[str], None] = lambda _: None
) -> Iterator[Run]:
    """Runs an ffmpeg-python job for as long as the block, piped from stdout or, with `feed`, to stdin."""
    command = [get_ffmpeg_exe(), "-hide_banner", "-nostdin", "-nostats", "-loglevel", "repeat+level+info"]
    stdin, stdout = (PIPE, DEVNULL) if feed else (DEVNULL, PIPE)
    command += ["-max_error_rate", "1", *job.get_args()]  # callers judge the loss, by its length
    try:  # a pipe that holds a frame or more, so that neither side waits for the other
        process = Popen(command, stdin=stdin, stdout=stdout, stderr=PIPE, pipesize=2**20)
    except PermissionError:  # Linux rations large pipes
        process = Popen(command, stdin=stdin, stdout=stdout, stderr=PIPE)
    run = Run(process, on_log)
    try:
        yield run
    finally:
        process.kill()
        run.finish()


def is_audio_or_video(path: Path, limits: Limits) -> bool:
    with run_ffmpeg(ffmpeg_input(path, limits).output("pipe:", format="null", codec="copy", t=0)) as run:
        return run.finish()


def finish_decoding(run: Run, path: Path, limits: Limits) -> None:
    """Raises if ffmpeg could not read the file. A file that lacks the stream asked for gave no data."""
    ended_well = run.finish()
    log = "\n".join(run.complaints)
    if "Error opening input" in log:
        refuse_document(path)
    if "exceeds specified max pixel count" in log:
        raise LimitError(f"{path.name} has frames of more than {limits.video_pixels:,} pixels, the limit.")
    if "No such filter: 'zscale'" in log:
        raise unreadable_error(path, "it is HDR, and this ffmpeg lacks the zscale filter")
    if "partial file" in log or "moov atom not found" in log:
        raise unreadable_error(path, "the file is cut off")
    if "Format not on whitelist" in log and decoder_of(path):
        raise unreadable_error(path, "it is a picture, not audio or video, so check the order of the files")
    if not ended_well and "matches no streams" not in log:
        raise unreadable_error(path, "it is damaged, or is not audio or video in a known format")
