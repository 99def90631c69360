"""`talkface say` and its function, and a speech service in a batch."""

import json
import os
import wave
from contextlib import closing

import numpy as np
import pytest

from talkface.app.batch.manifest import read_manifest
from talkface.app.cli.video import without_unused_services
from talkface.app.kinds import DUB
from talkface.pipelines import say
from talkface.pipelines.errors import InputError, ServiceRefusedError
from tests.cli.command import talkface
from tests.speech.speech_service import KEY, SpeechService


def test_it_writes_only_the_audio_and_the_captions(tmp_path):
    (tmp_path / "script.txt").write_text("Hello, Nguyen. Goodbye.")
    flags = "--script", "script.txt", "--pronounce", "Nguyen=win", "--captions", "out.vtt", "--json"
    run = talkface("say", "-o", "out.wav", *flags, cwd=tmp_path)
    assert run.returncode == 0, run.stderr
    result = json.loads(run.stdout)
    assert [word["text"].strip() for word in result["lines"][0]["words"]] == ["Hello,", "Nguyen."]
    assert sorted(path.name for path in tmp_path.glob("[!.]*")) == ["out.vtt", "out.wav", "script.txt"]
    assert "Hello, Nguyen." in (tmp_path / "out.vtt").read_text()
    with wave.open(str(tmp_path / "out.wav")) as file:
        samples = np.frombuffer(file.readframes(-1), "<i2")
        assert len(samples) / file.getframerate() == pytest.approx(result["seconds"], abs=0.01)
    assert 1000 < samples.std() < 8000


def test_only_its_own_captions_are_replaced(tmp_path):
    output, captions = tmp_path / "out.wav", tmp_path / "out.srt"
    say("One.", output, captions="srt")
    say("Two.", output, captions="srt")
    captions.write_text(edited := captions.read_text().replace("Two", "2"))
    audio = output.read_bytes()
    with pytest.raises(InputError, match="has been edited"):
        say("Three.", output, captions=captions)
    assert (captions.read_text(), output.read_bytes()) == (edited, audio)
    say("Three.", output, captions=captions, overwrite=True)
    assert "Three." in captions.read_text()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"script": "in.srt", "captions": "in.srt", "overwrite": True}, "also an input"),
        ({"script": "in.wav", "output": "in.wav"}, "also an input"),
        ({"text": "Hi.", "output": "out.mp4"}, "name a .wav file"),
        ({"text": "Hi.", "script": "in.srt"}, "not both"),
        ({"text": "Hi.", "burn_captions": True}, "burn_captions"),
        ({}, "nothing to say"),
    ],
)
def test_a_bad_request_changes_no_file(tmp_path, monkeypatch, arguments, cause):
    monkeypatch.chdir(tmp_path)
    files = dict.fromkeys(["in.srt", "in.wav"], "Hello.")
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=cause):
        say(**arguments)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == files


def test_a_failed_voice_keeps_the_old_output(tmp_path):
    (output := tmp_path / "out.wav").write_text("old")
    with closing(SpeechService()) as service, pytest.raises(ServiceRefusedError):
        say("Hi.", output, captions="srt", tts=service.url, voice="nobody")
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"out.wav": "old"}


def test_a_batch_takes_the_service_from_its_command_and_stores_no_key(examples, tmp_path):
    with closing(SpeechService(KEY)) as service:
        (tmp_path / "good.csv").write_text("text,voice,output\nHi.,nova,hi\n")
        flags = "--portrait", examples / "astronaut.png", "-o", "out", "--fps", "2", "--max-size", "128"
        where = {"cwd": tmp_path, "env": os.environ | {"TALKFACE_TTS_KEY": KEY}}
        good = talkface("batch", "good.csv", *flags, "--tts", service.url, "--jobs", "1", **where)
    assert good.returncode == 0, good.stderr
    assert [request["voice"] for request in service.requests] == ["nova"]
    written = [path for path in (tmp_path / "out").rglob("*") if path.is_file()]
    assert tmp_path / "out/hi.mp4" in written
    assert not [path for path in written if KEY.encode() in path.read_bytes()]


@pytest.mark.parametrize("column", ["tts", "translator"])
def test_a_manifests_row_cannot_name_a_service(tmp_path, column):
    (manifest := tmp_path / "rows.csv").write_text(f"video,text,{column}\nin.mp4,Hi.,http://localhost/v1\n")
    with pytest.raises(InputError, match=f"{column} applies to the whole batch"):
        read_manifest(manifest, tmp_path / "out", {})


def test_a_variables_service_is_left_out_where_nothing_is_spoken(monkeypatch):
    monkeypatch.setenv("TALKFACE_TTS", address := "http://localhost/v1")
    assert without_unused_services(DUB, {"tts": address, "script": None}) == {"script": None}
    for arguments in ({"tts": address, "text": "Hi."}, {"tts": "http://localhost/typed"}):
        assert without_unused_services(DUB, arguments) == arguments
