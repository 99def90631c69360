"""The real voice and the real recogniser, and the videos that use them."""

import re
import subprocess
import sys
from tempfile import TemporaryFile

import cv2
import numpy as np
import pytest

from talkface.pipelines import animate, dub
from talkface.pipelines.animation import check
from talkface.pipelines.context import Context
from talkface.pipelines.errors import InputError, LimitError, ModelError, OptionError
from talkface.pipelines.limits import Limits
from talkface.pipelines.media.audio.decode import SAMPLE_RATE
from talkface.pipelines.options.speech import DEFAULT_VOICE, SpeechOptions
from talkface.pipelines.progress import Stage
from talkface.pipelines.speech.asr import transcription
from talkface.pipelines.speech.recording import Speech
from talkface.pipelines.speech.sources import probe_speech
from talkface.pipelines.speech.subtitles.files import read_vtt
from talkface.pipelines.speech.tts import narration
from talkface.pipelines.speech.tts.piper_files import find_voice, pull_voice
from tests.cli.command import talkface

TINY = {"fps": 4, "max_size": 256, "seed": 1}


def narrated(text, models=None, **options):
    context = Context(models=models)
    with narration.plan_narration(text, SpeechOptions(**options), context).open(context) as speech:
        return speech.read(0, speech.samples), words_of(speech.lines)


def words_of(lines):
    return [word for line in lines for word in line.words]


def test_whisper_transcribes_the_script_at_its_times_and_nothing_in_silence_or_noise(monkeypatch):
    samples, words = narrated("The garden is full of roses.\n\nWe water them every morning.")
    noise = np.random.default_rng(0).normal(0, 0.02, 10 * SAMPLE_RATE).astype(np.float32)
    recording = np.concatenate([np.zeros(10 * SAMPLE_RATE, np.float32), noise, samples])
    monkeypatch.setattr(transcription, "CHUNK_SECONDS", 18)
    monkeypatch.setattr(transcription, "SEARCH_SECONDS", 1)
    with TemporaryFile() as file:
        file.write(recording.tobytes())
        lines = transcription.transcribe(Speech(None, len(recording), file))
    assert [len(line.words) for line in lines] == [6, 5]
    transcribed = words_of(lines)
    assert [re.sub(r"\W", "", word.text.lower()) for word in transcribed] == [
        re.sub(r"\W", "", word.text.lower()) for word in words
    ]
    assert np.median([abs(theirs.end - 20 - ours.end) for theirs, ours in zip(transcribed, words)]) < 0.15
    pause = samples[round((words[5].end + 0.3) * SAMPLE_RATE) : round((words[6].start - 0.1) * SAMPLE_RATE)]
    assert len(pause) > SAMPLE_RATE / 2 and np.abs(pause).max() < 0.02


def test_a_sentence_always_sounds_the_same_and_speed_is_exact():
    first, words = narrated("Good morning to you.")
    fast, fast_words = narrated("Good morning to you.", speed=2)
    assert np.array_equal(narrated("Good morning to you.")[0], first)
    assert len(fast) == pytest.approx(len(first) / 2, rel=0.05)
    assert fast_words[-1].start == pytest.approx(words[-1].start / 2)


def test_piper_stays_out_of_the_callers_process(tmp_path):
    code = "import sys; from talkface.pipelines import say; say('Hi.', sys.argv[1]); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code, tmp_path / "hi.wav"], text=True).split()
    assert "talkface.pipelines.speech.tts.piper" in loaded and "piper" not in loaded


def test_a_voice_is_found_in_the_models_folder(tmp_path):
    voice = find_voice(DEFAULT_VOICE) or pull_voice(DEFAULT_VOICE)
    for name in ("mine", "broken"):
        (tmp_path / f"{name}.onnx.json").symlink_to(f"{voice}.json")
    (tmp_path / "mine.onnx").symlink_to(voice)
    (tmp_path / "broken.onnx").write_text("<html>")
    assert np.array_equal(narrated("Hi.", tmp_path, voice="mine")[0], narrated("Hi.")[0])
    with pytest.raises(ModelError, match=r"broken\.onnx is damaged"):
        narrated("Hi.", tmp_path, voice="broken")
    assert "mine: in the models folder" in talkface("models", "voices", "--models", tmp_path).stdout


