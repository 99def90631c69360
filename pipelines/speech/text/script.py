"""Reads a script as people type it, and gives each of its words a written and a spoken form."""

import unicodedata
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import regex

from talkface.pipelines.errors import InputError, LimitError
from talkface.pipelines.media.text import read_text
from talkface.pipelines.options.speech import VoiceOptions
from talkface.pipelines.runtime.files import unreadable_error
from talkface.pipelines.speech.text import english
from talkface.pipelines.speech.text.sentences import ELLIPSIS, ParsedWord, speakable_part, split_sentences

MAX_CHARACTERS = 100_000  # This is nearly two hours of speech.
MAX_SENTENCE_CHARACTERS = 250  # A longer one is divided, because a voice's memory grows with its square.
SENTENCE_PAUSE_SECONDS = 0.2
PARAGRAPH_PAUSE_SECONDS = 0.9

# These are the writing systems that voices read besides Latin letters, by language.
ALPHABETS = {
    **dict.fromkeys(("ar", "fa", "ur"), "Arabic"),
    **dict.fromkeys(("be", "bg", "kk", "mk", "ru", "sr", "uk"), "Cyrillic"),
    **dict.fromkeys(("hi", "mr", "ne"), "Devanagari"),
    **{"bn": "Bengali", "el": "Greek", "he": "Hebrew", "hy": "Armenian", "ka": "Georgian", "ko": "Hangul"},
    **{"ml": "Malayalam", "ta": "Tamil", "te": "Telugu", "th": "Thai", "zh": "Han"},
    **{"gu": "Gujarati", "kn": "Kannada", "si": "Sinhala"},
    "ja": "Han Hiragana Katakana",
}
UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}"  # Each of these characters counts as a word.
# It matches a word with the white space before it. A word that is too long for a row of captions is divided.
WORD = regex.compile(rf"\s*(?:[{UNSPACED}]\p{{P}}*|[^\s{UNSPACED}]{{1,42}})")
INVISIBLE = regex.compile(r"[\p{Cc}\ufeff\u200b\u2060\u00ad--\s]", regex.V1)
# It matches the row of an SRT or WebVTT cue that gives its times.
CUE_TIMES = regex.compile(r"^[ \t]*\d+(:\d\d?){1,2}[.,]\d+[ \t]*-->[ \t]*\d+:\d", regex.MULTILINE)


class ScriptError(InputError):
    code = "bad_script"


class Token(NamedTuple):
    written: str  # It starts with a space if the script has one there.
    spoken: str  # It may be empty, or punctuation alone.


class Sentence(NamedTuple):
    tokens: list[Token]
    pause_seconds: float  # The pause comes after the sentence.
    pause_before_seconds: float = 0


def read_script(path: Path) -> str:
    text = read_text(path, 4 * MAX_CHARACTERS)
    if "\0" in text or text.startswith(("{\\rtf", "%PDF")):
        raise unreadable_error(path, "it is not plain text, so save it as a .txt file")
    return text


def is_subtitles(text: str) -> bool:
    return bool(CUE_TIMES.search("\n".join(text.splitlines())))


def _refuse_subtitles(text: str, name: str) -> None:
    if is_subtitles(text):
        raise ScriptError(
            f"{name} holds subtitles, whose numbers and times would be read aloud. "
            "Give the words alone, as plain text."
        )


def split_script(text: str, language: str, options: VoiceOptions | None = None) -> list[Sentence]:
    """Returns the sentences that a voice of this language is to say.

    Raises an `InputError` if it would have nothing to say, or could not say it.
    """
    if len(text) > MAX_CHARACTERS:
        raise LimitError(f"The script has {len(text):,} characters, and the limit is {MAX_CHARACTERS:,}.")
    if regex.search(r"[\p{Cs}\ufffd]", text):
        raise ScriptError("The script has characters that were lost in a wrong encoding: give it as UTF-8.")
    text = unicodedata.normalize("NFC", INVISIBLE.sub("", "\n".join(text.splitlines())))
    _refuse_subtitles(text, "The script")
    _check_alphabet(text, language)
    sentences: list[Sentence] = []
    for paragraph in regex.split(r"\n\s*\n", text):
        parts = [part for tokens in _tokenize(paragraph, language) for part in _split_if_long(tokens)]
        sentences += [Sentence(tokens, SENTENCE_PAUSE_SECONDS) for tokens in parts if _has_speech(tokens)]
        if sentences:
            sentences[-1] = sentences[-1]._replace(pause_seconds=PARAGRAPH_PAUSE_SECONDS)
    if not sentences:
        raise ScriptError("The script has nothing to say: it holds no words or numbers.")
    return [*sentences[:-1], sentences[-1]._replace(pause_seconds=SENTENCE_PAUSE_SECONDS)]


def _check_alphabet(text: str, language: str) -> None:
    names = ["Latin", "Common", *ALPHABETS.get(language, "").split()]
    known = "".join(rf"\p{{Script={name}}}" for name in names)
    for word in regex.finditer(rf"[\p{{L}}--[{known}]]+", text, regex.V1):
        if not regex.fullmatch(r"\p{Greek}", word[0]):  # One Greek letter is a symbol, such as pi.
            line = text.count("\n", 0, word.start()) + 1
            raise ScriptError(
                f"The voice's language is {language}, so it cannot read {word[0][:20]!r} on line {line} of "
                "the script. Choose another voice."
            )


def _tokenize(paragraph: str, language: str) -> Iterator[list[Token]]:
    """Yields the tokens of each sentence."""
    words = WORD.findall(" " + paragraph.strip())
    written = (regex.sub(r"^\s+", " ", word) for word in words)
    for sentence in split_sentences(words, language):
        yield [Token(next(written), spoken) for spoken in _spoken_forms(sentence, language)]


def _spoken_forms(sentence: list[ParsedWord], language: str) -> Iterator[str]:
    """Yields what is said for each word. This depends on its neighbours, unless a pause parts them."""
    before = ""
    for word, after in zip(sentence, [*(word.bare for word in sentence[1:]), ""]):
        spoken = word.operator_name or _spell_out(
            before, word.bare, "" if word.punctuation else after, language
        )
        spoken += word.punctuation
        yield spoken
        before = "" if spoken.endswith(",") else word.bare


def _spell_out(before: str, word: str, after: str, language: str) -> str:
    if language == "en":
        pieces = regex.split(r"\u2014|--|…|\.{2,}", word.strip("_"))
        return speakable_part(", ".join(english.spell_out(before, piece, after) for piece in pieces))
    # A currency is said after its amount.
    return speakable_part(ELLIPSIS.sub(", ", regex.sub(r"^([$£€])(\d[\d.,]*)$", r"\2 \1", word)))


def _has_speech(tokens: list[Token]) -> bool:
    return any(character.isalnum() for token in tokens for character in token.spoken)


def _split_if_long(tokens: list[Token]) -> Iterator[list[Token]]:
    """Yields parts of at most `MAX_SENTENCE_CHARACTERS`, which end at a comma if there is one."""
    start = length = after_comma = 0
    for index, token in enumerate(tokens):
        length += len(token.spoken) + 1
        if length > MAX_SENTENCE_CHARACTERS and index > start:
            stop = after_comma if after_comma > start else index
            yield tokens[start:stop]
            start, length = stop, sum(len(rest.spoken) + 1 for rest in tokens[stop : index + 1])
        if token.spoken.endswith(","):
            after_comma = index + 1
    yield tokens[start:]
