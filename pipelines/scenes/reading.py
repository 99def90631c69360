"""Finds what kind of source a presentation has, reads it, and gives its scenes their slides."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Literal

from talkface.pipelines.context import Context
from talkface.pipelines.errors import InputError, OptionError, UnreadableFileError
from talkface.pipelines.media.audio.decode import open_audio
from talkface.pipelines.media.documents import TEXT_SUFFIXES
from talkface.pipelines.media.ffmpeg_process import is_audio_or_video
from talkface.pipelines.runtime.files import check_input, unreadable_error
from talkface.pipelines.scenes.conversation import read_transcript
from talkface.pipelines.scenes.files import Uploads
from talkface.pipelines.scenes.libreoffice import EXPORT_ADVICE, draw_deck, find_libreoffice
from talkface.pipelines.scenes.markdown import read_markdown
from talkface.pipelines.scenes.pptx import SAVE_AS_PPTX, DeckSlide, read_deck
from talkface.pipelines.scenes.problems import Problems
from talkface.pipelines.scenes.scene import Presentation, Scene
from talkface.pipelines.scenes.slide_files import PDF, count_error, first_bytes, open_slides
from talkface.pipelines.scenes.turns import CheckTurn, Draft, make_scenes
from talkface.pipelines.speech.text.readings import ScriptError

# A file's first bytes tell its kind.
ZIP = b"PK\x03\x04"
OLD_OFFICE = b"\xd0\xcf\x11\xe0"  # A .pptx with a password starts so too.

SourceKind = Literal["deck", "markdown", "recording"]


def read_presentation(
    source: Path,
    context: Context = Context(),
    *,
    slides: Path | None = None,
    transcript: Path | None = None,
    speakers: Sequence[str] = (),
    check_turn: CheckTurn = lambda turn: None,
    uploads: Uploads | None = None,
) -> Presentation:
    """Reads a PowerPoint file, a Markdown file or a recording. One `InputError` lists all of its problems.

    Args:
        slides: A PDF, or a folder of pictures and videos, with a slide for each scene.
        transcript: SRT or WebVTT subtitles that say who speaks when in a recording.
        speakers: The speakers' names, in the order in which they were given.
        uploads: If given, the source may name no other file, and LibreOffice is never run.
    """
    kind, problems = kind_of_source(source, context), Problems(source)
    if kind == "recording":
        presentation = _read_recording(source, slides, transcript, speakers, context, problems)
    elif transcript:
        raise OptionError(
            f"{source.name} holds its own script. Only a recording takes one, as its transcript."
        )
    elif kind == "deck":
        scenes = _read_deck(source, slides, speakers, check_turn, uploads is None, context, problems)
        presentation = Presentation([], scenes)
    else:
        drafts = _with_slides(read_markdown(source, uploads, context, problems), slides, context, problems)
        presentation = Presentation([], make_scenes(drafts, speakers, check_turn, context, problems))
    problems.raise_if_any()
    if not (presentation.recording or any(scene.turns for scene in presentation.scenes)):
        raise ScriptError(f"{source.name} has nothing to say: it holds no words outside its titles.")
    shown = [scene.slide.path for scene in presentation.scenes if scene.slide]
    return replace(
        presentation, files=list(dict.fromkeys(filter(None, [source, transcript, slides, *shown])))
    )


def kind_of_source(source: Path, context: Context) -> SourceKind:
    """Returns what kind of source a file is, and refuses the documents that cannot be one."""
    check_input(source, context.limits.bytes)
    start = first_bytes(source)
    if start == OLD_OFFICE:
        raise unreadable_error(
            source, f"it is in an old format or has a password, {SAVE_AS_PPTX} without one"
        )
    if start == PDF:
        raise unreadable_error(source, "a PDF has no script, so give it as the slides of a .pptx or .md file")
    if start == ZIP:
        return "deck"
    return "markdown" if _is_text(source, context) else "recording"


def read_deck_with_notes(source: Path, context: Context) -> list[DeckSlide]:
    """Returns all the slides of a deck, and refuses one whose shown slides have no notes."""
    deck = read_deck(source, context)
    if all(slide.is_hidden or slide.draft.is_empty for slide in deck):
        raise ScriptError(
            f"{source.name} has no speaker notes on any slide that is shown. They are the script."
        )
    return deck


def _is_text(path: Path, context: Context) -> bool:
    """A file that came without a suffix, as a data: URI does, is text unless ffmpeg can read it."""
    if path.suffix:
        return path.suffix.lower() in TEXT_SUFFIXES
    return not is_audio_or_video(path, context.limits)


def _read_recording(
    source: Path,
    slides: Path | None,
    transcript: Path | None,
    speakers: Sequence[str],
    context: Context,
    problems: Problems,
) -> Presentation:
    recording = open_audio(source, context)
    backdrop = open_slides(slides, context, problems) if slides else []
    if backdrop and len(backdrop) > 1:
        raise OptionError("A recording does not say when a slide changes, so it takes only one slide.")
    lines = read_transcript(transcript, speakers, recording.seconds) if transcript else None
    return Presentation([], [Scene("Slide 1", slide=slide) for slide in backdrop or ()], recording, lines)


def _read_deck(
    source: Path,
    slides: Path | None,
    speakers: Sequence[str],
    check_turn: CheckTurn,
    is_local: bool,
    context: Context,
    problems: Problems,
) -> list[Scene]:
    deck = read_deck_with_notes(source, context)
    shown = [slide for slide in deck if not slide.is_hidden]
    drafts = [slide.draft for slide in shown]
    for previous, draft in reversed(list(pairwise(drafts))):
        draft.title = None if draft.title == previous.title else draft.title  # They are one chapter.
    scenes = make_scenes(drafts, speakers, check_turn, context, problems)
    if slides:
        pages = open_slides(slides, context, problems)
        if pages and len(pages) == len(deck):  # The hidden slides were exported too.
            pages = [page for page, slide in zip(pages, deck) if not slide.is_hidden]
        elif pages and len(pages) != len(shown):
            hidden = f", of which {len(shown)} are not hidden" if len(shown) < len(deck) else ""
            problems.add(None, count_error(slides, len(pages), f"{source.name} has {len(deck)}{hidden}"))
    elif is_local and (program := find_libreoffice()):
        for slide in shown:
            if slide.has_linked_picture:
                cause = f"It links to a picture that is not in the file. Embed that. Or: {EXPORT_ADVICE}."
                problems.add(slide.draft.location, UnreadableFileError(cause))
        problems.raise_if_any()  # The author need not wait for LibreOffice to hear of these.
        pages = draw_deck(program, source, len(shown), context)
    else:
        advice = " with --slides, or install LibreOffice" if is_local else ""
        pages = None
        problems.add(
            None, InputError(f"The slides of {source.name} cannot be drawn. {EXPORT_ADVICE}{advice}.")
        )
    return [replace(scene, slide=page) for scene, page in zip(scenes, pages or ())]


def _with_slides(
    drafts: list[Draft], slides: Path | None, context: Context, problems: Problems
) -> list[Draft]:
    """Gives the slides, in order, to the scenes that have no picture, and drops the scenes that stay empty.

    A heading with nothing under it, such as the title of the whole file, may have a slide or not.
    """
    if slides and (pages := open_slides(slides, context, problems)):
        takers = [draft for draft in drafts if not draft.has_picture]
        with_text = [draft for draft in takers if not draft.is_empty]
        if len(pages) not in (len(takers), len(with_text)):
            needed = f"the script has {len(takers)} scenes without a picture, each after a heading or a rule"
            problems.add(None, count_error(slides, len(pages), needed))
        for draft, page in zip(takers if len(pages) == len(takers) else with_text, pages):
            draft.slide = page
    kept: list[Draft] = []
    title = None
    for draft in drafts:
        title = draft.title or title  # A dropped scene's title goes to the next scene, if that has none.
        if not draft.is_empty:
            kept.append(replace(draft, title=title))
            title = None
    return kept
