"""Backgrounds through the Python API, with the real networks."""

import cv2
import numpy as np
import PIL.Image
import pytest
from onnxruntime import InferenceSession

from talkface.pipelines import animate, dub
from talkface.pipelines.animation import check
from talkface.pipelines.compose import shots
from talkface.pipelines.errors import InputError, ModelError
from talkface.pipelines.faces.models.builtin import find_faces
from talkface.pipelines.matting.fine import FOOTAGE_SIDE_PX, fine_matte
from talkface.pipelines.matting.network import INPUT_NAME, load_any_size, load_matte_network, original_path
from talkface.pipelines.media.image.io import read_image
from talkface.pipelines.media.video.decode import read_frames
from tests.media import make

SIDE = 512  # of the portrait
WALL, FACE, SUIT = (60, 330), (120, 225), (480, 150)  # rows and columns in it; the suit is far from the face


@pytest.fixture(scope="module")
def speech(tmp_path_factory):
    return make.speech(tmp_path_factory.mktemp("speech") / "a.wav", 0.5)


def frames_of(result):
    return make.rgba_frames(result.output, result.size).astype(int)


def test_a_transparent_video_holds_the_whole_person_and_nothing_else(tmp_path, speech):
    frames = frames_of(
        animate(make.PORTRAIT, speech, tmp_path / "a.mov", background="transparent", fps=8, seed=1)
    )
    assert [frames[:, *point, 3].tolist() for point in (WALL, FACE, SUIT)] == [[0] * 4, [255] * 4, [255] * 4]
    assert frames[:, 330:480, 60:200, 3].min() >= 253  # no seam where the moving part ends
    assert frames[:, :170, :120, 3].max() == 0  # the flag
    assert np.abs(frames[:, *SUIT, :3] - read_image(make.PORTRAIT)[SUIT]).max() < 12
    assert np.abs(frames[0] - frames[-1])[130:165, 200:250].max() > 30  # the mouth moves


def test_a_colour_comes_out_as_given(tmp_path, speech):
    result = animate(make.PORTRAIT, speech, tmp_path / "a.mp4", background="#0B3D91", size="320x180", fps=4)
    assert result.size == (320, 180)
    assert np.abs(frames_of(result)[:, 20, 20, :3] - (11, 61, 145)).max() <= 2


def test_a_slide_gives_its_size_and_stays_in_view(tmp_path, speech):
    PIL.Image.new("RGB", (481, 270), "blue").save(tmp_path / "slide.png")
    options = {"background": str(tmp_path / "slide.png"), "scale": 0.6, "position": "right", "fps": 4}
    result = animate(make.PORTRAIT, speech, tmp_path / "frames", **options)
    rows, columns = np.nonzero((frames_of(result)[0, ..., :3] != (0, 0, 255)).any(2))
    assert result.size == (480, 270)
    assert (rows.min(), rows.max()) == (pytest.approx(0.4 * 270, abs=10), 269)
    assert columns.min() > 280


def test_a_size_alone_keeps_all_of_the_picture(tmp_path, speech):
    [frame, _] = frames_of(animate(make.PORTRAIT, speech, tmp_path / "frames", size="1024x512", fps=4))
    np.testing.assert_array_equal(frame[:, 256:768][400:, 400:, :3], read_image(make.PORTRAIT)[400:, 400:])
    assert np.abs(np.diff(frame[:, :250], axis=1)).max() < 12  # beside it lies a blur


@pytest.mark.parametrize(("face", "faces_on_show"), [(0, 1), (1, 2)])
def test_footage_is_lowered_only_to_its_speakers_chin(tmp_path, speech, monkeypatch, face, faces_on_show):
    # All is kept, so the picture's sides cut the "person" from top to bottom.
    monkeypatch.setattr(shots, "fine_matte", lambda image, **_: np.ones(image.shape[:2], np.float32))
    head = read_image(make.PORTRAIT)[:256, 100:356]
    picture = np.vstack([cv2.resize(head, (384, 384))[:, 64:320], head])  # the smaller face is below
    footage = make.video(tmp_path / "in.mp4", [picture] * 2, fps=4)
    options = {"face": face, "background": "white", "size": "640x360"}
    frame = frames_of(dub(footage, speech, tmp_path / "a.mp4", **options))[0]
    assert len(find_faces(frame[..., :3].astype(np.uint8))) == faces_on_show


