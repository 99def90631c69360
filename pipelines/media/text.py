"""Reads text files in the encodings that editors and spreadsheets save."""

import locale
from contextlib import suppress
from pathlib import Path

from talkface.pipelines.runtime.files import check_input, unreadable_error

# Windows, macOS and DOS programs save plain text in these. Rarer encodings would only add wrong guesses.
ENCODINGS = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1255", "cp1256", "cp874"),
    *("cp932", "cp949", "gb18030", "big5", "koi8-r", "cp850", "cp866", "mac-roman", "mac-cyrillic"),
)
TIE_RATIO = 0.995  # A guess with this share of the best one's confidence is just as likely.


def read_text(path: Path, max_bytes: int) -> str:
    """Reads Unicode, Windows-1252 or the system's encoding, and refuses what could be in any other.

    A legacy file does not state its encoding, and a wrong guess would be spoken aloud as nonsense.
    """
    check_input(path, max_bytes)
    data = path.read_bytes()
    with suppress(UnicodeDecodeError):
        return data.decode("utf-8-sig")
    import chardet  # It is slow to import, and most files are UTF-8.

    guesses = chardet.detect_all(
        data, ignore_threshold=True, max_bytes=len(data), include_encodings=ENCODINGS
    )
    cutoff = TIE_RATIO * guesses[0]["confidence"]
    encodings = [
        guess["encoding"] for guess in guesses if guess["encoding"] and guess["confidence"] >= cutoff
    ]
    if not encodings:
        raise unreadable_error(path, "it is not plain text, so save it as CSV or as a .txt file, in UTF-8")
    text, *alternatives = {data.decode(encoding, "replace") for encoding in encodings}
    usual = (data.decode(encoding, "replace") for encoding in ("cp1252", locale.getencoding()))
    if alternatives or "\ufffd" in text or not (encodings[0].lower().startswith("utf") or text in usual):
        perhaps = " or ".join(encodings[:2])
        raise unreadable_error(path, f"its encoding is uncertain (perhaps {perhaps}), so save it as UTF-8")
    return text
