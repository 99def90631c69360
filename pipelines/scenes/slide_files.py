"""Opens the slides that are given beside a source, as a PDF or a folder."""

import re
from pathlib import Path

from talkface.pipelines.context import Context
from talkface.pipelines.errors import InputError, UnreadableFileError, os_errors_as
from talkface.pipelines.media.discovery import VIDEO_SUFFIXES
from talkface.pipelines.media.image.decoders import IMAGE_SUFFIXES
from talkface.pipelines.runtime.files import check_input, unreadable_error
from talkface.pipelines.scenes.problems import Location, Problems
from talkface.pipelines.scenes.slides import Slide, check_slide_count, open_pages, open_slide

PDF = b"%PDF"  # A PDF starts with these bytes.


def first_bytes(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(len(PDF))


def count_error(slides: Path, count: int, needed: str) -> InputError:
    unit = "slide" if slides.is_dir() else "page"
    return InputError(f"{slides.name} has {count} {unit}{'s' * (count != 1)}, but {needed}. Export it again.")


def open_slides(path: Path, context: Context, problems: Problems) -> list[Slide] | None:
    """Returns a PDF's pages, a folder's files or a lone picture, or None after recording their problems."""
    with problems.at(None):
        if not path.is_dir():
            check_input(path, context.limits.bytes)
            is_pdf = path.suffix.lower() == ".pdf" or first_bytes(path) == PDF
            return open_pages(path, context.limits) if is_pdf else [open_slide(path, context)]
        files, opened = _list_folder(path), []
        check_slide_count(path, len(files), context.limits)
        for number, file in enumerate(files, 1):
            with problems.at(Location("Slide", number)):
                opened.append(open_slide(file, context))
        return opened if len(opened) == len(files) else None
    return None


def _list_folder(folder: Path) -> list[Path]:
    """Returns the pictures and videos in the order of the numbers in their names: Slide2 before Slide10."""
    with os_errors_as(UnreadableFileError, f"Cannot read {folder}"):
        files = [path for path in folder.iterdir() if not path.name.startswith(".")]
    files = [path for path in files if path.suffix.lower() in {*IMAGE_SUFFIXES, *VIDEO_SUFFIXES}]
    if not files:
        raise unreadable_error(folder, "the folder has no pictures or videos")
    return sorted(files, key=lambda path: (_natural_order(path.stem), path.name))


def _natural_order(name: str) -> list[int | str]:
    pieces = re.split(r"(\d+)", name.casefold())  # Text and numbers alternate, so like meets like.
    return [int(piece) if index % 2 else piece for index, piece in enumerate(pieces)]
