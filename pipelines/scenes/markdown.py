"""Reads a Markdown file as scenes. A heading starts one, and a picture or a video is its slide."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import regex
from markdown_it import MarkdownIt
from markdown_it.token import Token

from talkface.pipelines.context import Context
from talkface.pipelines.errors import UnreadableFileError
from talkface.pipelines.scenes.files import Uploads, find_file, path_parts
from talkface.pipelines.scenes.problems import Location, Problems
from talkface.pipelines.scenes.slides import Slide, check_slide_count, open_slide
from talkface.pipelines.scenes.turns import Draft, Row, check_characters
from talkface.pipelines.speech.text.markdown import FRONT_MATTER, ProseParser
from talkface.pipelines.speech.text.script import INVISIBLE, read_script

# People type file names with spaces and backslashes, which Markdown allows only in <angle brackets>.
TYPED_PICTURE = regex.compile(
    r"!\[[^\[\]\n]*+\]\( *+(?P<name>(?:[^<>()\n]|\([^<>()\n]*+\)){1,999}?)"
    r"""(?: ++(?:"[^"\n]*+"|'[^'\n]*+'))? *+\)"""  # A title may follow the name.
    r"|!\[\[(?P<name>[^<>\[\]|\n]++)(?:\|[^\[\]\n]*+)?\]\]"  # This is how Obsidian writes a picture.
)
WINDOWS_SEPARATOR = regex.compile(r"\\(?![ ()_])")  # Before these characters, a backslash is an escape.
PARSER: MarkdownIt = ProseParser("js-default").disable("code")  # Indented text is prose, as in any script.


def read_markdown(path: Path, uploads: Uploads | None, context: Context, problems: Problems) -> list[Draft]:
    """Returns the scenes, including those with nothing in them, for which a PDF may have a page."""
    text = read_script(path)
    check_characters(path, len(text))
    lines = _clean_lines(text)
    environment: dict[str, Any] = {}
    tokens = PARSER.parse("\n".join(lines), environment)
    drafts = [Draft(Location("Line", 1))]
    pictures: list[tuple[Draft, Location, str]] = []
    for block in _top_level_blocks(tokens):
        start, stop = block[0].map or (0, 0)
        location = Location("Line", start + 1)
        if block[0].type in ("heading_open", "hr"):
            if drafts[-1].is_empty and not drafts[-1].title:
                drafts.pop()  # Nothing came before the first heading, or between a rule and a heading.
            drafts.append(Draft(location, _plain_text(block) or None))
        names = list(_picture_names(block))
        for number, name in names:
            if drafts[-1].has_picture:
                drafts.append(Draft(Location("Line", number)))
            drafts[-1].has_picture = True
            pictures.append((drafts[-1], Location("Line", number), name))
        check_slide_count(path, len(drafts), context.limits)
        if block[0].type not in ("heading_open", "hr"):
            rows = [Row(Location("Line", index + 1), lines[index]) for index in range(start, stop)]
            _add_rows([*rows, Row(location, "")], drafts[-len(names) - 1 :], environment)
    _open_pictures(pictures, path.parent, uploads, context, problems)
    return drafts


def _clean_lines(text: str) -> list[str]:
    """Returns the lines with the numbers that an editor shows, but with any front matter left empty."""
    text = regex.sub(r"\p{Zs}", " ", INVISIBLE.sub("", regex.sub(r"\r\n?", "\n", text)))
    text = FRONT_MATTER.sub(lambda matter: "\n" * matter[0].count("\n"), text)
    return TYPED_PICTURE.sub(_standard_picture, text).split("\n")


def _standard_picture(picture: regex.Match) -> str:
    name = WINDOWS_SEPARATOR.sub("/", picture["name"]).replace("\\ ", " ")
    return f"![](<./{name}>)" if regex.fullmatch(r"[^/:]+", name) else f"![](<{name}>)"


def _top_level_blocks(tokens: Sequence[Token]) -> Iterator[list[Token]]:
    """Yields the tokens of each heading, paragraph, whole list, whole table and so on."""
    block: list[Token] = []
    for token in tokens:
        block.append(token)
        if token.level == 0 and token.nesting <= 0:
            yield block
            block = []


def _plain_text(block: Sequence[Token]) -> str:
    children = [child for token in block for child in token.children or () if child.type != "image"]
    return " ".join("".join(" " if "break" in each.type else each.content for each in children).split())


def _picture_names(block: Sequence[Token]) -> Iterator[tuple[int, str]]:
    """Yields the line number and the file name of each picture."""
    number = 0
    for token in block:
        number = token.map[0] + 1 if token.map else number
        for child in token.children or ():
            number += child.type in ("softbreak", "hardbreak")
            if child.type == "image":
                yield number, unquote(str(child.attrs["src"])).removeprefix("./")


def _add_rows(rows: Sequence[Row], drafts: Sequence[Draft], environment: dict[str, Any]) -> None:
    """Gives each row to the last scene that starts at or before it."""
    references = environment.get("references", {})

    def inline_link(link: regex.Match) -> str:
        """A turn is read apart from the rest of the file, so it would not know a link's [label]."""
        label = " ".join((link["label"] or link["text"]).split()).upper()
        return f"[{link['text']}](#)" if label in references else link[0]

    for location, text in rows:
        if references:
            text = regex.sub(
                r"\[(?P<text>[^\[\]]*+)\](?:\[(?P<label>[^\[\]]*+)\]|(?![(:]))", inline_link, text
            )
        begun = [draft for draft in drafts if draft.location.number <= location.number]
        (begun[-1] if text else drafts[-1]).rows.append(Row(location, text))


def _open_pictures(
    pictures: Sequence[tuple[Draft, Location, str]],
    folder: Path,
    uploads: Uploads | None,
    context: Context,
    problems: Problems,
) -> None:
    opened: dict[Path, tuple[str, Slide]] = {}
    for draft, location, name in pictures:
        with problems.at(location):
            path = find_file(name, folder, uploads)
            if path not in opened:
                opened[path] = name, open_slide(path, context)
            first_name, draft.slide = opened[path]
            if uploads is not None and path_parts(first_name) != path_parts(name):
                raise UnreadableFileError(
                    f"{name} and {first_name} would be the same file. Send each with its folder in its name."
                )
