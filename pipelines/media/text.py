"""Text files, in the encodings that editors and spreadsheets save."""

import locale
from pathlib import Path

from talkface.pipelines.media.files import check_input


def read_text(path: Path, max_bytes: int) -> str:
    from bs4 import UnicodeDammit  # slow to import

    check_input(path, max_bytes)
    encodings = ["utf-8", locale.getencoding(), "cp1252"]  # the first that fits, unless there is a BOM
    return UnicodeDammit(path.read_bytes(), user_encodings=encodings).unicode_markup or ""
