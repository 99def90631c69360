"""Makes the files that features are timed on, at each size."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from random import randrange
from tempfile import mkdtemp

import ffmpeg
from imageio_ffmpeg import get_ffmpeg_exe

from benchmarks.samples import EXAMPLES, convert
from talkface import pipelines

FOOTAGE_FPS = 25
# An album has this many pictures, and a manifest this many rows, before `Size.times` multiplies them.
PICTURES = 4
ROWS = 2
SENTENCES = (
    "Come in.",
    "Sit down.",
    "Look up.",
    "We sail.",
    "It rains.",
    "Hold on.",
    "Land ho!",
    "Jump off.",
    "Well done.",
    "Go home.",
)
SENTENCES_PER_SCENE = 2
SENTENCE_SECONDS = 1  # Each sentence takes about this long to say.


@dataclass(frozen=True)
class Size:
    """Describes one size of input that every feature is timed at."""

    name: str
    photo: tuple[int, int]  # No two sizes share this, because the work on a photo is cached by its pixels.
    footage: tuple[int, int]
    sentences: int
    times: int = 1  # This multiplies the usual count of faces, pictures and rows.

    @property
    def seconds(self) -> float:
        return self.sentences * SENTENCE_SECONDS


WARM_UP = Size("warm-up", (300, 352), (426, 240), sentences=1)
SMALL = Size("small", (360, 422), (640, 360), sentences=1)
TEN_TIMES = Size("ten times", (362, 420), SMALL.footage, sentences=10, times=10)
LARGE = Size("large", (3024, 3544), (1920, 1080), sentences=2)
SIZES = SMALL, TEN_TIMES, LARGE  # They are in order of memory, since one process serves them in turn.


@dataclass(frozen=True)
class Inputs:
    """Holds the input files of one size."""

    size: Size
    photo: Path
    speech: Path
    script: Path
    footage: Path  # It is as long as the speech.
    track: Path  # It holds the footage's keypoints.
    slide: Path  # It is as large as the footage.
    crowd: Path  # It shows the photo `Size.times` times over.
    album: Path  # It is a folder of photos.
    manifest: Path
    portrait_video: Path  # It shows the photo saying the speech, for the baseline to encode again.
    live_sized_video: Path  # It shows the same at the size and rate of a live session.
    talk: Path  # It is the footage, with the speech as its sound.
    subtitles: Path  # They hold the script's sentences.
    retake: Path  # It is a script of one sentence, at every size.
    lesson: Path  # It is the script as Markdown, in scenes that show the slide.
    lesson_video: Path  # It shows the photo presenting the lesson, for the baseline to encode again.
    conversation_video: Path  # It shows the photo and the guest, presenting the speech.
    guest: Path = EXAMPLES / "astronaut.png"  # This is a conversation's second speaker.

    def new_path(self, suffix: str = "") -> Path:
        return Path(mkdtemp(dir=self.photo.parent), f"out{suffix}")

    def with_new_photo(self) -> "Inputs":
        """Returns a copy with a mark in the photo's corner, so that a shared server has not cached it."""
        mark = f"drawbox=w=iw/40:h=ih/40:t=fill:c={randrange(2**24):#08x}"
        return replace(self, photo=convert(self.photo, self.new_path(".jpg"), vf=mark, q=2))

    @property
    def new_talk(self) -> Path:
        """A new copy of the talk, on which the cache of translated dubs holds no work."""
        return shutil.copyfile(self.talk, self.new_path(".mp4"))


