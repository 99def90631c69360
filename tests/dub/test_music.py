"""What a dub keeps of the footage's sound, and how the new voice is mixed with it."""

import gc
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.io import wavfile

from talkface.pipelines.context import Context
from talkface.pipelines.errors import OptionError
from talkface.pipelines.media.audio.buffer import AudioBuffer
from talkface.pipelines.media.audio.decode import read_channels
from talkface.pipelines.media.audio.limiter import CEILING, add_voice
from talkface.pipelines.media.audio.loudness import measure_loudness
from talkface.pipelines.media.audio.stretching import follow_time_map
from talkface.pipelines.options.video import DubOptions
from talkface.pipelines.progress import Stage
from talkface.pipelines.render.dubbing.audio import prepare_dub_audio
from talkface.pipelines.speech.recording import open_speech
from talkface.pipelines.speech.separation.removal import remove_speech
from talkface.pipelines.speech.timing import Span, TimeMap, Timing
from tests.media import make

RATE = 44_100
TIMED = Timing(TimeMap(), [], [])


def during(start, end):
    return slice(round(start * RATE), round(end * RATE))


def decibels(audio, reference):
    return 10 * np.log10(np.mean(np.square(audio)) / np.mean(np.square(reference)))


def tone(hertz, seconds):
    return np.sin(2 * np.pi * hertz * np.arange(round(seconds * RATE)) / RATE)[:, None]


