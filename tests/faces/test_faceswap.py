"""What `extract` writes suits faceswap, and folders of version 1 still do."""

import json
import pickle
import shutil
import zlib
from pathlib import Path

import cv2
import numpy as np
import PIL.Image
import pytest

from talkface.pipelines import analyze, extract
from talkface.pipelines.errors import InputError
from talkface.pipelines.faces.geometry import transform
from talkface.pipelines.faceset.head_crop import extended_mask, head_matrix
from talkface.pipelines.media.image.io import read_image
from tests.faces.test_extraction import contents, records
from tests.media import make

VERSION_1 = Path(__file__).with_name("version_1")
PHOTOS = {"size": 48, "every": 2, "processes": 1}


@pytest.fixture
def old(tmp_path):
    return shutil.copytree(VERSION_1, tmp_path / "old")


def load(path):
    return pickle.loads(zlib.decompress(path.read_bytes()))


def read_as_faceswap(path):
    """faceswap gives pictures to OpenCV with this flag, and takes a video's frames as they are decoded."""
    if path.suffix != ".mp4":
        return cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_UNCHANGED)[..., ::-1]
    video = cv2.VideoCapture(path)
    video.set(cv2.CAP_PROP_ORIENTATION_AUTO, 0)
    return video.read()[1][..., ::-1]


def assert_on_the_face(entry, path):
    """Asserts that each point is where a search of the stored pixels finds it."""
    [face], [found] = entry["faces"], analyze(read_as_faceswap(path), rotate=True).faces
    assert np.linalg.norm(face["landmarks_xy"] - found.landmarks68, axis=1).max() < 0.1 * found.size
    box = [face["x"], face["y"], face["x"] + face["w"], face["y"] + face["h"]]
    assert box == pytest.approx(found.box, abs=0.15 * found.size)


def test_points_are_in_the_stored_pixels_of_photos(grace, tmp_path):
    (photos := tmp_path / "photos").mkdir()
    upright = PIL.Image.fromarray(grace[::2, :400:2])
    ways = [
        "FLIP_LEFT_RIGHT",
        "ROTATE_180",
        "FLIP_TOP_BOTTOM",
        "TRANSPOSE",
        "ROTATE_90",
        "TRANSVERSE",
        "ROTATE_270",
    ]
    for name in [*(f"{orientation}.jpg" for orientation in range(2, 9)), "6.png", "6.webp", "6.tif"]:
        exif = PIL.Image.Exif()
        exif[PIL.ExifTags.Base.Orientation] = orientation = int(name[0])
        upright.transpose(PIL.Image.Transpose[ways[orientation - 2]]).save(photos / name, exif=exif)
    entries = load(extract(photos, tmp_path / "out", size=32, fsa=True, processes=1).fsa)["__data__"]
    assert len(entries) == 10
    for name, entry in entries.items():
        assert_on_the_face(entry, photos / name)


@pytest.mark.parametrize(
    ("quarter_turns", "flags", "pixels"),
    [
        (1, "-display_rotation -90", ""),
        (2, "-display_vflip", ""),
        (3, "-display_rotation 90", "-vf setsar=1.1"),
    ],
)
def test_points_are_in_the_stored_pixels_of_videos(grace, tmp_path, quarter_turns, flags, pixels):
    frame = np.rot90(grace[::2, :400:2], quarter_turns).copy()
    stored, phone = (
        make.video(tmp_path / "stored.mp4", [frame * 0, frame], options=pixels),
        tmp_path / "p.mp4",
    )
    make.ffmpeg(f"{flags} -i", stored, "-c copy", phone)
    entries = load(extract(phone, tmp_path / "out", size=32, fsa=True, processes=1).fsa)["__data__"]
    PIL.Image.fromarray(frame).save(tmp_path / "stored.png")
    assert_on_the_face(entries["p_000002.mp4"], tmp_path / "stored.png")


def test_the_crop_and_the_extended_mask_match_faceswaps(grace):
    """The figures are where faceswap's mean face and head centring put these landmarks in 512 px."""
    [face] = analyze(grace).faces
    points = transform(face.landmarks68, head_matrix(face.landmarks68, face.pose, 512))
    eye_corners, chin = np.array([[183, 261], [330, 256]]), np.array([258, 435])
    assert points[[36, 45, 8]] == pytest.approx(np.array([*eye_corners, chin]), abs=7)
    assert points[45, 0] - points[36, 0] == pytest.approx(147, abs=2)
    brows, eyes = points[17:27, 1], points[36:48, 1]
    top = np.flatnonzero(extended_mask(points, 512).any(1))[0]
    assert brows.min() - top == pytest.approx((eyes.mean() - brows.mean()) / 2, abs=1.5)


def test_version_1_of_photos_opens_whole_and_its_fsa_is_corrected(old):
    out = old / "from_photos"
    before, faces = (
        records(out),
        {name: data for name, data in contents(out).items() if name.endswith(".png")},
    )
    result = extract(old / "photos", out, **PHOTOS)
    assert (result.resumed, result.images) == (3, 0)
    assert json.loads(result.alignments.read_text().splitlines()[0])["version"] == 2
    assert all(now.items() > then.items() for now, then in zip(records(out), before, strict=True))
    assert contents(out).items() > faces.items()
    for name, entry in load(result.fsa)["__data__"].items():
        assert_on_the_face(entry, old / "photos" / name)


def test_version_1_is_continued_with_its_own_geometry_and_selection(old):
    out = old / "from_photos"
    (out / "e_0.png").unlink()  # Users delete unwanted faces.
    for name in ("0.jpg", "g.jpg"):
        shutil.copy(old / "photos/c.jpg", old / "photos" / name)
    extract(old / "photos", out, **PHOTOS)
    assert list(load(out / "alignments.fsa")["__data__"]) == ["a.jpg", "c.jpg", "e.jpg", "g.jpg"]
    for folder in (out, out / "masks/extended"):
        assert cv2.absdiff(read_image(folder / "c_0.png"), read_image(folder / "g_0.png")).mean() < 1
    assert not (out / "e_0.png").exists()


def test_version_1_notices_another_picture_of_the_same_size(old):
    path, before = old / "photos/c.jpg", (old / "from_photos/alignments.jsonl").read_bytes()
    size = path.stat().st_size
    PIL.Image.fromarray(read_image(path)[:, ::-1]).save(path, quality=50)
    path.write_bytes(path.read_bytes().ljust(size, b"\0"))
    assert path.stat().st_size == size
    with pytest.raises(InputError, match=r"c\.jpg has changed"):
        extract(old / "photos", old / "from_photos", **PHOTOS)
    assert (old / "from_photos/alignments.jsonl").read_bytes() == before


def test_version_1_of_a_video_opens_whole_and_its_fsa_is_corrected(old):
    result = extract(old / "phone.mp4", old / "from_video", masks=False, **PHOTOS)
    assert (result.resumed, result.images) == (2, 0)
    assert_on_the_face(load(result.fsa)["__data__"]["phone_000003.mp4"], old / "phone.mp4")


def test_an_fsa_that_faceswap_has_saved_is_kept(old):
    path, notes = old / "from_photos/alignments.fsa", []
    path.write_bytes(edited := zlib.compress(pickle.dumps(load(path))))
    with pytest.raises(InputError, match="edited by another program"):
        extract(old / "photos", path.parent, fsa=True, **PHOTOS)
    shutil.copy(old / "photos/c.jpg", old / "photos/g.jpg")
    extract(old / "photos", path.parent, on_note=notes.append, **PHOTOS)
    assert path.read_bytes() == edited and "lacks the new faces" in notes[-1]
