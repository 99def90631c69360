"""Logos as people save them."""

import numpy as np
import PIL.Image
import pytest

from talkface.pipelines import animation, dub
from talkface.pipelines.compose.logo import legible_on
from talkface.pipelines.context import Context
from talkface.pipelines.errors import InputError
from talkface.pipelines.media.image.io import from_array
from talkface.pipelines.render.background import read_logo
from tests.footage import pixels
from tests.media import make

RED = (220, 30, 30)


def ring():
    """A red frame, 80 by 40, with a hole in it and a wide margin. Its clear pixels hide green."""
    logo = np.full((200, 200, 4), (0, 255, 0, 0), np.uint8)
    logo[80:120, 60:140] = (*RED, 255)
    logo[92:108, 80:120, 3] = 0
    return PIL.Image.fromarray(logo)


def save_palette(path):
    indices = PIL.Image.fromarray(np.array(ring())[..., 3] // 255).convert("P")
    indices.putpalette([0, 255, 0, *RED])
    indices.save(path, transparency=0)


SAVERS = {
    "rgba.png": lambda path: ring().save(path),
    "palette.png": save_palette,
    "palette.gif": save_palette,
    "16-bit.png": lambda path: (
        from_array(np.array(ring()).astype(np.uint16) * 257).copy(interpretation="rgb16").pngsave(path)
    ),
    "logo [1].webp": lambda path: ring().save(path, lossless=True),
    "logo.tiff": lambda path: ring().save(path),
}


@pytest.mark.parametrize("name", SAVERS)
def test_transparency_is_kept_and_margins_are_trimmed(tmp_path, name):
    SAVERS[name](tmp_path / name)
    logo = read_logo(tmp_path / name, Context())
    assert logo.shape == (40, 80, 4)
    np.testing.assert_allclose(logo[[4, 20], 40], [(*RED, 255), (0, 0, 0, 0)], atol=1)


def test_a_jpeg_is_opaque_and_a_grey_logo_keeps_its_alpha(tmp_path):
    ring().convert("CMYK").save(tmp_path / "a.jpg")
    ring().convert("LA").save(tmp_path / "a.png")
    assert read_logo(tmp_path / "a.jpg", Context())[..., 3].min() == 255
    assert read_logo(tmp_path / "a.png", Context())[[4, 20], 40, 3].tolist() == [255, 0]


def test_only_a_logo_that_would_vanish_gets_a_plate():
    logo = np.array(ring().crop((60, 80, 140, 120)).convert("RGBa"))
    assert legible_on(logo, np.array([255, 255, 255])) is logo
    plated = legible_on(logo, np.array([200, 40, 40]))
    assert plated[len(plated) // 2, plated.shape[1] // 2].min() > 240


@pytest.mark.parametrize(("position", "is_right"), [("bottom-right", True), ("top-right", False)])
def test_a_logo_takes_a_top_corner_that_is_free(tmp_path, position, is_right):
    ring().save(tmp_path / "a.png")
    options = {"background": "white", "shape": "circle", "position": position, "size": "640x360"}
    rows, columns = np.nonzero(
        (animation.preview(make.PORTRAIT, logo=tmp_path / "a.png", **options) == RED).all(2)
    )
    assert rows.max() < 60 and (columns.min() > 540 if is_right else columns.max() < 100)
    assert np.ptp(columns) == pytest.approx(2 * np.ptp(rows), abs=4)


def test_a_logo_leaves_the_rest_of_footage_as_it_is(tmp_path):
    ring().save(tmp_path / "a.png")
    source = make.video(tmp_path / "in.mp4", [make.head()] * 2, 4)
    speech = make.speech(tmp_path / "a.wav", 0.5)
    frame = pixels(dub(source, speech, tmp_path / "a.mp4", logo=tmp_path / "a.png").output)[0].astype(int)
    assert np.abs(frame[8, 190:210] - RED).mean() < 25
    assert np.abs(frame - pixels(source)[0])[30:100].mean() < 3


@pytest.mark.parametrize(
    ("name", "cause"),
    [("a.svg", "exported as a PNG"), ("clear.png", "wholly transparent"), ("no.png", "no.png")],
)
def test_a_logo_that_cannot_be_shown_is_refused(tmp_path, name, cause):
    (tmp_path / "a.svg").write_text('<svg xmlns="http://www.w3.org/2000/svg"/>')
    PIL.Image.new("RGBA", (9, 9)).save(tmp_path / "clear.png")
    with pytest.raises(InputError, match=cause):
        animation.plan(None, make.SPEECH, logo=tmp_path / name)
