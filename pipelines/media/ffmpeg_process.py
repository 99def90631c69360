"""Runs ffmpeg safely on untrusted files."""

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

# Only containers that hold their own media are allowed. A playlist would make ffmpeg open other files.
CONTAINERS = (
    "aac,ac3,aiff,amr,ape,asf,au,avi,caf,dv,eac3,flac,flv,gif,ivf,matroska,mov,mp3,mpeg,mpegts,mxf,"
    "nistsphere,ogg,w64,wav,wv,yuv4mpegpipe"
)
MAX_DECODER_THREADS = 4  # Each thread holds a frame or two in memory.
PIPE_BYTES = 2**20  # The pipe holds a frame or more, so that neither side waits for the other.
MAX_LOG_LINES = 200
MAX_WARNINGS = 50
WARNING_LINE = re.compile(r"(?:\[[^]]+ @ \w+\] )*\[(?:warning|error|fatal)\] (.*)")
# AMR's decoder also refuses the packets that stand for a pause.
LOST_PACKET_LINE = re.compile(r"\[dec:(?!amr).*(Error submitting packet|Decoding error)")


def ffmpeg_input(path: Path, limits: Limits, **options: Any) -> Any:
    """Returns an ffmpeg-python input that reads this one file and no other, whatever its name."""
    return ffmpeg.input(
        f"file:{path.absolute()}",
        protocol_whitelist="file",
        **big_endian_wav_options(path) or {"format_whitelist": CONTAINERS},
        max_pixels=limits.video_pixels,
        threads=min(usable_cpus(), MAX_DECODER_THREADS),
        guess_layout_max=2,  # A guess could take a microphone for the subwoofer, which a downmix drops.
        **options,
    )


class FfmpegProcess:
    """A running ffmpeg, with its pipe, the start of its log, and its latest warnings and errors."""

    def __init__(self, process: Popen[bytes], on_log: Callable[[str], None]) -> None:
        self.pipe = cast(IO[bytes], process.stdin or process.stdout)
        self.log_start: list[str] = []
        self.warnings: deque[str] = deque(maxlen=MAX_WARNINGS)
        self.lost_packets = 0  # This counts the packets that a decoder has refused so far.
        self._process = process
        self._log_reader = Thread(target=self._read_log, args=(on_log,), daemon=True)
        self._log_reader.start()

    @property
    def container(self) -> str:
        """The name of the input's format, such as "mov" or "ogg". Read it after `finish`."""
        return "".join(re.findall(r"Input #0, (\w+)", "\n".join(self.log_start))[:1])

    def _read_log(self, on_log: Callable[[str], None]) -> None:
        with cast(IO[bytes], self._process.stderr) as log:
            for raw in log:
                line = raw.decode(errors="replace").rstrip()
                on_log(line)
                if len(self.log_start) < MAX_LOG_LINES:
                    self.log_start.append(line)
                if warning := WARNING_LINE.match(line):
                    self.warnings.append(warning[1])
                    self.lost_packets += bool(LOST_PACKET_LINE.search(line))

    def finish(self) -> bool:
        """Closes the pipe, waits for ffmpeg to end, and returns whether it succeeded."""
        with suppress(OSError):  # ffmpeg has already ended, and its exit code will say why.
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
    command += ["-max_error_rate", "1", *job.get_args()]  # Callers decide how much loss is too much.
    try:
        child = Popen(command, stdin=stdin, stdout=stdout, stderr=PIPE, pipesize=PIPE_BYTES)
    except PermissionError:  # Linux limits how many large pipes a user may have.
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


@contextmanager
def run_decoder(
    job: Any, path: Path, limits: Limits, on_log: Callable[[str], None] = lambda _: None
) -> Iterator[FfmpegProcess]:
    """Runs a job that reads `path`, and raises at the end of the block if ffmpeg could not read the file.

    A file that lacks the requested stream is no error here. It gives no data.
    """
    with run_ffmpeg(job, on_log=on_log) as process:
        yield process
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
