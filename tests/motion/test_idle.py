from dataclasses import replace
from itertools import pairwise

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.lib.stride_tricks import sliding_window_view

from talkface.pipelines.motion.head import POSE_LIMITS
from talkface.pipelines.motion.idle.generator import IdleMotionGenerator
from talkface.pipelines.motion.lips.prediction import STEPS_PER_SECOND, LipPrediction
from talkface.pipelines.motion.motion import Motion

PHRASE_STEPS = 150
PAUSE_STEPS = 25


def speaking(seconds, seed=0):
    """Returns phrases of syllables with random stress, each followed by a pause."""
    steps = np.arange(int(seconds * STEPS_PER_SECOND))
    talking = (steps % (PHRASE_STEPS + PAUSE_STEPS) < PHRASE_STEPS).astype(np.float32)
    stress = np.random.default_rng(seed).uniform(0.2, 1.1, len(steps) // 10 + 1)[steps // 10]
    gap = (talking * stress * np.sin(np.pi * steps / 10) ** 2).astype(np.float32)
    return LipPrediction(replace(LipPrediction.at_rest(len(steps)).lips, gap_cm=gap), talking, gap)


def angles(motion):
    return np.column_stack([motion.head.pitch_rad, motion.head.yaw_rad, motion.head.roll_rad])


def blink_starts(motion):
    return np.flatnonzero(np.diff((motion.eyes.blink > 0.99).astype(int)) == 1)


@settings(max_examples=20)
@given(st.floats(0.02, 30), st.integers(0, 2**63 - 1), st.floats(0, 2))
def test_motion_of_any_length_is_smooth_and_within_what_a_picture_can_take(seconds, seed, liveliness):
    motion = IdleMotionGenerator(seed, liveliness)(speaking(seconds, seed))
    for values, limit in zip(vars(motion.head).values(), vars(POSE_LIMITS).values()):
        assert values[0] == 0
        assert (np.abs(values) <= limit).all()
        assert (np.abs(np.diff(values)) < 0.2 * limit).all()
    assert -0.5 <= motion.eyes.blink.min() <= motion.eyes.blink.max() <= 1.001


@settings(max_examples=10)
@given(st.sets(st.integers(1, 499), max_size=30))
def test_chunks_make_no_difference(edges):
    prediction, idle = speaking(10), IdleMotionGenerator(1, 1)
    pieces = Motion.join([idle(prediction[a:b]) for a, b in pairwise([0, *sorted(edges), 500])])
    pieces.map(
        lambda a, b: np.testing.assert_allclose(a, b, atol=1e-6), IdleMotionGenerator(1, 1)(prediction)
    )


def test_without_liveliness_only_the_lips_move():
    moving = [
        name for name, values in IdleMotionGenerator(1, 0)(speaking(10)).arrays().items() if values.any()
    ]
    assert moving == ["lips.gap_cm"]


def test_a_listener_moves_less_than_a_speaker_but_is_never_still():
    speaker, listener = (
        IdleMotionGenerator(1, 1)(prediction)
        for prediction in (speaking(120), LipPrediction.at_rest(120 * STEPS_PER_SECOND))
    )
    speeds = [np.abs(np.diff(angles(motion), axis=0)).mean() for motion in (speaker, listener)]
    assert 0.1 < speeds[1] / speeds[0] < 0.6
    assert 24 <= len(blink_starts(listener)) <= 60
    assert np.ptp(listener.shoulders_cm) > 0.1


def test_blinks_favour_the_ends_of_phrases():
    since_the_end = (blink_starts(IdleMotionGenerator(1, 1)(speaking(200))) - PHRASE_STEPS) % (
        PHRASE_STEPS + PAUSE_STEPS
    )
    assert (since_the_end < PAUSE_STEPS).mean() > 3 * PAUSE_STEPS / (PHRASE_STEPS + PAUSE_STEPS)


def test_the_head_nods_and_the_brows_rise_on_a_stress():
    quiet = LipPrediction.at_rest(4 * STEPS_PER_SECOND)
    stressed = replace(quiet, emphasis=np.where(np.arange(len(quiet)) < 100, 0.1, 0.2))
    plain = Motion.join([IdleMotionGenerator(seed, 1)(stressed) for seed in range(6)])
    stressed.emphasis[100] = 1.3
    change = Motion.join([IdleMotionGenerator(seed, 1)(stressed) for seed in range(6)]).map(
        np.subtract, plain
    )
    for values, minimum in (change.head.pitch_rad, 0.01), (change.expression.brows_cm[:, 0], 0.05):
        mean = values.reshape(6, -1).mean(0)
        assert mean.max() > minimum
        assert 0 < mean.argmax() - 100 < 0.25 * STEPS_PER_SECOND


def test_the_eyes_lead_a_turn_and_then_hold_the_viewer():
    motion = IdleMotionGenerator(1, 1)(speaking(120))
    yaw = motion.head.yaw_rad
    hold, lead = np.linalg.lstsq(np.column_stack([yaw, np.gradient(yaw)]), motion.eyes.gaze_x_cm)[0]
    assert 0.5 < hold < 1
    assert lead < -2


def test_no_three_seconds_repeat_in_ten_minutes():
    poses = angles(IdleMotionGenerator(1, 1)(speaking(600)))[::10]
    stretches = sliding_window_view(poses, 15, axis=0)
    stretches = (stretches - stretches.mean(2, keepdims=True)).reshape(len(stretches), -1)
    stretches /= np.linalg.norm(stretches, axis=1, keepdims=True)
    assert np.triu(stretches @ stretches.T, 15).max() < 0.99
