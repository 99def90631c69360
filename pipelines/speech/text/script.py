"""A script as people type it, cut into sentences of words that each have a written and a spoken form."""

import unicodedata
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import regex

from talkface.pipelines.errors import InputError, LimitError
from talkface.pipelines.media.text import read_text
from talkface.pipelines.runtime.files import unreadable_error
from talkface.pipelines.speech.text import english

MAX_CHARACTERS = 100_000  # nearly two hours of speech
SENTENCE_CHARACTERS = 250  # a longer one is cut, as the voice's memory grows with its square
HEADING_CHARACTERS = 45  # a shorter line is a heading or an item of a list; a longer one may be wrapped
SENTENCE_PAUSE_SECONDS, PARAGRAPH_PAUSE_SECONDS = 0.2, 0.9

# The writing systems that voices read besides Latin letters, by language.
ALPHABETS = {
    **dict.fromkeys(("ar", "fa", "ur"), "Arabic"),
    **dict.fromkeys(("be", "bg", "kk", "mk", "ru", "sr", "uk"), "Cyrillic"),
    **dict.fromkeys(("hi", "mr", "ne"), "Devanagari"),
    **{"bn": "Bengali", "el": "Greek", "he": "Hebrew", "hy": "Armenian", "ka": "Georgian", "ko": "Hangul"},
    **{"ml": "Malayalam", "ta": "Tamil", "te": "Telugu", "th": "Thai", "zh": "Han"},
    **{"gu": "Gujarati", "kn": "Kannada", "si": "Sinhala"},
    "ja": "Han Hiragana Katakana",
}
UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}"  # each character counts as a word
WORD = regex.compile(rf"(\s*)([{UNSPACED}]\p{{P}}*|[^\s{UNSPACED}]{{1,42}})")
SAID = r"\w\p{N}\p{Sc}%&@°+=\u00d7÷±≠≈≤≥√∞"  # letters, digits and the signs that eSpeak has words for
# A word's opening punctuation, its core, and its closing punctuation.
PARTS = regex.compile(rf"([^{SAID}#<>-]*?(?=\.\d)|[^{SAID}#<>-]*)(.*?)([^{SAID}#<>]*)")
INVISIBLE = regex.compile(r"[\p{Cc}\ufeff\u200b\u2060\u00ad--\s]", regex.V1)
SILENT = regex.compile(r"[\[\]{}()<>_|\\^~`\"“”„«»\ufe0f\p{Extended_Pictographic}\p{Emoji_Modifier}]")
SIGNS = {"<": "less than", ">": "greater than", "*": "times", "-": "minus", "/": "over"}  # between operands
TYPESET = regex.compile(r"[\p{L}\p{Nd}℃℉]")
INITIALS = regex.compile(r"(\p{Lu}\.)+\p{Lu}|(?!I)\p{Lu}")
ELLIPSIS = regex.compile(r"…|\.{2,}")
STOP = regex.compile(r"\p{Sentence_Terminal}")
PAUSE = regex.compile(r"[,;:\u2013\u2014)\]\p{Terminal_Punctuation}]")
# The line of an SRT or WebVTT cue that gives its times.
CUE_TIMES = regex.compile(r"^[ \t]*\d+(:\d\d?){1,2}[.,]\d+[ \t]*-->[ \t]*\d+:\d", regex.MULTILINE)


class ScriptError(InputError):
    code = "bad_script"


class Token(NamedTuple):
    written: str  # after a space, if the script has one there
    spoken: str  # may be empty, or punctuation alone


class Sentence(NamedTuple):
    tokens: list[Token]
    pause_seconds: float  # after it


def read_script(path: Path) -> str:
    text = read_text(path, 4 * MAX_CHARACTERS)
    if "\0" in text or text.startswith(("{\\rtf", "%PDF")):
        raise unreadable_error(path, "it is not plain text, so save it as a .txt file")
    _refuse_subtitles(text, path.name)
    return text


def _refuse_subtitles(text: str, name: str) -> None:
    if CUE_TIMES.search("\n".join(text.splitlines())):
        raise ScriptError(
            f"{name} holds subtitles, whose numbers and times would be read aloud. "
            "Give the words alone, as plain text."
        )


def split_script(text: str, language: str) -> list[Sentence]:
    """Raises an `InputError` if a voice of this language would have nothing to say, or could not say it."""
    if len(text) > MAX_CHARACTERS:
        raise LimitError(f"The script has {len(text):,} characters, and the limit is {MAX_CHARACTERS:,}.")
    if regex.search(r"[\p{Cs}\ufffd]", text):
        raise ScriptError("The script has characters that were lost in a wrong encoding: give it as UTF-8.")
    text = unicodedata.normalize("NFC", INVISIBLE.sub("", "\n".join(text.splitlines())))
    _refuse_subtitles(text, "The script")
    _check_alphabet(text, language)
    sentences: list[Sentence] = []
    for paragraph in regex.split(r"\n\s*\n", text):
        parts = [part for whole in _sentences(paragraph.strip(), language) for part in _shortened(whole)]
        if found := [Sentence(tokens, SENTENCE_PAUSE_SECONDS) for tokens in parts if _has_speech(tokens)]:
            sentences += [*found[:-1], found[-1]._replace(pause_seconds=PARAGRAPH_PAUSE_SECONDS)]
    if not sentences:
        raise ScriptError("The script has nothing to say: it holds no words or numbers.")
    return [*sentences[:-1], sentences[-1]._replace(pause_seconds=SENTENCE_PAUSE_SECONDS)]


