import cv2
import numpy as np
import pytest
from scipy.io import wavfile

from talkface.pipelines import animate, dub
from talkface.pipelines.dubbing import check, prepare
from talkface.pipelines.errors import NoFaceError, OptionError
from talkface.pipelines.faces.landmarks import frontalize, lip_gap
from talkface.pipelines.faces.models.builtin import find_faces
from talkface.pipelines.media.image.io import read_image, write_image
from talkface.pipelines.media.video.decode import read_frames
from tests.media import make
from training.clips.tracking import SingleFaceTracker
from training.faces import dlib_resnet

FPS = 12


def frames_of(path):
    return np.array([frame for _, frame in read_frames(path, exact=True)])


def times_of(path):
    return np.array([seconds for seconds, _ in read_frames(path)])


def gaps(frames):
    tracker = SingleFaceTracker()
    return np.array([lip_gap(frontalize(tracker.step(np.ascontiguousarray(frame)).mesh)) for frame in frames])


def changed(a, b):
    """For each frame, whether some part of it differs by more than encoding explains."""
    return np.array([cv2.blur(cv2.absdiff(x, y), (5, 5)).max() > 20 for x, y in zip(a, b, strict=True)])


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("dub")


@pytest.fixture(scope="module")
def hopper(examples):
    return cv2.resize(
        read_image(examples / "grace_hopper.jpg")[40:424, 64:448], (224, 224), interpolation=cv2.INTER_AREA
    )


@pytest.fixture(scope="module")
def speech(folder):
    return make.speech(folder / "new.wav", 2, "-ss 3")


@pytest.fixture(scope="module")
def talking(folder, hopper):
    """Two seconds of footage, with other speech."""
    write_image(folder / "hopper.png", hopper)
    return animate(
        folder / "hopper.png", make.speech(folder / "old.wav", 2), folder / "talking.mp4", fps=FPS, seed=1
    ).output


@pytest.fixture(scope="module")
def recognizer(folder):
    return str(dlib_resnet.write(folder / "dlib"))


def test_the_mouth_follows_the_new_speech_and_nothing_else_changes(tmp_path, folder, talking, speech):
    result = dub(talking, speech, tmp_path / "a.mp4")
    assert (result.frames, result.size, result.people, result.unchanged) == (24, (224, 224), 1, [])
    assert check(talking, speech) == 24
    old, new = frames_of(talking), frames_of(result.output)
    wanted = gaps(
        frames_of(animate(folder / "hopper.png", speech, tmp_path / "b.mp4", fps=FPS, liveliness=0).output)
    )
    assert np.corrcoef(gaps(new), wanted)[0, 1] > 0.85 > 0.5 > np.corrcoef(gaps(old), wanted)[0, 1]
    brows = int(find_faces(old[0])[0].keypoints[:2, 1].min()) - 10
    assert cv2.PSNR(old[:, :brows].copy(), new[:, :brows].copy()) > 37
    assert np.abs((new - old.astype(float))[:, :brows].mean((0, 1, 2))).max() < 0.6
    assert "AI-edited by talkface" in make.describe(result.output)
    assert b"compositeWithTrainedAlgorithmicMedia" in result.output.read_bytes()


def test_real_footage_rests_in_silence(tmp_path, shared):
    make.ffmpeg(
        "-i", shared / "footage/address.mp4", "-t 3 -vf scale=640:-2 -an", source := tmp_path / "a.mp4"
    )
    result = dub(source, make.speech(tmp_path / "0.wav", 1, "-af volume=0"), tmp_path / "b.mp4")
    assert (gaps(frames_of(source)) > 0.2).mean() > 0.5
    assert (gaps(frames_of(result.output)) > 0.2).mean() <= 0.02


@pytest.mark.parametrize("name", ["WDA_AndyKim_000_6642_6722", "WRA_VickyHartzler_gtpanel"])
def test_someone_who_never_pauses_rests_in_silence(tmp_path, shared, name):
    [clip] = (shared / "lite/clips").rglob(f"{name}.mp4")
    make.ffmpeg("-i", clip, "-t 3 -crf 14 -an", source := tmp_path / "a.mp4")
    silence = make.speech(tmp_path / "0.wav", 1, "-af volume=0")
    assert (
        gaps(frames_of(dub(source, silence, tmp_path / "b.mp4", length="audio").output)) > 0.2
    ).mean() < 0.1


def test_a_bare_neck_is_not_taken_for_a_hand(tmp_path, shared):
    [clip] = (shared / "lite/clips").rglob("RD_Radio22_gtpanel.mp4")
    assert prepare(clip, tmp_path / "a.npz").unchanged == []


def test_footage_that_never_speaks_borrows_mouths(tmp_path, hopper, speech):
    still = make.video(tmp_path / "a.mp4", make.swaying(np.arange(24) / FPS, hopper), FPS)
    spoken = gaps(frames_of(dub(still, speech, tmp_path / "b.mp4").output))
    assert spoken.min() < 0.15 and spoken.max() > 0.6


def test_uneven_frame_times_and_rotation_are_kept(tmp_path, hopper, speech):
    frames = [np.rot90(frame[:, 20:200], -1) for frame in make.swaying(np.arange(30) / 30, hopper)]
    uneven = make.video(
        tmp_path / "a.mp4", frames, 29.97, r"-vf select=lt(n\,10)+not(mod(n\,3)) -fps_mode vfr"
    )
    make.ffmpeg("-display_rotation 90 -i", uneven, "-c copy", source := tmp_path / "b.mp4")
    result = dub(source, speech, tmp_path / "c.mp4", length="video")
    assert result.size == (180, 224)
    np.testing.assert_allclose(times_of(result.output), times_of(source), atol=1e-4)


