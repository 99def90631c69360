import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from talkface.pipelines.motion import pose
from talkface.pipelines.motion.idle import RATE, idle_poses


@given(st.integers(1, 2000), st.integers(0, 2**63 - 1), st.floats(0, 2))
def test_motion_of_any_length_is_smooth_and_within_what_a_picture_can_take(count, seed, liveliness):
    emphasis = np.random.default_rng(seed).random(count, np.float32) * 2
    poses = idle_poses(np.ones(count, np.float32), emphasis, liveliness, seed)
    head = poses[:, : len(pose.LIMITS)]
    assert poses.shape == (count, pose.COLUMNS)
    assert not head[0].any()
    assert (np.abs(head) < 1.2 * pose.LIMITS).all()
    assert (np.abs(np.diff(head, axis=0)) < 0.1 * pose.LIMITS).all()
    assert 0 <= poses[:, pose.BLINK].min() <= poses[:, pose.BLINK].max() <= 1


def test_blinks_shut_fully_at_a_human_rate():
    quiet = np.zeros(60 * RATE, np.float32)
    shut = idle_poses(quiet, quiet, 1, 0)[:, pose.BLINK] == 1
    assert 12 <= np.count_nonzero(np.diff(shut.astype(int)) == 1) <= 30


def test_the_head_nods_on_a_stress():
    quiet = np.zeros(4 * RATE, np.float32)
    stressed = quiet.copy()
    stressed[95:106] = 1.5
    nod = (idle_poses(quiet, stressed, 1, 0) - idle_poses(quiet, quiet, 1, 0))[:, pose.PITCH]
    assert nod.max() > 0.01
    assert abs(nod.argmax() - 100) < 0.2 * RATE
