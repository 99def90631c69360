"""Who says each line of a timed dub, and whose lips move."""

import json
import tarfile
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import PIL.Image
import pytest
from typer.testing import CliRunner

from talkface.app.batch.fingerprints import Fingerprints
from talkface.app.batch.manifest import read_manifest
from talkface.app.cli.main import build
from talkface.pipelines import animate, dubbing, people
from talkface.pipelines.context import Context
from talkface.pipelines.errors import OptionError
from talkface.pipelines.faces.landmarks import frontalize, lip_gap
from talkface.pipelines.faces.models.builtin import find_faces
from talkface.pipelines.media.image.io import read_image, write_image
from talkface.pipelines.media.video.decode import open_video, read_native_frames
from talkface.pipelines.media.video.yuv import to_rgb
from talkface.pipelines.render.plan import render
from talkface.pipelines.speakers import surveyed_people
from talkface.pipelines.tracking.survey_file import read_everyone
from tests.dub.make_old_surveys import ARCHIVES
from tests.footage import pixels
from tests.media import make
from training.faces import dlib_resnet

FPS = 10
SIDE = 224
TURN_SECONDS = 1.8
SLOTS = TURN_SECONDS * np.array([[0, 1], [1, 2], [2, 3]])
ANN, BO = 0, 1  # Ann is on the left, and has the larger face.


@pytest.fixture(scope="module")
def talk(tmp_path_factory, examples):
    """Footage in which Bo speaks, then Ann, and then a narrator while both listen."""
    folder = tmp_path_factory.mktemp("talk")
    heads = {ANN: read_image(examples / "grace_hopper.jpg")[40:424, 64:448], BO: make.head()}
    turns = {}
    for person, start in ((BO, 0), (ANN, TURN_SECONDS)):
        write_image(photo := folder / f"{person}.png", heads[person])
        make.ffmpeg("-i", make.SPEECH, f"-ss {start} -t {TURN_SECONDS}", audio := folder / f"{person}.wav")
        turns[person] = pixels(animate(photo, audio, folder / "a.mp4", fps=FPS, max_size=SIDE, seed=0).output)
    still = {person: [frames[0]] * len(frames) for person, frames in turns.items()}
    left, right = [*still[ANN], *turns[ANN], *still[ANN]], [*turns[BO], *still[BO], *still[BO]]
    frames = [np.hstack(pair) for pair in zip(left, right)]
    video = make.video(folder / "talk.mp4", frames, FPS, "-crf 15 -shortest", audio=make.SPEECH)
    survey = dubbing.prepare(video, folder / "talk.npz").output
    return SimpleNamespace(video=video, survey=survey, folder=folder)


def subtitles(*speakers):
    """Gives each slot a line by its speaker, or none if that is None."""
    cues = [
        f"00:0{start + 0.1:.3f} --> 00:0{end:.3f}\n<v {name}>Father had a large barn."
        for name, (start, end) in zip(speakers, SLOTS)
        if name
    ]
    return "\n\n".join(["WEBVTT", *cues])


def planned(talk, *audio, **options):
    return dubbing.plan(talk.video, *audio, survey=talk.survey, **options)


def faces_of(clip):
    return [(given.name, given.face, given.lines) for given in clip.result.speakers]


def changed(talk, frames):
    """Returns [frames, 2]: whether the left and the right half of each frame differ from the footage."""
    video = open_video(talk.video, Context())
    filmed = np.array([to_rgb(frame) for _, frame in read_native_frames(video, Context().limits)])
    return (np.array(frames) != filmed).reshape(len(filmed), SIDE, 2, -1).any((1, 3))


@pytest.mark.parametrize("names", [["bo", "ann", "narrator"], [None] * 3])
def test_each_line_goes_to_the_lips_that_moved_with_the_old_sound(talk, names):
    source, survey = dubbing.check_speaker(talk.video), read_everyone(talk.survey)
    assert source.find_active_speakers(survey, SLOTS, names) == [[BO], [ANN], []]
    late = replace(source, video=replace(source.video, path=talk.folder / "late.wav"))
    make.ffmpeg("-i", make.SPEECH, "-af adelay=200", late.video.path)
    assert late.find_active_speakers(survey, SLOTS, names) == [[BO], [ANN], []]


def test_an_unclear_line_or_one_past_the_end_goes_to_whoever_says_the_others(talk):
    source, survey = dubbing.check_speaker(talk.video), read_everyone(talk.survey)
    slots = np.array([[0, 0.9], [0.9, 1.7], [1.7, 1.75], [6, 8]])
    assert source.find_active_speakers(survey, slots, [None] * 4) == [[BO]] * 4


def test_without_old_speech_each_speaker_gets_the_lips_that_move_most(talk):
    make.ffmpeg("-i", talk.video, "-an -c copy", silent := talk.folder / "silent.mp4")
    source, survey = dubbing.check_speaker(silent), read_everyone(talk.survey)
    assert source.find_active_speakers(survey, SLOTS, ["bo", "ann", "narrator"]) == [[BO], [ANN], []]
    assert source.find_active_speakers(survey, SLOTS[:1], ["bo"], taken=[BO]) == [[ANN]]


