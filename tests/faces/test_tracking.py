import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import gaussian_filter1d

from talkface.pipelines.faces.models.builtin import builtin_pack
from talkface.pipelines.tracking import tracks
from talkface.pipelines.tracking.smoothing import remove_jitter, smooth
from talkface.pipelines.tracking.tracks import TrackerSettings, track_frames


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


def tracked(frames, **tracking):
    timed = ((index / 30, frame) for index, frame in enumerate(frames))
    return [frame.faces for frame in track_frames(timed, builtin_pack(), TrackerSettings(**tracking))]


@pytest.mark.parametrize("ahead", [0, 3])
def test_slow_and_quick_moves_are_one_track_and_a_jump_starts_another(stage, ahead):
    places = [0, 2, 4, 6, 20, 45, 70, 95, 120, 145, 500, 502, 504, 506, 508, 510]
    found = tracked(map(stage, places), frames_ahead=ahead)
    assert [list(faces) for faces in found] == [[0]] * 10 + [[1]] * 6
    assert [face.keypoints[2, 0] - 75 for faces in found for face in faces.values()] == pytest.approx(
        places, abs=4
    )


def test_someone_who_was_lost_is_soon_found_again_beside_another(stage, monkeypatch):
    monkeypatch.setattr(tracks.CutDetector, "is_cut", lambda *_: False)
    found = tracked(stage(x, 400) for x in [20] * 3 + [None] * 2 + [20] * 4)
    assert [len(faces) for faces in found[:5] + found[-2:]] == [2, 2, 2, 1, 1, 2, 2]


def test_a_thorough_search_finds_a_small_face_at_once(stage, monkeypatch):
    monkeypatch.setattr(tracks.CutDetector, "is_cut", lambda *_: False)
    frames = [cv2.resize(stage(x), None, fx=0.3, fy=0.3, interpolation=cv2.INTER_AREA) for x in (None, 300)]
    assert [len(faces) for faces in tracked(frames) + tracked(frames, thorough=True)] == [0, 0, 0, 1]


def test_the_result_does_not_depend_on_the_cores(stage, monkeypatch):
    frames, runs = [stage(3 * n) for n in range(14)], []
    for cpus in (1, 8):
        monkeypatch.setattr(tracks, "usable_cpus", lambda cpus=cpus: cpus)
        runs.append([faces[0].mesh for faces in tracked(frames, frames_ahead=3)])
    assert np.array_equal(*runs)


REST = np.array([[0, 0], [100, 0], [50, 60]], np.float32)


@given(st.integers(1, 40), st.sampled_from([(), (1,), (5, 3, 2)]), st.floats(0.01, 30))
def test_smoothing_is_a_gaussian_along_time(frames, shape, spread):
    values = np.random.default_rng(frames).standard_normal((frames, *shape), np.float32)
    expected = gaussian_filter1d(values, spread, axis=0, mode="nearest")
    np.testing.assert_allclose(smooth(values, spread), expected, atol=1e-3)


def test_smoothing_takes_out_jitter_without_lag():
    truth = REST + (30 * np.sin(np.arange(120) / 15))[:, None, None].astype(np.float32)
    noisy = truth + np.random.default_rng(0).normal(0, 0.7, truth.shape).astype(np.float32)
    assert np.abs(remove_jitter(noisy, 30) - truth).mean() < 0.6 * np.abs(noisy - truth).mean()


@given(st.lists(st.floats(-500, 500), min_size=1, max_size=30), st.floats(0.5, 240))
def test_smoothing_never_moves_a_point_far(shifts, fps):
    keypoints = REST + np.array(shifts, np.float32)[:, None, None]
    smoothed = remove_jitter(keypoints, fps)
    assert smoothed.dtype == np.float32
    assert np.abs(smoothed - keypoints).max() < 2.01