def music(seconds):
    """Returns plucked notes, which differ between the two channels."""
    times = np.arange(RATE // 2) / RATE
    channels = []
    for semitones in ([0, 7, 12, 7], [4, 16, 11, 19]):
        hertz = 220 * 2 ** (np.array(semitones)[:, None] / 12)
        notes = sum(np.sin(2 * np.pi * n * hertz * times) * np.exp(-3 * n * times) / n for n in range(1, 9))
        channels.append(np.resize(notes, seconds * RATE))
    return np.float32(0.04 * np.transpose(channels))


def voice(start, end, seconds, gain=0.5):
    """Returns stereo audio that is silent except from `start` to `end`."""
    audio = np.zeros((round(seconds * RATE), 2), np.float32)
    audio[during(start, end)] = gain * make.samples(make.SPEECH, RATE)[: len(audio[during(start, end)])]
    return audio


def buffer_of(audio):
    buffer = AudioBuffer(RATE, audio.shape[1])
    buffer.write(0, audio)
    return buffer


@pytest.fixture
def mix(tmp_path):
    """Returns a function that mixes a dub's audio from the footage's sound and the new speech."""

    def mix(old, new, timing=None, context=Context(), **options):
        if old is None:
            make.video(source := tmp_path / "old.mp4", [np.zeros((16, 16, 3), np.uint8)] * 2)
        else:
            wavfile.write(source := tmp_path / "old.wav", RATE, np.float32(old))
        wavfile.write(tmp_path / "new.wav", RATE, new)
        seconds = len(new if old is None else old) / RATE + (timing or TIMED).time_map.added_seconds
        with open_speech(tmp_path / "new.wav") as speech:
            arguments = (
                replace(speech, timing=timing),
                SimpleNamespace(path=source),
                DubOptions.parse(options),
            )
            with prepare_dub_audio(*arguments, context) as finish:
                track = finish(seconds)
            return np.concatenate(list(read_channels(track, RATE, 2, context.limits)))

    return mix


@pytest.mark.parametrize("rate", [16_000, 48_000])
def test_loudness_has_the_standards_scale_and_leaves_out_pauses(rate):
    sine = np.sin(2 * np.pi * 997 * np.arange(10 * rate) / rate)
    assert measure_loudness(sine, rate) == pytest.approx(-3.01, abs=0.05)
    assert measure_loudness(np.stack([sine, sine], axis=1), rate) == pytest.approx(0, abs=0.05)
    assert measure_loudness(np.append(sine, sine / 100), rate) == pytest.approx(-3.01, abs=0.15)
    assert measure_loudness(0 * sine, rate) == -np.inf


def test_speech_is_removed_from_stereo_music_and_the_rest_is_untouched():
    background, speech = music(10), voice(6.5, 9.5, 10)  # The speech crosses the join of two chunks, at 8 s.
    lufs = remove_speech(sound := buffer_of(background + speech), Context())
    result, speaking = sound.read(0, sound.samples), during(6.5, 9.5)
    assert 10 * np.log10((np.sum(result * speech) / np.sum(speech**2)) ** 2) < -25
    assert decibels((result - background)[speaking], background[speaking]) < -5
    assert np.array_equal(result[during(0, 5)], background[during(0, 5)])
    assert lufs == pytest.approx(measure_loudness(speech, RATE), abs=0.5)


def test_speech_is_found_late_in_mono_sound_whose_rate_has_no_whole_number_of_samples_in_a_frame():
    sound, speech = AudioBuffer(11_025, 1), make.samples(make.SPEECH, 11_025)[:11_025]
    sound.write(start := 120 * 11_025, speech)
    remove_speech(sound, Context())
    assert decibels(sound.read(start, sound.samples) + 1e-9, speech) < -25


def test_a_timed_dub_keeps_the_music_and_gives_the_new_voice_the_old_ones_loudness(mix):
    background, old, new = music(5), voice(0, 1.5, 5), voice(3.5, 5, 5, gain=0.1)
    stages = set()
    result = mix(
        background + old, new, TIMED, Context(on_progress=lambda progress: stages.add(progress.stage))
    )
    assert decibels(result[during(0, 1.5)], background[during(0, 1.5)]) == pytest.approx(-1, abs=2)
    assert np.array_equal(result[during(3, 3.4)], background[during(3, 3.4)])
    added = (result - background)[during(3.5, 5)]
    assert measure_loudness(added, RATE) == pytest.approx(measure_loudness(old[during(0, 1.5)], RATE), abs=1)
    assert Stage.SEPARATING in stages


@pytest.mark.parametrize(
    "timing, options, is_kept",
    [
        (None, {}, False),
        (None, {"keep_music": True}, True),
        (TIMED, {}, True),
        (TIMED, {"keep_music": False}, False),
    ],
)
def test_music_is_kept_by_default_only_in_timed_dubs(mix, timing, options, is_kept):
    background, new = music(2), voice(1, 2, 2)
    result = mix(background, new, timing, **options)
    assert np.array_equal(result[during(0, 0.9)], is_kept * background[during(0, 0.9)])
    assert decibels(result - is_kept * background, new) == pytest.approx(0, abs=0.1)


def test_a_quiet_voice_is_raised_over_music_that_had_no_voice(mix):
    result = mix(background := music(2), voice(0, 2, 2, gain=0.02), TIMED)
    over_db = measure_loudness(result - background, RATE) - measure_loudness(background, RATE)
    assert over_db == pytest.approx(6, abs=0.5)


@pytest.mark.parametrize("keep_music", [True, False])
def test_keep_sound_and_keep_music_are_refused_together(keep_music):
    with pytest.raises(OptionError, match="keep_sound keeps all of the old sound"):
        DubOptions.parse({"keep_sound": True, "keep_music": keep_music})


@pytest.mark.parametrize("timing", [TIMED, replace(TIMED, retake=Span(0.5, 1))])
def test_footage_without_sound_gets_the_new_speech_alone(mix, timing):
    assert np.array_equal(mix(None, new := voice(0.5, 1, 1), timing), new)


@pytest.mark.parametrize("options", [{}, {"keep_sound": True}])
def test_the_kept_sound_stays_in_step_with_a_slowed_picture(mix, options):
    old = np.zeros((3 * RATE, 2))
    old[2 * RATE] = 0.5
    result = mix(old, voice(0, 0.5, 1), replace(TIMED, time_map=TimeMap((0, 1), (0, 1.4))), **options)
    assert np.abs(result[RATE:, 0]).argmax() + RATE == pytest.approx(2.4 * RATE, abs=2)


@pytest.mark.parametrize("seconds", [0.6, 1.3, 3])
def test_stretching_keeps_the_pitch_the_level_and_the_samples_around_it(seconds):
    audio = np.float32(tone(440, 3))
    stretched = follow_time_map(buffer_of(audio), [(0, 0), (1, 1), (2, 1 + seconds)])
    result = stretched.read(0, stretched.samples)
    assert len(result) == round((2 + seconds) * RATE)
    assert np.array_equal(result[:RATE], audio[:RATE]) and np.array_equal(result[-RATE:], audio[-RATE:])
    assert np.abs(np.fft.rfft(result[during(1, 1 + seconds), 0], RATE)).argmax() == pytest.approx(440, abs=2)
    peaks = np.abs(result[: len(result) // 441 * 441]).reshape(-1, 441).max(axis=1)
    assert peaks.min() > 0.7 and np.abs(np.diff(result[:, 0])).max() < 1.5 * np.diff(audio[:, 0]).max()


def test_a_loud_voice_is_limited_smoothly_and_loud_music_alone_is_not():
    background, speech = np.float32(0.98 * tone(100, 7)), np.zeros((7 * RATE, 1), np.float32)
    speech[during(4, 6)] = tone(200, 2)  # This crosses the join of two blocks.
    add_voice(sound := buffer_of(background), buffer_of(speech), 1, Context())
    result = sound.read(0, sound.samples)
    assert np.abs(result[during(4.1, 5.9)]).max() > CEILING / 1.1 and np.abs(result).max() <= 0.981
    assert np.abs(np.diff(result[:, 0])).max() < np.abs(np.diff((background + speech)[:, 0])).max()
    assert np.array_equal(result[during(0, 3.9)], background[during(0, 3.9)])


@pytest.mark.parametrize("added_seconds", [0, 0.4])
def test_a_retake_lies_over_the_room_tone_and_leaves_the_rest_as_it_was(mix, added_seconds):
    noise = 0.003 * np.random.default_rng(0).standard_normal((5 * RATE, 1), np.float32)
    speech = voice(0, 4, 5)
    old = np.float32(speech + noise)
    timing = Timing(TimeMap((0, 1, 3), (0, 1, 3 + added_seconds)), [], [], Span(1, 3))
    new = voice(0.5, 2, 2, gain=0.05)  # It is cut off at both ends, in the middle of a sound.
    result = mix(old, new, timing)
    assert np.array_equal(result[:RATE], old[:RATE]) and np.array_equal(result[-2 * RATE :], old[-2 * RATE :])
    loudness = measure_loudness(result[during(1, 2)], RATE)
    assert loudness == pytest.approx(measure_loudness(speech, RATE), abs=1)
    for start in np.arange(2.05, 2.8 + added_seconds, 0.1):
        assert decibels(result[during(start, start + 0.1)], noise) == pytest.approx(0, abs=3)
    # The first and last samples of the range are still nearly the old ones, so neither join clicks.
    np.testing.assert_allclose(result[[RATE, -2 * RATE - 1]], old[[RATE, -2 * RATE - 1]], atol=1e-3)


def test_a_cancelled_separation_leaves_no_files(mix, tmp_path, monkeypatch):
    (folder := tmp_path / "temporary").mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(folder))

    def cancel(progress):
        if progress.stage is Stage.SEPARATING:
            raise InterruptedError

    with pytest.raises(InterruptedError):
        mix(np.tile(voice(0, 5, 5), (2, 1)), voice(0, 1, 1), TIMED, Context(on_progress=cancel))
    gc.collect()
    assert not list(folder.iterdir())
