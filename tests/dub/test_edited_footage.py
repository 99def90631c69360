"""Footage that has been through an editor: slides, fades, jump cuts and burned subtitles."""

import cv2
import numpy as np
import pytest

from talkface.pipelines import dub
from talkface.pipelines.dubbing import prepare
from talkface.pipelines.live import Live
from talkface.pipelines.media.image.io import read_image
from tests.footage import FPS, pixels
from tests.media import make


@pytest.fixture(scope="module")
def speech(tmp_path_factory):
    return make.speech(tmp_path_factory.mktemp("speech") / "a.wav", 0.5)


@pytest.fixture
def no_recognizer(tmp_path):
    """A models folder from which the default recogniser cannot be loaded."""
    (tmp_path / "sface").mkdir()
    return {"models": tmp_path}


@pytest.fixture(scope="module")
def hopper(examples):
    return cv2.resize(
        read_image(examples / "grace_hopper.jpg")[40:552], (224, 224), interpolation=cv2.INTER_AREA
    )


def slide():
    picture = np.full((224, 224, 3), (30, 40, 80), np.uint8)
    cv2.putText(picture, "The Moon", (10, 40), cv2.FONT_HERSHEY_SIMPLEX, 1, (255, 255, 255), 2)
    return cv2.circle(picture, (112, 140), 40, (250, 250, 230), -1)


def faded(strengths, colour=0):
    """The head, mixed with a plain colour. At a strength of 0 only the colour is left."""
    return [(strength * make.head() + (1 - strength) * colour).astype(np.uint8) for strength in strengths]


def in_room(head, left):
    room = np.full((224, 672, 3), (190, 180, 160), np.uint8)
    room[:, left : left + 224] = head
    return room


def turned(head, degrees):
    """The same head, tilted and lit from one side, so that it no longer looks alike pixel by pixel."""
    tilted = cv2.warpAffine(
        head, cv2.getRotationMatrix2D((112, 112), degrees, 1), (224, 224), borderMode=cv2.BORDER_REFLECT
    )
    return (tilted * np.linspace(0.6, 1.3, 224)[:, None]).clip(0, 255).astype(np.uint8)


def gaps_of(result):
    return [(gap.start, gap.end, gap.reason) for gap in result.unchanged_reasons]


@pytest.mark.parametrize(("background", "name"), [("green", "a.mp4"), ("transparent", "a.mov")])
def test_a_shot_with_nobody_in_it_is_kept(tmp_path, speech, background, name):
    source = make.video(tmp_path / "in.mp4", [make.head()] * 4 + [slide()] * 2, 4)
    result = dub(source, speech, tmp_path / name, background=background, scale=0.6, position="right")
    frames = make.rgba_frames(result.output, result.size)
    assert frames[0, 5, 5].tolist() == pytest.approx(
        (0, 128, 0, 255) if background == "green" else (0,) * 4, abs=3
    )
    assert cv2.PSNR(frames[4:, ..., :3].copy(), pixels(source)[4:]) > 32
    assert frames[4:, ..., 3].min() == 255
    assert gaps_of(result) == [(1, 1.5, "no_face")]


def test_a_slide_that_is_reached_by_a_dissolve_is_kept(tmp_path, speech):
    source = make.video(tmp_path / "in.mp4", faded([1, 1, *np.linspace(1, 0, 12), *[0] * 8], slide()), FPS)
    frames = pixels(dub(source, speech, tmp_path / "a.mp4", background="green").output)
    assert frames[0, 5, 5].tolist() == pytest.approx((0, 128, 0), abs=4)
    assert cv2.PSNR(frames[-1], pixels(source)[-1]) > 32


def test_a_shot_that_fades_in_from_black_still_gets_the_background(tmp_path, speech):
    source = make.video(tmp_path / "in.mp4", faded([*np.linspace(0, 1, 8), *[1] * 12]), FPS)
    frames = pixels(dub(source, speech, tmp_path / "a.mp4", background="green").output)
    assert frames[-1, 5, 5].tolist() == pytest.approx((0, 128, 0), abs=4)


@pytest.mark.parametrize(("colour", "fade_frames"), [(0, 12), (255, 12), (0, 3), (0, 1)])
def test_longer_speech_loops_between_the_fades(tmp_path, colour, fade_frames):
    ramp = list(np.arange(fade_frames) / fade_frames)
    source = make.video(tmp_path / "in.mp4", faded([*ramp, *[1] * 18, *ramp[::-1], 0, 0], colour), FPS)
    result = dub(source, make.speech(tmp_path / "a.wav", 5), tmp_path / "a.mp4")
    levels = pixels(result.output).mean((1, 2, 3))
    assert len(levels) == 5 * FPS and levels[0] == pytest.approx(colour, abs=3)
    np.testing.assert_allclose(levels[fade_frames:], make.head().mean(), atol=4)


@pytest.mark.parametrize("seconds", [1, 2.1])
def test_a_closing_fade_is_kept_when_the_speech_fits(tmp_path, seconds):
    source = make.video(tmp_path / "in.mp4", faded([*[1] * 12, *np.linspace(1, 0, 12)]), FPS)
    levels = pixels(dub(source, make.speech(tmp_path / "a.wav", seconds), tmp_path / "a.mp4").output).mean(
        (1, 2, 3)
    )
    assert levels[23:].max() < 3


