"""A layout that cannot show the whole picture shows the speaker."""

import cv2
import numpy as np
import pytest

from talkface.pipelines import animate, dub
from talkface.pipelines.compose import shots
from talkface.pipelines.dubbing import preview
from talkface.pipelines.faces.models.builtin import find_faces
from talkface.pipelines.media.image.io import write_image
from tests.footage import pixels
from tests.media import make

LAYOUTS = [
    {"scale": 2},
    {"scale": 2, "size": "360x640"},
    {"scale": 2, "position": "left"},
    {"scale": 2, "size": "360x640", "background": "white"},
]


@pytest.fixture(scope="module")
def speech(tmp_path_factory):
    return make.speech(tmp_path_factory.mktemp("speech") / "a.wav", 0.5)


@pytest.fixture(autouse=True)
def matte_of_all_but_the_wall(monkeypatch):
    """The layout is under test, so the slow network is left out."""

    def matte(image, *_, **__):
        return (np.abs(image.astype(int) - (0, 90, 200)).max(2) > 25).astype(np.float32)

    monkeypatch.setattr(shots, "fine_matte", matte)
    monkeypatch.setattr("talkface.pipelines.matting.cutout.fine_matte", matte)


def two_people(left=540):
    """The larger face is at the left, and grey. The smaller is in colour, and by default at the top right."""
    picture = np.full((400, 720, 3), (0, 90, 200), np.uint8)
    picture[176:, :224] = make.head().mean(2, keepdims=True)
    picture[:180, left : left + 180] = cv2.resize(make.head(), (180, 180), interpolation=cv2.INTER_AREA)
    return picture


def shows_the_face_in_colour(frame):
    for face in find_faces(np.ascontiguousarray(frame)):
        x, y = face.centre.astype(int)
        is_whole = (face.mesh[:, :2] >= 0).all() and (face.mesh[:, :2] < frame.shape[1::-1]).all()
        if is_whole and np.ptp(frame[y, x]) > 15:
            return True
    return False


@pytest.mark.parametrize("layout", LAYOUTS)
def test_footage_and_its_preview_show_the_chosen_speaker(tmp_path, speech, layout):
    source = make.video(tmp_path / "in.mp4", [two_people()] * 2, 4)
    assert shows_the_face_in_colour(
        pixels(dub(source, speech, tmp_path / "a.mp4", face=1, **layout).output)[0]
    )
    write_image(frame := tmp_path / "frame.png", two_people())
    assert shows_the_face_in_colour(preview(frame, face=1, **layout))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_portrait_shows_the_chosen_face(tmp_path, speech, layout):
    write_image(tmp_path / "a.png", two_people())
    result = animate(tmp_path / "a.png", speech, tmp_path / "a.mp4", face=1, fps=4, **layout)
    assert shows_the_face_in_colour(pixels(result.output)[0])


def test_the_frame_follows_a_speaker_who_walks_out_of_it(tmp_path, speech):
    walk = [two_people(left) for left in range(540, 0, -15)]
    source = make.video(tmp_path / "in.mp4", walk, 12, "-crf 12")
    frames = pixels(dub(source, speech, tmp_path / "a.mp4", face=1, scale=2).output)
    assert all(shows_the_face_in_colour(frame) for frame in frames[::5])
