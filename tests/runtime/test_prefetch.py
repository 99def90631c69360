from concurrent.futures import ThreadPoolExecutor
from queue import SimpleQueue

import pytest
from hypothesis import given
from hypothesis import strategies as st

from talkface.pipelines.runtime.prefetch import map_ahead, prefetch, read_ahead


@given(st.integers(0, 20), st.integers(0, 5))
def test_results_keep_their_order_and_reading_stays_just_ahead(length, count):
    read = []
    with ThreadPoolExecutor(3) as pool:
        results = map_ahead(pool, str, (read.append(n) or n for n in range(length)), count)
        seen = [(result, len(read)) for result in results]
    assert seen == [(str(n), min(n + 1 + count, length)) for n in range(length)]


def test_a_failure_to_read_loses_none_of_the_items_before_it():
    seen = []
    with pytest.raises(ZeroDivisionError):
        seen.extend(read_ahead((6 // n for n in (3, 2, 1, 0)), 2))
    assert seen == [2, 3, 6]


def test_an_item_is_made_before_it_is_asked_for_and_no_further_ahead():
    made = SimpleQueue()
    with prefetch(made.put(n) or 6 // n for n in (3, 2, 0, 1)) as items:
        assert made.get(timeout=10) == 3
        assert (next(items), made.get(timeout=10), made.qsize()) == (2, 2, 0)
        assert next(items) == 3
        with pytest.raises(ZeroDivisionError):
            next(items)
    with prefetch([None, []]) as items:
        assert list(items) == [None, []]
