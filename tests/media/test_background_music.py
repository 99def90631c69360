"""Music under speech loops, ducks and fades out, whatever file it comes in."""

import numpy as np
import pytest

from talkface.pipelines import animate, animation
from talkface.pipelines.context import Context
from talkface.pipelines.errors import InputError
from talkface.pipelines.media.audio.buffer import AudioBuffer
from talkface.pipelines.media.audio.decode import open_audio
from talkface.pipelines.media.audio.music import add_music, open_music
from tests.media import make

RATE = 16_000
MUSIC_HERTZ = 7013  # The sample speech is filtered to have nothing this high.


def tone(path, options=""):
    """Two seconds of a tone, with the silence before and after it that songs have."""
    make.ffmpeg(f"-f lavfi -i sine={MUSIC_HERTZ}:d=2,adelay=500,apad=pad_dur=1,{options or 'anull'}", path)
    return path


@pytest.fixture(scope="module")
def speech(tmp_path_factory):
    """Speech from 2 s to 4 s."""
    path = tmp_path_factory.mktemp("speech") / "a.wav"
    make.ffmpeg(
        "-ss 0.3 -t 2 -i", make.SPEECH, "-af lowpass=2000,lowpass=2000,lowpass=2000,adelay=2000", path
    )
    return path


def mixed(speech, music, seconds=12):
    track = add_music(speech and open_audio(speech), open_music(music, Context()), seconds, Context())
    buffer = AudioBuffer.decode(track, RATE, 2, Context())
    return buffer.read(0, buffer.samples).mean(1)


def music_levels(samples):
    """The tone's level in dB, in each tenth of a second."""
    steps = samples[: len(samples) // 1600 * 1600].reshape(-1, 1600) * np.hanning(1600)
    band = np.abs(np.fft.rfft(steps))[:, MUSIC_HERTZ // 10 - 4 : MUSIC_HERTZ // 10 + 5]
    return 10 * np.log10(np.square(band).sum(1) + 1e-12)


def test_music_loops_without_a_gap_ducks_before_speech_and_fades_out(tmp_path, speech):
    samples = mixed(speech, tone(tmp_path / "a.wav"))
    levels = music_levels(samples) - music_levels(samples)[5]
    assert len(samples) == 12 * RATE
    assert levels[60:90].min() > -6 and levels[60:90].max() < 4  # A crossfade of one tone with itself beats.
    assert np.median(levels[20:40]) == pytest.approx(-12, abs=2) and levels[20:40].max() < -8
    assert levels[-1] < -40


def test_the_speech_keeps_its_level_and_time(tmp_path, speech):
    voice = make.samples(speech)[:, 0]
    gain = mixed(speech, tone(tmp_path / "a.wav"), 4)[: len(voice)] @ voice / (voice @ voice)
    assert gain == pytest.approx(0.5**0.5, abs=0.02)  # Each of two channels has half of the power.


@pytest.mark.parametrize(
    ("name", "options"),
    [("loud.mp3", "volume=7"), ("-quiet: 5.1.flac", "volume=0.05,aformat=r=96000:cl=5.1"), ("a.m4a", "")],
)
def test_any_file_gives_the_same_level(tmp_path, speech, name, options):
    level, usual = (
        music_levels(mixed(speech, music, 4))[3:10].mean()
        for music in (tone(tmp_path / name, options), tone(tmp_path / "a.wav"))
    )
    assert level == pytest.approx(usual, abs=1.5)


def test_a_video_without_speech_gets_the_music_alone(tmp_path):
    assert 0.02 < mixed(None, tone(tmp_path / "a.wav"), 2)[:RATE].std() < 0.15


def test_a_video_carries_its_music(tmp_path, speech):
    result = animate(
        make.PORTRAIT, speech, tmp_path / "a.mov", music=tone(tmp_path / "a.ogg"), fps=1, max_size=256
    )
    levels = music_levels(make.samples(result.output)[:, 0])
    assert levels[5] > levels[22] + 8 > music_levels(make.samples(speech)[:, 0])[22] + 20


def test_music_that_cannot_be_played_is_refused_before_any_work(tmp_path, speech):
    for music, output, cause in [
        (tone(tmp_path / "silent.wav", "volume=0"), "a.mp4", "silent.wav.*is silent"),
        (make.PORTRAIT, "a.mp4", "astronaut.png.*not audio"),
        (tone(tmp_path / "a.wav"), "frames/", "PNG frames has no sound"),
        (tone(tmp_path / "song.mp4"), "song.mp4", "song.mp4"),
    ]:
        with pytest.raises(InputError, match=cause):
            animation.plan(None, speech, tmp_path / output, music=music)
