"""Divides the script of each scene into its speakers' turns, and checks that each can be said."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import regex

from talkface.pipelines.context import Context
from talkface.pipelines.errors import InputError, LimitError
from talkface.pipelines.progress import Stage
from talkface.pipelines.scenes.problems import Location, Problems
from talkface.pipelines.scenes.scene import Scene, Turn
from talkface.pipelines.scenes.slides import Slide
from talkface.pipelines.speech.text.markdown import read_blocks
from talkface.pipelines.speech.text.readings import ScriptError
from talkface.pipelines.speech.text.tags import check_pause

CheckTurn = Callable[[Turn], object]  # It raises an `InputError` if the speaker's voice cannot say the turn.

MAX_SOURCE_CHARACTERS = 500_000  # This is about eight hours of speech.
MAX_CAST = 4  # More different labels than this are the terms of a glossary, and not a cast of speakers.
# It matches "Ann:", and also "**Ann:**", "**Ann**:", "[Ann]:" and "- Ann:". The colon of 10:30 is no label's.
LABEL = regex.compile(
    r"\s*(?:[-*+>]\s+)?(?P<bold>[*_]{0,3})\[?(?P<name>[^:\uff1a*\[\]\\]{1,60}?)\]?"
    r"(?:[:\uff1a](?P=bold)|(?P=bold)\s?[:\uff1a])(?!//|(?<=\d:)\d)\s*"
)
LOOKS_LIKE_NAME = regex.compile(r"\p{Lu}[\p{L}.'-]*(?: [\p{Lu}\d][\p{L}\d.'-]*){0,2}")


class Row(NamedTuple):
    """A line of a script. An empty one ends a paragraph."""

    location: Location
    text: str


@dataclass
class Draft:
    """A scene as its reader found it, before its script is divided and checked."""

    location: Location
    title: str | None = None
    rows: list[Row] = field(default_factory=list)
    has_picture: bool = False  # It is true even if the picture could not be opened.
    slide: Slide | None = None

    @property
    def is_empty(self) -> bool:
        return not (self.has_picture or self.slide or any(row.text.strip() for row in self.rows))


@dataclass
class _Paragraph:
    location: Location
    text: str
    speaker: str | None
    unknown_label: str | None  # This is a name at its start that is no speaker's.
    has_words: bool = False
    pause_seconds: float = 0


def check_characters(path: Path, count: int) -> None:
    if count > MAX_SOURCE_CHARACTERS:
        raise LimitError(
            f"{path.name} has more than {MAX_SOURCE_CHARACTERS:,} characters, which is the limit."
        )


def make_scenes(
    drafts: Sequence[Draft],
    speakers: Sequence[str],
    check_turn: CheckTurn,
    context: Context,
    problems: Problems,
) -> list[Scene]:
    """Returns the scenes, and records their problems. A speaker goes on until a label names another."""
    scenes: list[Scene] = []
    spoken: list[_Paragraph] = []
    speaker = speakers[0] if speakers else None
    for draft in drafts:
        paragraphs = list(_split_paragraphs(draft.rows, speakers, speaker))
        speaker = paragraphs[-1].speaker if paragraphs else speaker
        paragraphs = [paragraph for paragraph in paragraphs if _read_markup(paragraph, context, problems)]
        spoken += [paragraph for paragraph in paragraphs if paragraph.has_words]
        turns = [_checked_turn(group, check_turn, problems) for group in _group_by_speaker(paragraphs)]
        pause_seconds = None
        with problems.at(draft.location):
            pause_seconds = None if turns else check_pause(sum(each.pause_seconds for each in paragraphs))
        scenes.append(Scene(str(draft.location), draft.title, draft.slide, turns, pause_seconds or None))
    _check_labels(spoken, speakers, problems)
    return scenes


def _split_paragraphs(rows: Sequence[Row], speakers: Sequence[str], speaker: str | None) -> list[_Paragraph]:
    """A label starts a paragraph even without an empty line before it, as people type dialogue."""
    known = {name.casefold(): name for name in speakers}
    paragraphs: list[_Paragraph] = []
    is_open = False
    for location, text in rows:
        label = LABEL.match(text)
        name = label["name"].strip() if label else ""
        unknown = name if LOOKS_LIKE_NAME.fullmatch(name) else None
        if name.casefold() in known:
            speaker = known[name.casefold()]
            paragraphs.append(_Paragraph(location, text[label.end() :], speaker, None))
        elif is_open and not (unknown and speakers):
            paragraphs[-1].text += "\n" + text
        elif text.strip():
            paragraphs.append(_Paragraph(location, text, speaker, unknown))
        is_open = bool(text.strip())
    return paragraphs


def _read_markup(paragraph: _Paragraph, context: Context, problems: Problems) -> bool:
    """Finds whether the paragraph has words, and its pauses. Returns false if its markup is wrong."""
    context.report(Stage.CHECKING)
    with problems.at(paragraph.location):
        blocks = list(read_blocks(paragraph.text))
        paragraph.has_words = any(character.isalnum() for block in blocks for character in block.text)
        paragraph.pause_seconds = sum(tag.pause_seconds for block in blocks for _, tag in block.tags)
        return True
    return False


def _group_by_speaker(paragraphs: Sequence[_Paragraph]) -> Iterator[list[_Paragraph]]:
    """Yields each turn's paragraphs. One that is only tags joins a turn beside it, since it cannot be one."""
    with_words = [paragraph for paragraph in paragraphs if paragraph.has_words]
    if not with_words:
        return
    upcoming, last = iter(with_words), with_words[0]
    following = next(upcoming, None)
    for paragraph in paragraphs:
        if paragraph.has_words:
            last, following = paragraph, next(upcoming, None)
        elif not following or paragraph.speaker != following.speaker:
            paragraph.speaker = last.speaker
    yield from (list(group) for _, group in groupby(paragraphs, lambda paragraph: paragraph.speaker))


