"""Portraits that cannot speak are refused with their cause, and their near misses are not."""

import json
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from skimage.data import chelsea

from talkface.pipelines import animate
from talkface.pipelines.animation import check
from talkface.pipelines.context import Context
from talkface.pipelines.errors import AnimalFaceError, HeadRotatedError, MouthCoveredError, NoFaceError
from talkface.pipelines.faces.limits import UPRIGHT_ONLY, FaceLimits
from talkface.pipelines.faces.models.builtin import find_faces
from talkface.pipelines.faces.models.hands import hand_occlusion_fraction
from talkface.pipelines.faces.orientation import detect_in_any_orientation
from talkface.pipelines.faces.portrait import read_portrait
from talkface.pipelines.faces.validation import validate_portrait
from talkface.pipelines.media.image.io import read_image, write_image
from tests.cli.command import talkface

PORTRAITS = Path(__file__).parent / "portraits"
SAMPLES = ["grace_hopper.jpg", "astronaut.png"]


@pytest.fixture(scope="module")
def save(tmp_path_factory):
    path = tmp_path_factory.mktemp("validation") / "portrait.png"

    def save(image):
        write_image(path, np.ascontiguousarray(image))
        return path

    return save


@pytest.fixture(scope="module")
def refusal(save, examples):
    """Returns the code with which `check` refuses a picture or a file, or None."""

    def refusal(picture, **options):
        path = picture if isinstance(picture, Path) else save(picture)
        try:
            check(path, examples / "speech.wav", **options)
        except NoFaceError as error:
            assert path.name in str(error)
            return error.code
        return None

    return refusal


@pytest.fixture(scope="module", params=SAMPLES)
def sample(request, examples):
    image = read_image(examples / request.param)
    return image, find_faces(image)[0]


def frame_of(video, share):
    capture = cv2.VideoCapture(str(video))
    capture.set(cv2.CAP_PROP_POS_FRAMES, int(share * capture.get(cv2.CAP_PROP_FRAME_COUNT)))
    return capture.read()[1][..., ::-1]


@pytest.mark.parametrize(
    ("name", "lite", "vexpress"),
    [
        ("mask.jpg", "mouth_covered", "mouth_covered"),
        ("microphone.jpg", "mouth_covered", "mouth_covered"),
        ("wide-open.jpg", "mouth_open", None),
    ],
)
def test_each_engine_refuses_only_what_it_cannot_draw(refusal, name, lite, vexpress):
    assert refusal(PORTRAITS / name) == lite
    assert refusal(PORTRAITS / name, engine="vexpress") == vexpress


def test_animate_refuses_before_it_starts(examples, tmp_path):
    reports = []
    with pytest.raises(MouthCoveredError, match=r"mouth in mask\.jpg is covered"):
        animate(
            PORTRAITS / "mask.jpg", examples / "speech.wav", tmp_path / "a.mp4", on_progress=reports.append
        )
    assert not reports and not list(tmp_path.iterdir())


def test_the_commands_name_the_cause(examples, tmp_path):
    run = talkface("animate", PORTRAITS / "wide-open.jpg", examples / "speech.wav", "-o", tmp_path / "a.mp4")
    assert run.returncode == 2 and "open too wide" in run.stderr
    (tmp_path / "rows.csv").write_text(
        f"portrait,audio\n{PORTRAITS / 'mask.jpg'},{examples / 'speech.wav'}\n"
    )
    run = talkface("batch", tmp_path / "rows.csv", "-o", tmp_path / "out", "--json")
    assert run.returncode == 2 and json.loads(run.stdout)["error"]["code"] == "mouth_covered"


def test_a_thing_is_refused_on_the_mouth_but_not_beside_it(refusal, sample):
    image, face = sample
    left, right = face.keypoints[3:]
    for centre, code in [((left + right) / 2, "mouth_covered"), (right + 0.8 * (right - left), None)]:
        radius = round(0.6 * np.linalg.norm(right - left))
        fur = cv2.resize(chelsea(), image.shape[1::-1])  # No training example had this texture.
        disc = cv2.circle(np.zeros_like(image), centre.round().astype(int).tolist(), radius, (1, 1, 1), -1)
        assert refusal(np.where(disc, fur[..., ::-1], image)) == code


def test_a_mouth_cut_off_but_not_a_chin(refusal, sample):
    image, face = sample
    nose, upper_lip, lower_lip = face.mesh[[2, 0, 17], 1].astype(int)
    assert refusal(image[:nose]) == refusal(image[:upper_lip]) == "mouth_outside"
    assert refusal(image[: lower_lip + 4]) is None


