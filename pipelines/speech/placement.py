"""Decides when and how fast each line is said, so that it keeps to its slot and overlaps no other."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import ceil

from talkface.pipelines.errors import OptionError
from talkface.pipelines.speech.lines import Line
from talkface.pipelines.speech.timing import Remedy, Span, TimeMap, Timing, UnfittedLine, Window

MAX_SPEED_UP = 1.2  # Faster speech sounds rushed.
GAP_SECONDS = 0.05  # Two lines are at least this far apart.
MAX_LEAD_SECONDS = 0.5  # A line borrows no more of the pause before it, or it would seem to come too soon.
MIN_SLOWED_SECONDS = 0.5  # A delay is spread over at least this much of the picture, so that it never stops.
TOLERANCE_SECONDS = 0.06  # A line that strays no further from its slot has fitted.


@dataclass(frozen=True)
class Placement:
    start: float  # Times are on the output's clock.
    end: float
    speed: float
    slows_picture: bool = False


def place_lines(
    lines: Sequence[Line], lengths: Sequence[float], window: Window
) -> tuple[list[Placement], Timing]:
    """Places lines, which are in order and take `lengths` seconds to say, in the slots that they give.

    A line starts at its time. One that is too long is said faster, then runs on into the pause after it, then
    starts early, and only then slows the picture. If the picture cannot be slowed, the next line waits.
    """
    slots = [Span(line.start, line.end) for line in lines]
    deadlines = [slot.start - GAP_SECONDS for slot in slots[1:]] + [max(window.end, slots[-1].end)]
    placements: list[Placement] = []
    time_map, earliest, last_chance = TimeMap(), window.start, 0.0
    for slot, deadline, length in zip(slots, deadlines, lengths, strict=True):
        placed = _fit(slot, deadline, length, earliest, time_map.added_seconds)
        # Where the slots themselves overlap, a line may use all of its own before the picture is slowed.
        last_chance = max(last_chance, slot.end if slot.end > deadline + 2 * GAP_SECONDS else deadline)
        excess = placed.end - time_map.added_seconds - last_chance
        if window.may_slow and excess > 1e-6:
            delay = ceil(excess / window.frame_seconds) * window.frame_seconds
            start = min(time_map.to_source(placed.start), last_chance - MIN_SLOWED_SECONDS)
            time_map = _slow(time_map, Span(max(start, window.start), last_chance), delay)
            placed = replace(placed, slows_picture=True)
        placements.append(placed)
        earliest = placed.end + GAP_SECONDS
    if not window.may_slow:
        placements = _pull_inside(placements, window)
    unfitted = [found for pair in zip(lines, placements) if (found := _unfitted(*pair, time_map))]
    retake = Span(window.start, window.end) if window.is_retake else None
    return placements, Timing(time_map, slots, unfitted, retake)


def _fit(slot: Span, deadline: float, length: float, earliest: float, added: float) -> Placement:
    """`added` turns the slot and the deadline into the output's time, which `earliest` is in already."""
    start = max(slot.start + added, earliest)
    room = min(slot.end, deadline) + added - start
    speed = max(1, length / max(room, length / MAX_SPEED_UP))
    length /= speed
    start = max(min(start, deadline + added - length), earliest, slot.start + added - MAX_LEAD_SECONDS)
    return Placement(start, start + length, speed)


def _slow(time_map: TimeMap, span: Span, delay: float) -> TimeMap:
    """Makes a span of the source last `delay` seconds longer. It may overlap the last slowed span."""
    knots = dict(zip(time_map.source, time_map.output))
    if span.start > time_map.source[-1]:
        knots[span.start] = span.start + time_map.added_seconds
    knots[span.end] = span.end + time_map.added_seconds + delay
    return TimeMap(list(knots), list(knots.values()))


def _pull_inside(placements: list[Placement], window: Window) -> list[Placement]:
    """Moves the last lines earlier, as far as is needed for them to end with the window."""
    moved, latest = [], window.end
    for placed in reversed(placements):
        shift = min(0, latest - placed.end)
        moved.append(replace(placed, start=placed.start + shift, end=placed.end + shift))
        latest = moved[-1].start - GAP_SECONDS
    if (excess := window.start - moved[-1].start) > 1e-6:
        raise OptionError(
            f"The speech is {excess:.2f} s too long for the {'range' if window.is_retake else 'video'}, even "
            "when it is sped up. Shorten it, or set the length option to longer, which slows the picture."
        )
    return moved[::-1]


def _unfitted(line: Line, placed: Placement, time_map: TimeMap) -> UnfittedLine | None:
    start, end = time_map.to_output(line.start), time_map.to_output(line.end)
    remedy: Remedy
    if placed.slows_picture:
        remedy = "slowed"
    elif not start - MAX_LEAD_SECONDS - TOLERANCE_SECONDS <= placed.start <= start + TOLERANCE_SECONDS:
        remedy = "moved"
    elif placed.start < start - TOLERANCE_SECONDS or placed.end > end + TOLERANCE_SECONDS:
        remedy = "borrowed"
    else:
        return None
    start, end, spoken_start, spoken_end = (
        round(float(seconds), 3) for seconds in (line.start, line.end, placed.start, placed.end)
    )
    return UnfittedLine(line.text, start, end, spoken_start, spoken_end, remedy)
