"""Circles, slides, several people and captions, on the sample portraits."""

from dataclasses import replace
from typing import ClassVar

import cv2
import numpy as np
import pytest

from talkface.pipelines import animate, animation, dub
from talkface.pipelines.compose.backgrounds import Background
from talkface.pipelines.compose.composition import Composition
from talkface.pipelines.compose.layout import Layout
from talkface.pipelines.compose.planes import Overlay, to_yuv
from talkface.pipelines.compose.shots import FilmedPerson
from talkface.pipelines.context import Context
from talkface.pipelines.engines.protocols import Layer
from talkface.pipelines.errors import OptionError
from talkface.pipelines.faces.models.builtin import find_faces
from talkface.pipelines.faces.portrait import read_portrait
from talkface.pipelines.media.image.io import write_image
from talkface.pipelines.media.video.yuv import YuvFrame, to_rgb
from talkface.pipelines.options.layout import LayoutOptions
from talkface.pipelines.tracking.shots import Shot
from tests.footage import pixels
from tests.media import make

BLUE = (0, 0, 255)


class PresentationOptions(LayoutOptions):
    is_presentation: ClassVar[bool] = True


@pytest.fixture(scope="module")
def people():
    names = "astronaut.png", "grace_hopper.jpg"
    return [read_portrait(make.EXAMPLES / name, Context(), 512) for name in names]


@pytest.fixture(scope="module")
def speech(tmp_path_factory):
    return make.speech(tmp_path_factory.mktemp("speech") / "a.wav", 0.5)


@pytest.fixture(scope="module")
def blue(tmp_path_factory):
    write_image(path := tmp_path_factory.mktemp("slide") / "blue.png", np.full((360, 640, 3), BLUE, np.uint8))
    return path


def at_rest(composition, slide=None):
    layers = [[[Layer(portrait.foreground)]] for portrait in composition.portraits]
    [frame] = composition.frames(layers, [0], None if slide is None else Background(slide))
    return frame


def face_boxes(frame):
    meshes = sorted((face.mesh[:, :2] for face in find_faces(np.ascontiguousarray(frame))), key=np.sum)
    return np.array([[*mesh.min(0), *mesh.max(0)] for mesh in meshes])


def differs(frame, colour):
    return np.abs(frame.astype(int) - colour).max(-1) > 100


@pytest.mark.parametrize("size", ["960x540", "540x960"])
@pytest.mark.parametrize("slide", [None, (16, 9)])
def test_heads_have_one_size_and_are_rendered_no_larger_than_shown(people, size, slide):
    composition = Composition(Layout(PresentationOptions(size=size)), people, slide)
    first, second = (box[3] - box[1] for box in face_boxes(at_rest(composition)))
    assert first == pytest.approx(second, rel=0.06)
    assert all(np.ptp(each.face.mesh[:, 1]) < max(1.06 * first, 98) for each in composition.portraits)


def test_a_slide_of_the_stated_size_keeps_every_pixel(people):
    composition = Composition(Layout(PresentationOptions(size="960x540")), people[:1], (4, 3))
    slide = np.random.default_rng(0).integers(0, 256, (*composition.slide_size[::-1], 3), np.uint8)
    np.testing.assert_array_equal(composition.regions.slide.of(at_rest(composition, slide)), slide)


def test_composing_in_yuv_gives_the_picture_that_rgb_does(people):
    layout = Layout(PresentationOptions(size="640x360"), logo=np.full((9, 31, 4), (90, 0, 40, 128), np.uint8))
    slide = np.full((9, 16, 3), BLUE, np.uint8)
    rgb, yuv = (
        at_rest(Composition(replace(layout, prefers_yuv=yuv), people, (16, 9)), slide) for yuv in (0, 1)
    )
    assert isinstance(yuv, YuvFrame)
    assert cv2.PSNR(yuv.samples, to_yuv(rgb).samples) > 45


@pytest.mark.parametrize("corner", [(-3, -5), (7, 9), (50, 41), (64, 0)])
def test_an_overlay_is_clipped_and_may_lie_on_odd_pixels(corner):
    overlay = Overlay(Layer(np.full((11, 21, 4), 128, np.uint8), *corner))
    rgb = np.full((48, 64, 3), 60, np.uint8)
    expected, yuv = rgb.copy(), to_yuv(rgb)
    expected[max(corner[1], 0) : corner[1] + 11, max(corner[0], 0) : corner[0] + 21] = 158
    for frame in (rgb, yuv):
        overlay.draw_on(frame)
        np.testing.assert_allclose(to_rgb(frame), expected, atol=2)


