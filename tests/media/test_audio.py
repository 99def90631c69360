import shutil
import struct
import wave
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy.io import wavfile
from scipy.signal import correlate

from talkface.pipelines.context import Context
from talkface.pipelines.errors import LimitError, UnreadableFileError
from talkface.pipelines.limits import Limits
from talkface.pipelines.media.audio.decode import SAMPLE_RATE
from talkface.pipelines.speech.recording import open_speech
from tests.media import make

CLEAN = wavfile.read(make.SPEECH)[1] / np.float32(32768)


def decoded(path, limits=Limits()):
    with open_speech(path, Context(limits)) as speech:
        return speech.read(0, speech.samples)


def match(samples):
    """How many samples late the clean speech is in `samples`, and how like it they are, from 0 to 1."""
    scores = np.abs(correlate(samples, CLEAN)) / (np.linalg.norm(samples) * np.linalg.norm(CLEAN))
    return scores.argmax() - len(CLEAN) + 1, scores.max()


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.mp3", "-ar 44100 -ac 2"),
        ("a.m4a", "-ar 48000"),
        ("alac.m4a", "-c:a alac"),
        ("a.ogg", ""),
        ("a.opus", ""),
        ("a.flac", "-ar 96000 -sample_fmt s32"),
        ("a.aiff", ""),
        ("a.caf", ""),
        ("browser.webm", "-live 1"),
        ("call.wav", "-ar 8000 -c:a pcm_mulaw"),
        ("8 bit.wav", "-c:a pcm_u8 -ar 11025"),
        ("24 bit.wav", "-c:a pcm_s24le -ar 96000 -rf64 always"),
        ("quiet.wav", "-af volume=-50dB -c:a pcm_f32le"),
        ("loud.wav", "-af volume=12dB -c:a pcm_f32le"),
        ("right only.wav", "-af pan=stereo|c1=c0"),
        ("miswired.wav", "-af pan=stereo|c0=c0|c1=-1*c0"),
        ("surround.wav", "-ac 6"),
        ("third channel.wav", "-af pan=2.1|c2=c0"),
        ("recorder.wav", "-af pan=9C|c8=c0"),
        ("video.mp4", "-f lavfi -i color=d=6:s=32x32"),
        ("wrong suffix.wav", "-f mp3"),
        ("-a [1] 'it's': 你好 %03d.mp3", ""),
    ],
)
def test_every_format_gives_the_same_speech_at_the_same_time(tmp_path, name, options):
    make.ffmpeg("-i", make.SPEECH, options, tmp_path / name)
    samples = decoded(tmp_path / name)
    late, likeness = match(samples)
    assert abs(len(samples) - len(CLEAN)) <= SAMPLE_RATE / 100
    assert abs(late) <= 1
    assert likeness > 0.9


@pytest.mark.parametrize("name", ["a.aac", "a.wma", "a.ac3", "a.amr", "a.3gp", "a.ts"])
def test_formats_that_do_not_record_their_delay(tmp_path, name):
    rate = 8000 if name in ("a.amr", "a.3gp") else 44100
    late, likeness = match(decoded(make.speech(tmp_path / name, 9, f"-ar {rate}")))
    assert abs(late) < SAMPLE_RATE / 20
    assert likeness > 0.7


def test_level_is_kept(tmp_path):
    np.testing.assert_allclose(decoded(make.SPEECH), CLEAN, atol=1e-4)
    np.testing.assert_allclose(
        decoded(make.speech(tmp_path / "a.wav", 9, "-af pan=stereo|c0=c0|c1=c0")), CLEAN, atol=1e-4
    )


def test_sound_that_starts_after_the_picture_stays_there(tmp_path):
    make.ffmpeg("-i", make.SPEECH, "-f lavfi -i color=d=6:s=32x32 -af asetpts=PTS+0.5/TB", tmp_path / "a.mp4")
    assert match(decoded(tmp_path / "a.mp4"))[0] == pytest.approx(SAMPLE_RATE / 2, abs=16)


def test_lost_packets_become_silence(tmp_path):
    path = make.speech(tmp_path / "call.webm", 9, r"-af asetpts=PTS+gt(T\,0.1)*0.3/TB -c:a flac -f matroska")
    assert match(decoded(path))[0] == pytest.approx(0.3 * SAMPLE_RATE, abs=16)


def test_recordings_of_different_formats_joined_end_to_end(tmp_path):
    parts = [make.ffmpeg("-i", make.SPEECH, f"{form} -f mp3 -") for form in ("-ar 44100", "-ar 22050 -ac 2")]
    (tmp_path / "a.mp3").write_bytes(b"".join(parts))
    assert len(decoded(tmp_path / "a.mp3")) == pytest.approx(2 * len(CLEAN), abs=0.2 * SAMPLE_RATE)


