import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from threading import Event

import numpy as np
import pytest

from talkface.pipelines.media.image.budget import MemoryBudget


def give_up():
    raise TimeoutError


def test_threads_never_hold_more_than_the_limit_even_when_they_fail():
    budget, held, totals = MemoryBudget(), [], []

    def work(size):
        with suppress(KeyError), budget.reserve(size, 100, lambda: None):
            held.append(size)
            time.sleep(0.001)
            totals.append(sum(held.copy()))
            held.remove(size)
            if size % 2:
                raise KeyError

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(work, np.random.default_rng(0).integers(1, 101, 100).tolist()))
    assert len(totals) == 100
    assert max(totals) <= 100


def test_a_small_request_does_not_overtake_a_large_one():
    budget, is_waiting = MemoryBudget(), Event()

    def request(size, on_wait):
        with budget.reserve(size, 100, on_wait):
            return "served"

    with ThreadPoolExecutor(2) as pool:
        with budget.reserve(10, 100, give_up):
            large = pool.submit(request, 100, is_waiting.set)
            is_waiting.wait()
            with pytest.raises(TimeoutError):
                pool.submit(request, 10, give_up).result()
            assert request(10, give_up) == "served"  # the holder, for whom the large one is waiting
        assert large.result() == "served"
