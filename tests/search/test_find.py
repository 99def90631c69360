import json

import cv2
import numpy as np
import PIL.Image
import pytest

from talkface.app.cli.contact_sheet import write_sheet
from talkface.pipelines import find
from talkface.pipelines.errors import NoFaceError
from talkface.pipelines.faces.models.recognizer import Recognizer
from talkface.pipelines.tracking.shots import CutDetector
from tests.cli.command import talkface
from tests.media import make


@pytest.fixture(scope="module")
def heads(grace):
    """Two people whose faces lie in much the same place, and nobody."""
    hopper = cv2.resize(grace[40:560, :], (224, 224), interpolation=cv2.INTER_AREA)
    return make.head(), hopper, np.full_like(hopper, 90)


def film(path, shots, fps=25):
    """`shots` are pictures with their seconds."""
    frames = [f for picture, seconds in shots for f in make.swaying(np.arange(0, seconds, 1 / fps), picture)]
    return make.video(path, frames, fps)


def spans(hits):
    return np.array([(hit.start, hit.end) for hit in hits])


@pytest.mark.parametrize("fps", [12, 30])
def test_one_hit_for_each_appearance(heads, astronaut, recognizer, tmp_path, fps):
    her, other, nobody = heads
    dimmer = her[:, ::-1] // 2  # after a cut, she is still on show
    shots = [(nobody, 0.5), (her, 1), (dimmer, 0.75), (other, 1.25), (her, 0.5), (nobody, 1), (her, 0.75)]
    hits = list(find(astronaut, film(tmp_path / "a.mp4", shots, fps), recognizer=recognizer))
    assert spans(hits) == pytest.approx(np.array([(0.5, 2.25), (3.5, 4), (5, 5.75)]), abs=0.2)
    left, top, right, bottom = hits[0].box
    assert left < 112 < right < left + 130 and top < 112 < bottom


def test_a_missed_cut_does_not_join_two_people(heads, astronaut, recognizer, tmp_path, monkeypatch):
    monkeypatch.setattr(CutDetector, "is_cut", lambda *_: False)
    video = film(tmp_path / "a.mp4", [(heads[1], 1), (heads[0], 1), (heads[1], 1)])
    assert spans(find(astronaut, video, recognizer=recognizer)) == pytest.approx(np.array([(1, 2)]), abs=0.2)


def test_a_bystander_is_passed_over_and_few_frames_are_embedded(
    heads, grace, recognizer, tmp_path, monkeypatch
):
    embed, calls = Recognizer.embed, []
    monkeypatch.setattr(Recognizer, "embed", lambda *given: calls.append(1) or embed(*given))
    [hit] = find(grace, film(tmp_path / "a.mp4", [(np.hstack(heads[:2]), 6)]), recognizer=recognizer)
    assert (hit.start, hit.end) == pytest.approx((0, 6), abs=0.2) and hit.box[0] > 224
    assert len(calls) == 1 + 2 * 2


def test_a_held_frame_lasts_until_the_next(heads, astronaut, dlib, tmp_path):
    her, _, nobody = heads
    times = "-vf setpts=if(lt(N\\,2)\\,N/25\\,N+1)/TB -fps_mode passthrough"  # 0, 0.04, 3, 4
    video = make.video(tmp_path / "a.mkv", [nobody, her, nobody, nobody], 25, times)
    assert spans(find(astronaut, video, recognizer=dlib)) == pytest.approx(np.array([(0.04, 3)]), abs=0.2)


def test_the_photo_says_which_face_is_taken(group, group_file, recognizer):
    notes = []
    [largest] = find(group, group_file, recognizer=recognizer, on_note=notes.append)
    [third] = find(group, group_file, recognizer=recognizer, on_note=notes.append, face=2)
    assert third.box != largest.box and third.start is None
    assert len(notes) == 1 and "6 faces, and the largest is used" in notes[0]
    with pytest.raises(NoFaceError, match="no face 6"):
        find(group, group_file, recognizer=recognizer, face=6)


@pytest.mark.parametrize("turns", [1, 2, 3])
def test_photos_may_be_sideways_or_upside_down(astronaut, grace, group, recognizer, tmp_path, turns):
    for name, image in {"her": astronaut, "other": grace, "group": group}.items():
        PIL.Image.fromarray(np.rot90(image, turns)).save(tmp_path / f"{name}.jpg")
    for photo in (astronaut, np.rot90(astronaut, 4 - turns)):
        assert [hit.file.name for hit in find(photo, tmp_path, recognizer=recognizer)] == ["her.jpg"]
    assert [hit.file.name for hit in find(group, tmp_path, recognizer=recognizer)] == ["group.jpg"]


def test_a_contact_sheet_in_the_searched_folder_is_no_hit(astronaut, dlib, tmp_path):
    PIL.Image.fromarray(astronaut).save(tmp_path / "her.jpg")
    [hit] = find(astronaut, tmp_path, recognizer=dlib)
    write_sheet(tmp_path / "hits.jpg", [(hit.portrait, ["her.jpg"])])
    assert list(find(astronaut, tmp_path, recognizer=dlib)) == [hit]
    assert len(list(find(astronaut, tmp_path / "hits.jpg", recognizer=dlib))) == 1


def test_the_command_walks_an_untidy_archive(heads, examples, dlib, tmp_path):
    (deep := tmp_path / "archive/a/b").mkdir(parents=True)
    (deep / "loop").symlink_to(tmp_path / "archive")
    (deep / "self").symlink_to("self")
    (deep / "notes.txt").write_text("not media")
    (deep / "broken.mp4").write_text("not a video")
    (deep / "._her.jpg").write_text("a resource fork")
    PIL.Image.fromarray(heads[0]).save(deep / "her.jpg")
    PIL.Image.fromarray(heads[1]).save(deep / "other.jpg")
    film(tmp_path / "a.mp4", [(heads[2], 0.4), (heads[0], 0.6)]).rename(tmp_path / "archive/unnamed")
    command = "find", examples / "astronaut.png", "--recognizer", dlib
    run = talkface(*command, "archive", "--json", "--sheet", "sheet.png", cwd=tmp_path)
    hits = [json.loads(line) for line in run.stdout.splitlines()]
    assert [hit["file"] for hit in hits] == ["archive/unnamed", "archive/a/b/her.jpg"]
    assert list(hits[0]) == ["file", "start", "end", "similarity", "box"]
    assert run.returncode == 2 and "archive/a/b/broken.mp4" in run.stderr
    assert run.stderr.endswith("2 hits; 1 could not be read\n")
    assert len(list(find(heads[0], tmp_path / "sheet.png", recognizer=dlib))) == 2
    assert "0:00:00.3   0:00:00.9" in talkface(*command, tmp_path / "archive/unnamed").stdout
    nothing = talkface(*command, deep / "other.jpg")
    assert (nothing.returncode, nothing.stdout, nothing.stderr) == (0, "", "0 hits\n")
    assert "would replace" in talkface(*command, deep, "--sheet", deep / "her.jpg").stderr
