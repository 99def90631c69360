"""Dubs from subtitles, retakes, and footage with nobody in it."""

import json

import numpy as np
import pytest

from talkface.app.batch.manifest import read_manifest
from talkface.pipelines import animate, dub
from talkface.pipelines.dubbing import check
from talkface.pipelines.errors import NoFaceError, OptionError
from talkface.pipelines.limits import Limits
from talkface.pipelines.media.audio.decode import SAMPLE_RATE
from talkface.pipelines.media.header import read_header
from talkface.pipelines.media.video.chapters import Chapter, format_chapters
from talkface.pipelines.media.video.decode import read_frames
from talkface.pipelines.speech.subtitles.files import read_vtt
from tests.cli.command import talkface
from tests.footage import pixels
from tests.media import make

FPS = 10
SUBTITLES = """1
00:00:00,200 --> 00:00:00,600
<i>Please pay the doctor $25</i>

2
00:00:00,600 --> 00:00:01,000
before you leave today.

3
00:00:02,500 --> 00:00:03,500
[sighs] Done.
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("timed")
    (folder / "lines.srt").write_text(SUBTITLES)
    return folder


@pytest.fixture(scope="module")
def slides(folder):
    """Four seconds with no face and no sound. The picture turns light as the second chapter starts."""
    frames = [np.full((64, 64, 3), 200 if n >= 2.5 * FPS else 50, np.uint8) for n in range(4 * FPS)]
    (folder / "chapters.txt").write_text(format_chapters([Chapter(0, 2.5, "Dark"), Chapter(2.5, 4, "Light")]))
    plain = make.video(folder / "plain.mp4", frames, FPS)
    make.ffmpeg("-i", plain, "-i", folder / "chapters.txt", "-map_chapters 1 -c copy", folder / "slides.mp4")
    return folder / "slides.mp4"


@pytest.fixture(scope="module")
def talk(folder):
    """Three seconds of a head, with speech."""
    frames = make.swaying(np.arange(3 * FPS) / FPS)
    return make.video(folder / "talk.mp4", frames, FPS, "-crf 10", audio=make.speech(folder / "old.wav", 3))


def first_sound(path, after=0.0):
    samples = make.samples(path)[round(after * SAMPLE_RATE) :, 0]
    return after + np.argmax(np.abs(samples) > 0.01) / SAMPLE_RATE


def test_the_picture_chapters_and_captions_all_wait_for_a_long_line(folder, slides):
    output, captions = folder / "slowed.mp4", folder / "slowed.vtt"
    run = talkface(
        "dub", slides, "--script", folder / "lines.srt", "-o", output, "--captions", captions, "--json"
    )
    assert (
        "only its sound was dubbed" in run.stderr
        and "slowed for them: the lines at 0.20 to 1.00 s" in run.stderr
    )
    result = json.loads(run.stdout)
    assert result["sound_only"] and result["people"] == 0 and result["slowed_seconds"] > 0
    [line] = result["unfitted"]
    assert line["text"] == "Please pay the doctor $25 before you leave today."

    due = 2.5 + result["slowed_seconds"]
    times, levels = np.array([(seconds, frame.mean()) for seconds, frame in read_frames(output)]).T
    np.testing.assert_allclose(times, np.arange(round((due + 1.5) * FPS)) / FPS, atol=1e-3)
    assert times[np.argmax(levels > 128)] == pytest.approx(due, abs=1e-3)
    assert read_header(output, Limits()).chapters[1].start == pytest.approx(due, abs=0.01)
    assert first_sound(output, after=line["spoken_end"] + 0.02) == pytest.approx(due, abs=0.08)
    cues = read_vtt(captions.read_text())
    assert " ".join(cue.text for cue in cues).split() == [*line["text"].split(), "Done."]
    assert cues[-1].start == pytest.approx(due, abs=0.01)


def test_length_video_forbids_slowing_and_cuts_nothing(folder, slides):
    result = dub(slides, None, folder / "fixed.mp4", script=folder / "lines.srt", length="video")
    assert (result.frames, result.slowed_seconds, result.speech_cut_seconds) == (4 * FPS, 0, 0)
    first, second = result.unfitted
    assert second.remedy == "moved" and first.spoken_end < second.spoken_start < second.spoken_end <= 4


def test_a_portrait_says_subtitles_at_their_times(folder):
    text = "WEBVTT\n\n00:01.000 --> 00:02.000\nDone."
    result = animate(make.PORTRAIT, None, folder / "portrait.mp4", text=text, fps=2, max_size=256)
    assert (result.frames, result.unfitted) == (4, [])
    assert first_sound(result.output) == pytest.approx(1, abs=0.08)


def test_a_face_that_was_asked_for_must_be_there(folder, slides):
    with pytest.raises(NoFaceError, match="No face was found"):
        dub(slides, make.SPEECH, folder / "none.mp4", face=0)


@pytest.mark.parametrize(("spoken_seconds", "added_frames"), [(0.7, 0), (1.75, 5)])
def test_a_retake_changes_only_its_range(folder, talk, spoken_seconds, added_frames):
    speech = make.speech(folder / "new.wav", spoken_seconds, "-ss 3")
    result = dub(talk, speech, folder / "retake.mp4", start=1, end="0:02", face=0)
    assert (result.frames, result.speech_cut_seconds) == (3 * FPS + added_frames, 0)
    old, new = pixels(talk).astype(int), pixels(result.output).astype(int)
    assert np.abs(new[:FPS] - old[:FPS]).max() < 30 and np.abs(new[-FPS:] - old[-FPS:]).max() < 30
    if not added_frames:
        assert np.abs(new[FPS : 2 * FPS] - old[FPS : 2 * FPS]).max() > 60

    old_sound, new_sound = make.samples(talk)[:, 0], make.samples(result.output)[:, 0]

    def likeness(start, shift=0.0):
        first, moved, count = (round(s * SAMPLE_RATE) for s in (start, start + shift, 0.8))
        return np.corrcoef(old_sound[first : first + count], new_sound[moved : moved + count])[0, 1]

    assert likeness(0.1) > 0.98 and likeness(2.1, added_frames / FPS) > 0.98 and abs(likeness(1.1)) < 0.3


def test_a_voices_own_silence_does_not_lengthen_a_retake_but_a_pause_does(folder, slides):
    plain, paused = (
        dub(slides, None, folder / "word.mp4", text=text, start=1, end=1.5)
        for text in ("Hi!", "Hi! [pause 1s]")
    )
    assert (plain.slowed_seconds, plain.unfitted) == (0, [])
    assert paused.slowed_seconds > 0.3


def test_a_retake_says_only_the_cues_in_its_range(folder, slides):
    result = dub(slides, None, folder / "part.mp4", script=folder / "lines.srt", start="2")
    assert (result.frames, result.unfitted) == (4 * FPS, [])
    assert first_sound(result.output) == pytest.approx(2.5, abs=0.08)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"start": "soon"}, "start: it must be a time"),
        ({"start": -1}, "start: it must be a time"),
        ({"start": 2, "end": 1}, "end must be at least"),
        ({"start": "1:00"}, "start: the video lasts only 4.00 s"),
        ({"end": 9}, "end: the video lasts only"),
        ({"start": 1, "length": "audio"}, "length cannot be audio"),
        ({"start": 1, "keep_sound": True}, "never the old voice"),
        ({"text": "WEBVTT\n\n00:09.000 --> 00:10.000\nHi."}, "cue at 9 s starts after the video ends"),
        ({"text": SUBTITLES, "start": 1.2, "end": 2}, "No line is to be said between"),
    ],
)
def test_times_that_cannot_be_honoured_are_refused_in_the_plan(slides, options, message):
    with pytest.raises(OptionError, match=message):
        check(slides, **{"text": "Hi."} | options)


def test_a_manifest_takes_subtitles_and_a_range(folder, slides):
    (manifest := folder / "rows.csv").write_text("video,script,start,end\nslides.mp4,lines.srt,0:02,3.5\n")
    [row] = read_manifest(manifest, folder, {})
    assert check(**row.arguments()) == 4 * FPS
