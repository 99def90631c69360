import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from talkface.pipelines.faces import geometry
from talkface.pipelines.faces.landmarks import POINTS_68
from talkface.pipelines.faces.models.mesh import LIPS
from talkface.pipelines.faceset.head_crop import (
    HEAD_CENTRE,
    CropGeometry,
    components_mask,
    extended_mask,
    head_matrix,
)

poses = st.tuples(st.floats(-60, 60), st.floats(-75, 75), st.floats(-175, 175))


def posed(points, pose, scale=9.0):
    return scale * Rotation.from_euler("xyz", pose, degrees=True).apply(np.array(points, float)) + (
        300,
        200,
        0,
    )


@given(poses, st.floats(0.5, 100))
def test_the_head_frame_is_recovered_whatever_the_lips_do(pose, scale):
    speaking = geometry.canonical_mesh()
    speaking[LIPS, 1] += 1.5
    mesh = posed(speaking, pose, scale)
    found_scale, _, translation = geometry.fit_head_transform(mesh)
    assert found_scale == pytest.approx(scale, rel=1e-4)
    assert translation == pytest.approx([300, 200, 0], abs=0.01)
    assert geometry.head_pose(mesh) == pytest.approx(pose, abs=0.01)


@pytest.mark.parametrize(
    ("pose", "point", "axis", "sign"),
    [((20, 0, 0), 4, 1, 1), ((0, 20, 0), 4, 0, -1), ((0, 0, 20), 10, 0, 1)],
    ids=["pitch lowers the nose", "yaw takes it left", "roll takes the forehead right"],
)
def test_the_signs_of_a_pose(pose, point, axis, sign):
    at_rest, moved = (posed(geometry.canonical_mesh(), angles) for angles in ((0, 0, 0), pose))
    assert np.sign(moved[point, axis] - at_rest[point, axis]) == sign


@given(st.floats(0.08, 2), st.floats(-180, 180), st.integers(150, 650), st.integers(150, 650))
def test_a_crop_puts_a_spot_where_its_matrix_says(scale, angle, x, y):
    image = np.zeros((801, 803, 3), np.uint8)
    cv2.circle(image, (x, y), round(8 / scale), (255, 255, 255), cv2.FILLED)
    matrix = cv2.getRotationMatrix2D((x, y), angle, scale)
    matrix[:, 2] += (30.3 - x, 25.6 - y)
    moments = cv2.moments(geometry.crop(image, matrix, 64)[..., 0])
    assert np.array([moments["m10"], moments["m01"]]) / moments["m00"] == pytest.approx([30.3, 25.6], abs=0.1)


def test_a_reduced_crop_does_not_alias():
    stripes = np.zeros((900, 900, 3), np.uint8)
    stripes[:, ::2] = 255
    assert geometry.crop(stripes, geometry.affine(0.13, -10 - 10j), 64).std() < 2


def test_a_crop_outside_the_picture_is_blank():
    white = np.full((50, 50, 3), 255, np.uint8)
    assert not geometry.crop(white, geometry.affine(0.1, 500), 16, cv2.BORDER_CONSTANT).any()


@given(poses)
def test_an_aligned_head_is_centred_upright_and_of_one_size(pose):
    landmarks = posed(geometry.canonical_mesh()[POINTS_68], pose)[:, :2]
    matrix = head_matrix(landmarks, np.array(pose), 300, CropGeometry(side_cm=30, brow_raise=0))
    assert geometry.transform(posed(HEAD_CENTRE, pose)[:2], matrix) == pytest.approx([149.5] * 2, abs=0.01)
    assert complex(*matrix[:, 0]) == pytest.approx(10 / 9 * np.exp(-1j * np.radians(pose[2])), abs=1e-3)


def test_masks_cover_the_face_and_the_extended_one_the_forehead():
    mesh = geometry.canonical_mesh()[:, :2] * 10 + 128
    components, extended = (mask(mesh[POINTS_68], 256) for mask in (components_mask, extended_mask))

    def covers(mask, point):
        return mask[round(mesh[point, 1]), round(mesh[point, 0])] == 255

    cheek, nose, lip, above_the_brows, hairline = 205, 4, 14, 9, 10
    assert all(covers(components, point) for point in (cheek, nose, lip))
    assert (extended >= components).all()
    assert covers(extended, above_the_brows) and not covers(extended, hairline)
    assert np.flatnonzero(components.any(1))[0] - np.flatnonzero(extended.any(1))[0] > 10  # That is 1 cm.
