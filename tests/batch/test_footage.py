"""Rows with a `video` in place of a `portrait`."""

import shutil

import numpy as np
import pytest

from talkface.app.batch.manifest import read_manifest
from talkface.app.batch.run import run_batch
from talkface.pipelines.errors import OptionError
from talkface.pipelines.media.image.io import write_image
from talkface.pipelines.progress import ignore_progress
from talkface.pipelines.runtime.processes.child import Child
from tests.footage import write_footage
from tests.media import make


@pytest.fixture
def read(tmp_path):
    def read(*lines, **defaults):
        (tmp_path / "m.csv").write_text("\n".join(lines))
        return read_manifest(tmp_path / "m.csv", tmp_path / "out", defaults)

    return read


def test_the_command_lines_options_go_to_the_rows_that_take_them(read):
    lines = (
        "Video,,,",
        "portrait,video,audio,person,keep sound",
        "a.png,,a.wav",
        ",a.mp4,a.wav,,TRUE",
        ",a.mp4,a.wav,b.png",
    )
    rows = read(*lines, engine="vexpress", fps=10, face=1, length="audio")
    assert [row.options() for row in rows] == [
        {"engine": "vexpress", "fps": 10, "face": 1},
        {"face": 1, "length": "audio", "keep_sound": True},
        {"length": "audio"},
    ]
    assert [row.output.name for row in rows] == ["a-a.mp4", "a-a.mp4", "a-a-b.mp4"]


def test_a_flag_that_no_row_takes_is_refused_but_a_variable_is_not(read, monkeypatch):
    with pytest.raises(OptionError, match=r"no row of m\.csv can take the fps"):
        read("video,audio", "a.mp4,a.wav", fps=10)
    monkeypatch.setenv("TALKFACE_FPS", "10")
    assert read("video,audio", "a.mp4,a.wav", fps=10)[0].options() == {}


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("a.png,a.mp4,a.wav", "portrait or video, not both"),
        (",,a.wav", "portrait or video is missing"),
        (",a.mp4,a.wav,b.mp4", "video or driving, not both"),
        (",a.mp4,a.wav,,10", "fps is not an option of dub"),
        ("a.png,,a.wav,,,audio", "length is not an option of animate"),
    ],
)
def test_a_cell_of_the_other_kind_fails_its_row(read, row, message):
    good, bad = read("portrait,video,audio,driving,fps,length", ",a.mp4,a.wav", row)
    assert good.options() == {}
    with pytest.raises(OptionError, match=message):
        bad.options()


def test_without_footage_a_dubs_columns_are_the_users_own(read):
    [row] = read("portrait,audio,person,length", "a.png,a.wav,Ann,0:30")
    assert (list(row.inputs), row.options()) == (["portrait", "audio"], {})


def test_shared_footage_is_prepared_once_and_only_changed_rows_are_redone(tmp_path, read, monkeypatch):
    calls, submit = [], Child.submit

    def noting(child, call):
        calls.append((call.function.rpartition(":")[2], "survey" in call.arguments))
        return submit(child, call)

    def batch():
        calls.clear()
        lines = "a.mp4,,a.wav", "copy.mp4,,b.wav", ",a.png,a.wav", "wall.mp4,,a.wav", "wall.mp4,,b.wav"
        rows, settings = read("video,portrait,audio", *lines, fps=4), {"models": None, "mark": True}
        jobs = run_batch(
            tmp_path / "m.csv", rows, tmp_path / "out", settings, 1, False, ignore_progress, ignore_progress
        )
        return [job.error.code if job.error else job.status for job in jobs]

    monkeypatch.setattr(Child, "submit", noting)
    shutil.copy(write_footage(tmp_path / "a.mp4"), tmp_path / "copy.mp4")
    make.video(tmp_path / "wall.mp4", [np.zeros((64, 64, 3), np.uint8)] * 3)
    write_image(tmp_path / "a.png", make.head())
    make.speech(tmp_path / "a.wav", 0.5), make.speech(tmp_path / "b.wav", 1.5)

    assert batch() == ["rendered"] * 5
    assert sorted(calls) == [
        ("animate", False),
        *[("dub", False)] * 2,
        *[("dub", True)] * 2,
        *[("prepare", False)] * 2,
    ]
    made = {path.name: make.frame_total(path) for path in (tmp_path / "out").glob("*.mp4")}
    assert made == {"a-a.mp4": 12, "copy-b.mp4": 18, "a-a-2.mp4": 2, "wall-a.mp4": 15, "wall-b.mp4": 45}
    assert not list((tmp_path / "out").glob(".talkface*"))

    write_footage(tmp_path / "copy.mp4", blank_frames=1)
    assert batch()[:3] == ["unchanged", "rendered", "unchanged"]
    assert sorted(calls) == [("dub", False)]
