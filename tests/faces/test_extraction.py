import json
import pickle
import shutil
import zlib
from collections import namedtuple
from pathlib import Path

import cv2
import numpy as np
import PIL.Image
import pillow_heif
import pytest
from hypothesis import given
from hypothesis import strategies as st

from talkface.pipelines import analyze, extract
from talkface.pipelines.errors import InputError, NoFaceError, OptionError, UnreadableFileError
from talkface.pipelines.faces.geometry import transform
from talkface.pipelines.faceset.alignments import Alignments
from talkface.pipelines.faceset.sources import select_every
from talkface.pipelines.media.image.io import read_image, write_image
from tests.media import make

# Version 1 wrote this. Every later release must continue this run.
VERSION_1 = (
    '{"format":"talkface-alignments","version":1,"settings":{"source":"photos","source_bytes":null,'
    '"pack":"builtin","recognizer":null,"keep":[],"reject":[],"detector_size":null,"min_score":null,'
    '"min_size":0,"rotate":false,"size":512,"every":1,"masks":true,"draw_landmarks":false}}\n'
    '{"name":"a.jpg","stem":"a","bytes":%d,"size":[512,600],"faces":[]}\n'
)


class Stop(Exception):
    pass


@pytest.fixture
def photos(tmp_path, examples):
    folder = tmp_path / "photos"
    folder.mkdir()
    shutil.copy(examples / "grace_hopper.jpg", folder / "a.jpg")
    shutil.copy(examples / "astronaut.png", folder / "b.png")
    return folder


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def clip(tmp_path, grace):
    return make.video(tmp_path / "talk.mp4", [np.roll(grace[::2, ::2], 2 * n, 1) for n in range(12)], fps=10)


def records(folder):
    return list(map(json.loads, (folder / "alignments.jsonl").read_text().splitlines()))[1:]


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*.*")}


def test_faces_masks_and_alignments_agree(photos, out):
    result = extract(photos, out)
    assert (result.images, result.faces, result.resumed, result.failed) == (2, 2, 0, [])
    for record, name in zip(records(out), ("a_0.png", "b_0.png"), strict=True):
        [face] = record["faces"]
        assert face["file"] == name
        [found] = analyze(out / name).faces
        points = transform(np.array(face["landmarks68"]), np.array(face["matrix"]))
        assert np.abs(points - found.landmarks68).mean() < 3
        assert abs(found.pose[2]) < 3 and found.centre == pytest.approx([256, 292], abs=25)
        for kind in ("components", "extended"):
            mask = cv2.imread(out / "masks" / kind / name, cv2.IMREAD_UNCHANGED)
            assert mask.shape == (512, 512) and 0.1 < (mask == 255).mean() < 0.26
            assert all(mask[y, x] for x, y in found.keypoints.astype(int))
    assert (
        read_image(out / "b_0.png")[300, 256, 0] > read_image(out / "b_0.png")[300, 256, 2] + 20
    )  # It is skin.


def test_a_folder_as_people_keep_it(photos, out, grace):
    exif = PIL.Image.Exif()
    exif[315] = "A Name"
    PIL.Image.fromarray(grace).save(photos / "A.PNG", exif=exif)
    for name in ("download", "tweet.jpg_large", ".hidden.jpg"):
        shutil.copy(photos / "a.jpg", photos / name)
    (photos / "more").mkdir()
    for name in ("-it's [人] 1:2.jpg", "x" * 250 + ".jpg"):
        PIL.Image.fromarray(grace).save(photos / name)
    pillow_heif.from_pillow(PIL.Image.fromarray(grace)).save(photos / "phone.HEIC")
    write_image(photos / "wall.png", np.zeros((50, 50, 3), np.uint8))
    (photos / "broken.jpg").write_bytes((photos / "a.jpg").read_bytes()[:9000])
    for name in ("notes.txt", "._a.jpg", "empty.png"):
        (photos / name).touch()
    notes = []
    result = extract(photos, out, on_note=notes.append, masks=False, size=64)
    assert (result.images, result.faces) == (9, 8)
    assert result.passed_over == [".hidden.jpg", "more", "notes.txt"] and "more, notes.txt" in notes[0]
    assert [message.split(":")[0] for message in result.failed] == [
        "Cannot read broken.jpg",
        "Cannot read empty.png",
    ]
    assert all(any(message in note for note in notes) for message in result.failed)
    assert len({path.name.casefold() for path in out.glob("*.png")}) == 8
    assert not any(PIL.Image.open(path).info for path in out.glob("*.png"))
    assert not (out / "masks").exists()


@given(
    st.sets(
        st.tuples(
            st.sampled_from(["a", "A", "a_png", "a_jpg", "a_png2"]), st.sampled_from(["png", "jpg", "PNG"])
        )
    )
)
def test_stems_never_collide(tmp_path_factory, parts):
    names = sorted(".".join(part) for part in parts)
    folder = tmp_path_factory.mktemp("stems")
    for name in names:  # Each is added in a separate run.
        with (store := Alignments(folder)).writing({}):
            store.add({"name": name, "stem": Path(name).stem, "faces": [{}]}, [{".": b"the same"}])
    assert len({path.name.casefold() for path in folder.glob("*.png")}) == len(names)


