"""A stage of extract that goes wrong ends the run, with its cause, and keeps what was done."""

import json
import os
import shutil
import signal
import subprocess
import sys

import onnx
import psutil
import pytest

from talkface.pipelines import extract
from talkface.pipelines.errors import WorkerError
from talkface.pipelines.media.image.io import write_image
from tests.cli.command import TALKFACE, has_ended, talkface, until
from tests.faces.models import red_cell
from tests.media import make
from training.faces.graph import Graph

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="uses POSIX signals")
COUNT = 40


@pytest.fixture(scope="module")
def photos(tmp_path_factory, grace):
    folder = tmp_path_factory.mktemp("photos")
    for number in range(COUNT):
        write_image(folder / f"{number:02d}.jpg", grace[::2, ::2])
    return folder


@pytest.fixture(scope="module")
def clip(tmp_path_factory, grace):
    return make.video(tmp_path_factory.mktemp("clip") / "talk.mp4", [grace[::2, ::2].copy()] * COUNT)


def done(folder):
    path = folder / "alignments.jsonl"
    return path.read_bytes().count(b"\n") - 1 if path.exists() else 0


@pytest.mark.parametrize(
    ("source", "victim", "harm", "cause"),
    [
        ("photos", "worker", "SIGKILL", r"Finding faces failed on \d+\.jpg: .*SIGKILL.*memory"),
        ("photos", "worker", "SIGSTOP", r"Finding faces stalled on \d+\.jpg: no progress for 8 s"),
        ("clip", "reader", "SIGKILL", r"Decoding failed on talk\.mp4: .*SIGKILL"),
        ("clip", "ffmpeg", "SIGSTOP", r"Decoding stalled on talk\.mp4"),
        ("clip", "worker", "SIGSTOP", r"Finding faces stalled on talk_\d+\.mp4"),  # A frame blocks its pipe.
    ],
)
def test_a_stage_that_dies_or_stalls(request, tmp_path, source, victim, harm, cause):
    source, earlier, started = request.getfixturevalue(source), psutil.Process().children(recursive=True), []

    def sabotage(progress):
        if progress.done >= 3 and not started:
            started.extend(p for p in psutil.Process().children(recursive=True) if p not in earlier)
            roles = {
                "ffmpeg" if "ffmpeg" in p.name() else "reader" if p.children() else "worker": p
                for p in started
            }
            roles[victim].send_signal(getattr(signal, harm))

    seconds = 8 if harm == "SIGSTOP" else None
    with pytest.raises(WorkerError, match=f"{cause}.*What was done is kept"):
        extract(source, tmp_path, size=32, processes=1, stall_seconds=seconds, on_progress=sabotage)
    until(lambda: all(map(has_ended, started)))
    assert 3 <= (kept := done(tmp_path)) < COUNT
    result = extract(source, tmp_path, size=32)
    assert (result.resumed, result.images) == (kept, COUNT - kept)


def test_a_model_that_raises(buffalo, tmp_path):
    graph = Graph([1, 3, 96, 96])  # It looks up a row that is not there.
    brightest = graph.op("Cast", graph.op("Mul", graph.op("ReduceMax", "input", keepdims=0), 50.0), to=7)
    graph.output("output", graph.op("Gather", [[[0.0, 1, 0.3]]], brightest), [1, 3])
    onnx.save(graph.model(), shutil.copytree(buffalo, tmp_path / "pack") / "genderage.onnx")
    (photos := tmp_path / "photos").mkdir()
    write_image(photos / "1 no face.png", red_cell(5, 5) * 0)
    write_image(photos / "2 face.png", red_cell(5, 5))
    with pytest.raises(WorkerError, match=r"failed on 2 face\.png: InvalidArgument.*out of data bounds"):
        extract(photos, tmp_path / "out", pack=str(tmp_path / "pack"), processes=1)
    assert done(tmp_path / "out") == 1


@pytest.mark.parametrize(("harm", "status"), [("SIGINT", 130), ("SIGTERM", 143), ("SIGKILL", -9)])
def test_stopping_the_command_waits_for_nothing_and_leaves_no_process(clip, tmp_path, harm, status):
    command = [*TALKFACE, "extract", clip, "-o", tmp_path, "--size", "1024", "--processes", "1"]
    with subprocess.Popen(
        command,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # A background shell ignores it.
    ) as process:
        until(lambda: done(tmp_path) >= 2)
        children = psutil.Process(process.pid).children(recursive=True)
        if harm != "SIGKILL":
            for child in children:  # A graceful wait for them would then never end.
                child.suspend()
        if harm == "SIGINT":
            os.killpg(process.pid, signal.SIGINT)
        else:
            process.send_signal(getattr(signal, harm))
        assert "Traceback" not in process.communicate(timeout=60)[1]
    assert process.returncode == status
    until(lambda: all(map(has_ended, children)))
    assert 2 <= done(tmp_path) < COUNT


def test_a_full_disk_ends_the_run_and_it_can_be_resumed(photos, tmp_path):
    arguments = ["extract", photos, "-o", tmp_path, "--size", "32", "--json"]
    full = talkface(*arguments, caps={"FSIZE": 8000})
    assert full.returncode == 1 and "Cannot write" in full.stderr and "Traceback" not in full.stderr
    result = json.loads(talkface(*arguments).stdout)
    assert result["resumed"] > 0 and result["resumed"] + result["images"] == done(tmp_path) == COUNT
