"""Has voices read a presentation's scenes, and finds the pauses at which to divide the video.

Every span starts on a frame and is timed from its own start. So an edit moves the later spans by whole
frames, and changes nothing inside them.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from math import ceil
from pathlib import Path
from tempfile import TemporaryFile, gettempdir
from typing import IO, NamedTuple
from zlib import crc32

import numpy as np

from talkface.pipelines.context import Context
from talkface.pipelines.errors import LimitError, OutputError, os_errors_as
from talkface.pipelines.media.audio.buffer import AudioBuffer
from talkface.pipelines.media.audio.decode import SAMPLE_BYTES, SAMPLE_RATE
from talkface.pipelines.media.audio.mixing import MIX_RATE
from talkface.pipelines.media.video.decode import Video
from talkface.pipelines.render.presenting.slide_sound import add_slide_sounds
from talkface.pipelines.render.presenting.soundtrack import Soundtrack, Span
from talkface.pipelines.runtime.cache import CacheEntry, FileCache
from talkface.pipelines.scenes.scene import Scene, Turn
from talkface.pipelines.speech.lines import Line, LineAudio, Word
from talkface.pipelines.speech.text.script import Sentence
from talkface.pipelines.speech.tts.narration import Narration, change_speed, speak_sentences
from talkface.pipelines.speech.tts.voice import Voice

LEAD_IN_SECONDS = 0.6  # A slide is shown this long before its first word.
LEAD_OUT_SECONDS = 0.8  # It stays at least this long after its last word.
TURN_PAUSE_SECONDS = 0.45  # The pause between two speakers is at least this long.
SILENT_SCENE_SECONDS = 4  # A slide with nothing to say is shown this long.
MIN_SPAN_SECONDS = 10  # A scene is divided no nearer than this to its ends, or to another cut.
MAX_SPAN_SECONDS = 60  # A longer span is mostly silence, and is cut without regard to pauses.
FULL_SCALE = 2**15  # This is the amplitude of 16-bit audio.


class _PlannedSentence(NamedTuple):
    speaker: str | None
    voice: Voice
    sentence: Sentence
    pause_seconds: float  # This is the silence before it.


class _SpokenSentence(NamedTuple):
    planned: _PlannedSentence
    path: Path  # The cache keeps its audio and word times in this file.
    seconds: float
    sample_rate: int


@dataclass(frozen=True)
class ScriptedScenes:
    """A `SpeechSource` for the turns of all the scenes."""

    scenes: Sequence[Scene]
    narrations: Mapping[Turn, Narration]
    speed: float
    fps: float
    cache: FileCache

    @property
    def lines(self) -> list[Line]:
        """Returns the lines of every turn. Their estimated times start again with each turn."""
        return [line for narration in self.narrations.values() for line in narration.lines]

    @property
    def seconds(self) -> float:
        margins = LEAD_IN_SECONDS + LEAD_OUT_SECONDS
        return sum(
            max(margins + sum(self.narrations[turn].seconds for turn in scene.turns), _min_seconds(scene))
            for scene in self.scenes
        )

    def decode_start(self, context: Context) -> float:
        return self.seconds

    @contextmanager
    def open(self, context: Context) -> Iterator[Soundtrack]:
        with self.cache.in_use(), TemporaryFile() as file:
            planned = [self._plan_scene(scene) for scene in self.scenes]
            spoken = self._speak([sentence for sentences, _ in planned for sentence in sentences], context)
            videos = [_video_with_sound(scene) for scene in self.scenes]
            rate = MIX_RATE if any(videos) else max(sentence.sample_rate for sentence in spoken)
            writer, remaining, starts = _SoundtrackWriter(file, rate, self.fps), iter(spoken), []
            for index, (sentences, lead_out) in enumerate(planned):
                starts.append(writer.frames / self.fps)
                scene_sentences = [next(remaining) for _ in sentences]
                writer.add_scene(index, scene_sentences, lead_out, _min_seconds(self.scenes[index]))
                check_length(writer.frames / self.fps, context)
            timed_videos = [(start, video) for start, video in zip(starts, videos) if video]
            add_slide_sounds(writer.audio, writer.lines, timed_videos, context)
            voices = {sentence.planned.speaker or "": sentence.planned.voice.name for sentence in spoken}
            yield replace(writer.finish(), voices=voices)

    def _plan_scene(self, scene: Scene) -> tuple[list[_PlannedSentence], float]:
        """Returns the scene's sentences, and the seconds of silence after the last one."""
        sentences: list[_PlannedSentence] = []
        pause = LEAD_IN_SECONDS
        for turn in scene.turns:
            narration, pause = self.narrations[turn], max(pause, TURN_PAUSE_SECONDS)
            for sentence in narration.sentences:
                pause += sentence.pause_before_seconds / self.speed
                sentences.append(_PlannedSentence(turn.speaker, narration.voice, sentence, pause))
                pause = sentence.pause_seconds / self.speed
        return sentences, max(pause, LEAD_OUT_SECONDS)

    def _speak(self, sentences: Sequence[_PlannedSentence], context: Context) -> list[_SpokenSentence]:
        """Has the voices say the sentences that the cache lacks, and saves each one as it comes."""
        entries = [self._entry_of(sentence) for sentence in sentences]
        paths = {entry: path for entry in set(entries) if (path := entry.find())}
        missing = {entry: sentence for entry, sentence in zip(entries, sentences) if entry not in paths}
        lines = speak_sentences([(each.voice, each.sentence) for each in missing.values()], context)
        for line, entry in zip(lines, missing):
            paths[entry] = _save_line(change_speed(line, self.speed), entry)
        spoken = []
        for sentence, entry in zip(sentences, entries):
            with np.load(paths[entry]) as saved:
                seconds, rate = float(saved["seconds"]), int(saved["sample_rate"])
            spoken.append(_SpokenSentence(sentence, paths[entry], seconds, rate))
        return spoken

    def _entry_of(self, planned: _PlannedSentence) -> CacheEntry:
        words = [(token.written, token.spoken) for token in planned.sentence.tokens]
        return self.cache.entry("sentence", planned.voice, words, self.speed)