def test_a_live_session_of_a_saved_survey_never_reaches_the_fade(tmp_path):
    source = make.video(tmp_path / "in.mp4", faded([*[1] * 12, *np.linspace(1, 0, 12)]), FPS)
    with Live(source, survey=prepare(source, tmp_path / "a.npz").output, fps=FPS) as live:
        levels = [live.read().image.mean() for _ in range(50)]
    np.testing.assert_allclose(levels, make.head().mean(), atol=4)


def test_a_lone_face_is_one_person_through_jump_cuts_and_a_cutaway(tmp_path, no_recognizer):
    cutaway = cv2.resize(slide(), (672, 224))
    shots = [in_room(make.head(), 150), in_room(turned(make.head(), 20), 300), cutaway]
    shots.append(in_room(turned(make.head(), -20)[:, ::-1], 120))
    source = make.video(tmp_path / "in.mp4", [shot for shot in shots for _ in range(6)], FPS)
    found = prepare(source, tmp_path / "a.npz", **no_recognizer)
    assert (found.people, gaps_of(found)) == (1, [(1, 1.5, "no_face")])


def test_someone_else_in_the_same_room_is_not_taken_for_the_speaker(tmp_path, hopper, no_recognizer):
    frames = [in_room(make.head(), 200)] * 12 + [in_room(hopper, 200)] * 6
    found = prepare(make.video(tmp_path / "in.mp4", frames, FPS), tmp_path / "a.npz", **no_recognizer)
    assert (found.people, gaps_of(found)) == (2, [(1, 1.5, "unidentified")])


def test_real_jump_cuts_with_a_zoom_are_one_person(tmp_path, shared, no_recognizer):
    frames = pixels(shared / "footage/hand.mp4")
    zoomed = [cv2.resize(frame[20:290, 80:560], (640, 360)) for frame in frames[230:245]]
    source = make.video(tmp_path / "in.mp4", [*frames[270:285], *zoomed, *frames[200:215]], 24)
    assert prepare(source, tmp_path / "a.npz", **no_recognizer).people == 1


def test_each_gap_has_its_own_reason(tmp_path, hopper, no_recognizer):
    both = in_room(make.head(), 0)
    both[:, 448:] = hopper
    other_alone = in_room(hopper, 448)
    frames = [both] * 12 + [other_alone] * 6 + [both] * 2 + [np.zeros_like(both)] * 4
    found = prepare(make.video(tmp_path / "in.mp4", frames, FPS), tmp_path / "a.npz", face=0, **no_recognizer)
    # The last two frames of both people are a whole shot, which needs no fade however brief it is.
    assert found.unchanged == [(1, 1.5), (1.667, 2)]
    assert gaps_of(found) == [(1, 1.5, "other_people"), (1.667, 2, "no_face")]


def test_a_brief_view_that_would_need_a_fade_is_not_dubbed(tmp_path, no_recognizer):
    empty_room = np.full((224, 1344, 3), (190, 180, 160), np.uint8)
    room = empty_room.copy()
    room[:, :224] = make.head()
    frames = [room] * 12 + [np.zeros_like(room)] * 6 + [room] * 2 + [empty_room] * 4
    found = prepare(make.video(tmp_path / "in.mp4", frames, FPS), tmp_path / "a.npz", **no_recognizer)
    assert gaps_of(found) == [(1, 1.5, "no_face"), (1.5, 1.667, "too_brief"), (1.667, 2, "no_face")]


@pytest.mark.parametrize(
    ("name", "seconds", "reason"), [("hand", 1.5, "covered"), ("two-people", 8.1, "turned")]
)
def test_real_gaps_have_their_reasons(tmp_path, shared, no_recognizer, monkeypatch, name, seconds, reason):
    # Nobody in this footage turns past a profile.
    monkeypatch.setattr("talkface.pipelines.tracking.survey.MAX_TURN_DEGREES", 48)
    found = prepare(shared / f"footage/{name}.mp4", tmp_path / "a.npz", **no_recognizer)
    assert [why for start, end, why in gaps_of(found) if start <= seconds < end] == [reason]


def test_a_mouth_below_the_picture_is_not_called_covered(tmp_path):
    frames = [np.vstack([np.repeat(make.head()[:1], drop, 0), make.head()])[:224] for drop in range(0, 96, 4)]
    found = prepare(make.video(tmp_path / "in.mp4", frames, FPS), tmp_path / "a.npz")
    assert found.unchanged_reasons[0].reason == "out_of_frame"


def test_a_subtitle_at_the_chin_stays_still(tmp_path, shared):
    source = shared / "hard/subtitle-at-chin.mp4"
    result = dub(source, make.speech(tmp_path / "a.wav", 3, "-ss 3"), tmp_path / "a.mp4", length="video")
    old, new = pixels(source).astype(int), pixels(result.output).astype(int)
    # The letters are white in a black outline, and the same on every frame.
    band = np.s_[:, 163:186, 90:166]
    text = (old[band].min((0, 3)) > 225) | (old[band].max((0, 3)) < 30)
    assert np.percentile(np.abs(new - old)[band].max(3)[:, text], 99, axis=1).max() < 40
