"""Plans render to clips without writing a file, and clips join end to end."""

from contextlib import ExitStack
from dataclasses import replace

import numpy as np
import pytest

from talkface.pipelines import animation, dubbing
from talkface.pipelines.errors import InputError
from talkface.pipelines.media.audio.decode import SAMPLE_RATE
from talkface.pipelines.media.image.io import read_image
from talkface.pipelines.media.video.chapters import Chapter
from talkface.pipelines.media.video.decode import open_video, read_frames
from talkface.pipelines.motion.track import Track, save_track
from talkface.pipelines.render.clip import concatenate
from talkface.pipelines.render.destination import plan_destination, write
from talkface.pipelines.render.plan import render
from talkface.pipelines.speech.recording import open_speech
from talkface.pipelines.speech.subtitles.files import read_vtt
from tests.footage import pixels, write_footage

SMALL = {"size": "224x224", "max_size": 256, "fps": 10, "seed": 1}


def loudness(speech, start, end):
    return np.abs(speech.read(round(start * SAMPLE_RATE), round(end * SAMPLE_RATE))).max()


def test_a_clip_has_the_frames_that_animate_writes(examples, tmp_path):
    files = examples / "astronaut.png", examples / "speech.wav"
    animation.animate(*files, tmp_path / "frames", **SMALL | {"fps": 2})
    with render(animation.plan(*files, **SMALL | {"fps": 2})) as clip:
        frames = list(clip.frames)
    written = [read_image(path) for path in sorted((tmp_path / "frames").iterdir())]
    assert len(frames) == len(clip.times) == clip.result.frames
    np.testing.assert_array_equal(frames, written)


def test_joined_clips_keep_their_frames_audio_captions_and_chapters_in_step(examples, tmp_path):
    photo, still = examples / "astronaut.png", tmp_path / "still.npz"
    save_track(still, Track(np.float32([[[90, 90], [130, 90], [110, 115]]] * 7), fps=10))
    plans = [
        animation.plan(photo, text="Good morning.", **SMALL),
        animation.plan(photo, keypoints=still, **SMALL),
        dubbing.plan(write_footage(tmp_path / "footage.mp4"), text="Good night.", length="audio"),
    ]
    with ExitStack() as stack:
        clips = [stack.enter_context(render(plan)) for plan in plans]
        clips = [
            replace(clip, chapters=[Chapter(0, clip.seconds, title)]) for clip, title in zip(clips, "ABC")
        ]
        with concatenate(clips) as joined:
            write(joined, plan_destination(output := tmp_path / "joined.mp4", "vtt"))
    starts = np.cumsum([0, *(clip.seconds for clip in clips)])

    assert [seconds for seconds, _ in read_frames(output)] == pytest.approx(joined.times, abs=1e-3)
    assert len(joined.times) == sum(result.frames for result in joined.result)
    first_of_footage = pixels(output)[-len(clips[2].times)].astype(int)
    assert np.abs(first_of_footage - pixels(tmp_path / "footage.mp4")[0]).mean() < 4

    chapters = open_video(output).header.chapters
    assert [chapter.title for chapter in chapters] == ["A", "B", "C"]
    assert [chapter.start for chapter in chapters] == pytest.approx(starts[:3], abs=2e-3)
    cues = read_vtt(output.with_suffix(".vtt").read_text())
    assert [cue.text for cue in cues] == ["Good morning.", "Good night."]
    assert cues[1].start == pytest.approx(starts[2] + clips[2].lines[0].start, abs=2e-3)
    with open_speech(output) as speech:
        assert speech.seconds == pytest.approx(starts[3], abs=0.05)
        assert loudness(speech, starts[1] + 0.05, starts[2] - 0.05) < 0.01
        assert min(loudness(speech, cue.start, cue.start + 0.3) for cue in cues) > 0.1


@pytest.mark.parametrize(("change", "cause"), [({"size": "128x128"}, "one size"), ({"fps": 5}, "frame rate")])
def test_clips_that_do_not_match_are_not_joined(examples, change, cause):
    files = examples / "astronaut.png", examples / "speech.wav"
    with (
        render(animation.plan(*files, **SMALL)) as first,
        render(animation.plan(*files, **SMALL | change)) as second,
        pytest.raises(InputError, match=cause),
        concatenate([first, second]),
    ):
        pass
