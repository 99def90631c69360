import json
import os
import shutil

import numpy as np
import pytest

from talkface.app.cli.drawings import drawing_paths, write_drawing
from talkface.pipelines.errors import InputError
from talkface.pipelines.media.image.io import read_image, write_image
from tests.cli.command import talkface
from tests.faces.models import red_cell, write_recognizer
from tests.media import make


def test_analyze_goes_on_past_a_bad_file(examples, group_file, tmp_path):
    (bad := tmp_path / "bad.jpg").write_text("no")
    drawn = tmp_path / "drawn"
    run = talkface("analyze", group_file, bad, examples / "astronaut.png", "--json", "--annotate", drawn)
    group, failed, astronaut = map(json.loads, run.stdout.splitlines())
    assert (len(group["faces"]), failed["error"]["code"], len(astronaut["faces"])) == (
        6,
        "unreadable_file",
        1,
    )
    assert (
        run.returncode == 2 and run.stderr.startswith("Cannot read bad.jpg") and run.stderr.count("\n") == 1
    )
    assert read_image(drawn / "t1.jpg.faces.jpg").shape == (886, 1280, 3)


def test_analyze_will_not_draw_over_its_input(examples, tmp_path):
    picture = shutil.copy(examples / "astronaut.png", tmp_path)
    run = talkface("analyze", picture, "--annotate", picture)
    assert run.returncode == 2 and "also an input" in run.stderr


@pytest.mark.parametrize("name", ["keep.png", "keep.jpg", "keep.webp"])
def test_annotate_replaces_its_own_drawing_and_no_other_file(grace, tmp_path, name):
    photo, target = tmp_path / "photo.png", tmp_path / name
    write_image(target, grace)
    with pytest.raises(InputError, match=f"would replace .*{name}"):
        drawing_paths([photo], target)
    write_drawing(target, grace)
    assert drawing_paths([photo], target) == {photo: target}
    (tmp_path / "photo.png.faces.jpg").write_text("mine")
    with pytest.raises(InputError, match=r"would replace .*faces\.jpg"):
        drawing_paths([photo], tmp_path)


def test_annotate_with_a_wildcard_destroys_no_photo(examples, tmp_path):
    photos = [shutil.copy(examples / "astronaut.png", tmp_path / name) for name in ("a.png", "b.png")]
    assert talkface("analyze", "--annotate", *photos).returncode == 2
    assert photos[0].read_bytes() == photos[1].read_bytes()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("analyze a.png --recognizer nonsense", "nonsense is neither sface nor"),
        ("analyze a.png --recognizer sface", "does nothing without --embeddings"),
        ("extract a.png -o out --recognizer nonsense", "does nothing without --keep or --reject"),
        ("analyze a.png --annotate drawn.bmp", "needs a .png, .jpg or .webp"),
    ],
)
def test_an_option_that_would_do_nothing_is_refused(examples, tmp_path, arguments, cause):
    shutil.copy(examples / "astronaut.png", tmp_path / "a.png")
    run = talkface(*arguments.split(), cwd=tmp_path)
    assert run.returncode == 2 and cause in run.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["a.png"]


def test_what_is_asked_for_is_printed_without_json(examples, tmp_path):
    flags = "--landmarks", "--embeddings", "--recognizer", write_recognizer(tmp_path)
    lines = talkface("analyze", examples / "astronaut.png", *flags).stdout.splitlines()
    assert [line.split()[0] for line in lines[2:]] == ["landmarks", "embedding"]


def test_analyze_for_people(examples):
    run = talkface("analyze", examples / "astronaut.png")
    assert run.returncode == 0 and "astronaut.png: 1 face\n  0: box " in run.stdout


def test_compare(examples, group_file, dlib):
    run = talkface("compare", examples / "astronaut.png", group_file, "--recognizer", dlib)
    assert run.returncode == 0 and run.stdout.startswith("different people: similarity")
    assert "t1.jpg has 6 faces" in run.stderr
    same = json.loads(talkface("compare", group_file, group_file, "--recognizer", dlib, "--json").stdout)
    assert (same["similarity"], same["threshold"], same["same"]) == (1, 0.5, True)


def test_keypoints_are_steady_and_gaps_are_bridged(grace, tmp_path):
    noise = np.random.default_rng(0).normal(0, 6, (30, 300, 256, 3))
    frames = list((grace[::2, ::2] + noise).clip(0, 255).astype(np.uint8))
    frames[12:15] = [frames[0] * 0] * 3
    video = make.video(tmp_path / "still.mp4", frames, fps=25)
    run = talkface("keypoints", video, "-o", tmp_path / "k.npz", "--json")
    assert json.loads(run.stdout)["missing"] == 3
    with np.load(tmp_path / "k.npz") as file:
        keypoints = file["keypoints"]
        assert (keypoints.shape, keypoints.dtype, file["fps"]) == ((30, 3, 2), np.float32, 25)
    assert np.abs(keypoints - np.array([[221, 192], [306, 188], [267, 242]]) / 2).max() < 2
    assert np.abs(np.diff(keypoints, axis=0)).mean() < 0.08


def test_keypoints_with_another_pack(buffalo, tmp_path):
    video = make.video(tmp_path / "cell.mp4", [red_cell(7, 5)] * 3)
    assert talkface("keypoints", video, "-o", tmp_path / "k.npz", "--pack", buffalo).returncode == 0
    assert np.load(tmp_path / "k.npz")["keypoints"][:, 0] == pytest.approx(np.array([[224, 160]] * 3), abs=1)


def doctor(*arguments, **environment):
    run = talkface("doctor", "--json", *arguments, env=os.environ | environment)
    return run.returncode, {(f["area"], f["name"]): f for f in json.loads(run.stdout)["findings"]}


def test_doctor_on_a_sound_machine():
    _, findings = doctor()
    sound = ["libraries onnxruntime", "devices cpu", "providers cpu", "ffmpeg ffmpeg", "models builtin"]
    assert [findings[tuple(key.split())]["status"] for key in sound] == ["ok"] * 5
    assert all(finding["fix"] for finding in findings.values() if finding["status"] != "ok")


def test_doctor_finds_each_fault_and_its_fix(tmp_path):
    for package, version in (("onnxruntime_directml", "1.20"), ("pydantic", "1.10")):
        (info := tmp_path / f"{package}-{version}.dist-info").mkdir()
        (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {package}\nVersion: {version}\n")
    (tmp_path / "sface").mkdir()
    (tmp_path / "mine.onnx").write_text("<html>")
    (tmp_path / "mine.onnx.json").write_text('{"espeak": {"voice": "en"}}')
    status, findings = doctor(
        "--models", tmp_path, PYTHONPATH=str(tmp_path), IMAGEIO_FFMPEG_EXE=str(tmp_path / "no")
    )
    assert status == 1
    for key, fix in {
        ("libraries", "onnxruntime"): "then `pip install onnxruntime-",
        ("libraries", "pydantic"): "pip install 'pydantic>=2'",
        ("ffmpeg", "ffmpeg"): "IMAGEIO_FFMPEG_EXE",
        ("models", "sface"): "talkface models pull sface",
        ("voices", "mine"): "Replace its files",
    }.items():
        assert findings[key]["status"] == "problem" and fix in findings[key]["fix"]
