import numpy as np
import pytest
import torch

from talkface.pipelines.motion.lips.prediction import HOP
from talkface.pipelines.motion.lips.streaming import SPAN
from training.clips.dataset import by_speaker, list_clips, read_sound
from training.lip_modes import fit
from training.lips import distillation, train_offline, train_teacher
from training.lips.data import forced_alignment, labels
from training.lips.data.audio import at_unit_level, write_opus
from training.lips.data.dataset import Disguiser, Tape, choose
from training.lips.data.ground_truth import GAP, Truth, step_times, unseen_people, write_truths
from training.lips.data.training_data import Lessons
from training.lips.data.voice_augmentation import other_voices
from training.lips.metrics import correlation
from training.lips.networks import outputs, whisper_init
from training.lips.networks.features import Features, wav2vec2, windows
from training.lips.networks.spectrum import BANDS
from training.lips.networks.whisper import WhisperStart, download
from training.lips.train_streaming import whisper_labels


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture(scope="module")
def voice(examples):
    samples = at_unit_level(read_sound(examples / "speech.wav"))
    return samples[: len(samples) // HOP * HOP]


@pytest.fixture(scope="module")
def whisper():
    return WhisperStart.of(download(whisper_init.MODEL, whisper_init.LAYERS))


@pytest.fixture(scope="module")
def lessons(shared, voice, tmp_path_factory):
    """Four studio clips of each of two people, and the example speech."""
    work, groups = tmp_path_factory.mktemp("work"), by_speaker(list_clips(shared / "lite", "train"))
    truths = []
    for clip, controls in fit.measure_controls(groups["s1"][:4] + groups["s4"][:4]).items():
        samples = at_unit_level(clip.sound()[: 148 * HOP])
        truths.append(Truth(clip.name, clip.person, clip.speaker == "s1", clip.split, samples, controls, []))
    write_truths(work, truths)
    write_opus(work / "speech/example.opus", voice, 12)
    return Lessons(work)


def test_our_encoder_is_whisper(whisper, voice):
    from transformers import WhisperFeatureExtractor, WhisperModel

    hiss = np.random.default_rng(0).normal(0, 0.02, 30 * 16000)  # above both floors
    samples = (np.resize(voice, len(hiss)) + hiss).astype(np.float32)
    # Our first frame is centred 40 samples before the sound, and theirs on its start.
    mels = WhisperFeatureExtractor()(
        0.1 * np.roll(samples, 40), sampling_rate=16000, return_tensors="pt"
    ).input_features
    original = WhisperModel.from_pretrained(whisper_init.MODEL, encoder_layers=4, decoder_layers=0).encoder
    with torch.no_grad():
        expected = torch.layer_norm(original(mels, output_hidden_states=True).hidden_states[3], (512,))
    assert (whisper(torch.tensor(samples)[None])[2] - expected).norm() < 0.1 * expected.norm()


def test_labels_stay_with_their_sound_in_any_disguise():
    marks, clicks = torch.zeros(2000, 1), np.zeros((2000, HOP), np.float32)
    marks[::20], clicks[::20, :40] = 1, np.random.default_rng(0).normal(0, 30, (100, 40))
    tape = Tape.of([clicks.ravel()])
    frames, labels = Disguiser(Tape.of([0 * clicks.ravel()])).draw_frames(tape, marks, 12, 0)
    energy = (frames[:, ::2] * torch.hann_window(SPAN)).square().mean(2)
    early, on_time, late = ((energy.roll(by, 1) * labels[..., 0]).nansum() for by in (-1, 0, 1))
    assert on_time > 2 * max(early, late)


def test_another_voice_moves_a_formant_and_leaves_the_harmonics():
    bands = torch.arange(BANDS)
    formant, harmonics = (-((bands - 30) / 5).square()).exp(), (bands * torch.pi / 2).cos()
    voices = other_voices(50)
    peaks = (formant @ voices).argmax(1)
    assert 24 < peaks.min() < 29 and 31 < peaks.max() < 36
    assert torch.cosine_similarity(harmonics @ voices, harmonics[None]).min() > 0.97


def test_each_person_is_unseen_by_one_fold(shared):
    clips = list_clips(shared / "lite", "train") + list_clips(shared / "lite", "test")
    truths = [Truth(c.name, c.person, c.studio, c.split, np.zeros(1), np.zeros(1), []) for c in clips]
    shipped, *folds = unseen_people(truths, 4).values()
    assert shipped == {clip.person for clip in clips if clip.split == "test"}
    assert sorted(person for fold in folds for person in fold) == sorted({clip.person for clip in clips})
    assert len({clip.person for clip in clips if clip.speaker in ("RD_Radio2", "RD_Radio8")}) == 1


def test_an_unseen_person_is_never_cropped(lessons):
    chosen = choose(lessons.mix(lessons.allowed({"s1"}), 0.5).chances, 1000)
    assert chosen.unique().tolist() == [lessons.people.index("s4"), len(lessons.people)]


def test_a_late_picture_is_found(lessons, whisper):
    truth = lessons.truths[0]
    late = Truth("late", "s1", False, "train", truth.samples, np.roll(truth.controls, 3, 0), [])
    assert labels.align([*lessons.truths[:4], late], whisper)[-1].lag == pytest.approx(0.12, abs=0.02)


def test_the_teacher_learns_from_a_few_clips(lessons, monkeypatch):
    monkeypatch.setattr(train_teacher, "TAKES", 8)
    monkeypatch.setattr(train_teacher, "MEMBERS", [(0, 1)])
    features, truth = (
        Features({wav2vec2(forced_alignment.MODEL, 4): (3, 4)}, lessons.typical()),
        lessons.truths[0],
    )
    member = train_teacher.train_member(
        train_teacher.make_takes(lessons, features), (0, 1), lessons.allowed(set()), 60
    )
    heard = features(torch.tensor(truth.samples)[None], torch.zeros(1, 148))
    gap = train_teacher.Teacher([member])(heard)[0, :, GAP].detach().numpy()
    assert correlation(gap, truth.at(step_times(truth))[:, GAP]) > 0.5


def test_the_reader_learns_from_a_few_clips(lessons, monkeypatch):
    monkeypatch.setattr(train_offline, "TAKES", 8)
    monkeypatch.setattr(train_offline, "CLIPS_SHARE", 1)
    monkeypatch.setattr(train_offline, "UPDATES", 60)
    network, truth = train_offline.untrained(lessons), lessons.truths[0]
    untaught = torch.zeros(len(lessons.amplitude), outputs.LIPS.stop)
    head = train_offline.train_head(train_offline.make_takes(network, lessons), lessons, untaught, set())
    gap = head(train_offline.features_of(network, truth.samples)[None])[0, :, GAP].detach().numpy()
    assert correlation(gap, truth.at(step_times(truth))[:, GAP]) > 0.5


def test_the_listener_learns_from_a_few_clips(lessons, whisper, monkeypatch):
    monkeypatch.setattr(distillation, "BATCH", 2)
    targets, truth = whisper_labels(lessons, whisper), lessons.truths[0]
    targets[: len(lessons.real), outputs.LIPS] = lessons.real
    learner = distillation.Student(whisper_init.start_from(whisper, next(windows(lessons.tape.samples))[0]))
    distillation.teach(
        learner, lessons.mix(lessons.allowed(set()), 1), targets, lessons.disguiser, 30, 2e-4, 2
    )
    gap = distillation.listen(learner.network, truth.samples, prompt=False, raw=True)[:, GAP].numpy()
    assert correlation(gap, truth.at(step_times(truth))[:, GAP]) > 0.5
