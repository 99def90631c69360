import subprocess
import sys
from functools import partial, reduce

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from talkface.pipelines import say
from talkface.pipelines.media.audio.decode import SAMPLE_RATE
from talkface.pipelines.motion.lips.offline import (
    FADE_STEPS,
    MARGIN_STEPS,
    STRIDE_STEPS,
    WINDOW_STEPS,
    OfflineLipModel,
)
from talkface.pipelines.motion.lips.prediction import (
    HOP_SAMPLES,
    STEPS_PER_SECOND,
    LipPrediction,
    decode_outputs,
)
from talkface.pipelines.motion.lips.streaming import StreamingLipModel
from training.clips.dataset import read_sound
from training.lips.data import audio

MODES = {
    "offline": OfflineLipModel,
    "lookahead": partial(StreamingLipModel, low_latency=False),
    "low_latency": StreamingLipModel,
}
in_every_mode = pytest.mark.parametrize("mode", MODES)


def predict(mode, *chunks):
    model = MODES[mode]()
    return reduce(LipPrediction.then, [*map(model.push, chunks), model.flush()])


def assert_same(prediction, other, atol=1e-3):
    prediction.map(lambda a, b: np.testing.assert_allclose(a, b, atol=atol), other)


def assert_same_after_rounding(prediction, other, mode, atol=1e-3):
    """The streaming model rounds its activations to 8 bits, so the least change flips a few of them."""
    assert_same(prediction, other, atol if mode == "offline" else 0.12)
    for values, others in zip(prediction.arrays().values(), other.arrays().values()):
        assert np.abs(values - others).sum() <= 0.01 * values.size + 0.05


def assert_at_rest(prediction):
    assert len(prediction)
    assert_same(prediction, LipPrediction.at_rest(len(prediction)), atol=0)


def torch_network(name):
    from training.lips import export

    return export.build(model := export.MODELS[name], export.read_weights(model))


