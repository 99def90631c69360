"""`Live`, and the generator under it."""

import numpy as np
import PIL.Image
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import resample_poly

from talkface.pipelines import Live
from talkface.pipelines.animation import plan
from talkface.pipelines.engines.lite.mouth.lower_face import LowerFace
from talkface.pipelines.errors import (
    InputError,
    LimitError,
    MouthCoveredError,
    OptionError,
    TalkfaceError,
    UnreadableFileError,
)
from talkface.pipelines.faces import landmarks
from talkface.pipelines.faces.models.builtin import find_faces
from talkface.pipelines.live import prepare
from talkface.pipelines.media.video.yuv import to_rgb
from talkface.pipelines.motion.lips.streaming import StreamingLipModel
from talkface.pipelines.motion.live_generator import LiveMotionGenerator
from talkface.pipelines.motion.motion import Motion
from talkface.pipelines.options.speech import VoiceOptions
from talkface.pipelines.render.plan import render
from talkface.pipelines.speech.stream import MAX_WAITING_SECONDS
from talkface.pipelines.voices import LiveVoice
from tests.conftest import ROOT
from tests.footage import pixels, write_footage
from training.clips.dataset import read_sound

FRAME = 640  # samples, at 25 fps and 16 kHz


@pytest.fixture(scope="module")
def voice(examples):
    return (read_sound(examples / "speech.wav")[: 75 * FRAME] * 2**15).astype(np.int16)


@pytest.fixture(scope="module")
def avatar(examples):
    return prepare(examples / "grace_hopper.jpg", max_size=320)


def next_frame(generator):
    sound, motion_and_forecast = generator.next_frame()
    return sound, motion_and_forecast[:1]


def play(generator, frames):
    sounds, motions = zip(*(next_frame(generator) for _ in range(frames)))
    return sounds, Motion.join(motions)


def spoken(frames):
    return np.concatenate([frame.audio for frame in frames if frame.speaking])


def until_wide_open(generator):
    while next_frame(generator)[1].lips.gap_cm[0] < 0.6:
        assert generator.speech.seconds


@settings(max_examples=12)
@given(
    st.sampled_from([8000, 16000, 22050, 24000, 44100, 48000]),
    st.sampled_from([10, 25, 29.97, 60]),
    st.lists(st.tuples(st.integers(1, 3000), st.integers(0, 3)), min_size=1, max_size=8),
)
def test_sound_comes_out_whole_at_any_rate_and_pace(rate, fps, steps):
    generator, frames = LiveMotionGenerator(fps, rate, 0, 1), []
    chunks = [np.random.default_rng(size).integers(1, 9999, size, np.int16) for size, _ in steps]
    for chunk, (_, reads) in zip(chunks, steps):
        generator.speech.push(chunk)
        frames += [next_frame(generator)[0] for _ in range(reads)]
    generator.speech.end_turn()
    frames += play(generator, int((generator.speech.seconds + 0.15) * fps) + 2)[0]
    assert np.array_equal(np.trim_zeros(spoken(frames), "b"), np.concatenate(chunks))
    assert not any(frame.audio.any() for frame in frames if not frame.speaking)
    assert sum(frame.ends_turn for frame in frames) == 1
    assert sum(len(frame.audio) for frame in frames) == round(len(frames) * rate / fps)


def gap_heard(voice, prompt):
    listener = StreamingLipModel(prompt)
    return listener.push(voice / np.float32(2**15)).then(listener.flush()).lips.gap_cm[::2]


@pytest.mark.parametrize("rate", [16000, 44100])
@pytest.mark.parametrize("early", [False, True])
def test_lips_follow_the_sound_by_one_frame_and_early_sound_is_heard_further_ahead(voice, rate, early):
    generator, frames = LiveMotionGenerator(25, rate, 0, 1), []
    play(generator, 10)
    for chunk in np.split(resample_poly(voice / 2, rate, 16000).astype(np.int16), 1 if early else 75):
        generator.speech.push(chunk)
        frames.append(next_frame(generator))
    generator.speech.end_turn()
    frames += [next_frame(generator) for _ in range(76 - len(frames))]
    assert [sound.speaking for sound, _ in frames] == [False] + [True] * 75
    gap = Motion.join([motion for _, motion in frames]).lips.gap_cm
    error, other_error = (np.abs(gap[4:] - gap_heard(voice, way)[3:]).mean() for way in (not early, early))
    assert error < min(0.06, other_error)


def test_sound_that_gets_ahead_late_in_a_turn_keeps_its_lips_in_step(voice):
    generator, sound = LiveMotionGenerator(25, 16000, 0, 1), np.tile(voice, 3)
    play(generator, 50)
    frames = []
    for chunk in np.split(sound, np.arange(1, 140) * FRAME):
        generator.speech.push(chunk)
        frames.append(next_frame(generator)[1])
    gap = Motion.join([*frames, play(generator, 40)[1]]).lips.gap_cm[1:]
    assert np.abs(gap[:139] - gap_heard(sound, True)[:139]).mean() < 0.06
    assert np.abs(gap[145:] - gap_heard(sound, False)[145:179]).mean() < 0.04


