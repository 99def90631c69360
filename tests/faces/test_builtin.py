import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from talkface.pipelines.faces.models import yunet
from talkface.pipelines.faces.models.builtin import builtin_pack, find_faces
from talkface.pipelines.faces.models.pack import detect_faces

# These points are model-labelled.
GRACE = np.array([[221, 192], [306, 188], [267, 242], [231, 280], [301, 277]])


def test_six_faces_largest_first(group):
    faces = find_faces(group)
    assert len(faces) == 6
    assert [face.size for face in faces] == sorted((face.size for face in faces), reverse=True)
    standing = min(faces, key=lambda face: face.box[1])  # This man looks to the picture's left.
    assert standing.pose[1] > 30


def test_keypoints_and_landmarks(grace):
    [face] = find_faces(grace)
    assert face.keypoints == pytest.approx(GRACE, abs=3)
    assert (face.mesh.shape, face.mesh.dtype) == ((478, 3), np.float32)
    assert face.mesh[[468, 473], :2] == pytest.approx(GRACE[:2], abs=5)  # These are the irises.
    points = face.landmarks68
    five = [points[36:42].mean(0), points[42:48].mean(0), points[30], points[48], points[54]]
    assert np.array(five) == pytest.approx(GRACE, abs=6)


@pytest.mark.parametrize("zoom", [0.6, 1, 3, 10])
@pytest.mark.parametrize("box", [(175, 120, 355, 335), (190, 160, 340, 310)], ids=["fills", "overflows"])
def test_a_close_up_is_one_face(grace, box, zoom):
    left, top, right, bottom = box
    image = cv2.resize(grace[top:bottom, left:right], None, fx=zoom, fy=zoom)
    [face] = find_faces(image)
    assert face.keypoints / zoom + (left, top) == pytest.approx(GRACE, abs=7)
    assert (face.box >= 0).all() and (face.box[2:] <= image.shape[1::-1]).all()


def test_a_tiny_face_beside_a_huge_one(grace, astronaut):
    image = np.full((1200, 1900, 3), 120, np.uint8)
    image[:, :1000] = cv2.resize(grace[110:350, 165:365], (1000, 1200))
    image[900:1002, 1500:1602] = cv2.resize(astronaut, (102, 102), interpolation=cv2.INTER_AREA)
    huge, tiny = find_faces(image)
    assert huge.size > 800 and tiny.size < 25


def test_a_larger_detector_finds_what_a_smaller_one_misses(group):
    image = np.full((2000, 4000, 3), 120, np.uint8)
    image[:222, :320] = cv2.resize(group, (320, 222), interpolation=cv2.INTER_AREA)
    assert detect_faces(builtin_pack(), image, detector_size=640) == []
    assert len(detect_faces(builtin_pack(), image, detector_size=3001)) == 6


@pytest.mark.parametrize("zoom", [1, 2])
def test_tiles_find_what_the_whole_picture_shows(group, monkeypatch, zoom):
    image = np.tile(cv2.resize(group, None, fx=zoom, fy=zoom), (3, 3, 1))[:2100, :3500]
    tiled = builtin_pack().detect(image, 3500, 0.7)
    monkeypatch.setattr(yunet, "TILE_PX", 4096)
    whole = builtin_pack().detect(image, 3500, 0.7)
    assert len(tiled) == len(whole) > 8
    assert all(min(np.abs(face.box - other.box).max() for other in whole) < 0.5 for face in tiled)


def test_min_size_and_min_score(group):
    sizes = [face.size for face in find_faces(group)]
    assert len(detect_faces(builtin_pack(), group, min_size=(sizes[3] + sizes[4]) / 2)) == 4
    assert detect_faces(builtin_pack(), group, min_score=0.99) == []


@pytest.mark.parametrize("turns", [0, 1, 2, 3])
def test_rotations_are_searched_on_request(grace, turns):
    marks = np.zeros(grace.shape[:2], np.uint8)
    marks[GRACE[:, 1], GRACE[:, 0]] = range(1, 6)
    expected = [np.argwhere(np.rot90(marks, turns) == mark)[0, ::-1] for mark in range(1, 6)]
    [face] = detect_faces(builtin_pack(), np.rot90(grace, turns).copy(), rotate=True)
    assert face.keypoints == pytest.approx(np.array(expected), abs=3)
    assert (face.box[:2] < face.mesh[4, :2]).all() and (face.mesh[4, :2] < face.box[2:]).all()
    assert abs((face.pose[2] + 90 * turns + 180) % 360 - 180) < 5


def test_a_group_on_its_side(group):
    assert len(detect_faces(builtin_pack(), np.rot90(group).copy(), rotate=True)) == 6


@settings(max_examples=20)
@given(st.integers(1, 400), st.integers(1, 400), st.booleans())
def test_noise_of_any_shape_has_no_face(height, width, sliver):
    shape = (height % 3 + 1, width * 20, 3) if sliver else (height, width, 3)
    assert find_faces(np.random.default_rng(0).integers(0, 256, shape, np.uint8)) == []
