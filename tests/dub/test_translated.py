"""Translated dubs, and the voices that a dub's speakers get."""

import json
import os
import shutil
import time
from contextlib import closing
from pathlib import Path
from unittest.mock import patch

import cv2
import numpy as np
import pytest

from talkface.app.batch.manifest import read_manifest
from talkface.app.batch.run import run_batch
from talkface.pipelines import dub
from talkface.pipelines.context import Context
from talkface.pipelines.dubbing import check, plan
from talkface.pipelines.errors import InputError
from talkface.pipelines.options.speech import DEFAULT_VOICE
from talkface.pipelines.progress import Stage, ignore_progress
from talkface.pipelines.render.dubbing import cache as dub_cache
from talkface.pipelines.render.dubbing.cache import DubCache
from talkface.pipelines.render.dubbing.translation_file import format_translation
from talkface.pipelines.speech.lines import Line
from talkface.pipelines.speech.subtitles.files import read_subtitles
from talkface.pipelines.speech.tts.piper import PiperVoice
from talkface.pipelines.speech.tts.piper_files import pull_voice
from tests.media import make
from tests.speech.chat_service import ChatService, sent

GERMAN = """1
00:00:00,100 --> 00:00:00,800
ANN: Guten Morgen,

2
00:00:00,800 --> 00:00:01,500
Bo.

3
00:00:01,700 --> 00:00:02,500
BO: Danke.
"""
JOHN = "en_US-john-medium"
ANALYSIS = {Stage.TRANSCRIBING, Stage.DIARIZING, Stage.TRANSLATING, Stage.MATCHING_VOICES}


@pytest.fixture(scope="module")
def silent(tmp_path_factory):
    frames = [np.full((64, 64, 3), 90, np.uint8)] * 15
    return make.video(tmp_path_factory.mktemp("translated") / "silent.mp4", frames, 5)


@pytest.fixture(scope="module")
def talk(silent, examples):
    """Three seconds of English speech, with nobody on screen."""
    make.ffmpeg(
        "-i", silent, "-i", examples / "speech.wav", "-t 3 -c:v copy", path := silent.with_name("talk.mp4")
    )
    return path


@pytest.fixture(scope="module")
def german(silent):
    (path := silent.with_name("german.srt")).write_text(GERMAN)
    return path


@pytest.fixture
def chat():
    with closing(ChatService()) as service:
        yield service


def test_a_dub_is_translated_resumes_after_a_crash_and_is_corrected(talk, tmp_path):
    output, saved, checkpoints = tmp_path / "out.mp4", tmp_path / "out.fr.vtt", tmp_path / "checkpoints"
    stages = []

    def crash_when_speaking(progress):
        stages.append(progress.stage)
        if progress.stage is Stage.SPEAKING and Stage.TRANSLATING in stages:
            raise KeyboardInterrupt

    options = {"translate": "fr", "checkpoints": checkpoints, "keep_music": False}
    with pytest.raises(KeyboardInterrupt):
        dub(talk, output=output, on_progress=crash_when_speaking, **options)
    assert {Stage.TRANSCRIBING, Stage.DIARIZING, Stage.TRANSLATING} <= set(stages) and not output.exists()
    assert saved.read_text("utf-8").count("Bonjour") == 1

    # Only a run that reads both checkpoints, and so does neither step again, can say this word.
    [translation] = [path for path in checkpoints.iterdir() if "Bonjour" in path.read_text("utf-8")]
    translation.write_text(translation.read_text("utf-8").replace("Bonjour", "Salut"), "utf-8")
    stages.clear()
    first = dub(talk, output=output, on_progress=lambda progress: stages.append(progress.stage), **options)
    assert Stage.TRANSCRIBING not in stages and "Salut" in saved.read_text("utf-8")
    assert (first.translation, first.voices) == (str(saved), {"Speaker 1": "ff_siwis"})
    assert output.exists() and not checkpoints.exists()

    saved.write_text(corrected := saved.read_text("utf-8").replace("Salut", "Bonsoir"), "utf-8")
    with pytest.raises(InputError, match="has been edited"):
        check(talk, None, output, translate="fr")
    for options in ({}, {"translate": "fr", "language": "en"}):  # The first command may be kept as it was.
        speech = plan(talk, output=output, script=saved, **options).speech
        assert speech.lines[0].text.startswith("Bonsoir") and not speech.translator and not speech.old_sound
        assert speech.voices.fixed_voices(speech.lines)["Speaker 1"].name == "ff_siwis"
    assert saved.read_text("utf-8") == corrected


