import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from talkface.pipelines.limits import Limits
from talkface.pipelines.media.video.decode import open_video
from talkface.pipelines.media.video.timeline import plan_timeline, read_timeline, slow_timeline
from talkface.pipelines.media.video.yuv import to_rgb
from talkface.pipelines.motion.generator import MotionGenerator, lip_motion_at
from talkface.pipelines.motion.motion import Motion
from talkface.pipelines.speech.recording import open_speech
from tests.media import make


@given(st.integers(1, 600), st.floats(0, 1, exclude_max=True), st.floats(0.01, 100))
def test_footage_is_carried_on_without_a_jump_and_never_back_across_a_cut(count, cut_at, seconds):
    last_cut = int(count * cut_at)
    frames, times = plan_timeline(np.arange(count) / 25, range(last_cut, count), 100, 1 / 25, seconds)
    assert abs(len(frames) - seconds * 25) <= 1
    np.testing.assert_allclose(times, np.arange(len(frames)) / 25, atol=1e-9)
    assert list(frames[:count]) == list(range(min(count, len(frames))))
    assert (np.abs(np.diff(frames)) <= 1).all()
    assert ((frames[count:] >= last_cut) & (frames[count:] < count)).all()


def test_each_frame_is_the_one_that_was_planned(tmp_path):
    video = open_video(
        make.video(tmp_path / "a.mp4", [np.full((32, 32, 3), 20 * n, np.uint8) for n in range(10)], 10)
    )
    timeline = plan_timeline(np.arange(10) / 10, range(4, 10), 3072, 0.1, 2.5)
    shown = [
        (frame, round(to_rgb(image).mean() / 20)) for frame, image in read_timeline(video, timeline, Limits())
    ]
    assert shown == [(frame, frame) for frame in timeline.frames]
    assert list(timeline.frames[9:21]) == [9, 8, 7, 6, 5, 4, 5, 6, 7, 8, 9, 8]


@settings(max_examples=5)
@given(st.sets(st.integers(0, 299), min_size=1))
def test_uneven_times_get_the_lips_of_their_moments(examples, steps):
    steps = np.array(sorted(steps))
    with open_speech(examples / "speech.wav") as speech:
        every = Motion.join(list(MotionGenerator(50, 0).generate(speech.chunks(), 300)))
        some = Motion.join(list(lip_motion_at(steps / 50, speech.chunks())))
    np.testing.assert_allclose(some.lips.gap_cm, every.lips.gap_cm[steps], atol=1e-4)


def test_a_slowed_picture_repeats_frames_at_the_same_rate_and_then_loops(tmp_path):
    video = open_video(
        make.video(tmp_path / "a.mp4", [np.full((32, 32, 3), 20 * n, np.uint8) for n in range(6)], 10)
    )
    timeline = plan_timeline(np.arange(6) / 10, range(6), 3072, 0.1, 0.8)
    timeline = slow_timeline(timeline, lambda times: np.interp(times, [0.2, 0.4], [0, 0.4]), 0.1)
    np.testing.assert_allclose(timeline.times, np.arange(12) / 10)
    shown = [round(to_rgb(image).mean() / 20) for _, image in read_timeline(video, timeline, Limits())]
    assert shown == list(timeline.frames) == [0, 1, 2, 2, 2, 3, 3, 3, 4, 5, 4, 3]
