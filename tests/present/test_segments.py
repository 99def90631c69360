"""How a presentation is divided, and what each presenter does in a segment."""

from contextlib import contextmanager
from itertools import pairwise
from tempfile import TemporaryFile

import numpy as np
import pytest

from talkface.pipelines.context import Context
from talkface.pipelines.limits import Limits
from talkface.pipelines.media.audio.buffer import AudioBuffer
from talkface.pipelines.media.audio.decode import SAMPLE_RATE, open_audio
from talkface.pipelines.media.audio.loudness import gated_loudness, weighted_powers
from talkface.pipelines.media.video.decode import open_video
from talkface.pipelines.media.video.timeline import read_repeating
from talkface.pipelines.motion.motion import Motion
from talkface.pipelines.render.presenting import recorded
from talkface.pipelines.render.presenting.presenters import _there_and_back
from talkface.pipelines.render.presenting.scripted import ScriptedScenes
from talkface.pipelines.render.presenting.segments import SegmentReader
from talkface.pipelines.render.presenting.soundtrack import Soundtrack
from talkface.pipelines.runtime.cache import FileCache
from talkface.pipelines.scenes.scene import Scene, Turn
from talkface.pipelines.speech.lines import ExpressionTag, Line, Word
from talkface.pipelines.speech.recording import open_speech
from talkface.pipelines.speech.text.script import split_script
from talkface.pipelines.speech.tts.narration import Narration
from talkface.pipelines.speech.tts.voice import Utterance
from tests.conftest import ROOT
from tests.media import make

TALK = (ROOT / "benchmarks/talk.txt").read_text("utf-8").split("\n\n")


class Hum:
    """A voice that takes no time, for tests of timing. Each word is a tone whose length depends on it."""

    name, language = "hum", "en"

    def __init__(self):
        self.said = []

    def __repr__(self):
        return "Hum()"

    def speak_all(self, sentences, context):
        for words in sentences:
            self.said.append("".join(words).strip())
            edges = np.cumsum([0, *(0.061 * len(word) for word in words)])
            tone = np.sin(np.arange(round(edges[-1] * 22_050), dtype=np.float32) / 9)
            yield Utterance(tone, 22_050, list(pairwise(edges)))


def digests_of(script, voice, cache, fps=30):
    turn = Turn(script, None)
    narration = Narration(split_script(script, "en"), voice, 1, [])
    with ScriptedScenes([Scene("", turns=[turn])], {turn: narration}, 1, fps, cache).open(Context()) as track:
        assert [frame for span in track.spans for frame in span.frames] == list(
            range(round(track.seconds * fps))
        )
        cuts = [span.frames.start / fps for span in track.spans]
        assert not any(line.start - 0.09 < cut < line.end + 0.09 for line in track.lines for cut in cuts)
        reader = SegmentReader(track, [None], "neutral", fps)
        return [reader.read(span.frames).digest() for span in track.spans]


@pytest.mark.parametrize(("separator", "fps"), [("\n\n", 30), (" ", 29.97)])
def test_an_edit_to_one_long_scene_changes_only_the_segment_around_it(tmp_path, separator, fps):
    script, voice, cache = separator.join(TALK[:10]), Hum(), FileCache(tmp_path, "cache", 1e9)
    before = digests_of(script, voice, cache, fps)
    voice.said.clear()
    after = digests_of(script.replace("a storm", "a truly terrible storm"), voice, cache, fps)
    assert voice.said == ["The story begins with a truly terrible storm."]
    assert len(before) >= 6
    assert 1 <= len(set(after) - set(before)) <= 2