def check_length(seconds: float, context: Context) -> None:
    if seconds > (limit := context.limits.seconds):
        raise LimitError(f"The presentation would last more than {limit:,g} seconds, which is the limit.")


class _SoundtrackWriter:
    """Places sentences in the audio that the video carries, and in the copy that the lip model reads."""

    def __init__(self, file: IO[bytes], sample_rate: int, fps: float) -> None:
        self._file, self.audio, self._fps = file, AudioBuffer(sample_rate, 1), fps
        self.lines: list[Line] = []
        self._spans: list[Span] = []
        self.frames = 0

    def add_scene(
        self, scene: int, sentences: Sequence[_SpokenSentence], lead_out: float, min_seconds: float
    ) -> None:
        last_frame = self.frames + ceil(min_seconds * self._fps)
        pauses = [sentence.planned.pause_seconds for sentence in sentences]
        for first, stop in pairwise([0, *_choose_cuts(sentences), len(sentences)]):
            # A pause at a cut is shared equally between the two spans.
            now = -pauses[first] / 2 if first else 0
            for sentence in sentences[first:stop]:
                self._add_sentence(sentence, now := now + sentence.planned.pause_seconds)
                now += sentence.seconds
            if stop < len(sentences):
                self._add_span(scene, ceil((now + pauses[stop] / 2) * self._fps))
            else:
                self._add_span(scene, max(ceil((now + lead_out) * self._fps), last_frame - self.frames))

    def finish(self) -> Soundtrack:
        seconds = self.frames / self._fps
        self.audio.write(round(seconds * self.audio.rate) - 1, np.zeros((1, 1), np.float32))
        samples = round(seconds * SAMPLE_RATE)
        with _writing():
            self._file.truncate(samples * SAMPLE_BYTES)  # This adds silence.
        return Soundtrack(self.audio.as_track(), samples, self._file, self.lines, spans=self._spans)

    def _add_span(self, scene: int, frames: int) -> None:
        start, self.frames = self.frames, self.frames + frames
        starts = range(start, self.frames, ceil(MAX_SPAN_SECONDS * self._fps))
        self._spans += [Span(scene, range(*ends)) for ends in pairwise([*starts, self.frames])]

    def _add_sentence(self, sentence: _SpokenSentence, offset_seconds: float) -> None:
        """Puts the sentence this long after the start of the span that is being made."""
        from talkface.pipelines.media.audio.resampling import Resampler  # PyAV is slow to import.

        line, span_start = _load_line(sentence), self.frames / self._fps
        assert line.audio
        samples, rate = line.audio
        # Two roundings keep the sentence at the same sample of its span, wherever the span starts.
        start = round(span_start * SAMPLE_RATE) + round(offset_seconds * SAMPLE_RATE)
        with _writing():
            self._file.seek(start * SAMPLE_BYTES)
            self._file.write((Resampler(rate, SAMPLE_RATE)(samples) / np.float32(FULL_SCALE)).tobytes())
        seconds, new_rate = span_start + offset_seconds, self.audio.rate
        self.audio.write(round(seconds * new_rate), Resampler(rate, new_rate)(samples)[:, None] / FULL_SCALE)
        self.lines.append(replace(line.shifted(seconds), audio=None))


