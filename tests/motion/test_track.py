import pickle
import zipfile
from pathlib import Path

import numpy as np
import pytest
import torch

from talkface.pipelines.errors import LimitError, UnreadableFileError
from talkface.pipelines.limits import Limits
from talkface.pipelines.motion.motion import Motion
from talkface.pipelines.motion.track import Track, load_track, save_track

POINTS = np.arange(30, dtype=np.float32).reshape(5, 3, 2)


def test_a_saved_track_reads_back(tmp_path):
    random = np.random.default_rng(0)
    motion = Motion.at_rest(5).map(lambda zeros: random.random(zeros.shape, np.float32))
    track = Track(POINTS, 29.97, (640, 480), 2, motion.head, motion.eyes, motion.expression, motion.lips)
    save_track(tmp_path / "a.npz", track)
    np.testing.assert_equal(load_track(tmp_path / "a.npz").arrays(), track.arrays())
    with np.load(tmp_path / "a.npz") as saved:
        assert saved["version"] == 3
        np.testing.assert_array_equal(saved["head.yaw_rad"], motion.head.yaw_rad)


def test_version_2_opens_with_no_smile(tmp_path):
    stored = {"brows_cm": np.ones((5, 4)), "cheeks_cm": np.ones(5), "jaw_drop_cm": np.ones(5)}
    arrays = {f"expression.{name}": values for name, values in stored.items()}
    np.savez(tmp_path / "a.npz", version=2, keypoints=POINTS, fps=25.0, **arrays)
    expression = load_track(tmp_path / "a.npz").expression
    np.testing.assert_equal(expression.arrays(), stored | {"weights": np.zeros((5, 3))})


def test_version_1_gives_its_blinks_brows_and_lips(tmp_path):
    columns = np.tile(np.float32([0.9, 2.4, 0, 5]), (5, 1))
    columns[1, 0], columns[2, 1], columns[3, 2], columns[4, 3] = 0.2, 2.9, 1.33, 4.5
    np.savez(
        tmp_path / "a.npz",
        version=1,
        keypoints=POINTS,
        fps=25.0,
        size=[64, 48],
        missing=1,
        expression=columns,
    )
    track = load_track(tmp_path / "a.npz")
    assert (track.head, track.missing) == (None, 1)
    np.testing.assert_allclose(track.eyes.blink, [0, 1, 0, 0, 0], atol=0.02)
    np.testing.assert_allclose(track.expression.brows_cm[:, 0], [0, 0, 0.5, 0, 0], atol=1e-5)
    np.testing.assert_allclose(track.lips.gap_cm, [0, 0, 0, 1.3, 0], atol=1e-5)
    assert track.lips.width_cm[4] - track.lips.width_cm[0] == pytest.approx(-0.5)


def test_version_1_as_documented_opens(tmp_path):
    np.savez(tmp_path / "a.npz", version=1, keypoints=POINTS, fps=25.0, size=[64, 48])
    np.testing.assert_equal(vars(load_track(tmp_path / "a.npz")), vars(Track(POINTS, 25, (64, 48))))


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("a.npy", lambda path: np.save(path, POINTS.astype(float))),
        ("kps.pth", lambda path: torch.save(list(POINTS), path)),
        ("tensor.pth", lambda path: torch.save(torch.from_numpy(POINTS), path)),
        ("old.pth", lambda path: torch.save(list(POINTS), path, _use_new_zipfile_serialization=False)),
    ],
)
def test_a_bare_array_is_at_the_asked_rate(tmp_path, name, save):
    save(tmp_path / name)
    np.testing.assert_equal(vars(load_track(tmp_path / name, fps=24)), vars(Track(POINTS, 24)))


def test_a_pth_from_numpy_1(tmp_path):
    torch.save(list(POINTS), tmp_path / "new.pth")
    with zipfile.ZipFile(tmp_path / "new.pth") as new, zipfile.ZipFile(tmp_path / "kps.pth", "w") as old:
        for name in new.namelist():
            old.writestr(name, new.read(name).replace(b"numpy._core", b"numpy.core"))
    assert b"numpy.core.multiarray" in (tmp_path / "kps.pth").read_bytes()
    np.testing.assert_array_equal(load_track(tmp_path / "kps.pth").keypoints, POINTS)


def test_a_pickle_runs_no_code(tmp_path):
    class Touch:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    torch.save([Touch()], tmp_path / "a.pth")
    np.save(tmp_path / "a.npy", np.array([Touch()]))
    np.savez(tmp_path / "a.npz", keypoints=np.array([Touch()]))
    (tmp_path / "a.pkl").write_bytes(pickle.dumps(Touch(), protocol=2))
    for path in list(tmp_path.iterdir()):
        with pytest.raises(UnreadableFileError, match=path.name):
            load_track(path)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"version": 4}, "newer talkface"),
        ({"keypoints": POINTS[:, :2]}, r"shape \[5, 2, 2\]"),
        ({"keypoints": POINTS[:0]}, r"shape \[0, 3, 2\]"),
        ({"keypoints": POINTS * np.nan}, "NaN"),
        ({"expression": np.ones((4, 4))}, "expression"),
        ({"eyes.blink": np.ones(5)}, "lacks the array 'eyes.gaze_x_cm'"),
        (Motion.at_rest(4).eyes.arrays("eyes."), r"eyes.blink has the shape \[4\]"),
        ({"fps": 0}, "above zero"),
        ({"size": 512}, "not a keypoint file"),
    ],
)
def test_bad_contents_are_named(tmp_path, fields, cause):
    np.savez(tmp_path / "a.npz", **{"keypoints": POINTS, **fields})
    with pytest.raises(UnreadableFileError, match=f"a.npz.*{cause}"):
        load_track(tmp_path / "a.npz")


@pytest.mark.parametrize("name", ["a.npz", "a.npy", "a.pth"])
def test_any_damage_gives_a_track_or_a_clear_error(tmp_path, name):
    path = tmp_path / name
    with path.open("wb") as file:
        if name == "a.pth":
            torch.save(list(POINTS), file)
        else:
            np.save(file, POINTS) if name == "a.npy" else np.savez_compressed(file, keypoints=POINTS)
    clean, refused = path.read_bytes(), 0
    for at in range(1, len(clean), 5):
        for damaged in (clean[:at], clean[:at] + b"\xf7" + clean[at + 1 :]):
            path.write_bytes(damaged)
            try:
                assert load_track(path).keypoints.shape[1:] == (3, 2)
            except (UnreadableFileError, LimitError):
                refused += 1
    assert refused >= len(clean) // 5


def test_limits(tmp_path):
    np.savez_compressed(tmp_path / "a.npz", keypoints=np.zeros((100_000, 3, 2), np.float32))
    with pytest.raises(LimitError, match="unpacks to more than"):
        load_track(tmp_path / "a.npz", limits=Limits(image_bytes=100_000))
    with pytest.raises(LimitError, match="more than 60 seconds"):
        load_track(tmp_path / "a.npz", limits=Limits(seconds=60))
