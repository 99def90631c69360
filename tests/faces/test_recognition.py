import json
from contextlib import closing
from itertools import combinations, islice

import cv2
import numpy as np
import pytest

from talkface.pipelines import analyze, compare
from talkface.pipelines.errors import ModelError, NoFaceError
from talkface.pipelines.media.video.decode import read_frames
from tests.faces.models import write_recognizer, write_sface


def test_sface_is_fed_as_opencv_feeds_it(astronaut, tmp_path):
    oracle = cv2.FaceRecognizerSF.create(str(write_sface(tmp_path)), "")
    [face] = analyze(astronaut, embeddings=True, models=tmp_path).faces
    row = np.array([[0, 0, 1, 1, *face.keypoints.ravel(), 1]], np.float32)
    expected = oracle.feature(oracle.alignCrop(astronaut[..., ::-1].copy(), row)).ravel()
    assert face.embedding == pytest.approx(expected / np.linalg.norm(expected), abs=1e-3)
    assert compare(astronaut, astronaut, models=tmp_path).threshold == 0.363


def test_without_sface_only_recognition_fails(grace, tmp_path):
    (tmp_path / "sface").mkdir()
    assert len(analyze(grace, models=tmp_path).faces) == 1
    with pytest.raises(ModelError, match="talkface models pull sface"):
        compare(grace, grace, models=tmp_path)


def test_real_weights_tell_the_examples_apart(grace, astronaut, recognizer):
    changed = cv2.warpAffine(grace[:, ::-1] // 2, cv2.getRotationMatrix2D((250, 250), 25, 0.5), (500, 500))
    same, different = (
        compare(grace, changed, recognizer=recognizer),
        compare(grace, astronaut, recognizer=recognizer),
    )
    assert same.same and not different.same
    assert same.similarity > same.threshold > different.similarity
    assert (same.metric, same.recognizer) in {("euclidean", "dlib"), ("cosine", "mobilefacenet")}


def test_real_weights_separate_the_people_in_the_clips(shared, recognizer):
    frames = []
    for person in ("s1", "s2", "s3", "s4", "s31", "s33"):
        for clip in sorted((shared / "lite/clips/grid" / person).iterdir())[:2]:
            with closing(read_frames(clip)) as decoded:
                frames.append((person, next(islice(decoded, 30, None))[1]))
    verdicts = [
        (a == b, compare(x, y, recognizer=recognizer).same) for (a, x), (b, y) in combinations(frames, 2)
    ]
    assert all(truth == verdict for truth, verdict in verdicts)


def test_a_face_can_be_chosen(group, recognizer):
    assert compare(group, group, face_a=2, face_b=2, recognizer=recognizer).similarity == pytest.approx(1)
    other = compare(group, group, face_a=2, face_b=3, recognizer=recognizer)
    assert not other.same and other.faces == (6, 6)
    with pytest.raises(NoFaceError, match="no face 6 in the second image: it has 6"):
        compare(group, group, face_b=6, recognizer=recognizer)


def test_no_face_names_the_file(examples, tmp_path, dlib):
    cv2.imwrite(tmp_path / "wall.png", np.zeros((90, 90, 3), np.uint8))
    with pytest.raises(NoFaceError, match=r"wall\.png"):
        compare(examples / "astronaut.png", tmp_path / "wall.png", recognizer=dlib)


def test_the_description_is_honoured(grace, tmp_path):
    def embedding(name, image, **description):
        folder = write_recognizer(tmp_path / name, metric="euclidean", **description)
        return analyze(image, embeddings=True, recognizer=str(folder)).faces[0].embedding

    plain = embedding("plain", grace)
    assert embedding("scaled", grace, std=4) == pytest.approx(plain / 4, rel=1e-3, abs=0.01)
    assert embedding("bgr", grace, channels="bgr") != pytest.approx(plain, rel=0.1)
    assert embedding("shifted", grace, mean=[90, 0, 0]) != pytest.approx(plain, rel=0.1)


def test_a_description_saved_by_notepad(grace, tmp_path):
    (write_recognizer(tmp_path) / "recognizer.json").write_text('{\r\n"threshold": 0.7}\r\n', "utf-8-sig")
    assert compare(grace, grace, recognizer=str(tmp_path)).threshold == 0.7


@pytest.mark.parametrize(
    ("file", "content", "cause"),
    [
        ("recognizer.json", b"{}", "threshold: .*required"),
        ("recognizer.json", '{"threshold": 1}'.encode("utf-16"), "UTF-8"),
        ("recognizer.json", json.dumps({"threshold": 1, "size": 128}).encode(), r"takes \[1, 3, 112, 112\]"),
        ("recognizer.json", json.dumps({"threshold": 1, "version": 2}).encode(), "version"),
        ("recognizer.json", json.dumps({"threshold": 1, "std": 0}).encode(), "std"),
        ("model.onnx", b"not a model", "cannot be loaded"),
        ("second.onnx", b"", r"one \.onnx"),
    ],
)
def test_a_bad_recogniser_folder_names_its_fault(grace, tmp_path, file, content, cause):
    (write_recognizer(tmp_path) / file).write_bytes(content)
    with pytest.raises(ModelError, match=cause):
        compare(grace, grace, recognizer=str(tmp_path))