@given(st.integers(2, 5), st.lists(st.sets(st.integers(0, 40).map(str)), max_size=4))
def test_every_nth_picture_is_taken_and_no_choice_changes(every, additions):
    names, selection = set(), {}
    for added in additions:
        names |= added
        earlier, selection = selection, select_every(every, sorted(names), selection)
        assert selection.items() >= earlier.items()
        assert list(selection.values()) == [n % every == 0 for n in range(len(names))]


def test_every_nth_frame_of_a_video_and_its_fsa(clip, out):
    result = extract(clip, out, every=5, fsa=True, size=64)
    assert [(r["frame"], r["seconds"]) for r in records(out)] == [(1, 0), (6, 0.5), (11, 1)]
    assert sorted(path.name for path in out.glob("*.png")) == [f"talk_{n:06d}_0.png" for n in (1, 6, 11)]
    pickled = zlib.decompress(result.fsa.read_bytes())
    assert b"_core" not in pickled  # NumPy 1 could not load that.
    fsa = pickle.loads(pickled)
    assert fsa["__meta__"] == {"version": 2.4}
    assert list(fsa["__data__"]) == [f"talk_{n:06d}.mp4" for n in (1, 6, 11)]
    [face] = fsa["__data__"]["talk_000011.mp4"]["faces"]
    assert set(face) == {"x", "y", "w", "h", "landmarks_xy", "mask", "identity", "thumb"}
    assert (face["landmarks_xy"].shape, face["landmarks_xy"].dtype) == ((68, 2), np.float32)
    assert face["landmarks_xy"][30] == pytest.approx([267 / 2 + 20, 242 / 2], abs=4)
    assert [face[key] for key in "xywh"] == pytest.approx([108, 59, 88, 108], abs=8)


def test_min_size_rotation_and_drawing(photos, out, grace):
    write_image(photos / "c.png", np.rot90(grace))
    extract(photos, out, min_size=150, rotate=True, draw_landmarks=True)
    assert [len(record["faces"]) for record in records(out)] == [1, 0, 1]
    upright, turned = (read_image(out / name).astype(int) for name in ("a_0.png", "c_0.png"))
    assert np.abs(upright - turned).mean() < 6
    assert (turned == (60, 220, 90)).all(2).sum() > 200


@pytest.mark.parametrize(("kind", "counts"), [("keep", [1, 0, 0]), ("reject", [0, 1, 6])])
def test_reference_photos(photos, out, grace, group_file, dlib, tmp_path, kind, counts):
    shutil.copy(group_file, photos / "c.jpg")
    (known := tmp_path / "known").mkdir()
    write_image(known / "grace.png", grace[::2, ::-2])
    extract(photos, out, recognizer=dlib, size=64, **{kind: [known]})
    assert [len(record["faces"]) for record in records(out)] == counts
    with pytest.raises(OptionError, match=f"{kind} was"):
        extract(photos, out, recognizer=dlib, size=64, **{kind: [photos / "b.png"]})
    write_image(known / "wall.png", np.zeros((50, 50, 3), np.uint8))
    with pytest.raises(NoFaceError, match=r"reference photo wall\.png"):
        extract(photos, tmp_path / "other", recognizer=dlib, **{kind: [known]})


@pytest.mark.parametrize("video", [False, True])
def test_an_interrupted_run_resumes_to_the_same_result(photos, clip, out, tmp_path, video):
    for number in range(10):
        shutil.copy(photos / "a.jpg", photos / f"{number}.jpg")
    source = clip if video else photos

    def stop(progress):
        if progress.done >= 4:
            raise Stop

    with pytest.raises(Stop):
        extract(source, out, size=64, on_progress=stop)
    with (out / "alignments.jsonl").open("a") as file:
        file.write('{"name":"cut of')
    result = extract(source, out, size=64, processes=1)
    assert (result.resumed, result.images) == (4, 8)
    extract(source, tmp_path / "whole", size=64)
    assert contents(out) == contents(tmp_path / "whole")


def test_later_photos_are_added_without_overwriting(photos, out):
    extract(photos, out, size=64)
    before = (out / "b_0.png").read_bytes()
    shutil.copy(photos / "a.jpg", photos / "b.jpg")
    assert extract(photos, out, size=64).images == 1
    assert (out / "b_0.png").read_bytes() == before != (out / "b_jpg_0.png").read_bytes()


def test_a_picture_on_its_own_needs_no_extension(photos, out):
    assert extract((photos / "a.jpg").rename(photos / "download"), out, size=32).faces == 1
    assert [record["name"] for record in records(out)] == ["download"]


