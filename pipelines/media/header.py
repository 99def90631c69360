"""Reads the tracks and chapters that an audio or video file lists in its header."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

from talkface.pipelines.limits import Limits
from talkface.pipelines.media.containers import check_media_file
from talkface.pipelines.media.ffmpeg_process import ffmpeg_input, run_decoder
from talkface.pipelines.media.video.chapters import Chapter, parse_chapters

# This matches "Stream #0:1[0x2](eng): Audio: aac (LC), 48000 Hz, stereo, start 0.056000 (default)".
TRACK_LINE = re.compile(
    r"\[info\]   Stream #0:(?P<index>\d+)(?:\[\w+\])?(?:\((?P<language>[^)]*)\))?: "
    r"(?P<kind>\w+): (?P<text>.*)"
)
ALPHA_TAG_LINE = re.compile(r"\[info\] +alpha_mode +: 1$", re.IGNORECASE)
# In these containers, ffmpeg counts time from the start of the tracks that it reads, and not of the file.
REBASED_CONTAINERS = ("mpegts", "mpeg", "ogg")
MAX_DELAY_SECONDS = 10  # Tracks that start further apart in such a container have different clocks.


@dataclass(frozen=True)
class TrackInfo:
    index: int  # This is ffmpeg's number for the stream.
    kind: str  # It is video, audio, subtitle, data, attachment or cover.
    language: str
    description: str  # ffmpeg's description of a track starts with its codec.
    has_alpha_tag: bool = False  # WebM keeps alpha beside the frames, and says so in a tag.

    @property
    def codec(self) -> str:
        return re.split(r"\W", self.description)[0]

    @property
    def start(self) -> float:
        """The time of its first packet, in seconds on the container's clock."""
        match = re.search(r", start (-?\d+\.\d+)", self.description)
        return float(match[1]) if match else 0


@dataclass(frozen=True)
class Header:
    container: str
    tracks: tuple[TrackInfo, ...]
    chapters: tuple[Chapter, ...]

    @property
    def video(self) -> TrackInfo | None:
        """The first video track."""
        return next(iter(self._of_kind("video")), None)

    @property
    def audio(self) -> TrackInfo | None:
        """The audio track that a player chooses: the one marked as the default, or else the first."""
        tracks = self._of_kind("audio")
        return max(tracks, key=lambda track: "(default)" in track.description, default=None)

    def delay(self, track: TrackInfo) -> float:
        """Returns the seconds to add to ffmpeg's times for a track, to keep picture and sound together."""
        if self.container not in REBASED_CONTAINERS:
            return 0
        seconds = track.start - min(main_track.start for main_track in (self.video, self.audio) if main_track)
        return seconds if seconds <= MAX_DELAY_SECONDS else 0

    def other_tracks(self) -> list[str]:
        """Names each track besides `video` and `audio`, as in "subtitle track 2 (subrip, spa)"."""
        names = []
        for track in self.tracks:
            # An MP4 stores its chapters as a text track.
            holds_chapters = self.chapters and track.description.startswith("bin_data (text")
            if track not in (self.video, self.audio) and not holds_chapters:
                number = self._of_kind(track.kind).index(track) + 1
                details = ", ".join(filter(None, (track.codec, track.language)))
                names.append(f"{track.kind} track {number} ({details})")
        return names

    def _of_kind(self, kind: str) -> list[TrackInfo]:
        return [track for track in self.tracks if track.kind == kind]


def read_header(path: Path, limits: Limits) -> Header:
    """Reads the header, and refuses a file that is too large, cut off, or not audio or video."""
    check_media_file(path, limits.bytes)
    tracks: list[TrackInfo] = []

    def read_log(line: str) -> None:
        if match := TRACK_LINE.match(line):
            tracks.append(_parse_track(match))
        elif tracks and ALPHA_TAG_LINE.match(line):
            tracks[-1] = replace(tracks[-1], has_alpha_tag=True)

    job = ffmpeg_input(path, limits).output("pipe:", format="ffmetadata")
    with run_decoder(job, path, limits, read_log) as process:
        metadata = process.pipe.read().decode(errors="replace")
    return Header(process.container, tuple(tracks), tuple(parse_chapters(metadata)))


def _parse_track(line: re.Match[str]) -> TrackInfo:
    kind = "cover" if "(attached pic)" in line["text"] else line["kind"].lower()
    language = line["language"] or ""
    is_named = language != "und" and re.fullmatch(r"[A-Za-z-]{2,12}", language)
    return TrackInfo(int(line["index"]), kind, language if is_named else "", line["text"])
