import json

import numpy as np
import pytest
import torch

from talkface.pipelines.motion.lips.prediction import HOP_SAMPLES
from talkface.pipelines.motion.lips.streaming import FFT_WINDOW_SAMPLES
from training.clips.dataset import group_by_speaker, list_clips, read_sound
from training.lip_modes import fit
from training.lips import distillation, train_offline, train_teacher
from training.lips.data import forced_alignment, labels, viseme_alignment
from training.lips.data.audio import normalize_level, write_opus
from training.lips.data.dataset import AudioDataset, Augmenter, sample_indices
from training.lips.data.ground_truth import (
    GAP,
    LabelledClip,
    held_out_by_model,
    step_times,
    write_labelled_clips,
)
from training.lips.data.training_data import TrainingData
from training.lips.data.visemes import VISEMES, Transcript, transcribe
from training.lips.data.voice_augmentation import random_voice_transforms
from training.lips.metrics import correlation
from training.lips.networks import large_models, outputs, whisper_init
from training.lips.networks.features import FeatureExtractor, wav2vec2, windows
from training.lips.networks.spectrum import BANDS
from training.lips.networks.whisper import WhisperEncoder, download
from training.lips.train_streaming import audio_labels


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture(scope="module")
def voice(examples):
    samples = normalize_level(read_sound(examples / "speech.wav"))
    return samples[: len(samples) // HOP_SAMPLES * HOP_SAMPLES]


@pytest.fixture(scope="module")
def whisper():
    return WhisperEncoder.from_state(download(whisper_init.MODEL, whisper_init.LAYERS))


@pytest.fixture(scope="module")
def data(shared, voice, tmp_path_factory):
    """Returns training data made of four studio clips of each of two people, and the example speech."""
    work, groups = tmp_path_factory.mktemp("work"), group_by_speaker(list_clips(shared / "lite", "train"))
    labelled = []
    for clip, controls in fit.measure_controls(groups["s1"][:4] + groups["s4"][:4]).items():
        samples = normalize_level(clip.sound()[: 148 * HOP_SAMPLES])
        studio = clip.speaker == "s1"
        labelled.append(LabelledClip(clip.name, clip.person, studio, clip.split, samples, controls, []))
    write_labelled_clips(work, labelled)
    write_opus(work / "speech/example.opus", voice, 12)
    (work / "speech/example.json").write_text(json.dumps([]), encoding="utf-8")
    return TrainingData(work)


def test_our_encoder_is_whisper(whisper, voice):
    from transformers import WhisperFeatureExtractor, WhisperModel

    hiss = np.random.default_rng(0).normal(0, 0.02, 30 * 16000)  # This is above both spectra's floors.
    samples = (np.resize(voice, len(hiss)) + hiss).astype(np.float32)
    # Our first frame is centred 40 samples before the sound, and theirs on its start.
    mels = WhisperFeatureExtractor()(
        0.1 * np.roll(samples, 40), sampling_rate=16000, return_tensors="pt"
    ).input_features
    original = WhisperModel.from_pretrained(whisper_init.MODEL, encoder_layers=4, decoder_layers=0).encoder
    with torch.no_grad():
        expected = torch.layer_norm(original(mels, output_hidden_states=True).hidden_states[3], (512,))
    assert (whisper(torch.tensor(samples)[None])[2] - expected).norm() < 0.1 * expected.norm()


def test_labels_stay_aligned_with_augmented_audio():
    marks, clicks = torch.zeros(2000, 1), np.zeros((2000, HOP_SAMPLES), np.float32)
    marks[::20], clicks[::20, :40] = 1, np.random.default_rng(0).normal(0, 30, (100, 40))
    dataset = AudioDataset.from_recordings([clicks.ravel()])
    silence = AudioDataset.from_recordings([0 * clicks.ravel()])
    frames, labels = Augmenter(silence).draw_frames(dataset, marks, 12, 0)
    energy = (frames[:, ::2] * torch.hann_window(FFT_WINDOW_SAMPLES)).square().mean(2)
    early, on_time, late = ((energy.roll(by, 1) * labels[..., 0]).nansum() for by in (-1, 0, 1))
    assert on_time > 2 * max(early, late)


def test_voice_augmentation_moves_a_formant_and_leaves_the_harmonics():
    bands = torch.arange(BANDS)
    formant, harmonics = (-((bands - 30) / 5).square()).exp(), (bands * torch.pi / 2).cos()
    voices = random_voice_transforms(50)
    peaks = (formant @ voices).argmax(1)
    assert 24 < peaks.min() < 29 and 31 < peaks.max() < 36
    assert torch.cosine_similarity(harmonics @ voices, harmonics[None]).min() > 0.97


def test_each_person_is_held_out_of_one_fold(shared):
    clips = list_clips(shared / "lite", "train") + list_clips(shared / "lite", "test")
    labelled = [
        LabelledClip(c.name, c.person, c.studio, c.split, np.zeros(1), np.zeros(1), []) for c in clips
    ]
    final, *folds = held_out_by_model(labelled, 4).values()
    assert final == {clip.person for clip in clips if clip.split == "test"}
    assert sorted(person for fold in folds for person in fold) == sorted({clip.person for clip in clips})
    assert len({clip.person for clip in clips if clip.speaker in ("RD_Radio2", "RD_Radio8")}) == 1


def test_a_held_out_person_is_never_sampled(data):
    indices = sample_indices(data.sampling_dataset(data.allowed_people({"s1"}), 0.5).sampling_weights, 1000)
    assert indices.unique().tolist() == [data.people.index("s4"), len(data.people)]


def test_the_lag_of_a_late_picture_is_found(data, whisper):
    clip = data.clips[0]
    late = LabelledClip("late", "s1", False, "train", clip.samples, np.roll(clip.controls, 3, 0), [])
    assert labels.align([*data.clips[:4], late], whisper)[-1].lag == pytest.approx(0.12, abs=0.02)


def test_words_of_any_language_share_their_visemes():
    words = map(transcribe, ["move", "chou", "Mühe"], ["en-us", "fr", "de"])
    names = [" ".join(VISEMES[index] for index in word) for word in words]
    assert names == ["pause p oo f pause", "pause sh oo pause", "pause p oo schwa pause"]


def test_visemes_are_aligned_from_their_order_alone():
    random, truth, transcripts = np.random.default_rng(0), [], []
    for _ in range(40):
        visemes = [0, *(1 + random.permutation(6)).tolist(), 0]
        steps = np.repeat(visemes, random.integers(3, 12, len(visemes)))
        transcripts.append(Transcript(len(truth), len(steps), visemes))
        truth += steps.tolist()
    truth = torch.tensor(truth)
    features = torch.randn(7, 32)[truth] + torch.randn(len(truth), 32)
    aligned = viseme_alignment.align(transcripts, features, audible=truth > 0)
    assert (aligned.argmax(1) == truth).float().mean() > 0.95


def test_the_teacher_learns_from_a_few_clips(data, monkeypatch):
    monkeypatch.setattr(train_teacher, "UPDATES", 60)
    monkeypatch.setattr(train_teacher, "MEMBERS", [(0, 1)])
    features = FeatureExtractor({wav2vec2(forced_alignment.MODEL, 4): (3, 4)}, data.calibration_audio())
    clip, everyone = data.clips[0], data.allowed_people(set())
    examples = large_models.augmented_examples(data, features, data.sampling_dataset(everyone, 1), 8)
    visemes = torch.zeros(len(data.ground_truth), len(VISEMES))
    targets = examples.labels(torch.column_stack([data.ground_truth, visemes]))
    teacher = train_teacher.Teacher.train(examples, targets, everyone)
    extracted = features(torch.tensor(clip.samples)[None], torch.zeros(1, 148))[0]
    gap = teacher(extracted, visemes[:148])[:, GAP].numpy()
    assert correlation(gap, clip.at(step_times(clip))[:, GAP]) > 0.5


def test_the_offline_model_learns_from_a_few_clips(data, monkeypatch):
    monkeypatch.setattr(train_offline, "EXAMPLE_COUNT", 8)
    monkeypatch.setattr(train_offline, "CLIPS_SHARE", 1)
    monkeypatch.setattr(train_offline, "UPDATES", 60)
    network, clip = train_offline.untrained_network(data), data.clips[0]
    targets = torch.zeros(len(data.amplitude), outputs.GESTURES.stop)
    targets[: len(data.ground_truth), outputs.LIPS] = data.ground_truth
    head = train_offline.train_head(train_offline.make_examples(network, data), data, targets, set())
    gap = head(train_offline.recording_features(network, clip.samples)[None])[0, :, GAP].detach().numpy()
    assert correlation(gap, clip.at(step_times(clip))[:, GAP]) > 0.5


def test_the_streaming_model_learns_from_a_few_clips(data, whisper, monkeypatch):
    monkeypatch.setattr(distillation, "BATCH_SIZE", 2)
    visemes = torch.zeros(len(data.amplitude), len(VISEMES))
    targets, clip = audio_labels(data, whisper, visemes), data.clips[0]
    targets[: len(data.ground_truth), outputs.LIPS] = data.ground_truth
    student = distillation.Student(
        whisper_init.initialize_from_whisper(whisper, next(windows(data.dataset.samples))[0])
    )
    dataset = data.sampling_dataset(data.allowed_people(set()), 1)
    schedule = distillation.Schedule(updates=30, learning_rate=5e-4, feature_weight=2)
    distillation.train_student(student, dataset, targets, data.augmenter, schedule)
    gap = distillation.predict_recording(student.network, clip.samples, low_latency=False, raw=True)[
        :, GAP
    ].numpy()
    assert correlation(gap, clip.at(step_times(clip))[:, GAP]) > 0.5