def test_a_circle_holds_a_head_that_speaks_in_its_corner(tmp_path, speech, blue):
    options = {"background": blue, "shape": "circle", "position": "top-left", "scale": 0.6, "fps": 8}
    frames = pixels(animate(make.PORTRAIT, speech, tmp_path / "a.mp4", seed=1, **options).output)
    filled = cv2.convexHull(cv2.findNonZero(differs(frames[0], BLUE).astype(np.uint8)))
    centre, radius = cv2.minEnclosingCircle(filled)
    assert (*centre, radius) == pytest.approx((118, 118, 108), abs=3)
    assert cv2.contourArea(filled) == pytest.approx(np.pi * radius**2, rel=0.04)
    [box] = face_boxes(frames[0])
    assert (box[:2] + box[2:]) / 2 == pytest.approx(centre, abs=12)
    assert np.abs(frames[0].astype(int) - frames[-1])[125:160, 95:140].max() > 40  # The mouth moves.


def test_a_dub_in_a_circle_follows_a_speaker_who_walks(tmp_path, speech, blue):
    room = np.full((12, 224, 672, 3), 170, np.uint8)
    for frame, left in zip(room, range(100, 340, 20)):
        frame[:, left : left + 224] = make.head()
    source = make.video(tmp_path / "in.mp4", room, 4, "-crf 12")
    frames = pixels(
        dub(source, speech, tmp_path / "a.mp4", background=blue, shape="circle", scale=0.5).output
    )
    for frame in frames[::5]:
        [box] = face_boxes(frame)
        assert (box[0] + box[2]) / 2 == pytest.approx(540, abs=25)


def test_a_window_stays_still_while_a_speaker_sways():
    faces = np.array([[100 + shift, 60, 160 + shift, 130] for shift in (0, 15, -15)], np.float32)
    picture = cv2.resize(make.head(), (320, 240))
    layout = Layout(LayoutOptions(shape="circle", size="128x128"))
    composition = Composition(layout, [FilmedPerson((320, 240), [Shot(0, faces, True)], 25)])
    frames = list(composition.frames([[[Layer(picture)]] * 3], range(3), footage_frames=range(3)))
    assert frames[0].std() > 30 and np.ptp(frames, axis=0).max() == 0


@pytest.mark.parametrize(("fit", "shows_edges"), [("cover", False), ("contain", True)])
def test_a_background_fills_the_frame_or_is_shown_whole(tmp_path, fit, shows_edges):
    slide = np.full((180, 320, 3), BLUE, np.uint8)
    slide[:, :20], slide[:, -20:] = (255, 0, 255), (0, 255, 0)
    write_image(path := tmp_path / "slide.png", slide)
    frame = animation.preview(
        make.PORTRAIT, background=path, background_fit=fit, size="360x640", shape="circle"
    )
    assert [(frame == edge).all(2).any() for edge in slide[0, [0, -1]]] == [shows_edges] * 2
    assert (frame[[0, -1], 0] == BLUE).all() != shows_edges


@pytest.mark.parametrize(
    "options",
    [
        {"shape": "circle"},
        {"shape": "circle", "position": "bottom-left", "size": "360x640"},
        {"shape": "circle", "position": "centre"},
        {"position": "bottom-right"},
    ],
)
def test_captions_do_not_cover_the_presenter(people, blue, options):
    options = options | {"background": blue, "burn_captions": True}
    composition = Composition(animation.plan(None, text="Hi.", **options).request.layout, people[:1])
    bare = at_rest(composition)
    caption = (animation.preview(make.PORTRAIT, **options) != bare).any(2)
    assert caption.sum() > 1000
    assert not differs(next(composition.caption_boxes()).of(bare), BLUE).any()
    assert not (caption & differs(bare, BLUE)).any()


def test_captions_leave_the_foot_of_a_frame_where_the_face_is(tmp_path, speech):
    room = np.full((480, 320, 3), 170, np.uint8)
    room[290:, 48:272] = make.head()[:190]
    source = make.video(tmp_path / "in.mp4", [room] * 4, 4)
    result = dub(
        source, None, tmp_path / "a.mp4", text="Hi.", voice="en_US-ljspeech-medium", burn_captions=True
    )
    rows = np.flatnonzero(differs(pixels(result.output)[1, :, 120:200], room[:, 120:200]).any(1))
    assert len(rows) and rows.min() < face_boxes(room)[0, 1] - 10


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"background_fit": "contain", "background": "navy"}, "background_fit needs a picture"),
        ({"shape": "cutout"}, "needs a background"),
        ({"shape": "cutout", "background": "navy", "position": "top-left"}, "top corner"),
        ({"shape": "oval"}, "shape"),
    ],
)
def test_what_would_do_nothing_is_refused(speech, options, cause):
    with pytest.raises(OptionError, match=cause):
        animation.plan(None, speech, **options)
