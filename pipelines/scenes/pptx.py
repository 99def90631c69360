"""Reads the titles and speaker notes of a PowerPoint file, which is a ZIP archive of XML parts.

It opens one part at a time. python-pptx would hold every picture and video of the deck in memory, and it
refuses a deck that was saved as a show or a template.
"""

import posixpath
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple, TypeAlias
from urllib.parse import unquote
from zipfile import BadZipFile, ZipFile

from lxml import etree

from talkface.pipelines.context import Context
from talkface.pipelines.errors import LimitError
from talkface.pipelines.limits import Limits
from talkface.pipelines.progress import Stage
from talkface.pipelines.runtime.files import check_input, unreadable_error
from talkface.pipelines.scenes.problems import Location
from talkface.pipelines.scenes.slides import check_slide_count
from talkface.pipelines.scenes.turns import Draft, Row, check_characters

MAX_XML_BYTES = 32 * 2**20  # One part may unpack to this size. Its tree takes about ten times as much memory.
SAVE_AS_PPTX = "so save it as a PowerPoint presentation (.pptx)"
# zipfile raises all of these for a damaged archive, and lxml the last for a damaged part.
DAMAGE = (BadZipFile, zlib.error, EOFError, KeyError, OSError, RuntimeError, ValueError, etree.XMLSyntaxError)

Element: TypeAlias = etree._Element


class Relationship(NamedTuple):
    kind: str  # This is the last word of its type, such as "slide" or "image".
    target: str | None  # This is the name of a part, or None for anything outside the file.


class DeckSlide(NamedTuple):
    draft: Draft
    is_hidden: bool
    has_linked_picture: bool  # It shows a picture that is not stored in the file.


class Package:
    """The parts of an open PowerPoint file. The name of the root, which has only relationships, is empty."""

    def __init__(self, path: Path, archive: ZipFile) -> None:
        self.path, self.archive = path, archive
        self.names = set(archive.namelist())

    def read(self, part: str, max_bytes: int) -> bytes:
        with _refuse_damage(self.path):
            if (size := self.archive.getinfo(part).file_size) > max_bytes:
                raise LimitError(
                    f"A part of {self.path.name} unpacks to {size:,} bytes, and the limit is {max_bytes:,}."
                )
            with self.archive.open(part) as file:
                return file.read(size)  # Without a size, zipfile would unpack past the one that is stated.

    def parse(self, part: str) -> Element:
        parser = etree.XMLParser(resolve_entities=False, no_network=True)
        with _refuse_damage(self.path):
            return etree.fromstring(self.read(part, MAX_XML_BYTES), parser)

    def relationships(self, part: str) -> dict[str, Relationship]:
        """Returns what the part refers to, by id."""
        name = relationships_name(part)
        found = {}
        for element in self.parse(name).iterfind("{*}Relationship") if name in self.names else ():
            target = posixpath.join("/", posixpath.dirname(part), unquote(element.get("Target", "")))
            is_inside = element.get("TargetMode", "Internal") == "Internal"
            kind = element.get("Type", "").rpartition("/")[2]
            found[element.get("Id")] = Relationship(
                kind, posixpath.normpath(target)[1:] if is_inside else None
            )
        return found

    def related(self, part: str, kind: str) -> str | None:
        return next((each.target for each in self.relationships(part).values() if each.kind == kind), None)


def relationships_name(part: str) -> str:
    folder, name = posixpath.split(part)
    return posixpath.join(folder, "_rels", f"{name}.rels")


@contextmanager
def open_package(path: Path, limits: Limits) -> Iterator[Package]:
    """Refuses a file that unpacks past the limit, by the sizes that it states. No part is read past those."""
    check_input(path, limits.deck_bytes)
    with _refuse_damage(path):
        archive = ZipFile(path)
    with archive:
        if (size := sum(entry.file_size for entry in archive.infolist())) > limits.unpacked_bytes:
            raise LimitError(
                f"{path.name} unpacks to {size:,} bytes, and the limit is {limits.unpacked_bytes:,}."
            )
        yield Package(path, archive)


@contextmanager
def _refuse_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except DAMAGE as error:
        raise unreadable_error(path, "the presentation is damaged or cut off") from error


def read_deck(path: Path, context: Context) -> list[DeckSlide]:
    """Returns every slide in the order in which PowerPoint numbers them, even the hidden ones."""
    with open_package(path, context.limits) as package:
        main = package.related("", "officeDocument")
        if not main or etree.QName(root := package.parse(main)).localname != "presentation":
            raise unreadable_error(path, f"it is another kind of document, {SAVE_AS_PPTX}")
        entries = root.findall("{*}sldIdLst/{*}sldId")
        check_slide_count(path, len(entries), context.limits)
        relationships, slides, characters = package.relationships(main), [], 0
        for number, entry in enumerate(entries, 1):
            context.report(Stage.CHECKING)
            with _refuse_damage(path):
                part = relationships[_reference(entry, "id")].target
            slides.append(_read_slide(package, str(part), Location("Slide", number)))
            characters += sum(len(row.text) + 1 for row in slides[-1].draft.rows) + len(
                slides[-1].draft.title or ""
            )
            check_characters(path, characters)
    return slides


def _read_slide(package: Package, part: str, location: Location) -> DeckSlide:
    root = package.parse(part)
    title = " ".join(" ".join(_placeholder_text(root, ("title", "ctrTitle"))).split())
    notes = package.related(part, "notesSlide")
    paragraphs = _placeholder_text(package.parse(notes), ("body",)) if notes else []
    rows = [Row(location, text) for paragraph in paragraphs for text in (*paragraph.splitlines(), "")]
    blips = root.iterfind(".//{*}blip")
    return DeckSlide(
        Draft(location, title or None, rows),
        is_hidden=root.get("show") in ("0", "false"),
        has_linked_picture=any(_reference(blip, "link") and not _reference(blip, "embed") for blip in blips),
    )


def _reference(element: Element, name: str) -> str:
    """Returns an attribute such as r:id, whose namespace differs in a file saved as Strict Open XML."""
    return next((value for key, value in element.items() if key.endswith(f"relationships}}{name}")), "")


def _placeholder_text(root: Element, types: tuple[str, ...]) -> list[str]:
    """Returns the paragraphs of the placeholders of these types, and so no footer or page number."""
    paragraphs: list[str] = []
    for shape in root.iterfind(".//{*}sp"):
        placeholder = shape.find("{*}nvSpPr/{*}nvPr/{*}ph")
        # A shape with an equation is stored twice, and the second is for programs that cannot show one.
        is_copy = next(shape.iterancestors("{*}Fallback"), None) is not None
        if placeholder is not None and placeholder.get("type") in types and not is_copy:
            paragraphs += map(_paragraph_text, shape.iterfind("{*}txBody/{*}p"))
    return paragraphs


def _paragraph_text(paragraph: Element) -> str:
    """Leaves out struck-out words, as any script does."""
    pieces = []
    for element in paragraph.iter("{*}t", "{*}br"):
        style = element.getparent().find("{*}rPr")
        if etree.QName(element).localname == "br":
            pieces.append("\n")
        elif style is None or style.get("strike", "noStrike") == "noStrike":
            pieces.append(element.text or "")
    return "".join(pieces)
