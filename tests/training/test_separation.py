"""The bundled separator, run as its model card describes."""

from pathlib import Path

import numpy as np
import soundfile
from scipy.signal import resample_poly

from training.separation.inference import apply_mask, open_model, predict_mask, stft

MODEL = Path(__file__).parents[2] / "model_ckpts/separation/separator.onnx"
RATE = 44_100


def plucked_notes(semitones):
    """Returns half a second of a decaying tone for each note."""
    seconds = np.arange(RATE // 2) / RATE
    hertz = 220 * 2 ** (np.array(semitones)[:, None] / 12)
    partials = [np.sin(2 * np.pi * n * hertz * seconds) * np.exp(-3 * n * seconds) / n for n in range(1, 9)]
    return np.sum(partials, axis=0).ravel()


def decibels(audio, reference):
    return 10 * np.log10(np.sum(audio**2) / np.sum(reference**2))


def test_speech_is_removed_from_stereo_music_and_the_rest_is_untouched(examples):
    music = np.stack([plucked_notes([0, 7, 12, 7] * 5), plucked_notes([4, 16, 11, 19] * 5)])
    speech, rate = soundfile.read(examples / "speech.wav")
    speaking = np.s_[:, 13 * RATE // 2 : 19 * RATE // 2]  # This crosses the join of two chunks, at 8 s.
    voice = np.zeros_like(music)
    voice[speaking] = resample_poly(speech, RATE, rate)[: 3 * RATE]
    music *= 10 ** ((decibels(voice[speaking], music[speaking]) - 12) / 20)
    mixture = (voice + music).astype(np.float32)

    mask = predict_mask(open_model(MODEL), stft(mixture, RATE))

    assert decibels(apply_mask(voice, RATE, mask), voice) < -25
    assert decibels(apply_mask(music, RATE, mask)[speaking], music[speaking]) > -3
    before_speech = np.s_[:, RATE : 5 * RATE]  # In the first frames, the detector has no past and is unsure.
    assert np.array_equal(apply_mask(mixture, RATE, mask)[before_speech], mixture[before_speech])
