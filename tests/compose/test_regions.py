"""However a frame is divided by default, nothing in it covers anything else."""

from itertools import combinations, product

import pytest

from talkface.pipelines.compose.regions import Contents, beside_slide, over_background, side_by_side
from talkface.pipelines.media.image.raster import Box
from talkface.pipelines.options.layout import CORNERS

SIZES = [(1920, 1080), (1080, 1920), (1080, 1080), (1280, 960), (2560, 1080), (320, 180)]
SLIDES = [(16, 9), (4, 3), (210, 297), (1, 1), (5, 1)]
LOGO = (40, 16)


def all_contents(size, shapes=("circle", "rectangle", "cutout"), positions=(None, "left", "centre")):
    for people, shape, position, scale, has_captions, logo in product(
        (1, 2, 3, 4), shapes, positions, (None, 0.2, 2), (False, True), (None, LOGO)
    ):
        yield Contents(size, people, shape, position, scale, has_captions, logo)


def check_apart(contents, boxes):
    frame = Box(0, 0, *contents.size)
    assert all(box.within(frame) == box and min(box.size) > 0 for box in boxes), contents
    assert all(min(first.within(second).size) <= 0 for first, second in combinations(boxes, 2)), contents


def check_windows(contents, windows):
    assert len(windows) == contents.people and len({window.size for window in windows}) == 1
    assert not any(edge % 2 for window in windows for edge in window), contents


@pytest.mark.parametrize("size", SIZES)
def test_a_slide_is_whole_and_clear_of_people_captions_and_logo(size):
    for contents, slide in product(all_contents(size), SLIDES):
        regions = beside_slide(contents, slide)
        others = [regions.captions] * contents.has_captions + [regions.logo] * bool(contents.logo)
        check_apart(contents, [regions.slide, *regions.windows, *others])
        check_windows(contents, regions.windows)
        width, height = regions.slide.size
        assert abs(width * slide[1] - height * slide[0]) <= 2.5 * max(slide)


@pytest.mark.parametrize("size", SIZES)
def test_people_without_a_slide_are_clear_of_each_other_and_the_captions(size):
    for contents in all_contents(size, positions=(None, "centre")):
        regions = side_by_side(contents)
        check_apart(contents, regions.windows + [regions.captions] * contents.has_captions)
        check_windows(contents, regions.windows)


@pytest.mark.parametrize(("size", "corner"), list(product(SIZES[:2], CORNERS)))
def test_a_corner_leaves_room_for_captions_and_logo(size, corner):
    contents = Contents(size, 1, "circle", corner, None, True, LOGO)
    regions = over_background(contents, None)
    [window] = regions.windows
    check_apart(contents, [window, regions.captions, regions.logo])
    assert (window.right < size[0] / 2, window.bottom < size[1] / 2) == ("left" in corner, "top" in corner)


@pytest.mark.parametrize(("size", "share"), [((1920, 1080), 0.75), ((1080, 1920), 0.9)])
def test_a_wide_slide_gets_most_of_the_width(size, share):
    regions = beside_slide(Contents(size, 2, "circle", None, None, True, None), (16, 9))
    assert regions.slide.size[0] > share * size[0]