def test_the_users_files_are_kept_and_those_of_an_interrupted_run_are_reused(photos, out):
    extract(photos, out, size=32, processes=1)
    lines = (out / "alignments.jsonl").read_text().splitlines(keepends=True)
    (out / "alignments.jsonl").write_text("".join(lines[:-1]))  # The run died before b.png's line.
    for name, mine in {"w.jpg": "w_0.png", "x.jpg": "masks/extended/x_0.png"}.items():
        shutil.copy(photos / "a.jpg", photos / name)
        (out / mine).write_text("mine")
    extract(photos, out, size=32, processes=1)
    files = [record["faces"][0]["file"] for record in records(out)]
    assert files == ["a_0.png", "b_0.png", "w_jpg_0.png", "x_jpg_0.png"]
    assert (out / "w_0.png").read_text() == (out / "masks/extended/x_0.png").read_text() == "mine"


@pytest.mark.parametrize("name", ["photos/w.bmp", "talk.y4m"])
def test_another_file_of_the_same_name_and_size_is_not_taken_for_done(tmp_path, out, name):
    for year, picture in (("2023", make.head()), ("2024", make.head()[:, ::-1].copy())):
        (path := tmp_path / year / name).parent.mkdir(parents=True)
        PIL.Image.fromarray(picture).save(path) if "bmp" in name else make.video(path, [picture])
    first, second = (tmp_path / year / Path(name).parts[0] for year in ("2023", "2024"))
    extract(first, out, size=32, processes=1)
    with pytest.raises(InputError, match=f"{Path(name).name} has changed"):
        extract(second, out, size=32)
    assert extract(first.parent.rename(tmp_path / "moved") / first.name, out, size=32).resumed == 1


def test_adding_a_picture_does_not_shift_every_nth(photos, out):
    shutil.copy(photos / "a.jpg", photos / "c.jpg")
    extract(photos, out, size=32, every=2, processes=1)
    for name in ("0.jpg", "1.jpg"):
        shutil.copy(photos / "a.jpg", photos / name)
        extract(photos, out, size=32, every=2, processes=1)
    assert [record["name"] for record in records(out)] == ["a.jpg", "c.jpg", "1.jpg"]


@pytest.fixture
def begun(photos, out):
    out.mkdir()
    (out / "alignments.jsonl").write_text(VERSION_1 % (photos / "a.jpg").stat().st_size)
    return out / "alignments.jsonl"


@pytest.mark.parametrize(
    "resave",
    [
        bytes,
        lambda text: b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n"),
        bytes.rstrip,
        lambda text: text + b"\n",
    ],
    ids=["as written", "by Notepad", "no last newline", "blank line"],
)
def test_version_1_is_continued(photos, out, begun, resave):
    begun.write_bytes(resave(begun.read_bytes()))
    result = extract(photos, out)
    assert (result.resumed, result.images) == (1, 1)
    assert json.loads(begun.read_bytes().splitlines()[-1])["name"] == "b.png"


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"size":512', '"size":256', "size was 256"),
        ('"photos"', '"holiday"', "source was holiday"),
        ('"version":1', '"version":3', "newer talkface"),
        ('"bytes":', '"bytes":1', r"a\.jpg has changed"),
        ('"stem"', "stem", "Line 2"),
        ('"format"', '"kind"', "not an alignments file"),
    ],
)
def test_a_run_that_cannot_be_continued_is_left_alone(photos, out, begun, old, new, cause):
    begun.write_text(text := begun.read_text().replace(old, new))
    with pytest.raises(InputError, match=cause):
        extract(photos, out)
    assert begun.read_text() == text and not list(out.glob("*.png"))


def test_a_folder_with_other_files_is_refused(photos):
    with pytest.raises(InputError, match="holds other files"):
        extract(photos, photos)
    assert len(list(photos.iterdir())) == 2


def test_two_runs_cannot_share_a_folder(photos, out):
    with pytest.raises(InputError, match="Another extract"):
        extract(photos, out, on_progress=lambda _: extract(photos, out))


@pytest.mark.parametrize("name", ["broken.mp4", "broken.jpg", "absent.mp4"])
def test_a_bad_source_leaves_nothing_behind(tmp_path, out, name):
    (tmp_path / name.replace("absent", "other")).write_text("not media")
    with pytest.raises(UnreadableFileError, match=name):
        extract(tmp_path / name, out)
    assert not out.exists()


def test_the_disk_space_needed_is_reported_first(photos, out, monkeypatch):
    notes = []
    monkeypatch.setattr(shutil, "disk_usage", lambda _: namedtuple("usage", "free")(1000))
    extract(photos, out, on_note=lambda note: notes.append((note, len(list(out.glob("*.png"))))))
    [(note, written)] = notes
    assert "786.4 kB" in note and "will not fit" in note and written == 0
    assert 0.5 < sum(map(len, contents(out).values())) / 786_400 < 1.2