@pytest.fixture(scope="module")
def voice(examples):
    samples = read_sound(examples / "speech.wav")
    return samples[: len(samples) // HOP_SAMPLES * HOP_SAMPLES]


@settings(max_examples=20)
@given(
    st.sampled_from(list(MODES)),
    st.integers(0, 6 * SAMPLE_RATE),
    st.lists(st.integers(0, 700) | st.integers(0, SAMPLE_RATE), max_size=12),
)
def test_chunks_make_no_difference(voice, mode, length, sizes):
    voice = np.resize(voice, length)
    prediction = predict(mode, *np.split(voice, np.cumsum(sizes, dtype=int)))
    assert len(prediction) == -(-length // HOP_SAMPLES)
    assert_same_after_rounding(prediction, predict(mode, voice), mode)


def test_a_live_step_is_out_80_ms_after_its_moment(voice):
    model, wait = StreamingLipModel(), SAMPLE_RATE * 80 // 1000
    assert not len(model.push(voice[: wait - 1]))
    assert [
        len(model.push(voice[at : at + HOP_SAMPLES])) for at in range(wait - 1, SAMPLE_RATE, HOP_SAMPLES)
    ] == [1] * 47


@in_every_mode
def test_a_model_starts_afresh_after_a_flush(voice, mode):
    model = MODES[mode]()
    first, second = (model.push(voice[: SAMPLE_RATE + 7]).then(model.flush()) for _ in range(2))
    assert_same(first, second, atol=0)


@in_every_mode
def test_a_long_recording_does_not_drift_and_rests_in_its_pauses(voice, mode):
    once, block = predict(mode, voice), np.pad(voice, (0, 2 * STRIDE_STEPS * HOP_SAMPLES - len(voice)))
    prediction, steps = predict(mode, *[block] * 5), len(block) // HOP_SAMPLES
    before, last = prediction[2 * steps : 3 * steps], prediction[3 * steps : 4 * steps]
    assert once.lips.gap_cm.std() > 0.3
    assert 0.6 < once.emphasis.max() < 1.6
    assert np.abs(last.lips.gap_cm[: len(once)] - once.lips.gap_cm).mean() < 0.06
    assert_same(before, last)
    assert_at_rest(before[len(once) + STEPS_PER_SECOND : -STEPS_PER_SECOND])


@in_every_mode
@pytest.mark.parametrize("gain", [0.003, 8])
def test_quiet_and_loud_speech_move_the_lips_alike(voice, mode, gain):
    assert_same_after_rounding(predict(mode, voice * gain), predict(mode, voice), mode, atol=0.01)


def test_a_constant_offset_is_ignored(voice):
    # It starts and ends with a click, so only the middle is compared.
    shifted, prediction = (predict("offline", np.tile(voice, 3) + offset)[-500:-250] for offset in (0.2, 0))
    assert_same(shifted, prediction, atol=0.01)


@in_every_mode
@pytest.mark.parametrize("make", [audio.noise, lambda count, _: np.zeros(count)])
def test_lips_rest_without_a_voice(make, mode):
    for seed in range(123, 127):
        assert_at_rest(predict(mode, 0.01 * make(2 * SAMPLE_RATE, np.random.default_rng(seed))))


@pytest.mark.parametrize(("mode", "max_share"), [("offline", 0), ("lookahead", 0.005), ("low_latency", 0.02)])
def test_music_hardly_opens_the_lips(mode, max_share):
    # The first 80 ms of a note can pass for a syllable, and that is all that the low-latency mode hears.
    pieces = (0.01 * audio.music(2 * SAMPLE_RATE, np.random.default_rng(seed)) for seed in range(30))
    assert np.mean([predict(mode, piece).lips.gap_cm > 0 for piece in pieces]) <= max_share


@in_every_mode
@pytest.mark.parametrize("make", [audio.noise, audio.music])
def test_lips_follow_the_voice_over_a_background(voice, make, mode):
    background, gap = (
        make(len(voice) + 3 * SAMPLE_RATE, np.random.default_rng(321)),
        predict(mode, voice).lips.gap_cm,
    )
    mixed = predict(
        mode, np.pad(voice, (0, 3 * SAMPLE_RATE)) + background / background.std() * voice.std() * 0.25
    )
    assert np.corrcoef(mixed.lips.gap_cm[: len(gap)], gap)[0, 1] > 0.85
    assert_at_rest(mixed[-STEPS_PER_SECOND:])


def test_the_models_need_no_torch():
    code = (
        "import sys, numpy;"
        "from talkface.pipelines.motion.generator import OfflineLipModel, StreamingLipModel;"
        "assert all(len(model().push(numpy.ones(99999))) for model in (OfflineLipModel, StreamingLipModel));"
        "assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("steps", [STRIDE_STEPS + more for more in (-9, -8, -7, 0, 15, 16, 17)])
def test_a_recording_that_ends_near_a_window_is_predicted_whole(voice, steps):
    assert len(predict("offline", voice[: steps * HOP_SAMPLES])) == steps


def test_where_the_windows_fall_hardly_matters(voice):
    sound = np.tile(voice, 2)
    gap, later = (
        predict("offline", np.pad(sound, (steps * HOP_SAMPLES, 0))).lips.gap_cm[steps:] for steps in (20, 131)
    )
    assert np.corrcoef(gap, later)[0, 1] > 0.97
    assert np.abs(np.diff(gap - later)).max() < 0.5 * np.abs(np.diff(gap)).max()


@pytest.mark.parametrize("mode", ["lookahead", "low_latency"])
def test_the_bundled_streaming_model_matches_its_definition(voice, mode):
    from training.lips.distillation import predict_recording

    outputs = predict_recording(torch_network("streaming"), voice, mode == "low_latency").numpy()
    assert_same_after_rounding(predict(mode, voice), decode_outputs(outputs), mode)


def test_the_bundled_offline_model_matches_its_definition(voice):
    import torch

    window = np.pad(voice, (MARGIN_STEPS * HOP_SAMPLES, 0))[: WINDOW_STEPS * HOP_SAMPLES]
    outputs = torch_network("offline")(torch.tensor(window)).numpy()[MARGIN_STEPS:]
    assert_same(
        predict("offline", voice)[: STRIDE_STEPS - FADE_STEPS],
        decode_outputs(outputs[: STRIDE_STEPS - FADE_STEPS]),
    )


@pytest.fixture(scope="module")
def phrases(tmp_path_factory):
    folder = tmp_path_factory.mktemp("phrases")
    texts = {
        "rounded": "Who chose two shoes?",
        "tucked": "Half a fee, if I ever have it.",
        "neither": "He sat at it.",
    }
    return {name: read_sound(say(text, folder / f"{name}.wav").output) for name, text in texts.items()}


@in_every_mode
def test_lips_push_forward_and_meet_the_teeth_only_on_their_sounds(mode, phrases):
    lips = {name: predict(mode, samples).lips for name, samples in phrases.items()}
    assert lips["rounded"].protrusion.max() > 0.8 and lips["rounded"].tuck.max() < 0.3
    assert np.median(lips["rounded"].gap_cm[lips["rounded"].protrusion > 0.8]) > 0.2
    assert lips["tucked"].tuck.max() > 0.8
    assert lips["neither"].protrusion.max() < 0.3 and lips["neither"].tuck.max() < 0.3
