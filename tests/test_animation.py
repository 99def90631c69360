from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy.io import wavfile

from benchmarks.vexpress_cases import write_checkpoints
from talkface.pipelines import animate
from talkface.pipelines.animation import check
from talkface.pipelines.errors import InputError, LimitError, NoFaceError
from talkface.pipelines.faces.landmarks import measure
from talkface.pipelines.faces.models.builtin import find_faces
from talkface.pipelines.limits import Limits
from talkface.pipelines.media.image.io import read_image, write_image
from talkface.pipelines.media.video.decode import read_frames
from talkface.pipelines.motion.driving import track_video
from talkface.pipelines.motion.track import save_track
from tests.media import make


@pytest.fixture(scope="module")
def portrait(tmp_path_factory):
    path = tmp_path_factory.mktemp("portrait") / "head.png"
    write_image(path, make.head())
    return path


def pngs(folder):
    return np.array([read_image(path) for path in sorted(folder.iterdir())])


@pytest.mark.parametrize(
    ("seconds", "fps", "frames"),
    [(0.01, 30, 1), (0.1, 30, 3), (0.77, 29.97, 23), (0.51, 60, 31), (2.6, 1, 3)],
)
def test_any_length_gives_every_frame_at_the_asked_rate(tmp_path, portrait, seconds, fps, frames):
    result = animate(portrait, make.speech(tmp_path / "a.wav", seconds), tmp_path / "a.mp4", fps=fps)
    assert result.frames == frames
    np.testing.assert_allclose([t for t, _ in read_frames(result.output)], np.arange(frames) / fps, atol=1e-4)
    assert len(make.samples(result.output)) == pytest.approx(seconds * 16_000, abs=1024)


def test_the_result_names_the_seed_that_repeats_it(tmp_path, portrait):
    audio = make.speech(tmp_path / "a.wav", 0.5)
    first = animate(portrait, audio, f"{tmp_path}/first.frames/", device="cpu")
    assert (first.engine, first.device, first.size, first.faces) == ("lite", "cpu", (224, 224), 1)
    animate(portrait, audio, tmp_path / "again", seed=first.seed, device="cpu")
    assert len(pngs(first.output)) == 15
    np.testing.assert_array_equal(pngs(first.output), pngs(tmp_path / "again"))


def test_any_format_and_level_gives_the_same_lip_motion(tmp_path, portrait):
    def lip_gaps(name, options):
        audio = make.speech(tmp_path / name, 2, options)
        frames = pngs(animate(portrait, audio, f"{audio}.frames/", fps=12, seed=1, liveliness=0).output)
        return np.array([measure(find_faces(frame)[0].mesh)[2] for frame in frames])

    clean = lip_gaps("clean.wav", "")
    for name, options in {
        "call.wav": "-ar 8000 -c:a pcm_mulaw",
        "quiet.flac": "-ar 96000 -af volume=-30dB,pan=stereo|c1=c0",
        "loud.mp3": "-ar 44100 -af volume=6dB",
        "browser.webm": "-live 1 -b:a 24k",
    }.items():
        gaps = lip_gaps(name, options)
        assert np.corrcoef(gaps, clean)[0, 1] > 0.9, name
        assert gaps.std() == pytest.approx(clean.std(), rel=0.25), name


@pytest.mark.parametrize("has_sound", [True, False])
def test_a_driving_video_gives_the_heads_motion_and_its_sound(tmp_path, portrait, has_sound):
    audio = make.speech(tmp_path / "a.wav", 1.5) if has_sound else None
    frames = make.swaying(np.arange(45) / 30)
    frames[20][:] = 0
    result = animate(
        portrait, None, tmp_path / "a.mp4", driving=make.video(tmp_path / "d.mp4", frames, audio=audio)
    )
    assert (make.frame_total(result.output), result.missing) == (45, 1)
    assert ("Audio: aac" in make.describe(result.output)) == has_sound
    nose = track_video(result.output).keypoints[:, 2, 0]
    assert np.corrcoef(nose, make.sway(np.arange(45) / 30))[0, 1] > 0.9


