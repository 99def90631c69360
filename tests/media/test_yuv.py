import re

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from talkface.pipelines.compose.layers import paste
from talkface.pipelines.engines.protocols import Layer
from talkface.pipelines.limits import Limits
from talkface.pipelines.media.video.decode import open_video, read_frames, read_native_frames
from talkface.pipelines.media.video.encode import write_video
from talkface.pipelines.media.video.yuv import Colours, YuvFrame, sample_count, to_rgb
from tests.media import make

BT709 = "colorspace=bt709:color_primaries=bt709:color_trc=bt709"


def first_frame(path):
    [(_, frame)] = read_native_frames(open_video(path), Limits())
    return frame


def tags(path):
    return re.search(r"yuvj?420p\(.*?\)", make.describe(path))[0]


@pytest.mark.parametrize(
    "options",
    [
        "",
        f"-vf scale=out_color_matrix=bt709,setparams={BT709}",
        "-vf setparams=colorspace=smpte170m:color_primaries=bt709:color_trc=iec61966-2-1",
        "-pix_fmt yuvj420p",
        "-chroma_sample_location center",
    ],
)
def test_a_frame_has_its_true_colours_and_is_written_with_its_own_tags(tmp_path, options):
    source = make.video(tmp_path / "a.mp4", [make.head()], 30, f"-crf 5 {options}")
    frame, [(_, expected)] = first_frame(source), read_frames(source, exact=True)
    assert isinstance(frame, YuvFrame)
    assert cv2.absdiff(to_rgb(frame), expected).mean() < 0.3
    write_video(tmp_path / "b.mp4", [frame], frame.size, 30, mark=False, times=np.zeros(1))
    written = first_frame(tmp_path / "b.mp4")
    assert (written.colours, tags(tmp_path / "b.mp4")) == (frame.colours, tags(source))
    assert abs((written.samples - frame.samples.astype(float)).mean()) < 0.1


@pytest.mark.parametrize(
    "options",
    ["-pix_fmt yuv444p", "-pix_fmt yuv420p10le", "-vf setparams=colorspace=bt2020nc"],
)
def test_other_kinds_of_video_are_converted(tmp_path, options):
    source = make.video(tmp_path / "a.mp4", [make.head()], 30, options)
    np.testing.assert_array_equal(first_frame(source), next(read_frames(source, exact=True))[1])


def test_an_odd_last_row_and_column_are_dropped(tmp_path):
    frame = first_frame(make.video(tmp_path / "a.webm", [make.head()[:101, :75]]))
    write_video(tmp_path / "b.mp4", [frame], frame.size, 30, mark=False, times=np.zeros(1))
    assert cv2.PSNR(to_rgb(first_frame(tmp_path / "b.mp4")), to_rgb(frame, (0, 0, 74, 100))) > 33


@given(*[st.integers(1, 12)] * 4, st.integers(-6, 12), st.integers(-6, 12))
def test_a_layer_changes_only_the_samples_under_it(width, height, across, down, left, top):
    samples = np.random.default_rng(0).integers(0, 256, sample_count(width, height), np.uint8)
    frame = YuvFrame(samples.copy(), (width, height), Colours())
    paste(frame, Layer(np.zeros((down, across, 4), np.uint8), left, top))
    np.testing.assert_array_equal(frame.samples, samples)  # even those that RGB cannot hold

    frame.samples[:] = 128
    expected = to_rgb(frame)
    for picture in (frame, expected):
        paste(picture, Layer(np.full((down, across, 3), 200, np.uint8), left, top))
    np.testing.assert_allclose(to_rgb(frame), expected, atol=1)
