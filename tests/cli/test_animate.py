import json
import os
import re
import shutil
import signal
import struct
import subprocess
import sys
import zlib
from contextlib import suppress
from functools import partial

import numpy as np
import PIL.Image
import pytest

from talkface.pipelines.media.image.io import write_image
from tests.cli.command import TALKFACE, talkface, until
from tests.media import make

posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals, terminals or resource limits")


def refusal(run, folder):
    assert run.returncode == 2
    assert run.stdout == ""
    assert not list(folder.glob("out*")) + list(folder.glob(".talkface*"))
    [sentence] = run.stderr.splitlines()
    return sentence


def png_bomb(path, side):
    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    header = struct.pack(">2I5B", side, side, 1, 0, 0, 0, 0)
    pixels = zlib.compress(bytes((side // 8 + 1) * side), 1)
    path.write_bytes(
        b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", pixels) + chunk(b"IEND", b"")
    )


def test_a_phone_photo_and_a_browser_recording_under_awkward_names(tmp_path):
    portrait, audio, output = "-我 [1] 'a': b.heic", 'pipe:0 "%d".webm', "-out: 你好 %03d.mp4"
    exif = PIL.Image.Exif()
    exif[274], exif[315] = 6, "Secret"
    two = np.hstack([make.head(), make.head()])[:201, :445]
    PIL.Image.fromarray(np.rot90(two)).save(tmp_path / portrait, exif=exif.tobytes())
    make.speech(tmp_path / audio, 0.5, "-live 1")
    environment = os.environ | {"TALKFACE_FPS": "12", "TALKFACE_SEED": "1"}
    arguments = "--json", "--seed", "5", "--device", "cpu", "-o", output, "--", portrait, audio
    run = talkface("animate", *arguments, cwd=tmp_path, env=environment)
    assert json.loads(run.stdout) == {
        "output": output,
        "frames": 6,
        "fps": 12,
        "size": [444, 200],
        "engine": "lite",
        "device": "cpu",
        "seed": 5,
        "faces": 2,
        "face": 0,
        "missing": 0,
        "transparency": None,
        "unfitted": [],
    }
    assert "has 2 faces, and the largest speaks" in run.stderr
    assert make.frame_total(tmp_path / output) == 6
    assert b"Secret" not in (tmp_path / output).read_bytes()
    assert {path.name for path in tmp_path.iterdir()} == {portrait, audio, output}


@posix
def test_a_terminal_shows_the_device_and_the_time_left(tmp_path):
    import pty

    shown = []
    script = """import atexit, sys
atexit.register(lambda: print("torch" in sys.modules))
from talkface.app.cli.main import main
main()"""
    command = [sys.executable, "-c", script, "animate", make.PORTRAIT, make.SPEECH, "--device", "cpu"]
    ours, theirs = pty.openpty()
    with subprocess.Popen(
        [*command, "-o", tmp_path / "a.mp4"],
        stdout=subprocess.PIPE,
        stderr=theirs,
        env=os.environ | {"TERM": "xterm"},
    ) as process:
        os.close(theirs)
        with suppress(OSError), os.fdopen(ours, "rb", 0) as terminal:
            shown.extend(iter(lambda: terminal.read(4096), b""))
        summary, imported_torch = process.stdout.read().decode().splitlines()
    assert re.search(r"rendering on cpu.*%.*\d:\d\d:\d\d left", b"".join(shown).decode())
    assert "165 frames of 512x512 at 30 fps, by lite on cpu" in summary
    assert imported_torch == "False"


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("wall.png speech.wav -o out.mp4", "No face was found in wall.png"),
        ("cut.png speech.wav -o out.mp4", "cut.png: the picture is damaged or cut off"),
        ("astronaut.png absent.wav -o out.mp4", "absent.wav: no such file"),
        ("astronaut.png speech.wav -o speech.wav", "speech.wav: it is also an input"),
        ("astronaut.png speech.wav -o out.mp4 --steps 5", "steps is an option of the vexpress engine"),
    ],
)
def test_bad_input_gets_one_sentence_and_exit_code_2(tmp_path, arguments, words):
    shutil.copytree(make.EXAMPLES, tmp_path, dirs_exist_ok=True)
    write_image(tmp_path / "wall.png", np.zeros((99, 99, 3), np.uint8))
    make.cut_off(shutil.copy(make.PORTRAIT, tmp_path / "cut.png"))
    assert words in refusal(talkface("animate", *arguments.split(), cwd=tmp_path), tmp_path)


@posix
@pytest.mark.parametrize("kind", ["pixels", "bomb", "frame", "seconds", "gap", "bytes"])
def test_past_a_limit_the_refusal_needs_little_time_or_memory(tmp_path, kind):
    big = tmp_path / "big.mkv"
    arguments = [make.PORTRAIT, big]
    if kind in ("pixels", "bomb"):
        png_bomb(big, 30_000 if kind == "pixels" else 14_000)
        arguments = [big, make.SPEECH]
    elif kind == "frame":
        make.ffmpeg("-f lavfi -i color=s=8000x6000 -frames 1 -c:v mjpeg", big)
        arguments = [make.PORTRAIT, make.SPEECH, "--driving", big]
    elif kind == "seconds":
        make.ffmpeg("-f lavfi -i anullsrc=r=100:cl=mono -t 500000 -c:a flac -frame_size 60000", big)
    elif kind == "gap":
        make.speech(big, 10**7, r"-af asetpts=PTS+gt(T\,1)*50000/TB")
    else:
        with big.open("wb") as file:
            file.truncate(33 * 2**30)  # sparse
    one_thread = os.environ | {"OPENBLAS_NUM_THREADS": "1", "TALKFACE_CPUS": "1"}  # stacks count as data
    run = talkface(
        "animate", *arguments, "-o", tmp_path / "out.mp4", caps={"CPU": 10, "DATA": 10**9}, env=one_thread
    )
    big.unlink()
    assert re.match(r"big\.mkv .*(limit|too many)", refusal(run, tmp_path))


@posix
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP"])
def test_a_stop_leaves_nothing_behind(tmp_path, name):
    number = signal.Signals[name]
    command = [*TALKFACE, "animate", make.PORTRAIT, make.SPEECH, "--fps", "120", "-o", tmp_path / "out.mp4"]
    heed = partial(signal.signal, number, signal.SIG_DFL)  # a background shell or nohup ignores some
    with subprocess.Popen(command, stderr=subprocess.PIPE, preexec_fn=heed) as process:
        until(lambda: any(tmp_path.glob(".*/*.mp4")) or process.poll() is not None)
        process.send_signal(number)
        assert b"Traceback" not in process.stderr.read()
    assert process.returncode == 128 + number
    assert not list(tmp_path.iterdir())


@posix
@pytest.mark.parametrize("room", [1_000, 8_000])
def test_a_full_disk_is_a_clean_failure(tmp_path, room):
    audio = make.speech(tmp_path / "a.wav", 0.1)
    run = talkface("animate", make.PORTRAIT, audio, "-o", tmp_path / "out.mp4", caps={"FSIZE": room})
    assert run.returncode == 1
    assert re.fullmatch(r"Cannot (write out\.mp4|keep the audio).*\n", run.stderr)
    assert list(tmp_path.iterdir()) == [audio]
