from types import SimpleNamespace

import numpy as np
import pytest
import torch
from transformers import Wav2Vec2Model

from benchmarks.vexpress_cases import relative_error
from talkface.pipelines.engines.vexpress import audio
from talkface.pipelines.engines.vexpress.models.wav2vec2 import Wav2Vec2
from talkface.pipelines.runtime.models import locate
from talkface.pipelines.speech.recording import open_speech


@pytest.fixture
def speech(examples):
    """Speech, and then a quiet stretch, which would normalise very differently on its own."""
    with open_speech(examples / "speech.wav") as spoken:
        wave = spoken.read(0, 48_000)
    wave = np.concatenate([wave, wave[:31_777] / 30])
    return SimpleNamespace(samples=len(wave), read=lambda start, stop: wave[start:stop])


@pytest.fixture
def short_chunks(monkeypatch):
    for name, rows in {
        "MAX_UNCHUNKED_ROWS": 100,
        "CHUNK_ROWS": 80,
        "FADE_ROWS": 20,
        "CONTEXT_ROWS": 40,
    }.items():
        monkeypatch.setattr(audio, name, rows)


@pytest.fixture(scope="module")
def theirs():
    return Wav2Vec2Model.from_pretrained(locate("wav2vec2-base-960h")).requires_grad_(False)


def standardised(speech):
    wave = torch.from_numpy(speech.read(0, speech.samples))
    return ((wave - wave.mean()) / (wave.var(correction=0) + 1e-7).sqrt())[None]


def all_rows(model, speech):
    features = audio.AudioFeatures(model, speech)
    return features[torch.arange(features.rows)]


def test_the_published_file_and_a_saved_copy_give_what_transformers_does(networks, theirs, speech, tmp_path):
    theirs.save_pretrained(tmp_path)
    expected = theirs(standardised(speech)).last_hidden_state[0]
    for ours in networks.wav2vec2, Wav2Vec2(tmp_path, "cpu"):
        assert relative_error(all_rows(ours, speech), expected) < 1e-4


def test_chunks_fit_together_exactly_before_attention(networks, theirs, speech, short_chunks, monkeypatch):
    monkeypatch.setattr(networks.wav2vec2, "encode", lambda x: x)
    expected, _ = theirs.feature_projection(theirs.feature_extractor(standardised(speech))[0].T)
    assert relative_error(all_rows(networks.wav2vec2, speech), expected) < 1e-4


def test_seams_are_no_rougher_than_the_rest(networks, theirs, speech, short_chunks):
    drift = all_rows(networks.wav2vec2, speech) - theirs(standardised(speech)).last_hidden_state[0]
    jumps = drift.diff(dim=0).norm(dim=1)
    assert jumps[[79, 159]].max() < jumps.quantile(0.9)


def test_a_few_samples_or_none_are_enough(networks):
    for speech in (
        None,
        SimpleNamespace(samples=10, read=lambda start, stop: np.ones(stop - start, np.float32)),
    ):
        rows = audio.frame_windows(audio.AudioFeatures(networks.wav2vec2, speech), range(1), 1, padding=2)
        assert rows.isfinite().all()
        assert rows.any(dim=2)[0].tolist() == [False] * 4 + [True] * 2 + [False] * 4
