import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from talkface.pipelines.faces import tracking
from talkface.pipelines.faces.smoothing import steady
from talkface.pipelines.faces.tracking import Tracker


@pytest.fixture(scope="module")
def stage(grace, astronaut):
    """A frame with either portrait's head at a given x."""
    heads = (
        cv2.resize(grace[40:400, 115:415], (150, 180), interpolation=cv2.INTER_AREA),
        astronaut[30:210, 150:300],
    )

    def frame(*places):
        image = np.full((200, 700, 3), 110, np.uint8)
        for head, x in zip(heads, places):
            if x is not None:
                image[10:190, x : x + 150] = head
        return image

    return frame


def stepwise(frames, face=0):
    return list(map(Tracker(face).step, frames))


def at_once(frames, face=0):
    results = list(Tracker(face).run(enumerate(frames)))
    assert [label for label, _, _ in results] == list(range(len(frames)))
    return [found for _, _, found in results]


def noses(faces):
    return [face and pytest.approx(face.keypoints[2, 0] - 75, abs=4) for face in faces]


@pytest.mark.parametrize("track", [stepwise, at_once])
class TestTracker:
    def test_follows_slow_and_quick_moves_and_a_jump(self, stage, track):
        places = [0, 2, 4, 6, 20, 45, 70, 95, 120, 145, 500, 502, 504, 506, 508, 510]
        assert noses(track([stage(x) for x in places])) == places

    def test_waits_for_its_person_instead_of_taking_another(self, stage, track):
        places = [20] * 6 + [None] * 6 + [60] * 6
        assert noses(track([stage(x, 400 + 5 * n) for n, x in enumerate(places)])) == places

    def test_follows_the_face_that_is_asked_for(self, stage, track):
        first, second = (track([stage(20, 400)] * 6, face)[-1].centre[0] for face in (0, 1))
        assert sorted([first, second]) == pytest.approx([95, 475], abs=10)

    def test_starts_when_a_face_appears(self, stage, track):
        places = [None, None, 300, 300]
        assert noses(track([stage(x) for x in places])) == places


def test_the_result_does_not_depend_on_the_cores(stage, monkeypatch):
    frames, runs = [stage(3 * n) for n in range(14)], []
    for cpus in (1, 8):
        monkeypatch.setattr(tracking, "usable_cpus", lambda cpus=cpus: cpus)
        runs.append([face.mesh for face in at_once(frames)])
    assert np.array_equal(*runs)


REST = np.array([[0, 0], [100, 0], [50, 60]], np.float32)


def test_smoothing_takes_out_jitter_without_lag():
    truth = REST + (30 * np.sin(np.arange(120) / 15))[:, None, None].astype(np.float32)
    noisy = truth + np.random.default_rng(0).normal(0, 0.7, truth.shape).astype(np.float32)
    assert np.abs(steady(noisy, 30) - truth).mean() < 0.6 * np.abs(noisy - truth).mean()


@given(st.lists(st.floats(-500, 500), min_size=1, max_size=30), st.floats(0.5, 240))
def test_smoothing_never_moves_a_point_far(shifts, fps):
    keypoints = REST + np.array(shifts, np.float32)[:, None, None]
    smoothed = steady(keypoints, fps)
    assert smoothed.dtype == np.float32
    assert np.abs(smoothed - keypoints).max() < 2.01
