import cv2
import numpy as np
import PIL.Image
import pytest

from talkface.pipelines import analyze
from talkface.pipelines.errors import NoFaceError, OptionError
from talkface.pipelines.limits import Limits
from talkface.pipelines.media.image import read_image, write_image
from talkface.pipelines.motion.track import Track, save_track
from talkface.pipelines.options import Options
from talkface.pipelines.scene import Inputs, open_scene, read_portrait
from tests.media import make

NOSE = np.array([224, 126])  # in the astronaut's portrait


def scene_of(portrait=make.PORTRAIT, audio=None, driving=None, keypoints=None, **options):
    with open_scene(Inputs(portrait, audio, driving, keypoints), Options(**options), Limits()) as (scene, _):
        return scene


@pytest.fixture(scope="module")
def driving(tmp_path_factory):
    """One second, without sound."""
    return make.video(tmp_path_factory.mktemp("driving") / "a.mp4", make.swaying(np.arange(30) / 30))


def test_odd_sides_lose_a_pixel_and_nothing_is_stretched(tmp_path):
    picture = read_image(make.PORTRAIT)[:333, :401]
    write_image(tmp_path / "a.png", picture)
    np.testing.assert_array_equal(
        read_portrait(tmp_path / "a.png", Options(), Limits())[0], picture[:332, :400]
    )


def test_48_megapixels(tmp_path):
    PIL.Image.open(make.PORTRAIT).convert("RGB").resize((8000, 6000), 2, (0, 0, 512, 384)).save(
        tmp_path / "a.jpg"
    )
    image, [face] = read_portrait(tmp_path / "a.jpg", Options(), Limits())
    assert image.shape == (1440, 1920, 3)
    np.testing.assert_allclose(face.keypoints[2] * 512 / 1920, NOSE, atol=6)


def test_a_face_that_fills_the_picture(tmp_path):
    write_image(
        tmp_path / "a.png", cv2.resize(read_image(make.PORTRAIT)[72:176, 176:274], None, fx=10, fy=10)
    )
    _, [face] = read_portrait(tmp_path / "a.png", Options(), Limits())
    np.testing.assert_allclose(face.keypoints[2] / 10 + (176, 72), NOSE, atol=6)


def test_a_face_that_is_small_in_the_picture(tmp_path):
    picture = np.full((1080, 1920, 3), 120, np.uint8)
    picture[700:956, 1500:1756] = cv2.resize(
        read_image(make.PORTRAIT), (256, 256), interpolation=cv2.INTER_AREA
    )
    write_image(tmp_path / "a.png", picture)
    _, [face] = read_portrait(tmp_path / "a.png", Options(), Limits())
    np.testing.assert_allclose((face.keypoints[2] - (1500, 700)) * 2, NOSE, atol=8)


def test_the_largest_face_speaks_unless_another_is_picked(tmp_path):
    smaller = cv2.warpAffine(make.head(), np.float32([[0.7, 0, 0], [0, 0.7, 0]]), (224, 224))
    write_image(tmp_path / "two.png", np.hstack([smaller, make.head()]))
    sides = [scene_of(tmp_path / "two.png", make.SPEECH, face=face).face.centre[0] // 224 for face in (0, 1)]
    assert sides == [1, 0]
    with pytest.raises(OptionError, match=r"no face 2 in two\.png: it has 2"):
        scene_of(tmp_path / "two.png", make.SPEECH, face=2)


@pytest.mark.parametrize("max_size", [1920, 777, 512, 400])
def test_faces_are_counted_as_analyze_counts_them_at_any_size(tmp_path, max_size):
    heads = [
        cv2.warpAffine(make.head(), np.float32([[1, 0, shift], [0, 1, 0]]), (225, 225)) for shift in range(5)
    ]
    write_image(tmp_path / "group.png", np.hstack(heads))
    image, faces = read_portrait(tmp_path / "group.png", Options(max_size=max_size), Limits())
    expected = [face.keypoints * image.shape[1] / 1125 for face in analyze(tmp_path / "group.png").faces]
    assert len(expected) == 5
    np.testing.assert_allclose([face.keypoints for face in faces], expected, atol=2)


@pytest.mark.parametrize("shape", [(300, 300), (1, 1), (2, 2), (3, 5000)])
def test_no_face(tmp_path, shape):
    write_image(tmp_path / "wall.png", np.full((*shape, 3), 200, np.uint8))
    with pytest.raises(NoFaceError, match=r"wall\.png"):
        scene_of(tmp_path / "wall.png", make.SPEECH)


def test_137_tracked_frames_and_73728_samples_give_138_frames(tmp_path):
    audio = make.speech(tmp_path / "a.wav", 73_728 / 16_000)
    frames = make.swaying(np.arange(137) / 30, read_image(make.PORTRAIT))
    scene = scene_of(driving=make.video(tmp_path / "a.mov", frames, 30, "-c:a pcm_s16le", audio))
    assert (scene.speech.samples, scene.frames, len(scene.track)) == (73_728, 138, 138)
    assert np.ptp(scene.track.keypoints[:, 2, 0] - make.sway(np.linspace(0, 136, 138) / 30)) < 2.5


@pytest.mark.parametrize(
    ("seconds", "fit", "moment"),
    [
        (1.2, "auto", lambda t: t * 29 / 35),
        (0.5, "auto", lambda t: t),
        (1.8, "auto", lambda t: np.minimum(t, 58 / 30 - t)),
        (1.8, "stretch", lambda t: t * 29 / 53),
        (0.5, "stretch", lambda t: t * 29 / 14),
    ],
)
def test_a_driving_video_meets_the_audios_length(tmp_path, driving, seconds, fit, moment):
    scene = scene_of(audio=make.speech(tmp_path / "a.wav", seconds), driving=driving, fit=fit)
    assert np.ptp(scene.track.keypoints[:, 2, 0] - make.sway(moment(np.arange(scene.frames) / 30))) < 2.5


def test_without_sound_the_track_gives_the_length(tmp_path, driving):
    save_track(tmp_path / "a.npz", Track(np.ones((50, 3, 2), np.float32), 25))
    scenes = scene_of(driving=driving, fps=12), scene_of(keypoints=tmp_path / "a.npz")
    assert [(scene.speech, scene.frames) for scene in scenes] == [(None, 12), (None, 60)]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({}, "Give audio"),
        ({"driving": make.SPEECH, "keypoints": make.SPEECH}, "not both"),
        ({"audio": make.SPEECH, "fit": "loop"}, "need a driving video"),
        ({"audio": make.SPEECH, "retarget": "naive_retarget"}, "need a driving video"),
    ],
)
def test_inputs_that_do_not_go_together(arguments, cause):
    with pytest.raises(OptionError, match=cause):
        scene_of(**arguments)
