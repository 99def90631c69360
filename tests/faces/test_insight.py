import shutil

import numpy as np
import pytest

from talkface.pipelines import analyze, compare, extract
from talkface.pipelines.errors import ModelError
from talkface.pipelines.faces.models.loading import load_pack
from talkface.pipelines.media.image.io import write_image
from talkface.pipelines.runtime.inference.sessions import Runtime
from talkface.pipelines.tracking.tracks import TrackerSettings, track_frames
from tests.faces.models import PITCH, YAW, red_cell, write_sface


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_all_five_models_give_what_insightface_gives(buffalo):
    from insightface.app import FaceAnalysis

    image = red_cell(7, 5)
    oracle = FaceAnalysis(str(buffalo), providers=["CPUExecutionProvider"])
    oracle.prepare(0)
    assert len(oracle.models) == 5
    [expected] = oracle.get(image[..., ::-1].copy())
    [face] = analyze(image, pack=str(buffalo), embeddings=True).faces
    assert face.box == pytest.approx(expected.bbox) and face.box.tolist() == [192, 128, 288, 224]
    assert face.keypoints == pytest.approx(expected.kps)
    assert face.landmarks == pytest.approx(expected.landmark_2d_106, abs=0.05)
    assert face.landmarks68 == pytest.approx(expected.landmark_3d_68[:, :2], abs=0.05)
    assert face.embedding == pytest.approx(expected.normed_embedding, abs=1e-3)
    assert (face.age, face.gender) == (37, "male") == (expected.age, {"M": "male"}[expected.sex])
    assert face.pose == pytest.approx([PITCH, YAW, 0], abs=6)  # The signs are the built-in pack's.


def test_a_pack_is_found_by_name_and_brings_its_recogniser(buffalo, tmp_path):
    result = compare(red_cell(7, 5), red_cell(3, 9), pack="buffalo_l", models=buffalo.parent)
    assert (result.recognizer, result.threshold, result.same) == ("buffalo_l/w600k_r50", 0.4, True)
    write_sface(tmp_path)
    named = compare(red_cell(7, 5), red_cell(3, 9), pack=str(buffalo), recognizer="sface", models=tmp_path)
    assert named.recognizer == "sface"


def test_a_missing_pack_says_how_to_get_it(grace, tmp_path):
    with pytest.raises(ModelError, match=r"Download it from https://.*non-commercial.*antelopev9"):
        analyze(grace, pack="antelopev9", models=tmp_path)


@pytest.mark.parametrize(
    ("content", "cause"), [(b"cut off", r"det_10g\.onnx is damaged"), (None, "no detector")]
)
def test_a_damaged_pack(buffalo, grace, tmp_path, content, cause):
    detector = shutil.copytree(buffalo, tmp_path / "pack") / "det_10g.onnx"
    detector.write_bytes(content) if content else detector.unlink()
    with pytest.raises(ModelError, match=cause):
        analyze(grace, pack=str(tmp_path / "pack"))


def test_a_pack_with_a_detector_alone_analyzes_but_cannot_extract(buffalo, tmp_path):
    (pack := tmp_path / "pack").mkdir()
    shutil.copy(buffalo / "det_10g.onnx", pack)
    write_image(picture := tmp_path / "a.png", red_cell(7, 5))
    assert list(analyze(picture, pack=str(pack)).to_dict()["faces"][0]) == ["box", "score", "keypoints"]
    with pytest.raises(ModelError, match="no 68-point model"):
        extract(picture, tmp_path / "none", pack=str(pack))
    assert extract(picture, tmp_path / "faces", pack=str(buffalo)).faces == 1


def test_tracking(buffalo):
    frames = enumerate(red_cell(column, 5) for column in (7, 8, 9, 2))
    tracked = track_frames(frames, load_pack(str(buffalo), Runtime()), TrackerSettings(thorough=True))
    assert [face.box[0] for frame in tracked for face in frame.faces.values()] == [192, 224, 256, 32]


@pytest.mark.parametrize("shape", [(1, 1, 3), (2, 3000, 3), (700, 9, 3)])
@pytest.mark.parametrize("size", [None, 32])
def test_odd_shapes(buffalo, shape, size):
    assert analyze(np.zeros(shape, np.uint8), pack=str(buffalo), detector_size=size).faces == []