def make_inputs(folder: Path, size: Size, portrait: Path, audio: Path, footage: Path) -> Inputs:
    from talkface.pipelines.motion.driving import track_video
    from talkface.pipelines.motion.track import save_track

    (album := folder / "album").mkdir(parents=True)
    photo = convert(portrait, folder / "photo.jpg", vf=f"hflip,{_fitted(size.photo)}", vframes=1, q=2)
    speech, clip = (
        convert(audio, folder / name, loop=True, t=seconds, vn=None, ar=44_100, ac=2)
        for name, seconds in (("speech.m4a", size.seconds), ("clip.m4a", size.seconds / size.times))
    )
    (script := folder / "script.txt").write_text(" ".join(SENTENCES[: size.sentences]))
    grainy = f"hflip,{_fitted(size.footage)},noise=alls=4:allf=t"
    grainy_footage = convert(
        footage,
        folder / "footage.mp4",
        loop=True,
        vf=grainy,
        r=FOOTAGE_FPS,
        t=size.seconds,
        preset="veryfast",
    )
    save_track(track := folder / "track.npz", track_video(grainy_footage))
    slide = convert(grainy_footage, folder / "slide.jpg", vf="vflip,gblur=sigma=8", vframes=1)
    columns = min(size.times, 5)
    tiled = f"loop={size.times - 1}:1,tile={columns}x{size.times // columns}"
    crowd = convert(photo, folder / "crowd.jpg", vf=tiled, vframes=1, q=2)
    for number in range(PICTURES * size.times):
        (album / f"{number}.jpg").write_bytes(photo.read_bytes())
    manifest = folder / "manifest.csv"
    manifest.write_text("portrait,audio\n" + f"{photo.name},{clip.name}\n" * ROWS * size.times)
    talking = pipelines.animate(photo, speech, folder / "talking.mp4", seed=1).output
    live_sized = pipelines.animate(photo, speech, folder / "live.mp4", seed=1, max_size=512, fps=25).output
    (retake := folder / "retake.txt").write_text(SENTENCES[0])
    lesson = _write_lesson(folder / "lesson.md", SENTENCES[: size.sentences], slide)
    present = partial(pipelines.present, cache=folder / "cache", size="{}x{}".format(*size.footage), seed=1)
    speakers = [f"Host={photo}", f"Guest={Inputs.guest}"]
    return Inputs(
        size,
        photo,
        speech,
        script,
        grainy_footage,
        track,
        slide,
        crowd,
        album,
        manifest,
        talking,
        live_sized,
        talk=_with_sound(grainy_footage, speech, folder / "talk.mp4"),
        subtitles=_write_subtitles(folder / "subtitles.srt", SENTENCES[: size.sentences]),
        retake=retake,
        lesson=lesson,
        lesson_video=present(lesson, folder / "lesson.mp4", portrait=photo).output,
        conversation_video=present(speech, folder / "conversation.mp4", speaker=speakers).output,
    )


def _with_sound(video: Path, sound: Path, target: Path) -> Path:
    streams = ffmpeg.input(str(video)).video, ffmpeg.input(str(sound)).audio
    ffmpeg.output(*streams, str(target), c="copy").run(get_ffmpeg_exe(), quiet=True)
    return target


def _write_subtitles(path: Path, sentences: Sequence[str]) -> Path:
    times = [f"00:00:{number * SENTENCE_SECONDS:02},000" for number in range(len(sentences) + 1)]
    cues = (f"{n}\n{times[n - 1]} --> {times[n]}\n{text}\n" for n, text in enumerate(sentences, 1))
    path.write_text("\n".join(cues))
    return path


def _write_lesson(path: Path, sentences: Sequence[str], slide: Path) -> Path:
    scenes = (
        f"# Part {first}\n![]({slide.name})\n\n{' '.join(sentences[first : first + SENTENCES_PER_SCENE])}\n"
        for first in range(0, len(sentences), SENTENCES_PER_SCENE)
    )
    path.write_text("\n".join(scenes))
    return path


def make_footage(folder: Path, portrait: Path, audio: Path) -> Path:
    """Makes a substitute for real footage: the portrait talking, before a camera that sways."""
    speech = convert(audio, folder / "spoken.wav", loop=True, t=TEN_TIMES.seconds)
    talking = pipelines.animate(portrait, speech, folder / "talking.mp4", seed=1, fps=FOOTAGE_FPS).output
    return convert(talking, folder / "swaying.mp4", vf="rotate=0.04*sin(t)", preset="veryfast", crf=16)


def _fitted(size: tuple[int, int]) -> str:
    return "scale={0}:{1}:force_original_aspect_ratio=decrease,pad={0}:{1}:-1:-1:gray,setsar=1".format(*size)