def test_a_script_becomes_a_captioned_video_and_then_a_dub(examples, tmp_path):
    portrait, plain, burnt = examples / "astronaut.png", tmp_path / "plain.mp4", tmp_path / "burnt.mp4"
    (script := tmp_path / "script.txt").write_text("Pay Dr. Lee $5.", "utf-8-sig")
    animate(portrait, output=plain, script=script, captions=tmp_path / "words.vtt", **TINY)
    dub(plain, output=burnt, text="Good night.", burn_captions=True, captions="srt", length="audio")
    assert [cue.text for cue in read_vtt((tmp_path / "words.vtt").read_text())] == ["Pay Dr. Lee $5."]
    assert (tmp_path / "burnt.srt").read_text().endswith("\nGood night.\n\n")
    videos = [cv2.VideoCapture(str(path)) for path in (plain, burnt)]
    before, after = ([video.read()[1] for _ in range(2)][-1].astype(int) for video in videos)
    changed = np.abs(before - after).mean(axis=(1, 2))
    assert changed[228:242].mean() > 3 * changed[180:210].mean()


SUBTITLES = {
    "srt": "1\r\n00:00:01,000 --> 00:00:02,000\r\nHello.\r\n\r\n2\r\n00:00:04,000 --> 00:00:05,000\r\nBye.",
    "vtt": "WEBVTT\n\n00:01.000 --> 00:02.000\nHello.\n\n00:04.000 --> 00:05.000 line:0\nBye.\n",
}


@pytest.mark.parametrize("kind", SUBTITLES)
def test_each_cue_of_a_script_is_spoken_at_its_time(kind, tmp_path):
    (script := tmp_path / f"words.{kind}").write_bytes(SUBTITLES[kind].encode())
    with probe_speech(None, script, SpeechOptions(), Context()).open(Context()) as speech:
        assert [word.text.strip() for word in words_of(speech.lines)] == ["Hello.", "Bye."]
        assert [word.start for word in words_of(speech.lines)] == pytest.approx([1, 4], abs=0.2)
        is_audible = [
            np.abs(speech.read(second * SAMPLE_RATE, (second + 1) * SAMPLE_RATE)).max() > 0.05
            for second in range(5)
        ]
    assert is_audible == [False, True, False, False, True]


def test_a_canceled_video_leaves_no_captions(examples, tmp_path):
    def cancel(progress):
        if progress.stage is Stage.RENDERING:
            raise KeyboardInterrupt

    files = {"output": tmp_path / "out.mp4", "captions": tmp_path / "out.srt"}
    with pytest.raises(KeyboardInterrupt):
        animate(examples / "astronaut.png", text="Hi.", on_progress=cancel, **files, **TINY)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("arguments", "error", "cause"),
    [
        ({"text": "Hi", "audio": "speech.wav"}, OptionError, "audio or text, not both"),
        ({"audio": "speech.wav", "speed": 2}, OptionError, "needs text"),
        ({"audio": "speech.wav", "burn_captions": True, "language": "xx"}, OptionError, "not one of"),
        ({"audio": "speech.wav", "language": "de"}, OptionError, "language option needs captions"),
        ({"text": "Hi", "voice": "../voice"}, OptionError, "voice"),
        ({"text": "Hi", "voice": "nobody"}, OptionError, "no voice is called nobody"),
        ({"text": "Hi", "language": "de"}, OptionError, "does not speak de"),
        ({"text": "Hi", "font": "font.ttf"}, OptionError, "burn_captions"),
        ({"text": "Hi 🦕", "burn_captions": True}, InputError, "Give a font"),
        ({"text": "Hi", "captions": "words.txt", "output": "out.mp4"}, InputError, r"\.srt or \.vtt"),
        ({"text": "Hi. " * 50, "limits": Limits(seconds=10)}, LimitError, "10 seconds"),
    ],
)
def test_what_cannot_be_honoured_is_refused(arguments, error, cause, examples, monkeypatch):
    monkeypatch.chdir(examples)
    with pytest.raises(error, match=cause):
        check("astronaut.png", **arguments, **TINY)


def test_without_piper_the_error_gives_the_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "piper", None)
    with pytest.raises(OptionError, match="pip install piper-tts"):
        narrated("Hi.")