def _choose_cuts(sentences: Sequence[_SpokenSentence]) -> list[int]:
    """Returns the indices of the sentences before which a long scene is cut.

    A cut goes in each pause that is the longest for `MIN_SPAN_SECONDS` either way, and a checksum of the next
    sentence settles ties. This is content-defined chunking: an edit can move only the cuts near it.
    """
    ends = list(accumulate(each.planned.pause_seconds + each.seconds for each in sentences))
    ranks = [(each.planned.pause_seconds, crc32(repr(each.planned.sentence).encode())) for each in sentences]
    candidates = [
        index
        for index in range(1, len(sentences))
        if MIN_SPAN_SECONDS <= ends[index - 1] <= ends[-1] - MIN_SPAN_SECONDS
    ]
    cuts: list[int] = []
    for index in candidates:
        rivals = [other for other in candidates if abs(ends[other - 1] - ends[index - 1]) < MIN_SPAN_SECONDS]
        is_best = ranks[index] == max(ranks[other] for other in rivals)
        if is_best and not (cuts and cuts[-1] in rivals):  # A sentence that is repeated ties with itself.
            cuts.append(index)
    return cuts


def _video_with_sound(scene: Scene) -> Video | None:
    video = scene.slide.video if scene.slide else None
    return video if video and video.header.audio else None


def _min_seconds(scene: Scene) -> float:
    """Returns how long a scene lasts even if it has less to say. A slide that is a video plays to its end."""
    if scene.slide and scene.slide.video:
        return max(scene.slide.video.seconds - scene.slide.video.start, scene.pause_seconds or 0)
    return 0 if scene.turns else scene.pause_seconds or SILENT_SCENE_SECONDS


def _save_line(line: Line, entry: CacheEntry) -> Path:
    assert line.audio
    samples, rate = line.audio
    times = np.array([(word.start, word.end) for word in line.words])

    def write(path: Path) -> None:
        with os_errors_as(OutputError, f"Cannot keep the speech in {entry.folder.parent}"):
            np.savez(path, samples=samples, sample_rate=rate, seconds=len(samples) / rate, word_times=times)

    return entry.save(".npz", write)


def _load_line(spoken: _SpokenSentence) -> Line:
    sentence = spoken.planned.sentence
    with np.load(spoken.path) as saved:
        audio, times = LineAudio(saved["samples"], spoken.sample_rate), saved["word_times"].tolist()
    line = Line.from_words([Word(token.written, *ends) for token, ends in zip(sentence.tokens, times)])
    return replace(line, audio=audio, speaker=spoken.planned.speaker, expressions=sentence.expressions)


def _writing() -> AbstractContextManager[None]:
    return os_errors_as(OutputError, f"Cannot keep the speech in {gettempdir()}")
