import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from talkface.pipelines.motion.motion import Eyes
from talkface.pipelines.motion.timing import SAME_LENGTH_SECONDS, even_times, fit_track, frame_count
from talkface.pipelines.motion.track import Track

rates = st.sampled_from([6, 23.976, 25, 29.97, 30, 60]) | st.floats(1, 120)
counts = st.integers(1, 3000)


def clock(frames, fps):
    """Returns a track whose every value is the number of its frame."""
    numbers = np.arange(frames, dtype=np.float32)
    return Track(np.tile(numbers[:, None, None], (1, 3, 2)), fps, eyes=Eyes(numbers, numbers, numbers))


@pytest.mark.parametrize(("samples", "frames"), [(73_728, 138), (1_600, 3), (1, 1), (3600 * 16_000, 108_000)])
def test_frame_count(samples, frames):
    assert frame_count(samples / 16_000, 30) == frames


@given(st.floats(1, 4 * 3600), rates)
def test_picture_and_sound_end_within_half_a_frame(seconds, fps):
    assert abs(frame_count(seconds, fps) / fps - seconds) <= 0.5 / fps + 1e-9


def test_a_track_of_nearly_the_audios_length_is_stretched_to_it():
    fitted = fit_track(clock(137, 30), 138, 30)
    np.testing.assert_allclose(fitted.keypoints[:, 0, 0], np.arange(138) * 136 / 137, atol=1e-4)


def test_a_short_track_goes_back_and_forth():
    assert list(fit_track(clock(4, 1), 9, 1).keypoints[:, 0, 0]) == [0, 1, 2, 3, 2, 1, 0, 1, 2]


@given(counts, rates, counts, rates, st.sampled_from(["auto", "stretch", "loop"]))
def test_every_frame_gets_one_entry_from_within_the_track(length, track_fps, frames, fps, fit):
    fitted = fit_track(clock(length, track_fps), frames, fps, fit)
    shown = fitted.keypoints[:, 0, 0]
    assert (fitted.keypoints.shape, fitted.keypoints.dtype, fitted.fps) == ((frames, 3, 2), np.float32, fps)
    assert shown[0] == 0 and 0 <= shown.min() <= shown.max() <= length - 1
    np.testing.assert_array_equal(fitted.eyes.blink, shown)


@given(counts, rates, counts, rates)
def test_a_looped_or_cut_track_plays_at_its_natural_speed(length, track_fps, frames, fps):
    track = clock(length, track_fps)
    fit = "auto" if abs(track.seconds - frames / fps) > SAME_LENGTH_SECONDS else "loop"
    shown = fit_track(track, frames, fps, fit).keypoints[:, 0, 0]
    natural = np.arange(frames) / fps * track_fps
    first_pass = natural <= length - 1
    np.testing.assert_allclose(shown[first_pass], natural[first_pass], atol=1e-3)
    assert np.all(np.abs(np.diff(shown)) <= track_fps / fps + 1e-3)


@given(counts, rates, st.integers(2, 3000), rates)
def test_a_stretched_track_runs_evenly_from_end_to_end(length, track_fps, frames, fps):
    shown = fit_track(clock(length, track_fps), frames, fps, "stretch").keypoints[:, 0, 0]
    np.testing.assert_allclose(np.diff(shown), (length - 1) / (frames - 1), atol=1e-3)


@given(st.integers(30, 100_000), rates)
def test_timestamps_rounded_to_milliseconds_give_back_each_frame_once(frames, fps):
    times = np.round(np.arange(frames) / fps, 3)
    steady, _ = even_times(times)
    np.testing.assert_allclose(steady, times, atol=0.25 / fps)


@given(st.sets(st.integers(1, 298), max_size=80))
def test_dropped_frames_do_not_change_the_rate(dropped):
    steady, fps = even_times(np.delete(np.arange(300) / 30, list(dropped)))
    assert (len(steady), fps) == (300, 30)
