"""A batch replaces its own videos and no other file."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from talkface.app.batch import fingerprints
from talkface.app.batch.manifest import read_manifest
from talkface.app.batch.run import run_batch
from talkface.pipelines.engines import ENGINES
from talkface.pipelines.errors import InputError
from talkface.pipelines.media.video import marking
from talkface.pipelines.progress import Stage, ignore_progress
from tests.media import make

VERSION_1 = Path(__file__).with_name("version_1")
VERSION_2 = Path(__file__).with_name("version_2")
HEADER = "portrait,audio,output,fps,liveliness,device"
P, Q, NAMED = (VERSION_1 / "m.csv").read_text().splitlines()[1:]


@pytest.fixture(autouse=True)
def project(tmp_path, examples, monkeypatch):
    """A folder with version 2 of the journal, as the working directory. Its videos are current."""
    shutil.copytree(VERSION_1, tmp_path / "project", ignore=shutil.ignore_patterns("out"))
    shutil.copytree(VERSION_2 / "out", tmp_path / "project/out")
    monkeypatch.chdir(tmp_path / "project")
    monkeypatch.setattr(fingerprints, "version", lambda _: "0.1.0")
    monkeypatch.delenv("TALKFACE_SIGNING_KEY", raising=False)
    for name, example in {"p/me.png": "astronaut.png", "q/me.jpg": "grace_hopper.jpg"}.items():
        Path(name).parent.mkdir()
        shutil.copy(examples / example, name)


@pytest.fixture
def version_1():
    shutil.rmtree("out")
    shutil.copytree(VERSION_1 / "out", "out")


def batch(*rows, manifest="m.csv", folder="out", redo=False, on_progress=ignore_progress):
    """Each row's output and status, or its error."""
    manifest, folder = Path(manifest), Path(folder)
    manifest.write_text("\n".join([HEADER, *rows]))
    read = read_manifest(manifest, folder, {"max_size": 64})
    run_batch(manifest, read, folder, {"models": None, "mark": True}, 1, redo, on_progress, ignore_progress)
    report = json.loads((folder / "report.json").read_text())
    return [(Path(r["output"]).name, r["error"]["message"] if r["error"] else r["status"]) for r in report]


def videos():
    return {path.name: path.read_bytes() for path in Path("out").rglob("*.mp4")}


def test_version_2_opens_whole():
    before = videos()
    for _ in range(2):
        assert batch(Q, NAMED, P) == [(name, "unchanged") for name in ("me-s-2.mp4", "named.mp4", "me-s.mp4")]
    assert videos() == before
    report = json.loads(Path("out/report.json").read_text())
    assert report[2]["result"] == json.loads((VERSION_2 / "out/report.json").read_text())[0]["result"]


def test_a_later_release_redoes_older_videos_in_their_places(monkeypatch):
    monkeypatch.setattr(fingerprints, "version", lambda _: "0.3.0")
    before = videos()
    assert batch(Q, NAMED) == [("me-s-2.mp4", "rendered"), ("named.mp4", "rendered")]
    assert [name for name, content in videos().items() if content == before[name]] == ["me-s.mp4"]
    assert batch(Q, NAMED) == [("me-s-2.mp4", "unchanged"), ("named.mp4", "unchanged")]


def test_version_1s_videos_are_the_batchs_own_but_outdated(version_1):
    names = ["me-s.mp4", "me-s-2.mp4", "named.mp4"]
    assert batch(P, Q, NAMED) == [(name, "rendered") for name in names]
    assert batch(P, Q, NAMED) == [(name, "unchanged") for name in names]
    assert sorted(videos()) == sorted(names)


def test_version_1s_videos_are_kept_if_it_is_unclear_whose_they_are(version_1):
    before = videos()
    assert batch(Q) == [("me-s-3.mp4", "rendered")]
    assert videos().items() > before.items()


@pytest.mark.parametrize("redo", [False, True])
def test_an_edited_video_with_a_given_name_fails_its_row(redo):
    edited = make.cut_off(Path("out/sub/named.mp4")).read_bytes()
    [(_, error)] = batch(NAMED, redo=redo)
    assert "named.mp4 has been changed since a batch made it" in error
    assert videos()["named.mp4"] == edited


def test_a_row_keeps_its_default_name_when_others_go_and_it_changes():
    first = videos()["me-s.mp4"]
    assert batch(Q) == [("me-s-2.mp4", "unchanged")]
    shutil.copy("p/me.png", "q/me.jpg")  # its recipe is now that of the row that has gone
    assert batch(Q) == [("me-s-2.mp4", "rendered")]
    Path("out/me-s-2.mp4").unlink()
    assert batch("q/me.jpg,s.wav,,5") == [("me-s-2.mp4", "rendered")]
    assert videos()["me-s.mp4"] == first


def test_rows_with_the_same_files_keep_their_own_names():
    slow = "p/me.png,s.wav,,5"
    assert batch(slow, P) == [("me-s-3.mp4", "rendered"), ("me-s.mp4", "unchanged")]
    assert batch(slow) == [("me-s-3.mp4", "unchanged")]


