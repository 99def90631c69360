import cv2
import numpy as np
import pytest

from talkface.pipelines import animate
from talkface.pipelines.errors import NoFaceError
from talkface.pipelines.media.image.io import read_image
from talkface.pipelines.media.video.decode import read_frames
from talkface.pipelines.motion.driving import track_video
from talkface.pipelines.tracking.shots import CutDetector, make_thumbnail
from tests.media import make
from training.faces import dlib_resnet


def assert_follows_the_sway(track):
    error = track.keypoints[:, :, 0].mean(axis=1) - make.sway(np.arange(len(track)) / track.fps)
    assert np.ptp(error) < 2.5  # of a sway of 24 pixels


@pytest.mark.parametrize(("name", "fps"), [("a.mp4", 6), ("a.mp4", 29.97), ("a.mkv", 60)])
def test_any_frame_rate(tmp_path, name, fps):
    frames = round(fps * 1.5)
    track = track_video(make.video(tmp_path / name, make.swaying(np.arange(frames) / fps), fps))
    assert (len(track), track.size, track.missing) == (frames, (224, 224), 0)
    assert track.fps == pytest.approx(fps, abs=0.05)
    assert [len(part) for part in track.parts().values()] == [frames] * 4
    assert_follows_the_sway(track)


def test_a_variable_rate_is_resampled_by_timestamp(tmp_path):
    kept = r"-vf select=lt(n\,30)+not(mod(n\,4)) -fps_mode vfr"
    track = track_video(make.video(tmp_path / "a.mp4", make.swaying(np.arange(61) / 30), 30, kept))
    assert (len(track), track.fps, track.missing) == (61, 30, 0)
    assert_follows_the_sway(track)


def test_a_rotated_video_is_tracked_upright(tmp_path):
    frames = [np.rot90(frame[:, 20:200], -1) for frame in make.swaying(np.arange(20) / 30)]
    make.ffmpeg(
        "-display_rotation 90 -i", make.video(tmp_path / "b.mp4", frames), "-c copy", tmp_path / "a.mp4"
    )
    track = track_video(tmp_path / "a.mp4")
    assert track.size == (180, 224)
    assert_follows_the_sway(track)


def test_frames_without_a_face_are_bridged_and_counted(tmp_path):
    frames = make.swaying(np.arange(45) / 30)
    for index in (0, *range(28, 35), 44):
        frames[index][:] = 128
    track = track_video(make.video(tmp_path / "a.mp4", frames))
    assert (len(track), track.missing) == (45, 9)
    assert_follows_the_sway(track)


def test_one_person_is_followed_when_another_comes_closer(tmp_path):
    frames = []
    for index, frame in enumerate(make.swaying(np.arange(20) / 30)):
        zoom = cv2.getRotationMatrix2D((112, 112), 0, 0.7 + index * 0.04)
        frames.append(np.hstack([frame, cv2.warpAffine(make.head(), zoom, (224, 224))]))
    assert_follows_the_sway(track_video(make.video(tmp_path / "a.mp4", frames)))


@pytest.fixture(scope="module")
def other(examples):
    return cv2.resize(
        read_image(examples / "grace_hopper.jpg")[:448, :448], (224, 224), interpolation=cv2.INTER_AREA
    )


