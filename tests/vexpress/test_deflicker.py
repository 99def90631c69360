import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import median_filter

from talkface.pipelines.engines.vexpress.deflicker import deflicker
from talkface.pipelines.engines.vexpress.models.ops import Ops
from talkface.pipelines.engines.vexpress.transfers import to_host


@given(st.lists(st.integers(1, 4), min_size=1, max_size=5))
def test_the_streamed_median_is_that_of_the_whole_video(counts):
    video = np.random.default_rng(counts).integers(0, 256, (sum(counts), 5, 7, 3), np.uint8)
    frames = list(to_host(deflicker(Ops(), iter(torch.from_numpy(video).split(counts)))))
    assert np.array_equal(frames, median_filter(video, (3, 3, 3, 1), mode="mirror"))
