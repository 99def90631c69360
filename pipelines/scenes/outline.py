"""Outlines a presentation's source by itself, so that a form can ask for its slides and its speakers."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from talkface.pipelines.context import Context
from talkface.pipelines.scenes.markdown import read_markdown
from talkface.pipelines.scenes.problems import Problems
from talkface.pipelines.scenes.reading import SourceKind, kind_of_source, read_deck_with_notes
from talkface.pipelines.scenes.turns import LABEL, LOOKS_LIKE_NAME, MAX_CAST, Draft

MIN_DIALOGUE_LABELS = 2  # A lone "Note:" does not make a dialogue.


@dataclass(frozen=True)
class Outline:
    kind: SourceKind
    speakers: list[str]  # They are in the order in which they first speak. Only a dialogue has any.
    slides: int  # This counts the slides that a deck shows, or the pictures that a Markdown file names.


def read_outline(source: Path, context: Context) -> Outline:
    """Reads only `source`, and none of the files that it names."""
    kind = kind_of_source(source, context)
    if kind == "recording":
        return Outline(kind, [], 0)
    if kind == "deck":
        drafts = [slide.draft for slide in read_deck_with_notes(source, context) if not slide.is_hidden]
        return Outline(kind, _dialogue_speakers(drafts), len(drafts))
    # With no uploads, every picture is a problem. Those problems are expected, so they are not raised.
    drafts = read_markdown(source, {}, context, Problems(source))
    return Outline(kind, _dialogue_speakers(drafts), sum(draft.has_picture for draft in drafts))


def _dialogue_speakers(drafts: Sequence[Draft]) -> list[str]:
    """Returns the speakers of a script whose first words and some others follow a name, or else none."""
    rows = [row.text for draft in drafts for row in draft.rows]
    labels = [_label_of(row) for row in rows if row.strip() and not row.lstrip().startswith(("![", "[pause"))]
    names = [label for label in labels if label]
    if len(names) < MIN_DIALOGUE_LABELS or not labels[0]:
        return []
    speakers: dict[str, str] = {}
    for name in names:
        speakers.setdefault(name.casefold(), name)
    return list(speakers.values()) if len(speakers) <= MAX_CAST else []


def _label_of(row: str) -> str | None:
    name = label["name"].strip() if (label := LABEL.match(row)) else ""
    return name if LOOKS_LIKE_NAME.fullmatch(name) else None