def test_subtitles_are_translated_by_sentence_and_a_correction_keeps_the_voices(
    silent, german, chat, tmp_path
):
    voices = {"voice": DEFAULT_VOICE, "speaker_voice": [f"bo={JOHN}"]}
    first = dub(
        silent, output=tmp_path / "a.mp4", script=german, translate="en", translator=chat.url, **voices
    )
    assert [line["text"] for line in sent(chat.requests[0])["lines"].values()] == [
        "Guten Morgen, Bo.",
        "Danke.",
    ]
    saved = tmp_path / "a.en.vtt"
    assert read_subtitles(saved) == [
        Line("Good morning, Bo.", 0.1, 1.5, speaker="ANN"),
        Line("Thanks.", 1.7, 2.5, speaker="BO"),
    ]
    saved.write_text(saved.read_text().replace("Thanks", "Cheers"))
    stages = set()
    second = dub(
        silent,
        output=tmp_path / "a.mp4",
        script=saved,
        captions="srt",
        on_progress=lambda progress: stages.add(progress.stage),
    )
    assert first.voices == second.voices == {"ANN": DEFAULT_VOICE, "BO": JOHN}
    assert "Cheers." in (tmp_path / "a.srt").read_text()
    assert stages.isdisjoint(ANALYSIS) and second.translation is None and len(chat.requests) == 1


def test_a_correction_redoes_only_its_own_sentence_and_gives_the_same_video(examples, chat, tmp_path):
    face = cv2.resize(cv2.imread(str(examples / "astronaut.png"))[:256, 96:352, ::-1], (192, 192))
    picture, video = make.video(tmp_path / "face.mp4", [face] * 12, 4), tmp_path / "talk.mp4"
    make.ffmpeg("-i", picture, "-i", examples / "speech.wav", "-t 3 -c:v copy", video)
    options = {"text": GERMAN, "translate": "en", "translator": chat.url, "voice": DEFAULT_VOICE}
    saved = Path(dub(video, output=tmp_path / "first.mp4", face=0, **options).translation)
    saved.write_text(saved.read_text().replace("Thanks", "Cheers"))

    def dub_again(name):
        stages = set()
        with patch.object(PiperVoice, "speak", autospec=True, side_effect=PiperVoice.speak) as speak:
            arguments = {"script": saved, "face": 0, "mark": False}
            dub(video, output=tmp_path / name, on_progress=lambda p: stages.add(p.stage), **arguments)
        said = ["".join(call.args[1]).strip() for call in speak.call_args_list]
        return stages & {Stage.TRACKING, Stage.SEPARATING, Stage.PREPARING}, said

    assert dub_again("cached.mp4") == (set(), ["Cheers."])
    entries = list(DubCache.of(video, may_create=False).folder.iterdir())
    for entry in entries:
        entry.write_bytes(entry.read_bytes()[:100])
    redone, said = dub_again("damaged.mp4")
    assert len(redone) == 3 and len(said) == 2
    assert (tmp_path / "cached.mp4").read_bytes() == (tmp_path / "damaged.mp4").read_bytes()
    video.write_bytes(video.read_bytes())
    assert DubCache.of(video, may_create=False).folder is None


def test_a_voice_that_is_replaced_under_its_name_speaks_again(german, silent, chat, tmp_path):
    video, models = shutil.copy(silent, tmp_path), tmp_path / "models"
    models.mkdir()

    def install(name):
        for suffix in ("", ".json"):
            (link := models / f"mine.onnx{suffix}").unlink(missing_ok=True)
            link.symlink_to(f"{pull_voice(name)}{suffix}")

    options = {"output": tmp_path / "a.mp4", "voice": "mine", "models": models, "mark": False}
    install(DEFAULT_VOICE)
    saved = dub(video, script=german, translate="en", translator=chat.url, **options).translation
    install(JOHN)
    with patch.object(PiperVoice, "speak", autospec=True, side_effect=PiperVoice.speak) as speak:
        dub(video, script=saved, **options)
    assert speak.call_count == 2