@settings(max_examples=8)
@example(scale=0.359375, gamma=1, blur=1, grey=False)
@given(scale=st.floats(0.35, 1), gamma=st.floats(0.6, 2.5), blur=st.floats(0.1, 1.5), grey=st.booleans())
def test_poor_photos_are_not_refused(refusal, sample, scale, gamma, blur, grey):
    image = cv2.resize(sample[0], None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    image = 255 * (cv2.GaussianBlur(image, (0, 0), blur) / 255) ** gamma
    assert refusal((image.mean(2, keepdims=True).repeat(3, 2) if grey else image).astype(np.uint8)) is None


@pytest.mark.parametrize("quarters", [1, 2, 3])
def test_any_way_up_gives_the_same_mesh(save, refusal, sample, quarters):
    image, face = sample
    expected, rotated = face.mesh[:, :2], image
    for _ in range(quarters):
        expected = np.column_stack([expected[:, 1], rotated.shape[1] - 1 - expected[:, 0]])
        rotated = np.rot90(rotated)
    portrait = read_portrait(save(rotated), Context(), 1920)
    np.testing.assert_array_equal(portrait.image, rotated)
    assert np.abs(portrait.face.mesh[:, :2] - expected).max() < 0.03 * face.size
    assert refusal(rotated) is None


def test_an_engine_that_cannot_rotate_says_so(sample):
    image = np.ascontiguousarray(np.rot90(sample[0]))
    [face, *_] = detect_in_any_orientation(image, find_faces(image))
    with pytest.raises(HeadRotatedError):
        validate_portrait(image, face, [face], UPRIGHT_ONLY, "sideways.png")


def test_an_animal(refusal, sample):
    assert refusal(chelsea()) == "animal_face"
    # These are the cat's eyes and mouth, as when the mesh fits an animal.
    keypoints = np.array([[172, 115], [315, 135], [262, 240], [215, 280], [290, 285]], np.float32)
    face = replace(sample[1], keypoints=keypoints, score=0.8)
    with pytest.raises(AnimalFaceError):
        validate_portrait(chelsea(), face, [face], FaceLimits(), "cat.png")


def test_a_pet_does_not_keep_its_owner_from_speaking(refusal, sample):
    image = sample[0]
    assert refusal(np.hstack([image, cv2.resize(chelsea(), (len(image) * 3 // 2, len(image)))])) is None


def test_another_face_may_be_chosen(refusal, examples):
    pair = np.hstack([read_image(PORTRAITS / "mask.jpg")[:512], read_image(examples / "astronaut.png")])
    assert [refusal(pair, face=face) for face in (0, 1)] == ["mouth_covered", None]


def test_huge_eyes_do_not_blink(save, sample):
    image, face = sample
    assert read_portrait(save(image), Context(), 1920).can_blink
    cartoon = image.copy()
    for eye in face.keypoints[:2].round().astype(int).tolist():
        for radius, colour in [(0.15, (0, 0, 0)), (0.14, (255, 255, 255)), (0.08, (30, 60, 140))]:
            cv2.circle(cartoon, eye, round(radius * face.size), colour, -1, cv2.LINE_AA)
    assert not read_portrait(save(cartoon), Context(), 1920).can_blink


@pytest.mark.parametrize("name", ["profile.jpg", "profile-2.jpg"])
@pytest.mark.parametrize("engine", ["lite", "vexpress"])
def test_no_bystander_speaks_for_a_profile(refusal, shared, name, engine):
    assert refusal(shared / "hard" / name, engine=engine) == "head_turned"


@pytest.mark.parametrize(
    ("video", "share", "code"),
    [
        ("hand.mp4", 0.09, "mouth_covered"),  # Fingers lie across the mouth.
        ("hand.mp4", 0.56, "mouth_covered"),  # They cover half of it.
        ("hand.mp4", 0.7, None),
        ("stage.mp4", 0.63, None),  # A fist and a microphone are under the chin.
        ("looking-down.mp4", 0.5, None),  # It shows a beard in dim light.
    ],
)
def test_real_hands_and_beards(refusal, shared, video, share, code):
    assert refusal(frame_of(shared / "footage" / video, share)) == code


def test_a_dim_face_is_not_taken_for_a_hand(shared):
    image = np.ascontiguousarray(frame_of(shared / "footage/stage.mp4", 0.8))
    assert hand_occlusion_fraction(image, find_faces(image)[0]) == 0


@pytest.mark.parametrize("name", ["astronaut.png", "grace_hopper.jpg"])
def test_a_good_portrait_passes_at_any_size(examples, name):
    for max_size in (64, 80, 96, 112, 128, 160, 192, 256):
        portrait = read_portrait(examples / name, Context(), max_size)
        assert validate_portrait(portrait.image, portrait.face, portrait.faces, FaceLimits(), name) is None
