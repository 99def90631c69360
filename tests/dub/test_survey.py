import io
import shutil
import tarfile
from types import SimpleNamespace

import cv2
import numpy as np
import PIL.Image
import pytest

from talkface.pipelines.dubbing import check_speaker, dub, prepare
from talkface.pipelines.errors import InputError, UnreadableFileError
from talkface.pipelines.faces.models.builtin import find_faces
from talkface.pipelines.progress import Stage
from talkface.pipelines.tracking.speaker import select_speaker
from tests.dub.make_old_surveys import ARCHIVES, SPEAKER
from tests.footage import pixels, write_footage
from tests.media import make


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("survey")
    video = write_footage(folder / "a.mp4", blank_frames=3)
    found = prepare(video, folder / "a.npz")
    return SimpleNamespace(
        video=video, speech=make.speech(folder / "a.wav", 1), found=found, path=found.output
    )


def test_a_survey_gives_the_same_video_without_tracking_or_collecting(tmp_path, saved):
    stages = set()
    plain = dub(saved.video, saved.speech, tmp_path / "a.mp4")
    moved = shutil.copy(saved.video, tmp_path / "moved.mp4")
    quick = dub(
        moved, saved.speech, tmp_path / "b.mp4", survey=saved.path, on_progress=lambda p: stages.add(p.stage)
    )
    assert Stage.RENDERING in stages and not stages & {Stage.TRACKING, Stage.PREPARING}
    assert plain.unchanged == quick.unchanged == saved.found.unchanged == [(1, 1.25)]
    np.testing.assert_array_equal(pixels(quick.output), pixels(plain.output))


def test_a_survey_of_other_footage_or_another_speaker_is_refused(tmp_path, saved):
    for video, options in ((write_footage(tmp_path / "b.mp4"), {}), (saved.video, {"face": 1})):
        with pytest.raises(InputError, match="has changed since it was prepared"):
            dub(video, saved.speech, tmp_path / "a.mp4", survey=saved.path, **options)


@pytest.mark.parametrize(
    ("changes", "cause"), [({"version": 3}, "another version"), ({"times": np.array([{}])}, "damaged")]
)
def test_a_later_version_or_a_pickle_is_refused(tmp_path, saved, changes, cause):
    with np.load(saved.path, allow_pickle=False) as arrays:
        np.savez(tmp_path / "a.npz", **{**arrays, **changes})
    with pytest.raises(UnreadableFileError, match=cause):
        dub(saved.video, saved.speech, tmp_path / "a.mp4", survey=tmp_path / "a.npz")


def test_a_survey_without_mouths_opens(tmp_path, saved):
    with np.load(saved.path, allow_pickle=False) as arrays:
        assert arrays["observations"]["observation"]["frame"].tolist() == list(range(12))
        np.savez(tmp_path / "a.npz", **{name: arrays[name] for name in arrays if "prepared." not in name})
    result = dub(saved.video, saved.speech, tmp_path / "a.mp4", survey=tmp_path / "a.npz")
    assert result.unchanged == saved.found.unchanged


@pytest.fixture(scope="module")
def old(tmp_path_factory):
    """The folder of videos and surveys that `make_old_surveys.py` made with release 0.2.0."""
    folder = tmp_path_factory.mktemp("old")
    with tarfile.open(ARCHIVES / "format_1.tar.xz") as archive:
        archive.extractall(folder, filter="tar")
    return folder


@pytest.mark.parametrize("name", ["cut", "slide"])
def test_a_saved_survey_gives_the_same_new_background(tmp_path, saved, old, name):
    video, options = old / f"{name}.mp4", {"face": SPEAKER, "background": "green"}
    survey = prepare(video, tmp_path / "a.npz", face=SPEAKER).output
    plain = dub(video, saved.speech, tmp_path / "a.mp4", **options)
    surveyed = dub(video, saved.speech, tmp_path / "b.mp4", survey=survey, **options)
    assert surveyed.unchanged_reasons == plain.unchanged_reasons
    np.testing.assert_array_equal(pixels(surveyed.output), pixels(plain.output))


def test_anyone_can_be_selected_from_a_saved_survey(tmp_path, old):
    first, second = (check_speaker(old / "cut.mp4", face=face) for face in (0, 1))
    survey = second.find_speaker(prepare(old / "cut.mp4", tmp_path / "a.npz", face=1).output).survey
    selected, tracked = select_speaker(survey, 0, first.video), first.find_speaker()
    assert [span.frames for span in selected.spans] == [range(4), range(4, 6)]
    assert selected.observations.read(0, 6).tobytes() == tracked.observations.read(0, 6).tobytes()
    thumbnails = [PIL.Image.open(io.BytesIO(tracks[0].head.jpeg)) for tracks in survey.people()]
    assert [thumbnail.size for thumbnail in thumbnails] == [(160, 160)] * 2


@pytest.mark.parametrize("name", ["cut", "slide"])
def test_a_survey_of_format_1_keeps_its_speaker_without_another_first_pass(tmp_path, saved, old, name):
    video, stages = old / f"{name}.mp4", set()
    options = {"face": SPEAKER, "survey": old / f"{name}.npz", "on_progress": lambda p: stages.add(p.stage)}
    result = dub(video, saved.speech, tmp_path / "a.mp4", **options)
    assert Stage.TRACKING not in stages  # Its mouths are of an older kind, so they are collected again.
    assert (result.people, [gap.reason for gap in result.unchanged_reasons]) == (2, ["unknown"])
    fresh = dub(video, saved.speech, tmp_path / "b.mp4", face=SPEAKER)
    assert result.unchanged == fresh.unchanged
    np.testing.assert_array_equal(pixels(result.output), pixels(fresh.output))


def test_a_survey_of_format_1_still_cuts_out_other_people_and_keeps_slides(tmp_path, saved, old):
    def last_frame(name):
        options = {"face": SPEAKER, "survey": old / f"{name}.npz", "background": "green", "length": "video"}
        return pixels(dub(old / f"{name}.mp4", saved.speech, tmp_path / f"{name}.mp4", **options).output)[-1]

    other_person = last_frame("cut")
    assert other_person[5, -5].tolist() == pytest.approx((0, 128, 0), abs=4)
    assert len(find_faces(other_person)) == 1
    assert cv2.PSNR(last_frame("slide"), pixels(old / "slide.mp4")[-1]) > 32


def test_footage_gives_the_same_video_however_it_is_cut_into_blocks(tmp_path, saved, monkeypatch):
    video = make.video(tmp_path / "long.mp4", make.swaying(np.arange(24) / 4), 4)
    whole = dub(video, saved.speech, tmp_path / "a.mp4")
    for name in ("runtime.spool.BLOCK_ROWS", "engines.lite.dub.neutral_shape.BLOCK_FRAMES"):
        monkeypatch.setattr(f"talkface.pipelines.{name}", 5)
    np.testing.assert_array_equal(
        pixels(dub(video, saved.speech, tmp_path / "b.mp4").output), pixels(whole.output)
    )