def _check_alphabet(text: str, language: str) -> None:
    names = ["Latin", "Common", *ALPHABETS.get(language, "").split()]
    known = "".join(rf"\p{{Script={name}}}" for name in names)
    for word in regex.finditer(rf"[\p{{L}}--[{known}]]+", text, regex.V1):
        if not regex.fullmatch(r"\p{Greek}", word[0]):  # a symbol, such as pi
            line = text.count("\n", 0, word.start()) + 1
            raise ScriptError(
                f"The voice's language is {language}, so it cannot read {word[0][:20]!r} on line {line} of "
                "the script. Choose another voice."
            )


def _sentences(paragraph: str, language: str) -> Iterator[list[Token]]:
    found = WORD.findall(paragraph)
    parts = [PARTS.fullmatch(_plain(word)).groups() for _, word in found]
    cores = ["", *(core for _, core, _ in parts), ""]
    tokens: list[Token] = []
    line_length, has_speech = 0, False
    for index, ((space, written), (_, core, closing)) in enumerate(zip(found, parts)):
        next_space, next_word = found[index + 1] if index + 1 < len(found) else ("", "")
        before = cores[index] if tokens and not tokens[-1].spoken.endswith(",") else ""
        after = cores[index + 2]
        if not core:  # punctuation alone
            closing = written
        line_length = len(written) + (0 if "\n" in space else line_length + 1)
        mark = _mark(before, core, closing, after, language)
        if "\n" in next_space and line_length < HEADING_CHARACTERS and not next_word[0].islower():
            mark = mark or ("" if closing == "." else ".")
        elif not mark and next_word.startswith(("(", "[", "...", "…")):
            mark = ","
        if language == "en" and written in SIGNS and "\n" not in space and _are_operands(before, after):
            spoken, mark = SIGNS[written], ""
        else:
            spoken = _spoken(before, core, "" if mark else after, language)
        has_speech = has_speech or bool(spoken)
        if not spoken and (not has_speech or "\n" in space):  # a bullet
            mark = ""
        tokens.append(Token(" " * bool(space or not index) + written, spoken + mark))
        if STOP.match(mark) and not after[:1].islower():
            yield tokens
            tokens, has_speech = [], False
    yield tokens


def _plain(word: str) -> str:
    """Without the curly apostrophes, ligatures and joined units that word processors put in."""
    return TYPESET.sub(lambda found: unicodedata.normalize("NFKC", found[0]), word.replace("\u2019", "'"))


def _are_operands(*words: str) -> bool:
    return all(regex.fullmatch(r"[\d.,]+|\p{L}", word) for word in words)


def _mark(before: str, core: str, closing: str, after: str, language: str) -> str:
    """The punctuation that the voice is given after a word."""
    if ELLIPSIS.search(closing):
        return "." if not after or after[0].isupper() else ","
    if closing.startswith(".") and after and _is_shortened(before, core, after, language):
        closing = closing[1:]
    if stops := STOP.findall(closing):
        return stops[-1]
    return "," if PAUSE.search(closing) or (not core and closing in ("-", "--")) else ""


def _is_shortened(before: str, core: str, after: str, language: str) -> bool:
    if after[0].islower() or english.ends_no_sentence(before, core, after):
        return True
    if INITIALS.fullmatch(core):
        return after not in english.SENTENCE_OPENERS
    return language != "en" and bool(regex.fullmatch(r"\d\d?", core))  # an ordinal, in many languages


def _spoken(before: str, core: str, after: str, language: str) -> str:
    if language == "en":
        pieces = regex.split(r"\u2014|--|…|\.{2,}", core.strip("_"))
        core = ", ".join(english.spell_out(before, piece, after) for piece in pieces)
    else:
        core = ELLIPSIS.sub(", ", regex.sub(r"^([$£€])(\d[\d.,]*)$", r"\2 \1", core))
    core = SILENT.sub(" ", core).strip()
    return core if regex.search(f"[{SAID}]", core) else ""


def _has_speech(tokens: list[Token]) -> bool:
    return any(character.isalnum() for token in tokens for character in token.spoken)


def _shortened(tokens: list[Token]) -> Iterator[list[Token]]:
    """Parts of at most `SENTENCE_CHARACTERS`, which end at a comma if there is one."""
    start = length = after_comma = 0
    for index, token in enumerate(tokens):
        length += len(token.spoken) + 1
        if length > SENTENCE_CHARACTERS and index > start:
            stop = after_comma if after_comma > start else index
            yield tokens[start:stop]
            start, length = stop, sum(len(each.spoken) + 1 for each in tokens[stop : index + 1])
        if token.spoken.endswith(","):
            after_comma = index + 1
    yield tokens[start:]
