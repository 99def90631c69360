"""Whisper's captions of recordings that are in several languages, or hold no speech."""

from tempfile import TemporaryFile

import numpy as np
import pytest

from talkface.pipelines.media.audio.decode import SAMPLE_RATE
from talkface.pipelines.speech.asr.transcription import transcribe
from talkface.pipelines.speech.recording import Speech, open_speech
from talkface.pipelines.speech.subtitles.cues import make_cues


def test_each_language_is_captioned_in_its_own_language(shared):
    with open_speech(shared / "hard/two-languages.ogg") as speech:
        cues = make_cues(transcribe(speech), speech.seconds)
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
