import json
import os
import shutil
import signal
import subprocess

import psutil
import pytest

from talkface.pipelines.media.image.io import write_image
from tests.cli.command import TALKFACE, has_ended, talkface, until
from tests.media import make


@pytest.fixture
def manifest(tmp_path):
    folder = tmp_path / "inputs"
    folder.mkdir()
    write_image(folder / "head.png", make.head())
    for name in "abc":
        make.speech(folder / f"{name}.wav", 0.2)
    shutil.copy(make.SPEECH, folder / "long.wav")

    def write(*rows):
        (folder / "m.csv").write_text("\n".join(["portrait,audio,output,fps", *rows]))
        return folder / "m.csv"

    return write


def statuses(folder):
    return [entry["status"] for entry in json.loads((folder / "report.json").read_text())]


def start(path, out):
    command = [*TALKFACE, "batch", path, "-o", out, "--jobs", "1"]
    return psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


def test_failed_rows_stop_no_other(tmp_path, manifest):
    path = manifest(
        "head.png,a.wav,a,", "head.png,absent.wav,b,", "head.png,a.wav,c,x", "head.png,b.wav,sub/d,10"
    )
    run = talkface("batch", path, "-o", tmp_path / "out", "--jobs", "2", "--json", "--seed", "3")
    report = [json.loads(line) for line in run.stdout.splitlines()]
    assert run.returncode == 2
    assert report == json.loads((tmp_path / "out/report.json").read_text())
    assert [
        (entry["row"], entry["status"], entry["error"] and entry["error"]["code"]) for entry in report
    ] == [
        (2, "rendered", None),
        (3, "failed", "unreadable_file"),
        (4, "failed", "bad_option"),
        (5, "rendered", None),
    ]
    assert "Row 3: Cannot read" in run.stderr
    assert report[0]["result"]["seed"] == 3
    assert [make.frame_total(tmp_path / "out" / name) for name in ("a.mp4", "sub/d.mp4")] == [6, 2]


def test_duplicate_outputs_are_refused_before_anything_is_written(tmp_path, manifest):
    run = talkface("batch", manifest("head.png,a.wav,a,", "head.png,b.wav,a.mp4,"), "-o", tmp_path / "out")
    assert (run.returncode, (tmp_path / "out").exists()) == (2, False)
    assert "also the output of row 2" in run.stderr


def test_a_second_run_redoes_only_what_is_missing_or_changed(tmp_path, manifest):
    out = tmp_path / "out"
    rows = ["head.png,a.wav,same,", "head.png,b.wav,touched,", "head.png,c.wav,edited,"]
    rows += ["head.png,a.wav,deleted,", "head.png,a.wav,damaged,"]
    path = manifest(*rows, "head.png,a.wav,option,")
    assert talkface("batch", path, "-o", out, "--jobs", "1").returncode == 0
    kept = (out / "same.mp4").stat()
    (path.parent / "b.wav").touch()
    before = (path.parent / "c.wav").stat()
    make.speech(path.parent / "c.wav", 0.2, "-af volume=0.5")
    os.utime(path.parent / "c.wav", ns=(before.st_atime_ns, before.st_mtime_ns))
    (out / "deleted.mp4").unlink()
    make.cut_off(out / "damaged.mp4")
    with (out / ".journal.jsonl").open("a") as journal:
        journal.write('\n{"version": 1, "outp')

    run = talkface("batch", manifest("head.png,a.wav,option,10", *rows), "-o", out, "--jobs", "1")
    assert run.stdout.startswith("3 rendered, 2 unchanged, 1 failed")
    assert statuses(out) == ["rendered", "unchanged", "unchanged", "rendered", "rendered", "failed"]
    assert (out / "same.mp4").stat().st_mtime_ns == kept.st_mtime_ns
    (out / "damaged.mp4").unlink()
    assert talkface("batch", path, "-o", out.name, cwd=tmp_path).stdout.startswith("1 rendered, 5 unchanged")


def test_after_kill_9_the_workers_stop_and_a_second_run_finishes(tmp_path, manifest):
    out = tmp_path / "out"
    path = manifest("head.png,long.wav,first,61", "head.png,long.wav,second,60")
    process = start(path, out)
    journal = out / ".journal.jsonl"
    until(lambda: journal.exists() and journal.read_text() and any(out.glob(".talkface*/*/*.mp4")))
    workers = process.children(recursive=True)
    process.kill()
    process.wait()
    until(lambda: all(map(has_ended, workers)))
    assert talkface("batch", path, "-o", out).returncode == 0
    assert statuses(out) == ["unchanged", "rendered"]
    assert make.frame_total(out / "second.mp4") == 329


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")
def test_a_stop_leaves_no_draft_and_no_process(tmp_path, manifest):
    out = tmp_path / "out"
    process = start(manifest("head.png,long.wav,first,120"), out)
    until(lambda: any(out.glob(".talkface*/*/*.mp4")))
    workers = process.children(recursive=True)
    process.terminate()
    assert process.wait() == 128 + signal.SIGTERM
    until(lambda: all(map(has_ended, workers)))
    assert statuses(out) == ["pending"] and not list(out.glob(".talkface*"))


def test_a_worker_that_dies_costs_one_row_and_a_second_batch_is_kept_out(tmp_path, manifest):
    out = tmp_path / "out"
    path = manifest("head.png,long.wav,first,120", "head.png,a.wav,second,")
    process = start(path, out)
    until(lambda: any(out.glob(".talkface*/*/*.mp4")))
    [worker] = [child for child in process.children() if child.children()]
    worker.suspend()
    second = talkface("batch", path, "-o", out)
    worker.kill()
    assert process.wait() == 1
    assert "Another batch" in second.stderr
    assert statuses(out) == ["failed", "rendered"]
    assert not list(out.glob(".talkface*"))
