import numpy as np
import PIL.Image
import pytest
from scipy.signal import correlate

from talkface.pipelines.errors import InputError
from talkface.pipelines.media.video.decode import read_frames
from talkface.pipelines.media.video.encode import check_video_output, write_pngs, write_video
from talkface.pipelines.speech.recording import open_speech
from tests.media import make

COLOURS = [(255, 0, 0), (0, 255, 0), (0, 0, 255), (224, 172, 150), (0, 0, 0), (255, 255, 255)]
FRAMES = [np.full((48, 64, 3), colour, np.uint8) for colour in COLOURS]


def encode(path, audio):
    with open_speech(audio) as speech:
        write_video(path, FRAMES, (64, 48), 30, speech.original)
    return path


def boxes(data):
    while data:
        yield data[4:8]
        data = data[int.from_bytes(data[:4]) :]


def test_the_video_is_what_browsers_play_in_its_own_colours(tmp_path):
    path = encode(tmp_path / "a.mp4", make.SPEECH)
    for fact in ("h264 (High)", "yuv420p(tv, bt709", "64x48 [SAR 1:1", "30 fps", "aac (LC)"):
        assert fact in make.describe(path)
    assert [box for box in boxes(path.read_bytes()) if box in (b"moov", b"mdat")] == [b"moov", b"mdat"]
    np.testing.assert_allclose([frame[24, 32] for _, frame in read_frames(path)], COLOURS, atol=3)


@pytest.mark.parametrize("fps", [1, 12.5, 23.976, 29.97, 120])
@pytest.mark.parametrize("count", [1, 5])
def test_every_frame_is_written_at_its_time(tmp_path, fps, count):
    write_video(tmp_path / "a.mp4", FRAMES[:count], (64, 48), fps)
    np.testing.assert_allclose(
        [t for t, _ in read_frames(tmp_path / "a.mp4")], np.arange(count) / fps, atol=1e-4
    )


def test_the_sound_is_the_original_not_the_working_copy(tmp_path):
    make.ffmpeg("-f lavfi -i aevalsrc=sin(2*PI*12000*t)/2|sin(2*PI*500*t)/2:s=48000:d=1", tmp_path / "a.wav")
    path = encode(tmp_path / "a.mp4", tmp_path / "a.wav")
    assert "48000 Hz, stereo" in make.describe(path)
    spectrum = np.abs(np.fft.rfft(make.samples(path, 48000, 2)[:48000], axis=0))
    assert list(spectrum.argmax(axis=0)) == [12000, 500]


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.mp3", ""),
        ("a.wma", "-ar 44100"),
        ("a.webm", "-live 1"),
        ("a.wav", "-ar 8000"),
        ("a.flac", "-ar 96000 -ac 6"),
        ("a.wav", "-af pan=9C|c8=c0"),
        ("late.mp4", "-f lavfi -i color=d=3:s=32x32 -af asetpts=PTS+0.5/TB"),
        ("gap.mka", r"-af asetpts=PTS+gt(T\,0.1)*0.3/TB"),
    ],
)
def test_the_sound_is_in_time_with_the_engines_input(tmp_path, name, options):
    make.ffmpeg("-t 2 -i", make.SPEECH, options, tmp_path / name)
    with (
        open_speech(tmp_path / name) as decoded,
        open_speech(encode(tmp_path / "o.mp4", tmp_path / name)) as played,
    ):
        scores = correlate(played.read(0, decoded.samples), decoded.read(0, decoded.samples))
    assert abs(scores.argmax() - decoded.samples + 1) <= 16


def test_no_metadata_of_the_input_is_kept(tmp_path):
    (tmp_path / "tags").write_text(
        ";FFMETADATA1\nartist=Secret\nlocation=+48.8577+002.2950/\n"
        "[CHAPTER]\nTIMEBASE=1/10\nSTART=0\nEND=1\ntitle=Secret\n"
    )
    audio = tmp_path / "Secret.mp4"
    make.ffmpeg(
        "-i", make.SPEECH, "-i", tmp_path / "tags", "-map_metadata 1 -metadata:s handler_name=Secret", audio
    )
    assert make.describe(audio).count("Secret") >= 4
    path = encode(tmp_path / "a.mp4", audio)
    assert b"Secret" not in path.read_bytes()
    assert "48.8577" not in make.describe(path)


@pytest.mark.parametrize("as_pngs", [False, True])
def test_a_failure_leaves_things_as_they_were(tmp_path, as_pngs):
    (tmp_path / "a.mp4").write_text("earlier")

    def frames():
        yield from FRAMES
        assert (tmp_path / "a.mp4").read_text() == "earlier"
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        if as_pngs:
            write_pngs(tmp_path / "a", frames())
        else:
            write_video(tmp_path / "a.mp4", frames(), (64, 48), 30)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"a.mp4": "earlier"}


def test_pngs_are_lossless(tmp_path):
    (tmp_path / "frames").mkdir()
    write_pngs(tmp_path / "frames", FRAMES)
    np.testing.assert_array_equal([PIL.Image.open(p) for p in sorted(tmp_path.glob("frames/*"))], FRAMES)


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("in.mp4", "also an input"),
        ("link.mp4", "also an input"),
        ("absent/a.mp4", "does not exist"),
        ("in.mp4/a.mp4", "not a directory"),
        ("a.avi", "name an .mp4, .webm or .mov"),
        ("", "new or empty folder"),
        ("x" * 300 + ".mp4", "too long"),
    ],
)
def test_bad_outputs_are_refused_up_front(tmp_path, name, cause):
    (tmp_path / "in.mp4").touch()
    (tmp_path / "link.mp4").hardlink_to(tmp_path / "in.mp4")
    with pytest.raises(InputError, match=cause):
        check_video_output(tmp_path / name, tmp_path / "in.mp4")
