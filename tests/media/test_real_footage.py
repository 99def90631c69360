"""Files as people have them: late tracks, interlacing, alpha, several audio tracks and chapters."""

import zipfile
from dataclasses import replace

import cv2
import numpy as np
import pytest
from PIL import Image

from talkface.pipelines.context import Context
from talkface.pipelines.errors import UnreadableFileError
from talkface.pipelines.limits import Limits
from talkface.pipelines.media.audio.decode import SAMPLE_RATE, open_audio, read_samples
from talkface.pipelines.media.header import read_header
from talkface.pipelines.media.image.io import read_image
from talkface.pipelines.media.video.chapters import Chapter, fit_chapters
from talkface.pipelines.media.video.decode import (
    open_video,
    read_frames,
    read_native_frames,
    with_transparency,
)
from talkface.pipelines.media.video.encode import write_video
from talkface.pipelines.media.video.yuv import to_rgb
from talkface.pipelines.render.background import open_background
from tests.media import make

PICTURE, TONE = "-f lavfi -i testsrc2=s=64x48:r=25:d=1", "-f lavfi -i sine=d=2"


def decoded(path):
    return np.concatenate(list(read_samples(open_audio(path))))


def sound_start(path):
    return np.argmax(np.abs(decoded(path)) > 0.03) / SAMPLE_RATE


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "ts", "mpg"])
@pytest.mark.parametrize(("picture_delay", "sound_delay"), [(0.8, 0), (0, 0.8)])
def test_a_track_that_starts_late_keeps_its_time(tmp_path, suffix, picture_delay, sound_delay):
    make.ffmpeg(
        f"-itsoffset {picture_delay} {PICTURE} -itsoffset {sound_delay} {TONE} -fps_mode passthrough",
        path := tmp_path / f"a.{suffix}",
    )
    times = [seconds for seconds, _ in read_frames(path)]
    assert times[0] - sound_start(path) == pytest.approx(picture_delay - sound_delay, abs=0.03)
    assert open_video(path).start == pytest.approx(times[0], abs=0.001)


@pytest.mark.parametrize("suffix", ["mp4", "webm", "mov"])
def test_frames_that_start_late_are_written_late(tmp_path, suffix):
    make.ffmpeg(TONE, tone := tmp_path / "tone.wav")
    times, frames = 0.744 + np.arange(5) / 25, np.zeros((5, 48, 64, 3), np.uint8)
    write_video(path := tmp_path / f"a.{suffix}", frames, (64, 48), 25, open_audio(tone), times=times)
    np.testing.assert_allclose([seconds for seconds, _ in read_frames(path)], times, atol=0.01)
    assert sound_start(path) < 0.01


def test_a_background_that_starts_late_loops_without_a_pause(tmp_path):
    make.ffmpeg(f"-itsoffset 0.8 {PICTURE} {TONE} -fps_mode passthrough", path := tmp_path / "a.mp4")
    frames = list(open_background(path, Context()).frames(np.arange(30) / 25))
    np.testing.assert_array_equal(frames[25:], frames[:5])


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.ts", "-c:v mpeg2video -q:v 2 -flags +ildct+ilme"),
        ("a.mp4", "-crf 10 -flags +ildct+ilme"),
        ("a.mov", "-c:v prores_ks -flags +ildct"),
    ],
)
@pytest.mark.parametrize("field_order", ["tff", "bff"])
def test_interlaced_video_is_read_without_combs(tmp_path, name, options, field_order):
    """A bar moves by six pixels in each field, so that a frame holds it in two places."""
    fields = np.zeros((12, 64, 128, 3), np.uint8)
    for index, field in enumerate(fields):
        field[:, 6 * index + 10 : 6 * index + 30] = 255
    path = make.video(tmp_path / name, fields, 50, f"-vf interlace={field_order}:lowpass=0 {options}")
    woven = make.rgba_frames(path, (128, 64))[2, ..., :3]
    assert cv2.PSNR(woven.copy(), fields[4]) < 15

    video = open_video(path)
    for frames in (
        [frame for _, frame in read_frames(video)],
        [to_rgb(frame) for _, frame in read_native_frames(video, Limits())],
    ):
        assert len(frames) == 6
        assert min(cv2.PSNR(frames[index], fields[2 * index]) for index in range(1, 5)) > 30
    [background] = open_background(video.path, Context()).frames([2 / 25])
    assert cv2.PSNR(background, fields[4]) > 30


def test_only_the_interlaced_part_of_a_broadcast_is_changed(tmp_path):
    source = "-f lavfi -i testsrc2=s=64x576:r=50:d={}"
    film = make.ffmpeg(source.format(8), "-r 25 -f mpeg2video -")
    news = make.ffmpeg(source.format(0.4), "-vf interlace -flags +ildct -f mpeg2video -")
    make.ffmpeg("-fflags +genpts -i - -c copy", path := tmp_path / "a.ts", stdin=film + news)
    assert "progressive" in make.describe(path)
    frames = np.array([frame.samples for _, frame in read_native_frames(open_video(path), Limits())])
    stored = np.frombuffer(make.ffmpeg("-i", path, "-fps_mode passthrough -f rawvideo -"), np.uint8)
    is_changed = (frames != stored.reshape(frames.shape)).any(1)
    assert not is_changed[:-10].any() and is_changed[-10:].all()


