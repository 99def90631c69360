"""Finds who says each line of a recorded conversation, from the voices or from an edited transcript."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from talkface.pipelines.context import Context
from talkface.pipelines.errors import InputError
from talkface.pipelines.scenes.problems import Problems
from talkface.pipelines.speech.asr.transcription import transcribe
from talkface.pipelines.speech.diarization.speakers import diarize
from talkface.pipelines.speech.lines import Line
from talkface.pipelines.speech.recording import Speech
from talkface.pipelines.speech.subtitles.files import format_subtitles, read_subtitles
from talkface.pipelines.speech.subtitles.transcript import with_words
from talkface.pipelines.speech.text.readings import ScriptError


def find_lines(
    speech: Speech,
    speakers: Sequence[str],
    language: str | None,
    context: Context,
    checkpoints: Path | None = None,
) -> list[Line]:
    """Transcribes a recording. The first voice that is heard is the first of `speakers`, and so on."""
    lines = transcribe(speech, language, context, checkpoints=checkpoints)
    if not lines:
        raise InputError(f"No speech was heard in {speech.original.path.name}.")
    if len(speakers) > 1:
        lines = diarize(speech, lines, len(speakers), context)
    names = _match_speakers(lines, speakers)
    return [replace(line, speaker=names[line.speaker]) for line in lines]


def format_transcript(lines: Sequence[Line]) -> str:
    """Returns WebVTT with a cue for each line, which `read_transcript` takes back after any corrections."""
    return format_subtitles(lines, "vtt", to_be_spoken=True)


def read_transcript(path: Path, speakers: Sequence[str], seconds: float) -> list[Line]:
    """Returns the lines of SRT or WebVTT subtitles for a recording of this length, with their speakers."""
    lines, problems = read_subtitles(path, speakers), Problems(path)
    if not lines:
        raise ScriptError(f"{path.name} has no words.")
    if len(speakers) > 1 and not any(line.speaker for line in lines):
        raise ScriptError(
            f"{path.name} names no speaker. Begin each cue with one, as in [{speakers[0]}]: Hello."
        )
    names = _match_speakers(lines, speakers)
    for line in lines:
        where = f"The cue at {_timestamp(line.start)} of {path.name}"
        if line.speaker not in names:
            fault = f"is {line.speaker}'s, who has no photo" if line.speaker else "names no speaker"
            problems.add(None, ScriptError(f"{where} {fault}. The speakers are {', '.join(speakers)}."))
        if line.start >= seconds:
            problems.add(None, ScriptError(f"{where} starts after the recording has ended."))
    problems.raise_if_any()
    return [
        with_words(replace(line, speaker=names[line.speaker], end=min(line.end, seconds))) for line in lines
    ]


def _match_speakers(lines: Sequence[Line], speakers: Sequence[str]) -> dict[str | None, str | None]:
    """Maps the names in the lines to `speakers`, and leaves out any name for which none is left.

    A name is matched to the same name, or "Speaker 2" to the second. The others take those that are left, in
    the order in which they first speak. A lone presenter says every line.
    """
    names = list(dict.fromkeys(line.speaker for line in lines))
    if len(speakers) < 2:
        return dict.fromkeys(names, speakers[0] if speakers else None)
    known = {speaker.casefold(): speaker for speaker in speakers}
    if not any(name and name.casefold() == "speaker 0" for name in names):  # Some programs count from 0.
        known = {f"speaker {number}": speaker for number, speaker in enumerate(speakers, 1)} | known
    matched: dict[str | None, str | None]
    matched = {name: known[name.casefold()] for name in names if name and name.casefold() in known}
    others = [name for name in names if name and name not in matched]
    return matched | dict(zip(others, (speaker for speaker in speakers if speaker not in matched.values())))


def _timestamp(seconds: float) -> str:
    minutes, milliseconds = divmod(round(seconds * 1000), 60_000)
    return f"{minutes // 60:02}:{minutes % 60:02}:{milliseconds / 1000:06.3f}"