def test_a_speaker_who_would_be_cut_away_is_refused(tmp_path, speech):
    picture = cv2.resize(read_image(make.PORTRAIT), None, fx=1.5, fy=1.5)
    poster = cv2.resize(read_image(make.PORTRAIT)[40:240, 130:330], (130, 130))
    picture[20:150, 620:750] = poster // 2  # dim, on the wall behind
    footage = make.video(tmp_path / "in.mp4", [picture] * 2, fps=4)
    assert dub(footage, speech, tmp_path / "a.mp4", face=0, background="white").people == 2
    with pytest.raises(InputError, match="speaker does not stand out"):
        dub(footage, speech, tmp_path / "b.mp4", face=1, background="white")
    assert not (tmp_path / "b.mp4").exists()


def test_hands_at_the_bottom_edge_are_kept(shared):
    [(_, frame)] = read_frames(shared / "footage/address.mp4", indices=[124], exact=True)
    matte = fine_matte(frame, side=FOOTAGE_SIDE_PX)
    assert matte[500:530, 265:290].min() > 0.9  # the hand on the left
    assert matte[:, :110].max() == matte[:, 780:].max() == 0


def test_a_blurred_hand_in_front_of_the_body_is_kept(shared):
    [(_, frame)] = read_frames(shared / "footage/address.mp4", indices=[136])
    assert fine_matte(frame, side=FOOTAGE_SIDE_PX)[470:520, 260:550].min() > 0.5


def test_eight_bits_give_the_matte_that_floats_do():
    mirrored = cv2.resize(read_image(make.PORTRAIT)[20:400, ::-1], (320, 320), interpolation=cv2.INTER_AREA)
    planes = mirrored.transpose(2, 0, 1)[None]
    floats = InferenceSession(load_any_size(original_path(None)).SerializeToString())
    [exact] = floats.run(None, {INPUT_NAME: planes / np.float32(255)})
    [quick] = load_matte_network(None).run(None, {INPUT_NAME: planes})
    assert 0.2 < exact.mean() < 0.8 and np.abs(quick - exact).mean() < 0.02


def test_a_damaged_cut_out_model_is_named(tmp_path):
    (path := tmp_path / "ormbg/onnx/model.onnx").parent.mkdir(parents=True)
    for content in (b"", b"not a model"):
        path.write_bytes(content)
        with pytest.raises(ModelError, match="is damaged"):
            load_matte_network(tmp_path)


def test_footage_takes_a_moving_background(tmp_path, speech):
    footage = make.video(tmp_path / "in.mp4", [read_image(make.PORTRAIT)] * 5, fps=10)
    behind = make.video(tmp_path / "b.mp4", [np.full((64, 64, 3), level, np.uint8) for level in (0, 200)], 10)
    frames = frames_of(dub(footage, speech, tmp_path / "a.webm", background=behind, size=f"{SIDE}x{SIDE}"))
    np.testing.assert_allclose(frames[:, *WALL, 0], [0, 200, 0, 200, 0], atol=4)
    assert np.abs(frames[:, *SUIT, :3] - read_image(make.PORTRAIT)[SUIT]).max() < 30


@pytest.mark.parametrize(
    ("output", "options", "cause"),
    [
        ("a.mp4", {"background": "transparent"}, "MP4 cannot be transparent"),
        (None, {"background": "Transparent"}, "MP4 cannot be transparent"),
        ("a.mp4", {"format": "webm"}, "the format is webm"),
        ("a.mp4", {"background": "blu"}, "blu is not transparent, blur, a colour or a file"),
        ("a.mp4", {"background": make.SPEECH}, "has no video"),
        ("a.mp4", {"background": "white", "engine": "vexpress"}, "cannot change the background"),
        ("a.mp4", {"position": "left"}, "position needs"),
        ("a.mp4", {"size": "1281x720"}, "even"),
        ("a.mp4", {"size": "8000x8000"}, "4096"),
        ("a.mp4", {"size": "720p"}, "1280x720"),
    ],
)
def test_what_cannot_be_honoured_is_refused(tmp_path, speech, output, options, cause):
    with pytest.raises(InputError, match=cause):
        check(make.PORTRAIT, speech, output and tmp_path / output, **options)
