import json
import re
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import PIL.Image
import pytest

from talkface.pipelines import analyze, compare
from talkface.pipelines.context import Context
from talkface.pipelines.errors import InputError, ModelError, OptionError
from talkface.pipelines.faces.models.builtin import find_faces
from talkface.pipelines.faces.portrait import read_portrait
from talkface.pipelines.media.image import io as pictures
from tests.faces.models import write_recognizer


def test_the_result_is_ready_for_json(examples, tmp_path):
    path = examples / "grace_hopper.jpg"
    result = analyze(path, embeddings=True, recognizer=str(write_recognizer(tmp_path)), provider="cpu")
    [face] = (loaded := json.loads(json.dumps(result.to_dict(), allow_nan=False))).pop("faces")
    assert loaded == {"file": str(path), "size": [512, 600], "pack": "builtin", "provider": "cpu"}
    shapes = {name: np.shape(value) for name, value in face.items() if name != "pose"}
    assert shapes == {
        "box": (4,),
        "score": (),
        "keypoints": (5, 2),
        "landmarks": (478, 3),
        "embedding": (128,),
    }
    assert list(face["pose"]) == ["pitch", "yaw", "roll"]
    assert list(analyze(path, landmarks=False).to_dict()["faces"][0]) == ["box", "score", "keypoints", "pose"]


def test_faces_are_numbered_as_animate_numbers_them_from_any_thread(group):
    expected = [face.box for face in find_faces(group)]
    with ThreadPoolExecutor(3) as pool:
        for result in pool.map(analyze, [group] * 3):
            assert np.allclose([face.box for face in result.faces], expected, atol=0.01)


def test_coordinates_are_those_of_the_upright_photo(grace, tmp_path):
    exif = PIL.Image.Exif()
    exif[274] = 6
    PIL.Image.fromarray(np.rot90(grace)).save(tmp_path / "phone.jpg", exif=exif, quality=95)
    assert analyze(tmp_path / "phone.jpg").faces[0].box == pytest.approx(analyze(grace).faces[0].box, abs=3)


@pytest.mark.parametrize("suffix", ["jpg", "webp", "png"])
def test_a_picture_that_is_searched_at_half_size_keeps_its_coordinates(group, tmp_path, monkeypatch, suffix):
    large = PIL.Image.fromarray(group).resize((2 * group.shape[1] + 1, 2 * group.shape[0] + 1))
    large.save(path := tmp_path / f"a.{suffix}", quality=95, compress_level=1, method=0)
    whole = analyze(path)
    monkeypatch.setattr(pictures, "WORKING_PIXELS", large.width * large.height // 2)
    halved = analyze(path)
    assert (halved.size, halved.image.shape, halved.annotated().shape) == (
        large.size,
        group.shape,
        group.shape,
    )
    assert len(halved.faces) == len(whole.faces) > 1
    for expected in whole.faces:
        face = min(halved.faces, key=expected.distance)
        assert face.keypoints == pytest.approx(expected.keypoints, abs=0.02 * expected.size)
    assert len(analyze(path, min_size=0.9 * halved.faces[-1].size).faces) == len(whole.faces)
    portrait = read_portrait(path, Context(), 256, face=1)
    scale = max(large.size) / 256
    assert (portrait.face.centre + 0.5) * scale == pytest.approx(halved.faces[1].centre, abs=scale)


def test_folders_may_be_strings(grace, tmp_path):
    with pytest.raises(ModelError, match=re.escape(str(tmp_path / "absent"))):
        analyze(grace, models=str(tmp_path), pack="absent")
    with pytest.raises(ModelError, match=re.escape(str(tmp_path / "absent"))):
        compare(grace, grace, models=str(tmp_path), pack="absent")


def test_annotation_draws_near_the_face_on_a_copy(grace):
    before, result = grace.copy(), analyze(grace)
    changed = np.argwhere((result.annotated() != before).any(2))[:, ::-1]
    assert np.array_equal(grace, before)
    assert [*changed.min(0), *changed.max(0)] == pytest.approx(result.faces[0].box, abs=35)


@pytest.mark.parametrize(
    "image", [b"bytes", None, np.zeros((9, 9)), np.zeros((9, 9, 3)), np.zeros((0, 9, 3), np.uint8)]
)
def test_a_wrong_array(image):
    with pytest.raises(InputError, match="RGB uint8"):
        analyze(image)


@pytest.mark.parametrize("option", [{"detector_size": 10**6}, {"provider": "abacus"}, {"colour": "red"}])
def test_a_wrong_option(grace, option):
    with pytest.raises(OptionError, match=next(iter(option))):
        analyze(grace, **option)