def test_a_caller_with_its_own_checkpoints_leaves_nothing_in_the_cache(german, silent, chat, tmp_path):
    video = shutil.copy(silent, tmp_path)
    options = {"script": german, "translate": "en", "translator": chat.url, "voice": DEFAULT_VOICE}
    first = dub(video, output=tmp_path / "a.mp4", checkpoints=tmp_path / "steps", **options)
    dub(video, output=tmp_path / "a.mp4", script=first.translation)
    assert DubCache.of(Path(video), may_create=False).folder is None


def test_the_cache_drops_the_oldest_videos_and_never_the_present_one(monkeypatch, tmp_path):
    monkeypatch.setattr(dub_cache, "MAX_BYTES", 250)
    caches = [DubCache(tmp_path / str(number)) for number in range(4)]
    for number, cache in enumerate(caches):
        cache.save("entry", lambda path: path.write_bytes(bytes(100)))
        os.utime(cache.folder, (time.time() - 10 + number,) * 2)
    assert [cache.has("entry") for cache in caches] == [False, True, True, True]


def test_a_file_that_appears_during_the_work_is_kept(silent, german, chat, tmp_path):
    def write_own(progress):
        (tmp_path / "a.en.vtt").write_text("mine")

    options = {"script": german, "translate": "en", "translator": chat.url, "voice": DEFAULT_VOICE}
    planned = plan(silent, output=tmp_path / "a.mp4", checkpoints=tmp_path / "steps", **options)
    context = Context(on_progress=write_own)
    with pytest.raises(InputError, match="talkface did not write it"), planned.speech.open(context):
        pass
    assert (tmp_path / "a.en.vtt").read_text() == "mine"


@pytest.mark.parametrize(("old_voice", "sex"), [(JOHN, "m"), (DEFAULT_VOICE, "f")])
def test_match_gives_a_script_a_voice_like_the_old_one(silent, tmp_path, old_voice, sex):
    old = dub(
        silent, output=tmp_path / "old.mp4", text="Good morning, and welcome to the news.", voice=old_voice
    )
    planned = plan(old.output, text="Hola.", voice="match", language="es")
    with planned.speech.open(planned.request.context) as speech:
        assert speech.voices[""].startswith(f"e{sex}_")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"translate": "fi"}, "No built-in model"),
        ({"translate": "tlh", "translator": "http://127.0.0.1:9/v1"}, "(?s)No stock voice speaks tlh.*--tts"),
        ({"translate": "fr", "voice": DEFAULT_VOICE}, "does not speak fr"),
        ({"translate": "fr", "speaker_voice": ["Speaker 1=af_heart"]}, "does not speak fr"),
        ({"translate": "fr", "voice": "match", "tts": "http://127.0.0.1:9/v1"}, "no voice to match"),
        ({"translate": "fr", "text": "Hello."}, "not plain text"),
        ({"translate": "fr"}, r"silent\.mp4 has no sound to translate"),
        ({"text": "Hello.", "voice": "match"}, "no sound to match"),
        ({"text": "Hello.", "speaker_voice": [f"Bo={JOHN}"]}, "needs subtitles or translate"),
        ({"text": GERMAN, "speaker_voice": [f"Cy={JOHN}"]}, "no line is spoken by Cy"),
        ({"text": GERMAN, "translate": "fr"}, "--language"),
        ({"text": format_translation([Line("Hi.", 0, 1)], "en", {"": "x"}).replace('"x"', '"../x"')}, "NOTE"),
    ],
)
def test_what_cannot_be_done_is_refused_by_the_plan(silent, options, message):
    with pytest.raises(InputError, match=message):
        plan(silent, **options)


def test_a_manifests_row_saves_its_translation_beside_its_video(silent, german, chat, tmp_path):
    row = {"video": str(silent), "script": str(german), "translate": "en", "voice": DEFAULT_VOICE}
    (manifest := tmp_path / "m.jsonl").write_text(json.dumps(row | {"output": "news"}))
    rows = read_manifest(manifest, tmp_path / "out", {"translator": chat.url})
    settings = {"models": None, "mark": False}
    [item] = run_batch(manifest, rows, tmp_path / "out", settings, 1, False, ignore_progress, print)
    assert item.status == "rendered" and item.result["translation"] == str(tmp_path / "out/news.en.vtt")
    assert "Good morning" in (tmp_path / "out/news.en.vtt").read_text()