def test_each_speaker_has_their_own_mouth_and_rests_while_the_others_speak(talk):
    # The new lines are the other way round from the old ones, so resting has to close a moving mouth.
    options = {"text": subtitles("Ann", "Bo", "Narrator"), "speaker": ["ann=0", "Bo=1"], "keep_music": False}
    with render(planned(talk, **options)) as clip:
        frames = [to_rgb(frame) for frame in clip.frames]
    assert faces_of(clip) == [("Ann", ANN, [0]), ("Bo", BO, [1]), ("Narrator", None, [2])]
    assert not clip.result.unchanged and not clip.result.sound_only

    def widest_gap(person, slot):
        start, stop = (slot * FPS).astype(int)
        halves = (frame[:, person * SIDE :][:, :SIDE].copy() for frame in frames[start + 2 : stop - 2 : 2])
        return max(lip_gap(frontalize(find_faces(half)[0].mesh)) for half in halves)

    is_open = [[widest_gap(person, slot) > 0.45 for slot in SLOTS] for person in (ANN, BO)]
    assert is_open == [[True, False, False], [False, True, False]]


def test_a_narrator_moves_no_lips(talk):
    with render(planned(talk, text=subtitles(None, None, "Narrator"), keep_music=False)) as clip:
        assert not changed(talk, [to_rgb(frame) for frame in clip.frames]).any()
    assert clip.result.sound_only and faces_of(clip) == [("Narrator", None, [0])]


def test_a_retake_changes_only_its_speaker_within_its_range(talk):
    with render(planned(talk, make.speech(talk.folder / "new.wav", 1), start=2, end=3.5)) as clip:
        differs = changed(talk, [to_rgb(frame) for frame in clip.frames])
    assert faces_of(clip) == [(None, ANN, [0])]
    assert np.flatnonzero(differs[:, ANN]).tolist() == list(range(20, 35))
    assert not differs[:, BO].any()


def test_a_manifest_gives_speakers_by_photo(talk, tmp_path):
    (tmp_path / "a.vtt").write_text(subtitles("Ann", "Bo"))
    (photo := tmp_path / "ann.png").write_bytes((talk.folder / f"{BO}.png").read_bytes())
    (manifest := tmp_path / "m.csv").write_text(
        f"video,script,speaker\n{talk.video},a.vtt,Ann=ann.png;Bo=none"
    )
    [row] = read_manifest(manifest, tmp_path, {"keep_music": False})
    recognizer = str(dlib_resnet.write(tmp_path / "dlib"))
    with render(dubbing.plan(**row.arguments(), survey=talk.survey, recognizer=recognizer)) as clip:
        assert faces_of(clip) == [("Ann", BO, [0]), ("Bo", None, [1])]
    before = Fingerprints({"mark": False}).of(row)
    photo.write_bytes((talk.folder / f"{ANN}.png").read_bytes())
    assert Fingerprints({"mark": False}).of(row) != before


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"speaker": ["Cy=0"]}, "no line is spoken by Cy. The speakers are Ann, Bo"),
        ({"speaker": ["Ann=0"], "text": "Hello."}, "No line has a speaker"),
        ({"speaker": ["Ann=0"], "face": 1}, "one person says everything"),
        ({"speaker": ["Ann=0", "ann=a.png"]}, "ann is given twice"),
        ({"speaker": ["Ann"]}, "NAME=N"),
        ({"speaker_voice": ["Ann=../voice"]}, "NAME=VOICE"),
    ],
)
def test_a_speaker_that_cannot_be_honoured_is_refused_before_any_work(talk, options, cause):
    with pytest.raises(OptionError, match=cause):
        planned(talk, **{"text": subtitles("Ann", "Bo")} | options)


@pytest.fixture(scope="module")
def old(tmp_path_factory):
    """Footage of two people, one of whom stays after a cut, with the survey that release 0.2.0 made."""
    folder = tmp_path_factory.mktemp("old")
    with tarfile.open(ARCHIVES / "format_1.tar.xz") as archive:
        archive.extractall(folder, filter="tar")
    return folder


def test_people_are_listed_from_a_video_or_its_survey(talk, old, tmp_path):
    arguments = ["people", str(old / "slide.mp4"), "--json", "--sheet", str(tmp_path / "people.png")]
    printed = [
        json.loads(line) for line in CliRunner().invoke(build(arguments), arguments).stdout.splitlines()
    ]
    assert [(person["face"], person["box"][0] > 160) for person in printed] == [(0, False), (1, True)]
    assert PIL.Image.open(tmp_path / "people.png").width == 338
    assert people(make.video(tmp_path / "wall.mp4", [np.zeros((64, 64, 3), np.uint8)] * 3)) == []
    ann, bo = surveyed_people(talk.survey)
    assert ann.box[0] < SIDE < bo.box[0] and ann.appearances == bo.appearances == [(0, 5.4)]
    assert surveyed_people(old / "cut.npz") is None


def test_someone_whom_a_survey_of_format_1_left_out_can_speak(old, tmp_path):
    video, survey = old / "cut.mp4", tmp_path / "a.npz"
    with np.load(old / "cut.npz") as arrays:  # It was made with `face`, which would say everything.
        np.savez(survey, **{**arrays, "origin": dubbing.check_speaker(video).fingerprint()})
    options = {"text": "WEBVTT\n\n00:00.000 --> 00:00.900\n<v Ann>Hi.", "survey": survey}
    with render(dubbing.plan(video, speaker="Ann=0", **options)) as clip:
        assert faces_of(clip) == [("Ann", 0, [0])] and not clip.result.unchanged
    with (
        pytest.raises(OptionError, match="no face 2"),
        render(dubbing.plan(video, speaker="Ann=2", **options)),
    ):
        pass
