"""Audio and video that has lost a part is refused; that with a blemish is read whole."""

from functools import cache

import numpy as np
import pytest

from talkface.pipelines.errors import UnreadableFileError
from talkface.pipelines.media.audio.decode import SAMPLE_RATE, open_audio, read_samples
from talkface.pipelines.media.video.decode import open_video, read_frames
from tests.media import make

SECONDS = 5.5
VIDEO = f"-f lavfi -i testsrc2=s=96x64:d={SECONDS}"
FRAGMENTS = "-movflags frag_keyframe+empty_moov -frag_duration 500000"
PCM = {"a.wav": "", "rf64.wav": "-rf64 always", "a.w64": "", "a.aiff": "", "a.caf": "", "a.au": ""}
COMPRESSED = {
    **dict.fromkeys(["a.mp3", "a.flac", "a.m4a", "a.ogg", "a.opus", "a.webm", "a.wma"], ""),
    "faststart.m4a": "-movflags faststart",
    "fragmented.m4a": FRAGMENTS,
    "video.mp4": f"{VIDEO} -movflags faststart",
    "video fragmented.mp4": f"{VIDEO} {FRAGMENTS}",
    "video.mkv": VIDEO,
    "video.avi": VIDEO,
}
# These may end anywhere.
STREAMS = {"live.webm": "-live 1", "a.aac": "", "plain.mp3": "-write_xing 0 -ar 44100", "video.ts": VIDEO}


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    @cache
    def recording(name):
        path = tmp_path_factory.mktemp("whole") / name
        make.ffmpeg("-i", make.SPEECH, (PCM | COMPRESSED | STREAMS)[name], path)
        return path.read_bytes()

    return recording


def seconds_read(path):
    if path.name.startswith("video"):
        return [time for time, _ in read_frames(path)][-1]
    return sum(map(len, read_samples(open_audio(path)))) / SAMPLE_RATE


def overwritten(data, start, filling):
    start = int(start * len(data))
    return data[:start] + filling[: len(data) - start] + data[start + len(filling) :]


@pytest.mark.parametrize("name", PCM | COMPRESSED)
@pytest.mark.parametrize("keep", [0.5, 0.93])
def test_a_cut_off_file_is_refused(tmp_path, recording, name, keep):
    (tmp_path / name).write_bytes(recording(name))
    with pytest.raises(UnreadableFileError, match=f"{name}.*cut off"):
        (open_video if name.startswith("video") else open_audio)(make.cut_off(tmp_path / name, keep))


@pytest.mark.parametrize("name", COMPRESSED | STREAMS)
@pytest.mark.parametrize(("start", "share"), [(0.5, 1), (0.4, 0.35)])
def test_a_file_that_is_partly_zeros_is_refused(tmp_path, recording, name, start, share):
    data = recording(name)
    (tmp_path / name).write_bytes(overwritten(data, start, bytes(int(share * len(data)))))
    with pytest.raises(UnreadableFileError, match=f"{name}.*(damaged|cut off)"):
        seconds_read(tmp_path / name)


@pytest.mark.parametrize("name", ["faststart.m4a", "video.mp4"])
def test_packets_that_do_not_decode_are_refused(tmp_path, recording, name):
    (tmp_path / name).write_bytes(overwritten(recording(name), 0.5, np.random.default_rng(0).bytes(10**6)))
    with pytest.raises(UnreadableFileError, match=r"damaged, and at least \d\.\d seconds"):
        seconds_read(tmp_path / name)


@pytest.mark.parametrize("name", PCM | COMPRESSED | STREAMS)
def test_a_bad_packet_and_a_trailing_tag_do_no_harm(tmp_path, recording, name):
    data = overwritten(recording(name), 0.5, np.random.default_rng(0).bytes(40))
    (tmp_path / name).write_bytes(data + b"TAGa title".ljust(128, b"\0"))
    assert seconds_read(tmp_path / name) == pytest.approx(SECONDS, abs=0.15)


@pytest.mark.parametrize("kind", ["wav", "caf", "au", "flac", "mp3", "ogg", "webm", "asf"])
def test_a_file_written_to_a_pipe_states_no_length(tmp_path, kind):
    (tmp_path / "a").write_bytes(make.ffmpeg("-i", make.SPEECH, f"-f {kind} -"))
    assert seconds_read(tmp_path / "a") == pytest.approx(SECONDS, abs=0.15)


@pytest.mark.parametrize("name", ["a.wav", "a.mp3", "a.flac", "a.opus", "a.aac", "a.m4a", "a.amr"])
def test_silence_is_not_damage(tmp_path, name):
    make.ffmpeg(
        "-i", make.SPEECH, "-af apad=whole_dur=20 -ar 8000", "-dtx 1" * (name == "a.amr"), tmp_path / name
    )
    seconds = seconds_read(tmp_path / name)
    assert SECONDS - 0.1 < seconds < 20.3 if name == "a.amr" else seconds == pytest.approx(20, abs=0.3)


def test_an_ogg_recording_may_stop_after_any_page(tmp_path, recording):
    (tmp_path / "a.opus").write_bytes(recording("a.opus").rpartition(b"OggS")[0])
    assert seconds_read(tmp_path / "a.opus") == pytest.approx(5, abs=0.05)


def test_an_mp3_may_have_a_large_padded_tag(tmp_path):
    path = make.speech(tmp_path / "a.mp3", 9, "-write_xing 0 -metadata_header_padding 100000")
    assert seconds_read(path) == pytest.approx(SECONDS, abs=0.15)


def test_a_capture_may_start_between_key_frames(tmp_path):
    data = make.ffmpeg(VIDEO, "-c:v libx264 -preset ultrafast -g 75 -f mpegts -")
    (tmp_path / "video.ts").write_bytes(data[len(data) // 10 :])
    assert len(list(read_frames(tmp_path / "video.ts"))) == 138 - 75