def test_other_peoples_files_are_left_alone(caplog):
    Path("new").mkdir()
    for name in ("me-s.mp4", "mine.mp4"):
        Path("new", name).write_text("mine")
    default, named = batch(P, "p/me.png,s.wav,mine", folder="new")
    assert default == ("me-s-2.mp4", "rendered") and "goes to me-s-2.mp4" in caplog.text
    assert "mine.mp4 is not a batch's video" in named[1]
    assert Path("new/me-s.mp4").read_text() == Path("new/mine.mp4").read_text() == "mine"


def test_an_edited_video_with_a_default_name_is_kept():
    edited = make.cut_off(Path("out/me-s.mp4")).read_bytes()
    assert batch(P) == [("me-s-3.mp4", "rendered")]
    assert videos()["me-s.mp4"] == edited


@pytest.mark.parametrize("content", ["", "notes", "[]", '{"row": 1}', '[{"row": 1}]', "[1]"])
def test_someone_elses_report_stops_the_batch(content):
    Path("out/report.json").write_text(content)
    with pytest.raises(InputError, match="not a batch's report"):
        batch(P)
    assert Path("out/report.json").read_text() == content


def test_another_manifests_videos_are_left_alone():
    before = videos()
    default, named = batch("p/me.png,s.wav,,5", "q/me.jpg,s.wav,sub/named", manifest="other.csv")
    assert default == ("me-s-3.mp4", "rendered") and "made from m.csv" in named[1]
    assert videos().items() > before.items()
    assert batch(P) == [("me-s.mp4", "unchanged")]


def test_a_project_can_be_moved_and_its_manifest_renamed(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(".", tmp_path / "moved"))
    Path("m.csv").unlink()
    assert batch(Q, manifest="renamed.csv") == [("me-s-2.mp4", "unchanged")]
    assert batch(Q, manifest="renamed.csv", redo=True) == [("me-s-2.mp4", "rendered")]


def test_a_portrait_that_is_replaced_during_a_run():
    """The first row is under way by then, and the second is waiting."""
    rows, original = ("p/me.png,s.wav,first,20", "p/me.png,s.wav,second,10"), Path("p/me.png").read_bytes()

    def swap(progress):
        if progress.stage is Stage.RENDERING and Path("p/me.png").read_bytes() == original:
            shutil.copy("q/me.jpg", "p/me.png")

    first, second = batch(*rows, on_progress=swap)
    assert "changed during the render" in first[1] and "first.mp4" not in videos()
    assert second == ("second.mp4", "rendered")
    assert batch(rows[1]) == [("second.mp4", "unchanged")]
    Path("p/me.png").write_bytes(original)
    assert batch(rows[1]) == [("second.mp4", "rendered")]


def test_a_file_that_appears_during_a_run_is_left_alone():
    def intrude(progress):
        if progress.stage is Stage.RENDERING:
            Path("out/late.mp4").write_text("mine")

    [(_, error)] = batch("p/me.png,s.wav,late", on_progress=intrude)
    assert "not a batch's video" in error and videos()["late.mp4"] == b"mine"
    assert not list(Path("out").glob(".talkface-*"))


def test_a_render_that_stalls_is_given_up_after_its_engines_time(monkeypatch):
    """No process starts so quickly."""
    monkeypatch.setitem(ENGINES, "lite", replace(ENGINES["lite"], stall_seconds=0.1))
    [(_, error)] = batch("p/me.png,s.wav,slow")
    assert "The render stalled: no progress for 0.1 s" in error and "slow.mp4" not in videos()


def test_a_new_signing_key_redoes_the_videos(monkeypatch):
    for name in ("first.pem", "second.pem"):
        Path(name).write_bytes(marking._new_credentials())
        monkeypatch.setenv("TALKFACE_SIGNING_KEY", str(Path(name).resolve()))
        assert batch(P) == [("me-s.mp4", "rendered")]
        assert batch(P) == [("me-s.mp4", "unchanged")]


def test_a_portrait_that_suits_one_row_is_still_checked_for_another_face():
    rows = ["portrait,audio,face", *["p/me.png,s.wav,0"] * 8, "p/me.png,s.wav,1", "p/me.png,absent.wav,0"]
    (manifest := Path("faces.csv")).write_text("\n".join(rows))
    failed = []

    def stop_before_rendering(job):
        failed.append(job.error.code)
        if len(failed) == 2:
            raise KeyboardInterrupt

    read = read_manifest(manifest, Path("new"), {})
    with pytest.raises(KeyboardInterrupt):
        run_batch(
            manifest,
            read,
            Path("new"),
            {"models": None, "mark": True},
            1,
            False,
            ignore_progress,
            stop_before_rendering,
        )
    assert failed == ["bad_option", "unreadable_file"]
    assert not list(Path("new").glob("*.mp4"))
