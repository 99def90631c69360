import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import PIL.Image
import pytest

from talkface.pipelines import analyze
from talkface.pipelines.errors import InputError, OptionError
from talkface.pipelines.faces.builtin import find_faces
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


def test_annotation_draws_near_the_face_on_a_copy(grace):
    before, result = grace.copy(), analyze(grace)
    changed = np.argwhere((result.annotated() != before).any(2))[:, ::-1]
    assert np.array_equal(grace, before)
    assert [*changed.min(0), *changed.max(0)] == pytest.approx(result.faces[0].box, abs=35)


@pytest.mark.parametrize("image", [np.zeros((9, 9)), np.zeros((9, 9, 3)), np.zeros((0, 9, 3), np.uint8)])
def test_a_wrong_array(image):
    with pytest.raises(InputError, match="RGB uint8"):
        analyze(image)


@pytest.mark.parametrize("option", [{"detector_size": 10**6}, {"provider": "abacus"}, {"colour": "red"}])
def test_a_wrong_option(grace, option):
    with pytest.raises(OptionError, match=next(iter(option))):
        analyze(grace, **option)
