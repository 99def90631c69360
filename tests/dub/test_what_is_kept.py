"""What a dub keeps of its footage besides the pictures, and what it says that it left out."""

import json

import cv2
import numpy as np
import pytest

from talkface.pipelines import dub
from talkface.pipelines.dubbing import check
from talkface.pipelines.limits import Limits
from talkface.pipelines.media.header import read_header
from talkface.pipelines.media.video.chapters import Chapter, format_chapters
from talkface.pipelines.media.video.decode import read_frames
from talkface.pipelines.motion.driving import track_video
from tests.cli.command import talkface
from tests.footage import FPS, write_footage
from tests.media import make

SIZE = 224, 224
DELAY = 0.75  # seconds, a whole number of frames


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("real_footage")


@pytest.fixture(scope="module")
def speech(folder):
    return make.speech(folder / "speech.wav", 2)


@pytest.fixture(scope="module")
def footage(folder):
    return write_footage(folder / "footage.mp4")


@pytest.fixture(scope="module")
def transparent(folder, footage):
    """The head in a disc, with green hidden in the corners."""
    frames = make.rgba_frames(footage, SIZE).copy()
    frames[:, cv2.circle(np.ones(SIZE), (112, 112), 105, 0, -1) > 0] = 0, 255, 0, 0
    return make.transparent_video(folder / "vp9.webm", frames, FPS)


def delayed(footage, speech, path):
    make.ffmpeg(f"-itsoffset {DELAY} -i", footage, "-i", speech, "-c:v copy -c:a aac", path)
    return path


def test_a_picture_that_starts_late_stays_in_time(tmp_path, footage, speech):
    source = delayed(footage, speech, tmp_path / "late.mp4")
    result = dub(source, speech, tmp_path / "a.mp4", length="video")
    times = [seconds for seconds, _ in read_frames(result.output)]
    np.testing.assert_allclose(times, DELAY + np.arange(FPS) / FPS, atol=1e-3)
    assert check(source, speech, length="video") == result.frames
    played, spoken = (make.samples(path)[:24_000, 0] for path in (result.output, speech))
    assert np.corrcoef(played, spoken)[0, 1] > 0.95


@pytest.mark.parametrize("name", ["late.mp4", "late.ts"])
def test_a_driver_that_starts_late_moves_in_time(tmp_path, footage, speech, name):
    track = track_video(delayed(footage, speech, tmp_path / name))
    times = np.arange(len(track)) / track.fps
    assert np.corrcoef(track.keypoints[:, 2, 0], make.sway(np.maximum(times - DELAY, 0)))[0, 1] > 0.95


@pytest.mark.parametrize("name", ["a.webm", "a.mov", "frames"])
def test_alpha_is_kept_where_the_format_has_it(tmp_path, transparent, speech, name):
    result = dub(transparent, speech, tmp_path / name, length="video")
    old, new = (make.rgba_frames(path, SIZE).astype(int) for path in (transparent, result.output))
    assert result.transparency == "kept"
    assert np.abs(new - old)[..., 3].mean() < 2
    assert np.abs(new - old)[:, 40:80, 80:144].mean() < 3  # the forehead
    assert np.abs(new - old)[:, 130:190, 80:144, :3].max() > 50  # the mouth


def test_the_room_around_transparent_footage_is_transparent(tmp_path, transparent, speech):
    result = dub(transparent, speech, tmp_path / "a.webm", length="video", size="448x224")
    alpha = make.rgba_frames(result.output, (448, 224))[..., 3]
    assert alpha[:, :, :60].max() < 5 and alpha[:, 100:140, 204:244].min() > 250


def test_a_new_background_shows_through_transparent_footage(tmp_path, transparent, speech):
    result = dub(transparent, speech, tmp_path / "a.mp4", length="video", background="blue")
    old, new = (make.rgba_frames(path, SIZE)[0, ..., :3] for path in (transparent, result.output))
    assert result.transparency is None
    np.testing.assert_allclose(new[5, 5], (0, 0, 255), atol=6)
    np.testing.assert_allclose(new[112, 20], old[112, 20], atol=12)  # the wall, which a matte would remove


@pytest.mark.parametrize(("name", "outcome"), [("a.webm", "kept"), ("a.mp4", "flattened")])
def test_a_transparent_background(tmp_path, transparent, speech, name, outcome):
    background = np.full((224, 224, 4), (0, 255, 0, 0), np.uint8)
    background[:, :112] = 255, 0, 0, 255
    path = make.transparent_video(tmp_path / "prores.mov", [background] * 2)
    result = dub(transparent, speech, tmp_path / name, length="video", background=path)
    left, right = make.rgba_frames(result.output, SIZE)[-1, 5, [5, -5]]
    assert result.transparency == outcome
    np.testing.assert_allclose(left, (255, 0, 0, 255), atol=6)
    assert right[3] < 5 if outcome == "kept" else right.min() > 250


def test_chapters_and_the_default_track_are_kept(tmp_path, footage):
    chapters = Chapter(0, 0.5, "One; two"), Chapter(0.5, 1, "Drei")
    (tmp_path / "chapters.txt").write_text(format_chapters(chapters))
    (tmp_path / "a.srt").write_text("1\n00:00:00,000 --> 00:00:01,000\nHola\n")
    make.ffmpeg(
        *("-i", footage, "-f lavfi -i sine=300:d=1 -f lavfi -i sine=2000:d=1"),
        *("-i", tmp_path / "a.srt", "-i", tmp_path / "chapters.txt"),
        "-map 0 -map 1 -map 2 -map 3 -c:v copy -c:a flac -c:s srt -metadata:s:s language=spa",
        "-metadata title=Private -disposition:a:0 0 -disposition:a:1 default",
        source := tmp_path / "a.mkv",
    )
    silence = make.speech(tmp_path / "silence.wav", 1, "-af volume=0")
    result = dub(source, silence, tmp_path / "b.mp4", keep_sound=True)
    assert np.abs(np.fft.rfft(make.samples(result.output)[:, 0], 16_000)).argmax() == 2000
    np.testing.assert_allclose(
        [(chapter.start, chapter.end) for chapter in read_header(result.output, Limits()).chapters],
        [(0, 0.5), (0.5, 1)],
        atol=0.01,
    )
    assert "One; two" in make.describe(result.output) and "Private" not in make.describe(result.output)
    assert result.dropped == ["audio track 1 (flac)", "subtitle track 1 (subrip, spa)"]
    assert result.speech_cut_seconds == 0
    assert dub(source, silence, tmp_path / "frames").dropped[-1] == "chapters"


def test_the_command_says_what_was_lost(tmp_path, transparent, speech):
    make.ffmpeg("-i", transparent, "-i", speech, "-map 0 -map 1 -map 1 -c copy", tmp_path / "a.mkv")
    run = talkface("dub", "a.mkv", speech, "--length", "video", "-o", "b.mp4", "--json", cwd=tmp_path)
    result = json.loads(run.stdout)
    assert result["speech_cut_seconds"] == pytest.approx(1, abs=0.01)
    assert result["transparency"] == "flattened"
    assert "The last 1.0 s of the speech were cut off" in run.stderr
    assert "Not copied from a.mkv: audio track 2 (pcm_s16le)." in run.stderr
    assert "put on white" in run.stderr
    assert make.rgba_frames(tmp_path / "b.mp4", SIZE)[:, :10, :10].min() > 245