@pytest.mark.parametrize("name", list(make.ALPHA_CODECS))
def test_what_alpha_hides_is_never_shown(tmp_path, name):
    frame = np.full((32, 64, 4), (0, 200, 0, 0), np.uint8)
    frame[:, :32] = 200, 0, 0, 255
    path = make.transparent_video(tmp_path / name, [frame] * 2)

    def halves(image):
        return image[16, [8, 56]]

    np.testing.assert_allclose(halves(next(read_frames(path))[1]), [(200, 0, 0), (255, 255, 255)], atol=6)
    background = open_background(path, Context(), keep_alpha=True)
    np.testing.assert_allclose(halves(background.picture), [(200, 0, 0, 255), (0, 0, 0, 0)], atol=6)
    assert background.video.transparency == "kept"
    assert open_background(path, Context()).video.transparency == "flattened"


@pytest.mark.parametrize("name", list(make.ALPHA_CODECS))
def test_an_opaque_alpha_channel_is_not_transparency(tmp_path, name):
    video = open_video(make.transparent_video(tmp_path / name, np.full((2, 32, 64, 4), 255, np.uint8)))
    assert video.has_alpha
    assert with_transparency(video, True, Context()).transparency is None


@pytest.mark.parametrize("suffix", ["mkv", "mp4"])
@pytest.mark.parametrize(("first", "second", "hertz"), [("0", "default", 2000), ("default", "0", 300)])
def test_the_default_audio_track_is_read(tmp_path, suffix, first, second, hertz):
    make.ffmpeg(
        "-f lavfi -i sine=300:d=1 -f lavfi -i sine=2000:d=1 -map 0 -map 1",
        f"-disposition:0 {first} -disposition:1 {second}",
        path := tmp_path / f"a.{suffix}",
    )
    assert np.abs(np.fft.rfft(decoded(path), SAMPLE_RATE)).argmax() == hertz


@pytest.mark.parametrize("suffix", ["mp4", "webm", "mov"])
def test_chapter_titles_stay_text(tmp_path, suffix):
    titles = ["a=b; #1 C:\\x 'é' 日本語", "one\n[CHAPTER]\nSTART=0\ntitle=two", "ends in \\", "last"]
    chapters = [Chapter(index / 2, (index + 1) / 2, title) for index, title in enumerate(titles)]
    frames = np.zeros((8, 48, 64, 3), np.uint8)
    write_video(path := tmp_path / f"a.{suffix}", frames, (64, 48), 4, chapters=chapters)
    header = read_header(path, Limits())
    assert [replace(chapter, title=chapter.title.strip()) for chapter in header.chapters] == chapters
    assert header.other_tracks() == []


@pytest.mark.parametrize("suffix", ["mp4", "webm", "mov"])
def test_a_first_chapter_may_start_late(tmp_path, suffix):
    frames, chapter = np.zeros((8, 48, 64, 3), np.uint8), Chapter(1, 2, "Late")
    write_video(path := tmp_path / f"a.{suffix}", frames, (64, 48), 4, chapters=[chapter])
    assert read_header(path, Limits()).chapters[-1] == chapter


def test_chapters_are_fitted_to_a_new_length():
    chapters = [Chapter(0, 1, "One"), Chapter(1, 3, "Two")]
    assert fit_chapters(chapters, 0.5) == [Chapter(0, 0.5, "One")]
    assert fit_chapters(chapters, 5) == [Chapter(0, 1, "One"), Chapter(1, 5, "Two")]


@pytest.mark.parametrize("read", [open_audio, open_video, read_image])
def test_a_document_is_named_and_not_called_damaged(tmp_path, read):
    Image.new("RGB", (8, 8)).save(tmp_path / "a.pdf")
    with zipfile.ZipFile(tmp_path / "a.pptx", "w") as archive:
        archive.writestr("ppt/presentation.xml", "<presentation/>")
    (tmp_path / "a.srt").write_text("1\r\n00:00:00,000 --> 00:00:01,000\r\nHello\r\n", "utf-8-sig")
    (tmp_path / "a.vtt").write_text("WEBVTT\n\n00:00.000 --> 00:01.000\nHello\n")
    (tmp_path / "a.txt").write_text("Grüße\n", "utf-8")
    (tmp_path / "a.mp4").write_text("<!DOCTYPE html><title>Sign in</title>")
    kinds = {
        "a.pdf": "a PDF document",
        "a.pptx": "a PowerPoint presentation",
        "a.srt": "a subtitle file",
        "a.vtt": "a subtitle file",
        "a.txt": "a text file",
        "a.mp4": "a web page",
    }
    for name, kind in kinds.items():
        with pytest.raises(UnreadableFileError) as error:
            read(tmp_path / name)
        assert str(error.value) == f"Cannot read {name}: it is not a picture, video or sound, but {kind}."
