"""Fitting lines of speech into their slots."""

from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from talkface.pipelines.errors import OptionError
from talkface.pipelines.speech.lines import Line
from talkface.pipelines.speech.placement import place_lines
from talkface.pipelines.speech.timing import NO_FOOTAGE, Window

LINES = [Line("One.", 2, 3), Line("Two.", 4, 5), Line("Three.", 8, 9)]
FOOTAGE = Window(0, 10, may_slow=True, frame_seconds=0.04)


@pytest.mark.parametrize(
    ("length", "start", "speed", "added", "remedies"),
    [
        (0.5, 2, 1, 0, []),
        (1.1, 2, 1.1, 0, []),
        (1.8, 2, 1.2, 0, ["borrowed"]),
        (2.7, 1.7, 1.2, 0, ["borrowed"]),
        (3.6, 1.5, 1.2, 0.56, ["slowed"]),
    ],
)
def test_each_remedy_is_used_only_when_the_last_is_not_enough(length, start, speed, added, remedies):
    (first, second, _), timing = place_lines(LINES, [length, 0.5, 0.5], FOOTAGE)
    assert (first.start, first.speed, timing.time_map.added_seconds) == pytest.approx((start, speed, added))
    assert second.start == pytest.approx(4 + added) == timing.time_map.to_output(4.0)
    assert [line.remedy for line in timing.unfitted] == remedies


def test_without_a_picture_to_slow_the_next_line_waits_and_the_rest_are_on_time():
    placements, timing = place_lines(LINES, [4.2, 0.5, 0.5], NO_FOOTAGE)
    assert [placed.start for placed in placements] == pytest.approx([1.5, 5.05, 8])
    assert [line.remedy for line in timing.unfitted] == ["borrowed", "moved"]


def test_speech_ends_with_a_picture_that_may_not_be_slowed_or_is_refused():
    placements, _ = place_lines(LINES, [0.5, 0.5, 4.8], Window(0, 10))
    assert (placements[-1].start, placements[-1].end) == pytest.approx((6, 10))
    with pytest.raises(OptionError, match="too long for the video"):
        place_lines(LINES, [5, 5, 5], Window(0, 10))


@settings(max_examples=300)
@given(
    st.lists(st.tuples(st.integers(0, 99), st.integers(0, 40), st.floats(0.1, 5)), min_size=1, max_size=8),
    st.booleans(),
)
def test_lines_never_overlap_and_a_retake_never_leaves_its_range(cues, is_retake):
    cues.sort()
    lines = [Line("", 1 + start / 10, min(1 + (start + slot) / 10, 11)) for start, slot, _ in cues]
    window = Window(1, 11, may_slow=True, frame_seconds=0.04, is_retake=is_retake)
    placements, timing = place_lines(lines, [length for *_, length in cues], window)
    time_map = timing.time_map
    assert all(first.end < second.start for first, second in pairwise(placements))
    for placed, (*_, length) in zip(placements, cues):
        assert 1 <= placed.speed <= 1.2 + 1e-9
        assert (placed.end - placed.start) * placed.speed == pytest.approx(length)
    assert (np.diff(time_map.source) > 0).all() and (np.diff(time_map.output) > 0).all()
    assert time_map.to_output(1.0) == 1 <= placements[0].start
    assert time_map.source[-1] <= 11 and placements[-1].end <= time_map.to_output(11.0) + 1e-5