@pytest.fixture(scope="module", params=["a recogniser", "none"])
def telling_apart(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    (folder / "sface").mkdir()  # without its file
    return (
        {"models": folder}
        if request.param == "none"
        else {"recognizer": str(dlib_resnet.write(folder / "dlib"))}
    )


def test_a_bystander_is_not_taken_for_the_person_who_left(tmp_path, other, telling_apart):
    own = make.swaying(np.arange(30) / 30)
    own[10:20] = [np.full_like(other, 110)] * 10
    path = make.video(tmp_path / "a.mp4", [np.hstack([frame, other]) for frame in own])
    tracks = (track_video(path, face=face, **telling_apart) for face in (0, 1))
    left, right = sorted(tracks, key=lambda track: track.keypoints.mean())
    assert (left.missing, right.missing) == (10, 0)
    assert left.keypoints[..., 0].max() < 224 < right.keypoints[..., 0].min()
    with pytest.raises(NoFaceError, match="no face 2"):
        track_video(path, face=2)


def test_the_person_is_followed_when_two_change_places_at_a_cut(tmp_path, other, telling_apart):
    own = make.swaying(np.arange(40) / 30)
    frames = [np.hstack([f, other] if n < 20 else [other, f]) for n, f in enumerate(own)]
    path = make.video(tmp_path / "a.mp4", frames)
    tracks = (track_video(path, face=face, **telling_apart) for face in (0, 1))
    moves = sorted(
        np.ptp(track.keypoints[20:, 2, 0]) + np.ptp(track.keypoints[:20, 2, 0]) for track in tracks
    )
    assert moves[0] < 3 and moves[1] > 15


def test_a_cutaway_to_a_stranger_is_bridged_if_a_recogniser_can_tell(tmp_path, other, telling_apart):
    frames = make.swaying(np.arange(30) / 30)
    frames[12:18] = [other] * 6
    driver, options = make.video(tmp_path / "a.mp4", frames), {"max_size": 128, "fps": 4, **telling_apart}
    result = animate(make.PORTRAIT, output=tmp_path / "frames", driving=driver, **options)
    assert result.missing == (6 if "recognizer" in telling_apart else 0)


def test_motion_is_anchored_anew_at_a_cut(tmp_path, telling_apart):
    closer = cv2.resize(make.head()[20:180, 50:210], (224, 224))
    times = np.arange(63) / 30  # a whole sway
    path = make.video(tmp_path / "a.mp4", make.swaying(times) + make.swaying(times, closer))
    track = track_video(path, **telling_apart)
    nose = track.keypoints[:, 2]
    assert np.abs(np.diff(nose, axis=0)).max() < 2.5
    assert np.abs(nose[63:].mean(0) - nose[:63].mean(0)).max() < 2
    assert np.ptp(nose[63:, 0]) > 12
    for name, values in track.head.arrays().items():
        assert np.abs(np.diff(values)).max() < (0.3 if name.endswith("cm") else 0.03), name
        assert abs(np.median(values[63:])) < (0.3 if name.endswith("cm") else 0.02), name


def test_cuts_are_found_in_real_footage_and_motion_is_no_cut(shared):
    def cuts(path):
        detector = CutDetector()
        return [
            index
            for index, (_, frame) in enumerate(read_frames(path))
            if detector.is_cut(make_thumbnail(frame))
        ]

    assert len(cuts(shared / "hard/driver-with-cut.mp4")) == 1
    assert not cuts(shared / "hard/driver.mp4") + cuts(shared / "footage/hand.mp4")


def test_no_more_is_tracked_than_is_asked_for(tmp_path):
    path = make.video(tmp_path / "a.mp4", make.swaying(np.arange(60) / 30))
    assert len(track_video(path, seconds=0.5)) == 16


def test_a_video_without_a_face_is_refused(tmp_path):
    with pytest.raises(NoFaceError, match=r"a\.mp4"):
        track_video(make.video(tmp_path / "a.mp4", [np.zeros((64, 64, 3), np.uint8)] * 3))


def test_frames_that_are_shrunk_for_tracking_keep_their_coordinates(tmp_path, monkeypatch):
    path = make.video(tmp_path / "a.mp4", [make.head().repeat(2, 0).repeat(2, 1)] * 3)
    whole = track_video(path)
    monkeypatch.setattr("talkface.pipelines.tracking.driver.MAX_TRACKED_PIXELS", 300 * 300)
    halved = track_video(path)
    assert halved.size == whole.size == (448, 448)
    assert 0 < np.abs(halved.keypoints - whole.keypoints).max() < 3
