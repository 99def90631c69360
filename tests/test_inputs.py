from contextlib import nullcontext

import cv2
import numpy as np
import PIL.Image
import pytest

from talkface.pipelines import analyze
from talkface.pipelines.animation import plan
from talkface.pipelines.context import Context
from talkface.pipelines.errors import NoFaceError, OptionError
from talkface.pipelines.faces.portrait import read_portrait
from talkface.pipelines.media.image.io import read_image, write_image
from talkface.pipelines.motion.track import Track, save_track
from tests.media import make

NOSE = np.array([224, 126])  # in the astronaut's portrait


def inputs_of(audio=None, driving=None, keypoints=None, **options):
    planned = plan(None, audio, driving=driving, keypoints=keypoints, **options)
    with planned.speech.open(Context()) if planned.speech else nullcontext() as speech:
        return planned.subject.make_render_input(speech)


def portrait_of(path, max_size=1920, face=0):
    return read_portrait(path, Context(), max_size, face)


@pytest.fixture(scope="module")
def driving(tmp_path_factory):
    """One second, without sound."""
    return make.video(tmp_path_factory.mktemp("driving") / "a.mp4", make.swaying(np.arange(30) / 30))


def test_odd_sides_lose_a_pixel_and_nothing_is_stretched(tmp_path):
    picture = read_image(make.PORTRAIT)[:333, :401]
    write_image(tmp_path / "a.png", picture)
    np.testing.assert_array_equal(portrait_of(tmp_path / "a.png").image, picture[:332, :400])


def test_48_megapixels(tmp_path):
    PIL.Image.open(make.PORTRAIT).convert("RGB").resize((8000, 6000), 2, (0, 0, 512, 384)).save(
        tmp_path / "a.jpg"
    )
    portrait = portrait_of(tmp_path / "a.jpg")
    [face] = portrait.faces
    assert portrait.image.shape == (1440, 1920, 3)
    np.testing.assert_allclose(face.keypoints[2] * 512 / 1920, NOSE, atol=6)


def test_a_face_that_fills_the_picture(tmp_path):
    write_image(
        tmp_path / "a.png", cv2.resize(read_image(make.PORTRAIT)[72:176, 176:274], None, fx=10, fy=10)
    )
    [face] = portrait_of(tmp_path / "a.png").faces
    np.testing.assert_allclose(face.keypoints[2] / 10 + (176, 72), NOSE, atol=6)


def test_a_face_that_is_small_in_the_picture(tmp_path):
    picture = np.full((1080, 1920, 3), 120, np.uint8)
    picture[700:956, 1500:1756] = cv2.resize(
        read_image(make.PORTRAIT), (256, 256), interpolation=cv2.INTER_AREA
    )
    write_image(tmp_path / "a.png", picture)
    [face] = portrait_of(tmp_path / "a.png").faces
    np.testing.assert_allclose((face.keypoints[2] - (1500, 700)) * 2, NOSE, atol=8)


def test_the_largest_face_speaks_unless_another_is_picked(tmp_path):
    smaller = cv2.warpAffine(make.head(), np.float32([[0.7, 0, 0], [0, 0.7, 0]]), (224, 224))
    write_image(tmp_path / "two.png", np.hstack([smaller, make.head()]))
    sides = [portrait_of(tmp_path / "two.png", face=face).face.centre[0] // 224 for face in (0, 1)]
    assert sides == [1, 0]
    with pytest.raises(OptionError, match=r"no face 2 in two\.png: it has 2"):
        portrait_of(tmp_path / "two.png", face=2)


@pytest.mark.parametrize("max_size", [1920, 777, 512, 400])
def test_faces_are_counted_as_analyze_counts_them_at_any_size(tmp_path, max_size):
    heads = [
        cv2.warpAffine(make.head(), np.float32([[1, 0, shift], [0, 1, 0]]), (225, 225)) for shift in range(5)
    ]
    write_image(tmp_path / "group.png", np.hstack(heads))
    portrait = portrait_of(tmp_path / "group.png", max_size)
    expected = [face.keypoints * portrait.size[0] / 1125 for face in analyze(tmp_path / "group.png").faces]
    assert len(expected) == 5
    np.testing.assert_allclose([face.keypoints for face in portrait.faces], expected, atol=2)


@pytest.mark.parametrize("shape", [(300, 300), (1, 1), (2, 2), (3, 5000)])
def test_no_face(tmp_path, shape):
    write_image(tmp_path / "wall.png", np.full((*shape, 3), 200, np.uint8))
    with pytest.raises(NoFaceError, match=r"wall\.png"):
        portrait_of(tmp_path / "wall.png")


def test_137_tracked_frames_and_73728_samples_give_138_frames(tmp_path):
    audio = make.speech(tmp_path / "a.wav", 73_728 / 16_000)
    frames = make.swaying(np.arange(137) / 30, read_image(make.PORTRAIT))
    inputs = inputs_of(driving=make.video(tmp_path / "a.mov", frames, 30, "-c:a pcm_s16le", audio))
    assert (inputs.speech.samples, inputs.frames, len(inputs.track)) == (73_728, 138, 138)
    assert np.ptp(inputs.track.keypoints[:, 2, 0] - make.sway(np.linspace(0, 136, 138) / 30)) < 2.5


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
    inputs = inputs_of(audio=make.speech(tmp_path / "a.wav", seconds), driving=driving, fit=fit)
    assert np.ptp(inputs.track.keypoints[:, 2, 0] - make.sway(moment(np.arange(inputs.frames) / 30))) < 2.5


def test_without_sound_the_track_gives_the_length(tmp_path, driving):
    save_track(tmp_path / "a.npz", Track(np.ones((50, 3, 2), np.float32), 25))
    both = inputs_of(driving=driving, fps=12), inputs_of(keypoints=tmp_path / "a.npz")
    assert [(inputs.speech, inputs.frames) for inputs in both] == [(None, 12), (None, 60)]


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
        inputs_of(**arguments)