def test_sound_that_is_a_little_late_leaves_no_gap_and_no_lag(voice):
    def last_lips(frames_pushed):
        generator, frames = LiveMotionGenerator(25, 16000, 0, 1), []
        play(generator, 1)
        for chunk in np.split(voice[: 30 * FRAME], np.cumsum(frames_pushed) * FRAME):
            generator.speech.push(chunk)
            frames.append(next_frame(generator))
        assert all(sound.speaking for sound, _ in frames[1:])
        return frames[-1][1].lips.gap_cm

    assert last_lips([1, 1, 0, 2] + [1] * 25) == pytest.approx(last_lips([1] * 29), abs=1e-3)


def test_late_sound_is_waited_for_with_the_mouth_at_rest(voice):
    generator = LiveMotionGenerator(25, 16000, 0, 1)
    generator.speech.push(voice[: 20 * FRAME + 7])
    sounds, motion = play(generator, 30)
    assert motion.lips.gap_cm.max() > 0.5
    assert not motion.lips.gap_cm[24:].any()
    generator.speech.push(voice[20 * FRAME + 7 :])
    assert np.array_equal(spoken(sounds + play(generator, 60)[0]), voice)


def test_an_interruption_stops_the_sound_and_shuts_the_mouth(voice):
    generator = LiveMotionGenerator(25, 16000, 0, 1)
    generator.speech.push(voice)
    until_wide_open(generator)
    generator.interrupt()
    sounds, motion = play(generator, 10)
    assert not any(sound.speaking or sound.audio.any() for sound in sounds)
    assert motion.lips.gap_cm[0] > 0
    assert not motion.lips.gap_cm[2:].any()


def test_the_person_listens_and_nothing_jumps_around_speech(voice):
    generator = LiveMotionGenerator(25, 16000, 0, 1)
    _, listening = play(generator, 250)
    assert listening.eyes.blink.max() > 0.8
    assert np.ptp(listening.shoulders_cm) > 0.05
    assert not listening.lips.gap_cm.any()
    generator.speech.push(voice)
    _, early = play(generator, 90)
    paced = []
    for chunk in np.split(voice, 75):
        generator.speech.push(chunk)
        paced.append(next_frame(generator)[1])
    shown = Motion.join([listening, early, *paced]).head
    for name in ("pitch_rad", "yaw_rad", "roll_rad"):
        assert np.abs(np.diff(getattr(shown, name), 2)).max() < 0.02
    for speaking in (early, Motion.join(paced)):
        speeds = [np.abs(np.diff(motion.head.pitch_rad)).mean() for motion in (speaking, listening)]
        assert speeds[0] > 1.5 * speeds[1]


def test_an_expression_starts_with_its_audio_and_is_dropped_with_it(voice):
    generator = LiveMotionGenerator(25, 16000, 0, 1, "serious")
    serious = next_frame(generator)[1].expression.weights
    generator.speech.push(voice[: 20 * FRAME])
    generator.speech.push(voice[20 * FRAME :], "happy")
    generator.speech.push(voice, "concerned")
    weights = play(generator, 50)[1].expression.weights
    assert serious.any() and 18 <= (weights != serious).any(1).argmax() <= 21
    generator.interrupt()
    assert (play(generator, 100)[1].expression.weights == weights[-1]).all()


def test_the_picture_speaks_and_sessions_share_a_presenter(avatar, voice):
    def session():
        with Live(avatar, seed=1) as live:
            live.push(voice)
            return [live.read(draw=index % 3 == 0).image for index in range(30)][::3]

    images = session()
    assert images[0].shape == (*avatar.size[::-1], 3)
    assert np.ptp([landmarks.measure(find_faces(image)[0].mesh)[landmarks.GAP] for image in images]) > 0.4
    assert np.array_equal(images, session())


def test_drawing_ahead_saves_calls_and_shows_no_wrong_forecast(avatar, voice, monkeypatch):
    calls, draw = [], LowerFace.draw
    monkeypatch.setattr(LowerFace, "draw", lambda *arguments: calls.append(1) or draw(*arguments))

    def session():
        calls.clear()
        with Live(avatar, seed=1, fps=30) as live:  # Its frames fall between the lips' steps.
            events = {2: lambda: live.push(voice), 21: live.interrupt, 26: lambda: live.express("happy")}
            images = []
            for index in range(29):
                events.get(index, lambda: None)()
                images.append(live.read().image.astype(int))
        return np.array(images), len(calls)

    ahead, calls_ahead = session()
    monkeypatch.setattr("talkface.pipelines.motion.live_generator.MAX_FORECAST_FRAMES", 1)
    singly, calls_singly = session()
    assert calls_ahead < 0.7 * calls_singly
    # A batch alters a few dozen of the mouth's samples. A neighbouring frame's mouth would alter thousands.
    assert (np.abs(ahead - singly) > 16).sum((1, 2, 3)).max() < 200


