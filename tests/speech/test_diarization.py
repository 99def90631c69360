"""Who says each line, and which voice is nearest, in conversations between two Piper voices."""

from dataclasses import replace
from itertools import product
from tempfile import TemporaryFile

import numpy as np
import pytest
from scipy.signal import resample_poly

from talkface.pipelines.context import Context
from talkface.pipelines.media.audio.decode import SAMPLE_RATE
from talkface.pipelines.options.speech import SpeechOptions
from talkface.pipelines.speech.diarization import clustering
from talkface.pipelines.speech.diarization.speakers import diarize
from talkface.pipelines.speech.diarization.voice_matching import STOCK_EMBEDDINGS, nearest_voices
from talkface.pipelines.speech.lines import Line, Word
from talkface.pipelines.speech.recording import Speech
from talkface.pipelines.speech.tts.kokoro import KokoroVoice
from talkface.pipelines.speech.tts.kokoro_styles import VOICE_NAMES
from talkface.pipelines.speech.tts.registry import find_voice
from talkface.pipelines.speech.viterbi import best_path

MAN, WOMAN = "en_US-john-medium", "en_US-ljspeech-medium"
TURNS = [
    (MAN, "Did you see the moon over the harbour last night?"),
    (WOMAN, "I watched it rise from the top of the hill."),
    (MAN, "It looked much larger than it usually does in winter."),
    (WOMAN, "That is only because it was close to the horizon."),
]


def voice(name):
    return find_voice(name, SpeechOptions(), Context())


@pytest.fixture(scope="module")
def conversation():
    """The speech, which ends with two seconds of silence, and a line for each turn."""
    lines = []
    with TemporaryFile() as file:
        for name, text in TURNS:
            words = [f" {word}" for word in text.split()]
            samples, rate, times = voice(name).speak(words, Context())
            line = Line.from_words([Word(word, *span) for word, span in zip(words, times)])
            lines.append(replace(line, language="en").shifted(file.tell() / 4 / SAMPLE_RATE))
            file.write(resample_poly(samples, SAMPLE_RATE, rate).astype(np.float32).tobytes())
        file.write(np.zeros(2 * SAMPLE_RATE, np.float32).tobytes())
        yield Speech(None, file.tell() // 4, file), lines


def numbers(lines):
    return [int(line.speaker.removeprefix("Speaker ")) for line in lines]


@pytest.mark.parametrize(("count", "expected"), [(None, [1, 2, 1, 2]), (2, [1, 2, 1, 2]), (1, [1, 1, 1, 1])])
def test_speakers_are_numbered_as_they_first_speak(conversation, count, expected):
    speech, lines = conversation
    found = diarize(speech, lines, count)
    assert numbers(found) == expected
    assert [replace(line, speaker=None) for line in found] == lines


@pytest.mark.parametrize("first", [0, 1])
def test_one_speaker_stays_one(conversation, first):
    speech, lines = conversation
    assert numbers(diarize(speech, lines[first::2])) == [1, 1]


def test_a_line_of_two_speakers_is_split(conversation):
    speech, lines = conversation
    joined = replace(Line.from_words([*lines[2].words, *lines[3].words]), language="en")
    found = diarize(speech, [*lines[:2], joined], 2)
    assert numbers(found) == [1, 2, 1, 2]
    assert [*found[2].words, *found[3].words] == joined.words
    assert abs(found[3].start - lines[3].start) < 0.8 and found[3].language == "en"


def test_subtitles_without_words_or_sound_get_speakers(conversation):
    speech, lines = conversation
    silent = [Line("Hush.", speech.seconds - 1, speech.seconds + 5), Line("Late.", 900, 901)]
    cues = [replace(line, words=()) for line in lines]
    assert numbers(diarize(speech, cues + silent)) == [1, 2, 1, 2, 2, 2]
    assert numbers(diarize(speech, silent, 3)) == [1, 1]
    assert diarize(speech, []) == []


def test_a_long_recording_is_clustered_from_a_sample(conversation, monkeypatch):
    speech, lines = conversation
    monkeypatch.setattr(clustering, "MAX_SEGMENTS", 4)
    assert (
        numbers(diarize(speech, [lines[index] for index in (0, 2, 2, 0, 1, 3, 3, 1)], 2)) == [1] * 4 + [2] * 4
    )


def test_each_speaker_gets_a_different_voice_that_is_like_theirs(conversation):
    speech, lines = conversation
    lines = [replace(line, speaker=name) for line, (name, _) in zip(lines, TURNS)]
    assert nearest_voices(speech, lines, [voice(WOMAN), voice(MAN)]) == {MAN: MAN, WOMAN: WOMAN}
    kokoro = [KokoroVoice(name) for name in VOICE_NAMES if name[0] == "a"]
    chosen = nearest_voices(speech, lines, kokoro)
    assert (chosen[MAN][:2], chosen[WOMAN][:2]) == ("am", "af")
    women = [each for each in kokoro if each.name.startswith("af")]
    assert len(set(nearest_voices(speech, lines, women[:2]).values())) == 2
    assert nearest_voices(speech, lines, women[:1]) == dict.fromkeys([MAN, WOMAN], women[0].name)


def test_every_kokoro_voice_has_a_bundled_embedding():
    with np.load(STOCK_EMBEDDINGS) as bundled:
        assert set(bundled) == set(VOICE_NAMES)


def test_viterbi_finds_the_best_of_all_paths():
    for scores in np.random.default_rng(0).random((20, 5, 3)):
        paths = np.array(list(product(range(3), repeat=5)))
        totals = scores[np.arange(5), paths].sum(axis=1) - 0.3 * np.count_nonzero(np.diff(paths), axis=1)
        assert best_path(scores, 0.3) == paths[totals.argmax()].tolist()