@contextmanager
def dialogue(examples, lines):
    """The example's speech twice over, with a second of silence between."""
    with open_speech(examples / "speech.wav") as speech, TemporaryFile() as file:
        half = np.pad(speech.read(0, 2 * SAMPLE_RATE), SAMPLE_RATE // 2)
        file.write(np.tile(half, 2).tobytes())
        yield SegmentReader(
            Soundtrack(speech.original, 2 * len(half), file, lines, spans=()), ["Ann", "Bo"], "neutral", 25
        )


def test_each_speaker_says_only_their_lines_and_every_join_is_at_rest(examples):
    tagged = {"words": [Word("Hi", 0.5, 2.5)], "expressions": [ExpressionTag("happy", 1)]}
    lines = [Line("Hi", 0.5, 2.5, speaker="Ann", **tagged), Line("Ho", 3.5, 5.5, speaker="Bo")]
    with dialogue(examples, lines) as reader:
        segments = reader.read(range(66)), reader.read(range(66, 150))
    ann, bo = ([Motion.join(list(each.generate_motion(who, 0, 1))) for each in segments] for who in (0, 1))
    assert min(ann[0].lips.gap_cm.max(), bo[1].lips.gap_cm.max()) > 0.5
    assert max(np.abs(listener.lips.gap_cm).max() for listener in (ann[1], bo[0])) < 0.05
    assert min(np.ptp(listener.head.yaw_rad) for listener in (ann[1], bo[0])) > 0.002
    for before, after in (ann, bo):
        for name, values in before[-1:].arrays().items():
            np.testing.assert_allclose(values, after[:1].arrays()[name], atol=1e-6, err_msg=name)
        steps = np.abs(np.diff(before.then(after).head.yaw_rad))
        assert steps[63:68].max() < 0.002  # The head also slows down, and does not snap back.
    assert ann[1].expression.weights[:, 0].min() == 1
    assert not bo[1].expression.weights.any()


def test_a_recording_is_cut_in_its_pauses():
    samples = np.random.default_rng(0).normal(0, 0.1, 80 * SAMPLE_RATE).astype(np.float32)
    for pause in (5, 21, 47):
        samples[pause * SAMPLE_RATE :][: SAMPLE_RATE // 2] *= 0.01
    with TemporaryFile() as file:
        file.write(samples.tobytes())
        spans = list(recorded._cut_at_pauses(Soundtrack(None, len(samples), file, spans=()), 30))
    assert [span.frames.stop / 30 for span in spans] == pytest.approx([21.25, 47.25, 80], abs=0.08)


def test_a_quiet_speaker_is_made_as_loud_as_the_other(examples, tmp_path):
    quiet_half = "volume=0.1:enable='gt(t,2)'"
    make.ffmpeg("-i", examples / "speech.wav", "-af", quiet_half, path := tmp_path / "a.wav")
    lines = [Line("", 0, 1.9, speaker="Ann"), Line("", 2.1, 3.9, speaker="Bo")]
    levelled = recorded._level_speakers(open_audio(path, Context()), lines, Context())
    audio = AudioBuffer.decode(levelled, SAMPLE_RATE, 1, Context())
    for line in lines:
        own = audio.read(round(line.start * SAMPLE_RATE), round(line.end * SAMPLE_RATE))
        assert gated_loudness(weighted_powers(own, SAMPLE_RATE)) == pytest.approx(-20, abs=1)


@pytest.mark.parametrize(
    ("frames", "speed", "furthest"), [(601, 1, 90), (40, 1, 300), (500, 0.8, 7), (9, 1, 0)]
)
def test_footage_ends_on_the_frame_that_it_starts_on_and_never_jumps(frames, speed, furthest):
    positions = _there_and_back(frames, speed, furthest)
    assert (len(positions), positions[0], positions[-1]) == (frames, 0, 0)
    assert positions.max() <= furthest
    assert np.abs(np.diff(positions)).max() == min(1, furthest)


def test_a_video_that_is_entered_late_shows_the_frames_that_it_would_have(tmp_path):
    frames = [np.full((32, 32, 3), 3 * index, np.uint8) for index in range(70)]
    path = make.video(tmp_path / "counter.mp4", frames, 10, "-g 8")
    times = np.arange(240) / 10
    whole = [frame[0, 0, 0] for frame in read_repeating(open_video(path), times, Limits())]
    for first in (45, 195):
        late = read_repeating(open_video(path), times[first:], Limits())
        assert [frame[0, 0, 0] for frame in late] == whole[first:]
    assert len(set(whole)) > 60