def test_a_session_has_the_picture_that_a_file_has(examples, tmp_path):
    PIL.Image.new("RGB", (60, 30), "red").save(logo := tmp_path / "logo.png")
    layout = {"background": examples / "slide.png", "logo": logo, "size": "320x180", "position": "top-left"}
    layout |= {"expression": "happy", "liveliness": 0, "seed": 1}
    with Live(examples / "astronaut.png", **layout) as live:
        image = live.read().image
    soundfile.write(silence := tmp_path / "silence.wav", np.zeros(3200), 16000)
    with render(plan(examples / "astronaut.png", silence, **layout)) as clip:
        assert np.abs(to_rgb(next(clip.frames)).astype(int) - image).mean() < 1


def test_footage_takes_a_window_but_no_cutout_or_expression(tmp_path):
    clip = write_footage(tmp_path / "clip.mp4")
    with pytest.raises(OptionError, match="cannot be cut out"):
        prepare(clip, background="red")
    with Live(clip, background="red", shape="circle", size="200x120") as live:
        image = live.read().image
        assert image.shape == (120, 200, 3) and tuple(image[0, 0]) == (255, 0, 0) != tuple(image[60, 100])
        live.express("neutral")
        for attempt in (lambda: live.express("happy"), lambda: live.push(np.ones(9, np.int16), "happy")):
            with pytest.raises(OptionError, match="its own expression"):
                attempt()


def test_a_tag_divides_a_text_at_its_word():
    pytest.importorskip("piper")
    voice, text = LiveVoice(VoiceOptions()), "Good morning. This is bad, [concerned] very bad."
    phrases = list(voice.say_phrases(text, 16000))
    assert [phrase.expression for phrase in phrases] == [None, None, "concerned"]
    assert all(8000 < len(phrase.samples) < 32000 for phrase in phrases)


def test_footage_plays_at_its_own_speed_and_then_back_and_forth(tmp_path, voice):
    clip = write_footage(tmp_path / "clip.mp4")
    heads = pixels(clip)[:, :80].astype(int)  # above the mouth
    with Live(clip, fps=24) as live:
        live.push(voice)
        images = [live.read().image for _ in range(70)]
    shown = [np.abs(heads - image[:80]).mean((1, 2, 3)).argmin() for image in images]
    assert shown[::2] == shown[1::2] == [*range(12), *range(10, -1, -1), *range(1, 12), 10]
    assert np.abs(images[11].astype(int) - images[55]).max() > 30  # the same frame, with other lips


def test_footage_that_has_gone_or_changed_and_a_closed_session_give_clear_errors(tmp_path, monkeypatch):
    clip = write_footage(tmp_path / "clip.mp4")
    monkeypatch.chdir(tmp_path)
    footage = prepare(clip.name)
    monkeypatch.chdir(ROOT)
    with Live(footage) as live:
        assert live.read().image.any()
    with pytest.raises(InputError, match="closed"):
        live.read()

    with Live(footage) as live:
        clip.unlink()
        for attempt in (live.read, live.read, lambda: Live(footage)):
            with pytest.raises(UnreadableFileError, match=r"clip\.mp4: no such file"):
                attempt()
        write_footage(clip, people=2)
        with pytest.raises(UnreadableFileError, match="has changed"):
            live.read()
    with pytest.raises(UnreadableFileError, match=r"missing\.mp4"):
        Live(tmp_path / "missing.mp4")


def test_a_failure_to_decode_footage_is_raised_by_every_later_read(tmp_path, monkeypatch):
    with Live(write_footage(tmp_path / "clip.mp4")) as live:
        monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "missing"))  # where its loop would be kept
        for _ in range(2):
            with pytest.raises(TalkfaceError, match="no such file"):
                live.read()


def test_refusals(avatar):
    with Live(avatar) as live:
        with pytest.raises(InputError, match="int16"):
            live.push(np.zeros(10, np.float32))
        live.push(np.ones(MAX_WAITING_SECONDS * 16000, np.int16))
        with pytest.raises(LimitError):
            live.push(np.ones(1, np.int16))
        assert live.waiting_seconds == MAX_WAITING_SECONDS
    with pytest.raises(MouthCoveredError):
        Live(ROOT / "tests/faces/portraits/mask.jpg")
    for options in ({"engine": "vexpress"}, {"sample_rate": 100}, {"colour": 1}):
        with pytest.raises(OptionError):
            Live(ROOT / "examples/astronaut.png", **options)
