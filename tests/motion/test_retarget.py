import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from talkface.pipelines.errors import InputError
from talkface.pipelines.motion.driving.retarget import retarget
from talkface.pipelines.motion.track import Track

PORTRAIT = np.array([[100, 100], [160, 100], [130, 140]], np.float32)
SIZE = 300, 200
DRIVER = np.array([[10, 10], [40, 10], [25, 20]], np.float32)  # It is half as wide and a quarter as tall.
TRACK = Track(np.stack([DRIVER, DRIVER + np.float32([3, 2])]), 30)


@pytest.mark.parametrize(
    ("strategy", "move"),
    [("fix_face", [0, 0]), ("naive_retarget", [6, 8]), (None, [6, 8]), ("offset_retarget", [3, 4])],
)
def test_the_portrait_moves_the_drivers_way(strategy, move):
    moved = retarget(TRACK, PORTRAIT, SIZE, strategy)
    assert moved.dtype == np.float32
    np.testing.assert_allclose(moved, [PORTRAIT, PORTRAIT + move], atol=1e-3)


def test_no_retarget_keeps_a_bare_array_and_centres_a_video():
    assert np.array_equal(retarget(TRACK, PORTRAIT, SIZE, "no_retarget"), TRACK.keypoints)
    video = Track(TRACK.keypoints, 30, (50, 50))
    np.testing.assert_allclose(retarget(video, PORTRAIT, SIZE, "no_retarget"), TRACK.keypoints * 4 + [50, 0])


def test_size_is_measured_where_the_yaw_is_the_portraits():
    left, right = np.float32([[[10, 10], [30, 10], [12, 20]], [[10, 10], [30, 10], [28, 20]]])
    moved = retarget(Track(np.stack([left, DRIVER, right]), 30), PORTRAIT, SIZE)
    np.testing.assert_allclose(moved[1] - moved[1, 2], PORTRAIT - PORTRAIT[2], atol=1e-3)


@given(st.floats(0.1, 10), st.floats(-500, 500), st.sampled_from(["naive_retarget", "offset_retarget"]))
def test_the_drivers_size_and_position_do_not_matter(scale, shift, strategy):
    other = Track(TRACK.keypoints.astype(float) * scale + shift, 30)
    np.testing.assert_allclose(
        retarget(other, PORTRAIT, SIZE, strategy), retarget(TRACK, PORTRAIT, SIZE, strategy), atol=1e-2
    )


def test_keypoints_without_a_face_are_refused():
    with pytest.raises(InputError, match="show no face"):
        retarget(Track(np.zeros((3, 3, 2), np.float32), 30), PORTRAIT, SIZE)
