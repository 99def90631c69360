import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from talkface.pipelines.engines.vexpress.framing import RenderRegion
from talkface.pipelines.faces.models.builtin import find_faces
from talkface.pipelines.media.image.io import read_image

sides = st.integers(40, 900)


@pytest.mark.parametrize("whole", [False, True])
def test_the_face_is_where_its_keypoints_say_and_goes_back_there(examples, whole):
    portrait = read_image(examples / "grace_hopper.jpg")
    face = find_faces(portrait)[0]
    framing = RenderRegion(portrait, None if whole else face.box, 512)
    assert np.abs(find_faces(framing.canvas)[0].keypoints - framing.to_canvas(face.keypoints)).max() < 4
    assert cv2.PSNR(framing.restore(framing.canvas), portrait) > 30


def test_only_the_square_changes_and_it_fades_in():
    portrait = np.zeros((600, 800, 3), np.uint8)
    framing = RenderRegion(portrait, np.array([350, 250, 450, 350]), 128)
    out = framing.restore(np.full((128, 128, 3), 255, np.uint8))
    assert cv2.boundingRect(out[..., 0]) == (300, 200, 200, 200)
    assert out[250:350, 350:450].min() == 255
    assert np.abs(np.diff(out.astype(int), axis=1)).max() < 16
    assert not portrait.any()


@given(sides, sides, st.floats(-0.2, 1), st.floats(-0.2, 1), st.floats(0.2, 1.5), st.booleans())
def test_any_shape_is_kept_and_never_stretched(width, height, x, y, share, whole):
    corner, size = np.array([x * width, y * height]), share * min(width, height)
    framing = RenderRegion(
        np.zeros((height, width, 3), np.uint8), None if whole else np.r_[corner, corner + size], 512
    )
    assert max(framing.canvas.shape) == 512
    assert framing.canvas.shape[0] % 64 == framing.canvas.shape[1] % 64 == 0
    across, down = framing.to_canvas(np.ones(2)) - framing.to_canvas(np.zeros(2))
    assert across == pytest.approx(down, rel=0.03)
    assert framing.restore(framing.canvas).shape == (height, width, 3)
