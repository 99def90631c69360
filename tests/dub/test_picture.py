"""What a dub's mouth and chin look like."""

import cv2
import numpy as np
import pytest

from talkface.pipelines import dub
from talkface.pipelines.engines.lite.dub.morph import align
from talkface.pipelines.engines.lite.dub.target import remap
from talkface.pipelines.faces import landmarks
from talkface.pipelines.faces.models.builtin import find_faces
from talkface.pipelines.media.image.io import read_image
from talkface.pipelines.media.image.raster import Box
from tests.footage import pixels
from tests.media import make


def mesh_of(frame):
    return find_faces(frame)[0].mesh


def lip_detail(frames):
    lips = (Box.around(mesh_of(f)[landmarks.OUTER_TOP + landmarks.OUTER_BOTTOM]).of(f) for f in frames)
    return np.mean([cv2.Laplacian(each[..., 1], cv2.CV_32F).std() for each in lips])


def silenced(folder, picture):
    """Returns a frame of still footage, before and after it is dubbed with silence."""
    source = make.video(folder / "still.mp4", [picture] * 4, 4, "-crf 10")
    silence = make.speech(folder / "silence.wav", 1, "-af volume=0")
    return pixels(source)[-1], pixels(dub(source, silence, folder / "dub.mp4").output)[-1]


def test_the_mouth_is_as_sharp_as_the_footage(tmp_path, shared):
    [clip] = (shared / "lite/clips").rglob("WDA_BobMenendez_000.mp4")
    make.ffmpeg("-i", clip, "-t 2 -crf 14 -preset ultrafast", source := tmp_path / "a.mp4")
    result = dub(source, make.speech(tmp_path / "a.wav", 2, "-ss 3"), tmp_path / "b.mp4")
    assert 0.88 < lip_detail(pixels(result.output)[::3]) / lip_detail(pixels(source)[::3]) < 1.15


def test_shutting_a_wide_mouth_does_not_pull_the_necks_shadow_over_the_chin(tmp_path, shared):
    old, new = silenced(tmp_path, cv2.resize(read_image(shared / "hard/wide-open.jpg"), None, fx=0.5, fy=0.5))
    assert landmarks.measure(mesh_of(new))[landmarks.GAP] < 0.3

    def chin_level(frame):
        x, y = mesh_of(old)[[landmarks.OUTER_BOTTOM[5], landmarks.CHIN], :2].mean(0).astype(int)
        return frame[y - 2 : y + 2, x - 6 : x + 6, 0].mean()

    assert chin_level(new) > 0.8 * chin_level(old)


def test_a_microphone_at_the_chin_stays_still(tmp_path):
    picture = cv2.resize(make.head(), (448, 448))
    centre = mesh_of(picture)[landmarks.CHIN, :2].astype(int) + np.array([0, 8])
    is_microphone = cv2.circle(np.zeros((448, 448), np.uint8), centre, 24, 1, -1) > 0
    stripes = 20 + 50 * (np.arange(448) // 3 % 2)
    picture[is_microphone] = np.broadcast_to(stripes[:, None, None], picture.shape)[is_microphone]
    difference = cv2.absdiff(*silenced(tmp_path, picture))
    assert np.percentile(difference[is_microphone], 95) < 12 < 80 < difference.max()


@pytest.mark.parametrize("weight", [0.5, 0.75])
def test_teeth_are_aligned_at_their_weighted_mean_position(weight):
    texture = cv2.GaussianBlur(np.random.default_rng(0).integers(0, 256, (56, 72, 3), np.uint8), (0, 0), 1.5)
    images, grid = [texture, np.roll(texture, 2, 0)], Box(0, 0, 72, 56).grid((36, 28))
    maps = align(images, [grid, grid], np.float32([weight, 1 - weight]))
    middle = np.s_[8:-8, 8:-8]
    assert np.abs(np.subtract(*map(remap, images, maps), dtype=int))[middle].mean() < 1.5
    assert (maps[0] - grid)[middle][..., 1].mean() == pytest.approx(-2 * (1 - weight), abs=0.2)
