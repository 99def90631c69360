"""Whisper's captions of recordings that are in several languages, or hold no speech."""

from itertools import pairwise
from tempfile import TemporaryFile

import numpy as np
import pytest

from talkface.pipelines.context import Context
from talkface.pipelines.media.audio.decode import SAMPLE_RATE
from talkface.pipelines.progress import Stage
from talkface.pipelines.speech.asr import transcription
from talkface.pipelines.speech.asr.transcription import transcribe
from talkface.pipelines.speech.asr.windows import split_into_windows
from talkface.pipelines.speech.recording import Speech, open_speech
from talkface.pipelines.speech.subtitles.cues import make_cues


def test_each_language_is_captioned_in_its_own_language(shared):
    reports = []
    with open_speech(shared / "hard/two-languages.ogg") as speech:
        cues = make_cues(transcribe(speech, context=Context(on_progress=reports.append)), speech.seconds)
    done = [report.done for report in reports if report.stage is Stage.TRANSCRIBING]
    assert done == sorted(done) and len(set(done)) > 2 and done[-1] <= speech.seconds
    english = " ".join(cue.text for cue in cues if cue.start < 5.5).replace("\n", " ")
    german = " ".join(cue.text for cue in cues if cue.start >= 5.5).replace("\n", " ")
    assert "one photo" in english and "move my lips" in english
    assert german.startswith("Guten Morgen") and "über den Mond" in german


@pytest.mark.parametrize("language", [None, "es"])
def test_tones_give_no_words(language):
    seconds = np.arange(4 * SAMPLE_RATE) / SAMPLE_RATE
    # The voice activity detector takes this pulsing tone for speech.
    tones = 0.15 * np.sin(2 * np.pi * 200 * seconds) * (1 + np.sin(2 * np.pi * 4 * seconds))
    with TemporaryFile() as file:
        file.write(tones.astype(np.float32).tobytes())
        assert transcribe(Speech(None, len(tones), file), language) == []


def in_samples(*spans):
    return [(round(start * SAMPLE_RATE), round(stop * SAMPLE_RATE)) for start, stop in spans]


@pytest.mark.parametrize(
    ("utterances", "cuts"),
    [
        ([(1, 9), (12, 21), (22, 25), (25.2, 28), (28.2, 35)], [21.5]),  # The pause at 9 s is too early.
        ([(1, 9), (40, 49), (70, 75)], []),  # Long pauses take up little of a window.
        ([(0, 10), (10, 20), (20, 30), (30, 40), (40, 50)], [20, 40]),
    ],
)
def test_a_window_ends_at_the_longest_pause_near_its_limit(utterances, cuts):
    windows = list(split_into_windows(in_samples(*utterances), 0, 80 * SAMPLE_RATE))
    assert [window[:2] for window in windows] == in_samples(*pairwise([0, *cuts, 80]))


def test_a_chunk_ends_in_a_pause_even_if_the_music_is_loudest_there(monkeypatch, examples):
    with open_speech(examples / "speech.wav") as speech:
        voice = speech.read(0, 2 * SAMPLE_RATE)
    swell = 2 * voice.std() * np.sin(2 * np.pi * 440 * np.arange(SAMPLE_RATE) / SAMPLE_RATE)
    recording = np.concatenate([voice, swell, voice, voice]).astype(np.float32)
    monkeypatch.setattr(transcription, "CHUNK_SECONDS", 5)
    monkeypatch.setattr(transcription, "SEARCH_SECONDS", 4)
    with TemporaryFile() as file:
        file.write(recording.tobytes())
        _, stop = next(transcription._chunk_bounds(Speech(None, len(recording), file)))
    assert 2 < stop / SAMPLE_RATE < 3