def test_a_driver_gives_its_lips_unless_other_speech_is_given(tmp_path, portrait):
    def lip_gaps(video):
        return np.array([measure(find_faces(frame)[0].mesh)[2] for _, frame in read_frames(video)])

    speech, silence = make.speech(tmp_path / "a.wav", 2), make.speech(tmp_path / "0.wav", 2, "-af volume=0")
    talking = animate(portrait, speech, tmp_path / "talking.mp4", fps=8, seed=1).output
    make.ffmpeg("-i", talking, "-af volume=0 -c:v copy", driver := tmp_path / "mute.mp4")
    copied = lip_gaps(animate(portrait, None, tmp_path / "a.mp4", driving=driver, fps=8).output)
    assert np.corrcoef(copied, lip_gaps(talking))[0, 1] > 0.9
    assert lip_gaps(animate(portrait, silence, tmp_path / "b.mp4", driving=driver, fps=8).output).max() < 0.15


def test_a_keypoint_file_does_what_its_video_does(tmp_path, portrait):
    driving = make.video(tmp_path / "d.mp4", make.swaying(np.arange(8) / 30))
    save_track(tmp_path / "d.npz", track_video(driving))
    animate(portrait, None, tmp_path / "a", driving=driving, seed=1)
    animate(portrait, None, tmp_path / "b", keypoints=tmp_path / "d.npz", seed=1)
    np.testing.assert_array_equal(pngs(tmp_path / "a"), pngs(tmp_path / "b"))


def test_concurrent_jobs_do_not_meet(tmp_path, portrait):
    for index in range(2):
        audio = make.speech(tmp_path / "a.wav", 0.3, f"-ss {index}")
        make.video(tmp_path / f"{index}.mp4", make.swaying(np.arange(9) / 30 + index), audio=audio)

    def render(name):
        return pngs(
            animate(portrait, None, tmp_path / name, driving=tmp_path / f"{name[0]}.mp4", seed=1).output
        )

    with ThreadPoolExecutor(2) as pool:
        together = list(pool.map(render, ["0 together", "1 together"]))
    np.testing.assert_array_equal(together, [render("0 alone"), render("1 alone")])


@pytest.mark.parametrize("stage", ["reading the audio", "rendering"])
def test_raising_from_the_callback_cancels_and_leaves_nothing(tmp_path, portrait, stage):
    def cancel(progress):
        if progress.stage == stage and progress.done:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        animate(portrait, make.SPEECH, tmp_path / "a.mp4", on_progress=cancel)
    assert not list(tmp_path.iterdir())


def test_check_foresees_the_length_and_the_errors(tmp_path, portrait):
    assert check(portrait, make.SPEECH) == 165
    driving = make.video(tmp_path / "d.mp4", make.swaying(np.arange(20) / 30))
    assert check(portrait, driving=driving) == 20
    with pytest.raises(InputError, match="also an input"):
        check(portrait, None, driving, driving=driving)
    with pytest.raises(NoFaceError, match=r"wall\.mp4"):
        check(portrait, driving=make.video(tmp_path / "wall.mp4", [np.zeros((64, 64, 3), np.uint8)]))


def test_check_decodes_only_the_start_of_long_audio(tmp_path, portrait):
    samples = np.zeros(100 * 8000, np.float32)
    samples[-9] = np.nan  # which only decoding finds
    wavfile.write(audio := tmp_path / "a.wav", 8000, samples)
    assert check(portrait, audio) == 3000
    with pytest.raises(LimitError):
        check(portrait, audio, limits=Limits(seconds=99.5))
    with pytest.raises(InputError, match="not numbers"):
        animate(portrait, audio, tmp_path / "a.mp4")
    with pytest.raises(InputError, match="cut off"):
        check(portrait, make.cut_off(audio))


def test_the_vexpress_engine_follows_a_driving_video_without_the_lip_model(tmp_path, portrait, monkeypatch):
    monkeypatch.delattr("talkface.pipelines.render.portrait.MotionGenerator")
    driving = make.video(
        tmp_path / "d.mp4", make.swaying([0, 0.3, 0.6]), audio=make.speech(tmp_path / "a.wav", 0.1)
    )
    options = {
        "engine": "vexpress",
        "resolution": 64,
        "steps": 1,
        "seed": 1,
        "models": write_checkpoints(tmp_path),
    }
    driven = animate(portrait, None, tmp_path / "driven", driving=driving, **options)
    still = animate(portrait, driving, tmp_path / "still", **options)
    assert driven.frames == still.frames == 3
    assert not np.array_equal(pngs(driven.output), pngs(still.output))
