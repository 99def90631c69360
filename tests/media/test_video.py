import numpy as np
import psutil
import pytest

from talkface.pipelines.context import Context
from talkface.pipelines.errors import LimitError, UnreadableFileError
from talkface.pipelines.limits import Limits
from talkface.pipelines.media.image.io import read_image
from talkface.pipelines.media.video.decode import open_video, read_frames
from tests.media import make

PHOTO = read_image(make.PORTRAIT)[20:212, 150:278]
STEPS = [np.full((32, 48, 3), 20 * index, np.uint8) for index in range(12)]


@pytest.mark.parametrize(
    ("name", "fps"),
    [
        ("a.mp4", 6),
        ("a.mov", 29.97),
        ("a.mkv", 60),
        ("a.ts", 25),
        ("a.avi", 25),
        ("a.webm", 30),
        ("a.gif", 10),
    ],
)
def test_each_frame_comes_once_with_its_time(tmp_path, name, fps):
    path = make.video(tmp_path / name, STEPS, fps, "-pix_fmt gray" if name == "a.gif" else "")
    times, frames = zip(*read_frames(path))
    np.testing.assert_allclose(times, np.arange(12) / fps, atol=1e-3)
    np.testing.assert_allclose([frame.mean() for frame in frames], np.arange(12) * 20, atol=4)
    assert open_video(path).seconds == pytest.approx(12 / fps, abs=0.05)


def test_a_variable_rate_keeps_its_times(tmp_path):
    path = make.video(tmp_path / "a.mp4", STEPS, 30, "-vf setpts=N*N/30/TB -fps_mode vfr")
    np.testing.assert_allclose([time for time, _ in read_frames(path)], np.arange(12) ** 2 / 30, atol=1e-3)


@pytest.mark.parametrize("turns", [1, 2, 3])
def test_a_phone_held_any_way_up(tmp_path, turns):
    stored = make.video(tmp_path / "stored.mp4", [np.rot90(PHOTO, -turns)])
    make.ffmpeg(f"-display_rotation {90 * turns} -i", stored, "-c copy", tmp_path / "a.mp4")
    [(_, frame)] = read_frames(tmp_path / "a.mp4")
    assert np.abs(frame - PHOTO.astype(int)).mean() < 8


@pytest.mark.parametrize(
    "options",
    [
        "-vf scale=64:192,setsar=2",
        "-c:v libx265 -x265-params log-level=none -pix_fmt yuv420p10le",
        "-vf scale=out_color_matrix=bt709:out_range=pc -colorspace bt709 -color_range pc",
    ],
)
def test_pixels_of_other_shapes_depths_and_ranges(tmp_path, options):
    [(_, frame)] = read_frames(make.video(tmp_path / "a.mp4", [PHOTO], 30, f"-crf 10 {options}"))
    assert np.abs(frame - PHOTO.astype(int)).mean() < 6


@pytest.mark.parametrize("transfer", ["smpte2084", "arib-std-b67"])
def test_hdr_has_the_colours_of_the_ordinary_picture(tmp_path, transfer):
    options = f"-vf {make.as_hdr(transfer)}:m=2020_ncl:r=tv -pix_fmt yuv420p10le -crf 5"
    path = make.video(tmp_path / "a.mov", [PHOTO], 30, f"{options} -c:v libx265 -x265-params log-level=none")
    [(_, frame)] = read_frames(path)
    assert transfer in make.describe(path)
    assert np.abs(frame - PHOTO.astype(int)).mean() < 6


def test_hdr_of_an_odd_size_loses_a_pixel(tmp_path):
    options = f"-vf {make.as_hdr('smpte2084')}:m=2020_ncl,format=yuv444p10le,scale=127:191,setsar=1"
    [(_, frame)] = read_frames(make.video(tmp_path / "a.webm", [PHOTO], 30, options))
    assert frame.shape == (190, 126, 3)


def test_pixels_that_are_all_but_square_are_left_alone(tmp_path):
    [(_, frame)] = read_frames(make.video(tmp_path / "a.mp4", [PHOTO], 30, "-vf setsar=128/127:max=999"))
    assert frame.shape == PHOTO.shape


def test_a_call_that_changes_size_midway(tmp_path):
    parts = [make.video(tmp_path / f"{step}.ts", [PHOTO[::step, ::step]] * 3) for step in (1, 2)]
    (tmp_path / "a.ts").write_bytes(b"".join(part.read_bytes() for part in parts))
    assert [frame.shape for _, frame in read_frames(tmp_path / "a.ts")][::4] == [PHOTO.shape] * 2


def test_stopping_early_stops_ffmpeg(tmp_path):
    frames = read_frames(make.video(tmp_path / "a.mp4", [PHOTO] * 30))
    before = set(psutil.Process().children())
    assert next(frames)[1].shape == PHOTO.shape
    frames.close()
    assert set(psutil.Process().children()) <= before


def test_cover_art_is_not_video(tmp_path):
    make.ffmpeg("-i", make.SPEECH, "-i", make.PORTRAIT, "-map 0 -map 1 -c:v copy", tmp_path / "a.mp3")
    with pytest.raises(UnreadableFileError, match=r"a\.mp3: it has no video"):
        list(read_frames(tmp_path / "a.mp3"))


def test_limits(tmp_path):
    path = make.video(tmp_path / "a.mp4", STEPS, 2)
    for read in (
        lambda path, limits: open_video(path, Context(limits)),
        lambda *given: list(read_frames(*given)),
    ):
        with pytest.raises(LimitError, match="more than 3 seconds"):
            read(path, Limits(seconds=3))
        with pytest.raises(LimitError, match="more than 1,000 pixels"):
            read(path, Limits(video_pixels=1000))


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts"])
def test_reordered_frames_do_not_lengthen_the_mean_frame(tmp_path, name):
    video = open_video(make.video(tmp_path / name, STEPS, 25, "-bf 3"))
    assert video.frame_seconds == pytest.approx(1 / 25, rel=0.01)
