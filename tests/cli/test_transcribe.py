"""`talkface transcribe`, its function and its formats."""

import json

import pytest

from talkface.app.cli.main import build
from talkface.pipelines import transcribe, transcription
from talkface.pipelines.errors import InputError, OptionError
from talkface.pipelines.options.transcription import TranscribeOptions
from talkface.pipelines.speech.asr import transcription as asr
from talkface.pipelines.speech.lines import Line, Word
from talkface.pipelines.speech.subtitles.files import read_subtitles
from talkface.pipelines.transcription import Transcript
from tests.cli.command import talkface
from tests.media import make

LINES = [
    Line("Is it <b>on?", 0, 1, [Word(" Is it", 0, 0.5), Word(" <b>on?", 0.5, 1)], "Speaker 1"),
    Line("Oui.", 2, 3, speaker="Speaker 2"),
    Line("Une phrase qui est longue " * 5 + "enfin.", 4, 12, speaker="Speaker 2"),
]


@pytest.fixture
def chunks(monkeypatch, tmp_path):
    """Stands in for Whisper, where it is not what is tested. It lists each chunk's start."""
    starts = []

    def run(worker, task, report):
        report()
        starts.append(start := task.item.start_seconds)
        return [asr._Passage([Word(" Hello.", start, start + 0.5)], "en")]

    monkeypatch.setattr(asr.WorkerProcess, "run", run)
    monkeypatch.setenv("TALKFACE_CACHE_DIR", str(tmp_path / "cache"))
    return starts


def test_the_command_writes_words_with_times_and_speakers(examples, tmp_path):
    flags = "--language", "en", "-o", "out.json"
    run = talkface("transcribe", "--speakers", examples / "speech.wav", *flags, cwd=tmp_path)
    assert run.returncode == 0, run.stderr
    result = json.loads((tmp_path / "out.json").read_text("utf-8"))
    assert (result["version"], result["language"], result["speakers"]) == (1, "en", ["Speaker 1"])
    words = [word for line in result["lines"] for word in line["words"]]
    assert "move my lips" in "".join(word["text"] for word in words)
    times = [time for word in words for time in (word["start"], word["end"])]
    assert times == sorted(times) and 2 < times[-1] <= result["seconds"]


@pytest.mark.parametrize(
    ("flags", "asked", "count"),
    [("", False, None), ("--speakers", True, None), ("--speakers 1", True, 1), ("--speakers=3", True, 3)],
)
def test_the_number_of_speakers_is_optional(flags, asked, count, monkeypatch):
    given = {}

    def record(media, output, speakers, **_):
        given["options"] = TranscribeOptions.parse({"speakers": speakers})
        return Transcript([], 1, None)

    monkeypatch.setattr(transcription, "transcribe", record)
    arguments = ["transcribe", "talk.mp4", *flags.split()]
    build(arguments)(arguments, standalone_mode=False)
    assert (bool(given["options"].speakers), given["options"].speaker_count) == (asked, count)


@pytest.mark.parametrize("format", ["srt", "vtt"])
def test_subtitles_keep_speakers_and_fit_lines_without_word_times(format):
    text = Transcript(LINES, 13, "en").to_text(format)
    cues = read_subtitles(text)
    assert [cue.speaker for cue in cues] == ["Speaker 1", *["Speaker 2"] * (len(cues) - 1)]
    assert len(cues) > 3 and " ".join(cue.text for cue in cues[2:]) == LINES[2].text
    assert cues[2].start == 4 and 12 <= cues[-1].end <= 13


def test_plain_text_has_a_paragraph_for_each_turn():
    expected = f"Speaker 1: Is it <b>on?\n\nSpeaker 2: Oui.\n{LINES[2].text}\n"
    assert Transcript(LINES, 13, "en").to_text("txt") == expected


def test_only_its_own_unedited_file_is_replaced(examples, tmp_path, chunks):
    media, output = examples / "speech.wav", tmp_path / "out.txt"
    transcribe(media, output)
    transcribe(media, output)
    with pytest.raises(InputError, match="has been edited"):
        transcribe(media, output, on_progress=lambda _: output.write_text("Mine."))
    chunks.clear()
    with pytest.raises(InputError, match="--overwrite"):
        transcribe(media, output, resume=False)
    assert output.read_text() == "Mine." and not chunks
    transcribe(media, output, overwrite=True)
    assert output.read_text() == "Hello.\n"


def test_bad_requests_are_refused_before_any_work(examples, tmp_path, chunks):
    for values in ({"speakers": 0}, {"speakers": 1.5}, {"language": "xx"}, {"voice": "af_heart"}):
        with pytest.raises(OptionError):
            transcribe(examples / "speech.wav", **values)
    with pytest.raises(InputError, match="No built-in model"):
        transcribe(examples / "speech.wav", translate="zu")
    with pytest.raises(InputError, match=r"name an \.srt"):
        transcribe(examples / "speech.wav", tmp_path / "out.doc")
    assert not chunks


def test_a_failed_run_is_resumed(examples, tmp_path, chunks):
    make.ffmpeg(
        "-stream_loop -1 -i", examples / "speech.wav", "-t 250 -ar 8000", media := tmp_path / "long.wav"
    )

    def fail_after_two_chunks(progress):
        if len(chunks) == 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        transcribe(media, tmp_path / "out.srt", on_progress=fail_after_two_chunks)
    assert not (tmp_path / "out.srt").exists()
    transcript = transcribe(media)
    assert len(chunks) == 3 and [line.start for line in transcript.lines] == chunks
    assert not list((tmp_path / "cache").rglob("*.json"))