@pytest.mark.parametrize("size", [0xFFFFFFFF, 0x7FFFF024])
def test_a_streamed_wav_does_not_know_its_size(tmp_path, size):
    data = bytearray(make.ffmpeg("-i", make.SPEECH, "-bitexact -map_metadata -1 -f wav -"))
    data[4:8] = data[40:44] = size.to_bytes(4, "little")
    (tmp_path / "a.wav").write_bytes(data)
    assert len(decoded(tmp_path / "a.wav")) == len(CLEAN)


def test_a_live_recording_may_end_anywhere(tmp_path):
    path = make.cut_off(make.speech(tmp_path / "a.webm", 9, "-live 1"))
    assert len(decoded(path)) == pytest.approx(len(CLEAN) / 2, rel=0.1)


def test_nan_is_refused(tmp_path):
    wavfile.write(tmp_path / "a.wav", SAMPLE_RATE, np.array([0.5, np.nan, 0.25], np.float32))
    with pytest.raises(UnreadableFileError, match=r"a\.wav: some of its samples are not numbers"):
        decoded(tmp_path / "a.wav")


def test_reads_are_padded_and_safe_across_threads():
    padded = np.pad(CLEAN, 3000)
    starts = range(-3000, len(CLEAN) + 2000, 997)
    with open_speech(make.SPEECH) as speech, ThreadPoolExecutor(4) as pool:
        windows = list(pool.map(lambda start: speech.read(start, start + 1000), starts))
    np.testing.assert_allclose(windows, [padded[start + 3000 :][:1000] for start in starts], atol=1e-4)


@pytest.mark.parametrize("kind", [">i2", ">i4", ">f4"])
@pytest.mark.parametrize("extensible", [False, True])
def test_a_big_endian_wav(tmp_path, kind, extensible):
    size, tag = np.dtype(kind).itemsize, 3 if kind == ">f4" else 1
    data = (CLEAN.repeat(2) * (1 if tag == 3 else 2.0 ** (8 * size - 1))).astype(kind).tobytes()
    layout = struct.pack(
        ">HHIIHH", 0xFFFE if extensible else tag, 2, SAMPLE_RATE, 2 * size * SAMPLE_RATE, 2 * size, 8 * size
    )
    layout += struct.pack(">HHII12x", 22, 8 * size, 3, tag) * extensible
    chunks = {b"fmt ": layout, b"data": data, b"LIST": b"not sound." * 100}
    body = b"WAVE" + b"".join(name + struct.pack(">I", len(part)) + part for name, part in chunks.items())
    (tmp_path / "a.wav").write_bytes(b"RIFX" + struct.pack(">I", len(body)) + body)
    np.testing.assert_allclose(decoded(tmp_path / "a.wav"), CLEAN, atol=1e-4)


def test_files_without_sound_are_refused(tmp_path):
    (tmp_path / "empty.wav").touch()
    (tmp_path / "text.mp3").write_text("not sound")
    with wave.open(str(tmp_path / "header.wav"), "w") as file:
        file.setparams((1, 2, SAMPLE_RATE, 0, "NONE", ""))
    make.ffmpeg("-f lavfi -i color=d=0.1:s=32x32", tmp_path / "silent.mp4")
    shutil.copy(make.PORTRAIT, tmp_path)
    causes = {
        "empty.wav": "empty",
        "text.mp3": "not a picture, video or sound, but a text file",
        "header.wav": "no sound",
        "silent.mp4": "no sound",
        "astronaut.png": "a picture, not audio or video, so check the order",
        "absent.wav": "no such file",
    }
    for name, cause in causes.items():
        with pytest.raises(UnreadableFileError, match=f"{name}.*{cause}"):
            decoded(tmp_path / name)


@pytest.mark.parametrize("name", ["list.mp4", "list.m3u8"])
@pytest.mark.parametrize(
    "playlist",
    [
        "ffconcat version 1.0\nfile other.mp3\n",
        "#EXTM3U\n#EXT-X-TARGETDURATION:9\n#EXTINF:1,\nother.mp3\n#EXT-X-ENDLIST\n",
    ],
)
def test_a_playlist_reads_no_other_file(tmp_path, name, playlist):
    make.speech(tmp_path / "other.mp3", 1)
    (tmp_path / name).write_text(playlist)
    with pytest.raises(UnreadableFileError, match=name):
        decoded(tmp_path / name)


def test_limits():
    with pytest.raises(LimitError, match=r"speech\.wav lasts more than 5 seconds"):
        decoded(make.SPEECH, Limits(seconds=5))
    with pytest.raises(LimitError, match=r"speech\.wav has 175,774 bytes"):
        decoded(make.SPEECH, Limits(bytes=1000))