@pytest.mark.parametrize(
    ("name", "source_options"), [("a.webm", ""), ("a.mov", ""), ("frames", ""), ("a.mp4", "-pix_fmt yuv444p")]
)
def test_colours_are_kept_in_any_format(tmp_path, hopper, name, source_options):
    source = make.video(tmp_path / "in.mp4", [hopper] * 4, 4, f"-crf 8 {source_options}")
    result = dub(source, make.speech(tmp_path / "a.wav", 1), tmp_path / name)
    old, new = (make.rgba_frames(path, (224, 224))[0, :60, :, :3] for path in (source, result.output))
    assert np.abs((new - old.astype(float)).mean((0, 1))).max() < 1
    assert cv2.PSNR(old.copy(), new.copy()) > 35


@pytest.mark.parametrize(
    ("speech_seconds", "length", "seconds"),
    [(3, "longer", 3), (1, "longer", 2), (1, "audio", 1), (3, "video", 2)],
)
def test_the_length_is_the_one_asked_for(tmp_path, talking, speech_seconds, length, seconds):
    result = dub(talking, make.speech(tmp_path / "a.wav", speech_seconds), tmp_path / "a.mp4", length=length)
    np.testing.assert_allclose(times_of(result.output), np.arange(seconds * FPS) / FPS, atol=1e-4)
    assert len(make.samples(result.output)) == pytest.approx(seconds * 16_000, abs=1024)
    assert f"Duration: 00:00:0{seconds}.0" in make.describe(result.output)
    if speech_seconds < seconds:
        assert gaps(frames_of(result.output))[-6:].max() < 0.2


def test_the_old_sound_is_kept_and_ducked_under_the_new(tmp_path, hopper):
    wavfile.write(
        tone := tmp_path / "tone.wav",
        16_000,
        0.1 * np.sin(np.arange(48_000) * np.pi * 7 / 8, dtype=np.float32),
    )
    source = make.video(tmp_path / "a.mov", [hopper] * 12, 4, "-c:a pcm_s16le", tone)
    speech = make.speech(tmp_path / "a.wav", 1.2, "-af lowpass=3000")

    def tone_levels(**options):
        sound = make.samples(dub(source, speech, tmp_path / "b.mp4", **options).output)[:, 0]
        return [np.abs(np.fft.rfft(sound[start : start + 4000]))[1750] / 2000 for start in (12_000, 42_000)]

    assert max(tone_levels()) < 0.002
    under_speech, alone = tone_levels(keep_sound=True)
    assert 0.002 < under_speech < 0.3 * alone
    assert alone == pytest.approx(0.1, rel=0.35)


def test_only_the_chosen_person_speaks(tmp_path, examples, talking, speech, recognizer):
    smaller = cv2.resize(make.head(), (224, 224))
    source = make.video(
        tmp_path / "a.mp4", [np.hstack([smaller, frame]) for frame in frames_of(talking)], FPS, "-crf 12"
    )

    def sides(**options):
        result = dub(source, speech, tmp_path / "b.mp4", recognizer=recognizer, **options)
        assert result.people == 2
        old, new = (np.split(frames_of(path), 2, axis=2) for path in (source, result.output))
        return [bool(changed(a, b).any()) for a, b in zip(old, new)]

    assert sides() == [False, True]
    assert sides(face=1) == sides(person=examples / "astronaut.png") == [True, False]
    with pytest.raises(OptionError, match=r"no face 2 in a\.mp4: it has 2"):
        sides(face=2)


@pytest.mark.parametrize("by_looks", [True, False])
def test_one_person_is_followed_through_cuts(tmp_path, talking, speech, recognizer, by_looks):
    own = list(frames_of(talking))
    source = make.video(tmp_path / "a.mp4", own[:9] + [make.head()] * 6 + own[3:12], FPS, "-crf 12")
    (tmp_path / "sface").mkdir()  # without its file
    options = {"models": tmp_path} if by_looks else {"recognizer": recognizer}
    result = dub(source, speech, tmp_path / "b.mp4", **options)
    assert (result.people, result.unchanged) == (2, [(0.75, 1.25)])
    differs = changed(frames_of(source), frames_of(result.output))
    assert differs[:9].any() and not differs[9:15].any() and differs[15:].any()


def test_a_covered_mouth_passes_through(tmp_path, shared):
    source = shared / "footage/hand.mp4"
    result = dub(source, make.SPEECH, tmp_path / "a.mp4", length="video")
    # The hand is across the mouth, then over half of it, then gone.
    passed = [any(start <= at <= stop for start, stop in result.unchanged) for at in (1.5, 5, 9)]
    assert passed == [True, True, False]
    times, differs = (
        times_of(result.output),
        changed(frames_of(source)[: result.frames], frames_of(result.output)),
    )
    assert differs[times > 9].any()
    assert not any(
        differs[(start <= times) & (times < stop - 0.01)].any() for start, stop in result.unchanged
    )


def test_footage_without_the_speaker_is_refused(tmp_path, examples, talking, speech, recognizer):
    wall = make.video(tmp_path / "wall.mp4", [np.zeros((64, 64, 3), np.uint8)] * 3)
    with pytest.raises(NoFaceError, match=r"No face was found in wall\.mp4"):
        dub(wall, speech, tmp_path / "a.mp4", face=0)
    with pytest.raises(NoFaceError, match="person in the photo was not found"):
        dub(talking, speech, tmp_path / "a.mp4", person=examples / "astronaut.png", recognizer=recognizer)
    with pytest.raises(OptionError, match="vexpress cannot dub"):
        dub(talking, speech, tmp_path / "a.mp4", engine="vexpress")
    assert [path.name for path in tmp_path.iterdir()] == ["wall.mp4"]