def _checked_turn(paragraphs: Sequence[_Paragraph], check_turn: CheckTurn, problems: Problems) -> Turn:
    """If the turn cannot be said, its paragraphs are tried one by one, to find every place that is wrong."""
    turn = Turn("\n\n".join(paragraph.text.rstrip() for paragraph in paragraphs), paragraphs[0].speaker)
    if error := _error_of(turn, check_turn):
        errors = [
            (paragraph.location, own_error)
            for paragraph in paragraphs
            if paragraph.has_words
            and (own_error := _error_of(Turn(paragraph.text, turn.speaker), check_turn))
        ]
        for location, each in errors or [(paragraphs[0].location, error)]:
            problems.add(location, each)
    return turn


def _error_of(turn: Turn, check_turn: CheckTurn) -> InputError | None:
    try:
        check_turn(turn)
    except InputError as error:
        return error
    return None


def _check_labels(paragraphs: Sequence[_Paragraph], speakers: Sequence[str], problems: Problems) -> None:
    """Refuses a name that would be read aloud by the wrong person, and a speaker who would never speak.

    With one presenter, "Note: ..." is ordinary text, unless the whole script is written as a dialogue.
    """
    labels = {paragraph.unknown_label for paragraph in paragraphs}
    is_dialogue = len(paragraphs) > 1 and None not in labels and len(labels) <= MAX_CAST
    for paragraph in paragraphs if speakers or is_dialogue else ():
        if name := paragraph.unknown_label:
            cast = f"The speakers are {', '.join(speakers)}. " if speakers else ""
            advice = f"Add the speaker {name}=PHOTO, or write {name}\\: to have the name read aloud."
            problems.add(paragraph.location, ScriptError(f"{name} is not a speaker. {cast}{advice}"))
    heard = {paragraph.speaker for paragraph in paragraphs}
    for name in speakers if len(speakers) > 1 else ():
        if name not in heard:
            problems.add(None, ScriptError(f'{name} has no lines. Begin a paragraph with "{name}:".'))
