"""The parts of a layout, on pictures whose true alpha is known."""

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from talkface.pipelines.compose.backgrounds import blurred_background
from talkface.pipelines.compose.layers import flatten
from talkface.pipelines.compose.placement import place_person
from talkface.pipelines.context import Context
from talkface.pipelines.engines.protocols import Layer
from talkface.pipelines.matting import propagation
from talkface.pipelines.matting.cutout import cut_out
from talkface.pipelines.matting.propagation import propagate_mattes
from talkface.pipelines.options.layout import LayoutOptions
from talkface.pipelines.render.background import open_background
from tests.media import make

BROWN, GREEN = np.array([90, 50, 30]), np.array([0, 255, 0])
FACE = np.array([80, 40, 120, 90])


def disc(x, radius=60):
    across, down = np.meshgrid(np.arange(320), np.arange(240))
    return np.clip((radius - np.hypot(across - x, down - 120)) / 2 + 0.5, 0, 1).astype(np.float32)


def over(alpha, person, background):
    return np.round(alpha[..., None] * person + (1 - alpha[..., None]) * background).astype(np.uint8)


def bust():
    """A head, and shoulders that the picture cuts off at both sides and at the bottom."""
    person = np.zeros((200, 200, 4), np.uint8)
    cv2.circle(person, (100, 60), 35, (255,) * 4, -1)
    return cv2.fillConvexPoly(
        person, np.array([(100, 90), (199, 150), (199, 199), (0, 199), (0, 150)]), (255,) * 4
    )


def placed(person, size, **options):
    layer = place_person(person, FACE, size, LayoutOptions(**options)).layer(person)
    return flatten([Layer(np.zeros((size[1], size[0], 4), np.uint8)), layer])[..., 3]


def test_the_old_background_leaves_no_colour_though_the_matte_is_too_wide():
    person = cut_out(over(disc(160), BROWN, GREEN), disc(160, radius=60.6)).astype(float)
    assert np.abs(person[..., :3] - person[..., 3:] / 255 * BROWN).max() < 20
    assert np.abs(person[..., 3] / 255 - disc(160)).max() < 0.25


def test_a_blur_holds_none_of_the_person():
    picture = over(disc(160), BROWN, GREEN)
    assert np.abs(blurred_background(picture, cut_out(picture, disc(160)), (320, 240)) - GREEN).max() <= 3


def test_a_matte_follows_the_person_between_key_frames_and_does_not_flicker():
    random = np.random.default_rng(1)
    cloth, wall = (cv2.resize(random.uniform(0, 90, (30, 40, 3)), (320, 240)) + level for level in (0, 160))
    places = range(120, 160)
    frames = [over(disc(x), np.roll(cloth, x, 1), wall) for x in places]
    seen = []

    def unsteady_network(image):
        seen.append(next(x for x, frame in zip(places, frames) if frame is image))
        return disc(seen[-1], radius=60 + 2 * (len(seen) % 2))

    mattes = [matte for _, matte in propagate_mattes(frames, unsteady_network)]
    assert 2 <= len(seen) <= 6
    assert len(mattes) == len(frames)
    assert max(np.abs(matte - disc(x, 61)).sum() / disc(x).sum() for matte, x in zip(mattes, places)) < 0.08
    radii = np.sqrt(np.sum(mattes, (1, 2)) / np.pi)
    assert np.abs(np.diff(radii)).max() < 1  # the network's own steps are 2


def test_no_more_frames_are_held_than_fit_in_the_memory_for_them(monkeypatch):
    frame, read = over(disc(160), BROWN, GREEN), []
    monkeypatch.setattr(propagation, "MAX_PENDING_BYTES", 10 * frame.nbytes)
    frames = (read.append(frame.copy()) or read[-1] for _ in range(45))
    for index, (image, _) in enumerate(propagate_mattes(frames, lambda _: disc(160))):
        assert image is read[index] and len(read) - index <= 12
    assert index == 44


@given(
    st.tuples(st.integers(64, 400), st.integers(64, 400)),
    st.floats(0.3, 2),
    st.sampled_from([None, "left", "centre", "right"]),
)
def test_a_body_meets_the_bottom_and_shows_no_cut_side(size, scale, position):
    alpha = placed(bust(), size, scale=scale, position=position)
    assert alpha[-1].max() == 255
    at = place_person(bust(), FACE, size, LayoutOptions(scale=scale, position=position))
    shoulder = at.top + at.size[1] * 150 / 200  # where the picture's sides begin to cut it
    assert shoulder >= size[1] or (at.left <= 0 and at.left + at.size[0] >= size[0])


def test_a_body_that_is_cut_high_on_one_side_goes_to_that_edge():
    person = bust()
    person[40:, 150:] = 255
    assert placed(person, (640, 200))[100, -1] == 255
    centred = placed(person, (640, 200), position="centre")[100].astype(int)
    assert np.diff(centred[np.flatnonzero(centred)[-1] - 30 :]).min() > -40  # there, the cut fades out


def test_a_cut_that_is_out_of_view_fades_nothing():
    bottom = placed(bust(), (640, 200))[-1]
    assert ((bottom > 0) & (bottom < 255)).sum() <= 12  # the shoulders' own slopes


def test_position_and_scale():
    left, centre, right = (placed(bust(), (640, 200), position=at) for at in ("left", "centre", "right"))
    assert left[-1, 16] == right[-1, -16] == 255
    assert np.flatnonzero(centre[-1]).mean() == pytest.approx(320, abs=2)
    half = placed(bust(), (640, 200), scale=0.5)
    assert half.any(1).sum() == pytest.approx(centre.any(1).sum() / 2, abs=2)


@pytest.mark.parametrize(
    ("levels", "shown"), [([0, 100, 200], [0, 0, 100, 100, 200, 200] * 2), ([100], [100] * 12)]
)
def test_a_video_loops_at_its_own_speed(tmp_path, levels, shown):
    path = make.video(tmp_path / "a.mp4", [np.full((32, 32, 3), level, np.uint8) for level in levels], fps=5)
    frames = list(open_background(path, Context()).frames(np.arange(12) / 10))
    np.testing.assert_allclose([frame.mean() for frame in frames], shown, atol=3)
