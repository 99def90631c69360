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
from talkface.pipelines.media.containers import big_endian_wav_options
from talkface.pipelines.media.documents import refuse_document
from talkface.pipelines.media.image.decoders import find_decoder
from talkface.pipelines.runtime.cpus import usable_cpus
from talkface.pipelines.runtime.files import unreadable_error

# Containers that hold their own media. A playlist under any name would make ffmpeg open other files.
CONTAINERS = (
    "aac,ac3,aiff,amr,ape,asf,au,avi,caf,dv,eac3,flac,flv,gif,ivf,matroska,mov,mp3,mpeg,mpegts,mxf,"
    "nistsphere,ogg,w64,wav,wv,yuv4mpegpipe"
)
MAX_DECODER_THREADS = 4  # each holds a frame or two
WARNING_LINE = re.compile(r"(?:\[[^]]+ @ \w+\] )*\[(?:warning|error|fatal)\] (.*)")
# AMR's decoder also refuses the packets that stand for a pause.
LOST_PACKET_LINE = re.compile(r"\[dec:(?!amr).*(Error submitting packet|Decoding error)")


def ffmpeg_input(path: Path, limits: Limits, **options: Any) -> Any:
    """An ffmpeg-python input that reads this one file, whatever its name."""
    return ffmpeg.input(
        f"file:{path.absolute()}",
        protocol_whitelist="file",
        **big_endian_wav_options(path) or {"format_whitelist": CONTAINERS},
        max_pixels=limits.video_pixels,
        threads=min(usable_cpus(), MAX_DECODER_THREADS),
        guess_layout_max=2,  # a guess could make a microphone the subwoofer, which a downmix drops
        **options,
    )


class FfmpegProcess:
    """One ffmpeg process, with its pipe, the start of its log and the last of its warnings."""

    def __init__(self, process: Popen[bytes], on_log: Callable[[str], None]) -> None:
        self.pipe = cast(IO[bytes], process.stdin or process.stdout)
        self.log_start: list[str] = []
        self.warnings: deque[str] = deque(maxlen=50)
        self.lost_packets = 0  # that a decoder has refused so far
        self._process = process
        self._log_reader = Thread(target=self._read_log, args=(on_log,), daemon=True)
        self._log_reader.start()

    def _read_log(self, on_log: Callable[[str], None]) -> None:
        with cast(IO[bytes], self._process.stderr) as log:
            for raw in log:
                line = raw.decode(errors="replace").rstrip()
                on_log(line)
                if len(self.log_start) < 200:
                    self.log_start.append(line)
                if warning := WARNING_LINE.match(line):
                    self.warnings.append(warning[1])
                    self.lost_packets += bool(LOST_PACKET_LINE.search(line))

    def finish(self) -> bool:
        """Closes the pipe and waits; true if ffmpeg ended well."""
        with suppress(OSError):  # it has gone already, and its exit code will say so
            self.pipe.close()
        self._log_reader.join()
        return self._process.wait() == 0


@contextmanager
def run_ffmpeg(
    job: Any, *, pipe_input: bool = False, on_log: Callable[[str], None] = lambda _: None
) -> Iterator[FfmpegProcess]:
    """Runs a job until the block ends. The pipe is ffmpeg's stdout or, with `pipe_input`, its stdin."""
    command = [get_ffmpeg_exe(), "-hide_banner", "-nostdin", "-nostats", "-loglevel", "repeat+level+info"]
    stdin, stdout = (PIPE, DEVNULL) if pipe_input else (DEVNULL, PIPE)
    command += ["-max_error_rate", "1", *job.get_args()]  # callers judge the loss, by its length
    try:  # a pipe that holds a frame or more, so that neither side waits for the other
        child = Popen(command, stdin=stdin, stdout=stdout, stderr=PIPE, pipesize=2**20)
    except PermissionError:  # Linux rations large pipes
        child = Popen(command, stdin=stdin, stdout=stdout, stderr=PIPE)
    process = FfmpegProcess(child, on_log)
    try:
        yield process
    finally:
        child.kill()
        process.finish()


def is_audio_or_video(path: Path, limits: Limits) -> bool:
    with run_ffmpeg(ffmpeg_input(path, limits).output("pipe:", format="null", codec="copy", t=0)) as process:
        return process.finish()


def finish_decoding(process: FfmpegProcess, path: Path, limits: Limits) -> None:
    """Raises if ffmpeg could not read the file. A file that lacks the stream asked for gave no data."""
    succeeded = process.finish()
    log = "\n".join(process.warnings)
    if "Error opening input" in log:
        refuse_document(path)
    if "exceeds specified max pixel count" in log:
        raise LimitError(f"{path.name} has frames of more than {limits.video_pixels:,} pixels, the limit.")
    if "No such filter: 'zscale'" in log:
        raise unreadable_error(path, "it is HDR, and this ffmpeg lacks the zscale filter")
    if "partial file" in log or "moov atom not found" in log:
        raise unreadable_error(path, "the file is cut off")
    if "Format not on whitelist" in log and find_decoder(path):
        raise unreadable_error(path, "it is a picture, not audio or video, so check the order of the files")
    if not succeeded and "matches no streams" not in log:
        raise unreadable_error(path, "it is damaged, or is not audio or video in a known format")
