"""Divides a frame among a slide, the windows that show people, the captions and a logo."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil
from typing import NamedTuple

from talkface.pipelines.compose.placement import Size
from talkface.pipelines.compose.text_rendering import STYLE, caption_box, caption_height
from talkface.pipelines.media.image.raster import Box
from talkface.pipelines.options.layout import Shape


@dataclass(frozen=True)
class RegionSettings:
    """Lengths are in shorter sides of the frame, unless they are said to be otherwise."""

    margin: float = 0.03  # This lies around the frame, and between its parts.
    corner_height: float = 0.3  # A window in a corner is this high.
    side_height: float = 0.5  # A window at the side of a background is this high.
    column_width: tuple[float, float] = (0.3, 0.44)  # The least and greatest width of people beside a slide.
    min_column_height: float = 0.8  # Beside a low slide, people still get this share of the free height.
    row_height: tuple[float, float] = (0.22, 0.66)  # The least and greatest height of people under a slide.
    circle_height: float = 0.8  # No circle is larger than this, unless a scale is given.
    cutout_zoom: float = 1.4  # A cut-out's window is this much larger, as it has empty space around the body.
    tile_aspects: tuple[float, float] = (0.66, 1.4)  # The narrowest and widest tile, as width over height.
    inset_aspect: float = 0.8  # The width over the height of a rectangle that shares the frame with a slide.
    headroom: float = 0.44  # This share of a tall frame's height is free above a person who stands in it.
    min_caption_width: float = 0.78  # Captions go beside a person only if they have this much room.


SETTINGS = RegionSettings()


class Contents(NamedTuple):
    """What has to fit in a frame."""

    size: Size
    people: int
    shape: Shape
    position: str | None
    scale: float | None
    has_captions: bool
    logo: Size | None
    lone_aspect: float | None = None  # A tile that is alone in the frame takes this shape if it can.

    @property
    def margin(self) -> int:
        return self.pixels(SETTINGS.margin)

    @property
    def caption_room(self) -> int:
        """The height of the captions, with the margin that parts them from the rest."""
        return caption_height(self.size) + self.margin if self.has_captions else 0

    @property
    def logo_room(self) -> int:
        return self.logo[1] + self.margin if self.logo else 0

    @property
    def inset_aspect(self) -> float:
        return SETTINGS.inset_aspect if self.shape == "rectangle" else 1

    def pixels(self, length: float) -> int:
        return _even(length * min(self.size))

    def window_length(self, usual: float) -> int:
        """Returns the size of a window in pixels, which the scale sets if there is one."""
        return self.pixels(self.scale or usual * (SETTINGS.cutout_zoom if self.shape == "cutout" else 1))


class Regions(NamedTuple):
    windows: list[Box]  # There is one for each person.
    captions: Box
    logo: Box | None
    slide: Box | None = None
    bar: Box | None = None  # Cut-outs stand on this bar, which holds the captions.


def beside_slide(contents: Contents, slide: Size) -> Regions:
    """Gives a slide a place of its own, with the people in a column beside it or in rows under it."""
    under = _under_slide(contents, slide)
    if contents.position in ("centre", "center") or (contents.shape == "cutout" and contents.people > 1):
        return under
    beside = _in_column(contents, slide)
    return max(beside, under, key=lambda regions: regions.slide.size[0] if regions.slide else 0)


def over_background(contents: Contents, slide: Size | None) -> Regions:
    """Puts the people in a row, in a corner or at a side, in front of whatever fills the frame."""
    frame, position = Box(0, 0, *contents.size), contents.position or "bottom-right"
    usual = SETTINGS.corner_height if "-" in position else SETTINGS.side_height
    area, gap = _shrunk(frame, contents.margin), contents.margin
    if contents.shape == "cutout":
        area, gap, position = frame, 0, f"bottom-{position}"
    windows = _grid(contents, area, contents.window_length(usual), position, gap, columns=contents.people)
    return Regions(
        windows,
        clear_caption_box(contents.size, windows),
        clear_logo_box(contents.size, contents.logo, windows),
        _aligned(_fitted(slide, contents.size), frame) if slide else None,
    )


def side_by_side(contents: Contents) -> Regions:
    """Shares the whole frame among the people, above the captions and under the logo."""
    (width, height), margin, position = contents.size, contents.margin, contents.position or ""
    logo = clear_logo_box(contents.size, contents.logo, [])
    if contents.shape == "cutout":
        floor = height - contents.caption_room
        cell_width = _even(width / contents.people)
        cell_height = min(floor * min(contents.scale or 1, 1), cell_width / SETTINGS.tile_aspects[0])
        row = _aligned((contents.people * cell_width, _even(cell_height)), Box(0, 0, width, floor), "bottom")
        windows = _cells(row, contents.people, contents.people, (cell_width, row.size[1]), 0)
        bar = Box(0, floor, width, height) if contents.has_captions else None
        return Regions(windows, _caption_band(contents, 0, width, floor + margin // 2), logo, bar=bar)
    area = Box(margin, margin + contents.logo_room, width - margin, height - margin - contents.caption_room)
    if contents.shape == "circle":
        windows = _grid(contents, area, contents.window_length(SETTINGS.circle_height), position, margin)
    else:
        windows = _tiles(contents, area)
    return Regions(windows, _caption_band(contents, 0, width, windows[-1].bottom + margin), logo)


def behind_person(size: Size, slide: Size | None) -> Regions:
    """Places a slide behind someone who has no window. In a tall frame, it goes above their head."""
    above_head = Box(0, 0, size[0], _even(SETTINGS.headroom * size[1]))
    slide_size = slide and _fitted(slide, size)
    area = above_head if slide_size and slide_size[1] <= above_head.bottom else Box(0, 0, *size)
    return Regions([], caption_box(size), None, slide_size and _aligned(slide_size, area))


def clear_caption_box(size: Size, faces: Sequence[Box], bodies: Sequence[Box] = ()) -> Box:
    """Finds the captions a place that covers nobody, or failing that no face, or else the least of one."""
    usual, margin = caption_box(size), _even(SETTINGS.margin * min(size))
    for obstacles in (bodies or faces, faces):
        if not (covered := [box for box in obstacles if _overlap(box, usual)]):
            return usual
        left = usual._replace(right=min(box.left for box in covered) - margin)
        right = usual._replace(left=max(box.right for box in covered) + margin)
        beside = max(left, right, key=lambda box: box.size[0])
        if beside.size[0] >= SETTINGS.min_caption_width * min(size):
            return beside
    top = max(min(box.top for box in faces) - margin - usual.size[1], round(STYLE.bottom_margin * size[1]))
    above = usual._replace(top=top, bottom=top + usual.size[1])
    return min(above, usual, key=lambda place: sum(_overlap(place, box) for box in faces))


def clear_logo_box(size: Size, logo: Size | None, people: Sequence[Box]) -> Box | None:
    """Returns the top right corner, unless the logo would cover more of the people there than at the left."""
    if not logo:
        return None
    area = _shrunk(Box(0, 0, *size), _even(SETTINGS.margin * min(size)))
    corners = [_aligned(logo, area, corner) for corner in ("top-right", "top-left")]
    return min(corners, key=lambda corner: sum(_overlap(corner, box) for box in people))


def _in_column(contents: Contents, slide_shape: Size) -> Regions:
    (width, height), margin = contents.size, contents.margin
    narrowest, widest = (contents.window_length(length) for length in SETTINGS.column_width)
    narrowest = min(narrowest, _even(width / 2))
    slide_area = width - 3 * margin - narrowest, height - 2 * margin - contents.caption_room
    slide_size = _fitted(slide_shape, slide_area)
    column_width = max(min(widest, width - 3 * margin - slide_size[0]), narrowest)
    whole = _aligned(
        (slide_size[0] + margin + column_width, slide_size[1] + contents.caption_room),
        Box(0, 0, width, height),
    )
    is_left = contents.position == "left"
    slide = _aligned(slide_size, whole, "top-right" if is_left else "top-left")
    column_size = column_width, max(slide_size[1], _even(SETTINGS.min_column_height * slide_area[1]))
    column = _aligned(column_size, whole._replace(bottom=slide.bottom), "left" if is_left else "right")
    logo = contents.logo and _aligned(_fitted(contents.logo, (column_width, contents.logo[1])), column, "top")
    area = column._replace(top=column.top + contents.logo_room)
    if contents.shape == "cutout":
        window = area._replace(left=0) if is_left else area._replace(right=width)
        window_height = min(_even(window.size[0] / SETTINGS.inset_aspect), height - area.top)
        windows = [window._replace(top=height - window_height, bottom=height)]
    else:
        position = "bottom" if contents.people == 1 else ""
        windows = _grid(contents, area, height, position, margin, columns=1)
    return Regions(
        windows, _caption_band(contents, slide.left, slide.right, slide.bottom + margin), logo, slide
    )


def _under_slide(contents: Contents, slide_shape: Size) -> Regions:
    (width, height), margin, is_cutout = contents.size, contents.margin, contents.shape == "cutout"
    lowest, highest = (contents.window_length(length) for length in SETTINGS.row_height)
    top, gap = margin + contents.logo_room, 2 * margin if height > width else margin
    room = height - top - contents.caption_room - gap - margin  # The slide and the people share this height.
    slide_size = _fitted(slide_shape, (width - 2 * margin, room - min(lowest, room // 2)))
    area = Box(margin, top + slide_size[1] + contents.caption_room + gap, width - margin, height - margin)
    if is_cutout:
        area = Box(0, area.top, width, height)
        windows = _grid(contents, area, highest, f"bottom-{contents.position}", 0, columns=contents.people)
        top += (windows[0].top - area.top) // 4 * 2
    else:
        columns = 2 if contents.people == 2 else None  # Two people always sit side by side.
        windows = _grid(contents, area, highest, contents.position or "", margin, columns)
        top += windows[0].top - area.top  # The windows are centred in their area, and the slide follows them.
    slide = _aligned(slide_size, Box(0, top, width, height), "top")
    captions = _caption_band(contents, 0, width, slide.bottom + (gap + margin) // 2)
    return Regions(windows, captions, clear_logo_box(contents.size, contents.logo, []), slide)


def _grid(
    contents: Contents, area: Box, max_height: int, position: str, gap: int, columns: int | None = None
) -> list[Box]:
    """Returns windows of one size, in the number of columns that makes them largest unless that is given."""
    count, aspect = contents.people, contents.inset_aspect

    def height_in(columns: int) -> float:
        cell_width, cell_height = _cell_size(area, count, columns, gap)
        return min(cell_width / aspect, cell_height, max_height)

    columns = columns or max(range(count, 0, -1), key=height_in)
    cell = _even(height_in(columns) * aspect), _even(height_in(columns))
    return _cells(_aligned(_grid_size(cell, count, columns, gap), area, position), count, columns, cell, gap)


def _tiles(contents: Contents, area: Box) -> list[Box]:
    """Returns rectangles that fill as much of the area as they can, in one row or one column or a square."""
    count, gap, (narrowest, widest) = contents.people, contents.margin, SETTINGS.tile_aspects
    if contents.lone_aspect:
        widest = contents.lone_aspect
        narrowest = min(widest, 1)

    def tile_in(columns: int) -> Size:
        width, height = (min(contents.scale or 1, 1) * side for side in _cell_size(area, count, columns, gap))
        return _even(min(width, height * widest)), _even(min(height, width / narrowest))

    # People in a wide frame always sit in one row, as they would at a table.
    is_wide = contents.size[0] > contents.size[1]
    columns = count if is_wide else max(range(1, count + 1), key=lambda columns: min(tile_in(columns)))
    cell = tile_in(columns)
    whole = _aligned(_grid_size(cell, count, columns, gap), area, contents.position or "")
    return _cells(whole, count, columns, cell, gap)


def _cell_size(area: Box, count: int, columns: int, gap: int) -> tuple[float, float]:
    return (area.size[0] + gap) / columns - gap, (area.size[1] + gap) / ceil(count / columns) - gap


def _grid_size(cell: Size, count: int, columns: int, gap: int) -> Size:
    return columns * (cell[0] + gap) - gap, ceil(count / columns) * (cell[1] + gap) - gap


def _cells(whole: Box, count: int, columns: int, cell: Size, gap: int) -> list[Box]:
    """Returns the cells of a grid in reading order. A last row that is not full is centred."""
    boxes = []
    for index in range(count):
        row, column = divmod(index, columns)
        empty_cells = max((row + 1) * columns - count, 0)
        left = whole.left + 2 * int((column + empty_cells / 2) * (cell[0] + gap) / 2)
        top = whole.top + row * (cell[1] + gap)
        boxes.append(Box(left, top, left + cell[0], top + cell[1]))
    return boxes


def _caption_band(contents: Contents, left: int, right: int, top: int) -> Box:
    usual = caption_box(contents.size)
    return Box(max(left, usual.left), top, min(right, usual.right), top + usual.size[1])


def _fitted(shape: Size, room: Size) -> Size:
    """Returns the largest size of this shape that fits in the room."""
    zoom = min(room[0] / shape[0], room[1] / shape[1])
    return _even(round(shape[0] * zoom)), _even(round(shape[1] * zoom))


def _aligned(size: Size, area: Box, position: str = "") -> Box:
    """Returns a box of this size against each edge of the area that `position` names, and else centred."""

    def offset(room: int, start: str, end: str) -> int:
        return 0 if start in position else room if end in position else room // 4 * 2

    left = area.left + offset(area.size[0] - size[0], "left", "right")
    top = area.top + offset(area.size[1] - size[1], "top", "bottom")
    return Box(left, top, left + size[0], top + size[1])


def _shrunk(box: Box, margin: int) -> Box:
    return Box(box.left + margin, box.top + margin, box.right - margin, box.bottom - margin)


def _overlap(first: Box, second: Box) -> int:
    width, height = first.within(second).size
    return max(width, 0) * max(height, 0)


def _even(length: float) -> int:
    """Rounds a length down to an even number above zero, so that no edge divides a chroma sample."""
    return max(int(length) // 2 * 2, 2)
