"""Reads a script as people type it, and gives each of its words a written and a spoken form."""

import textwrap
import unicodedata
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from itertools import accumulate, islice
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import regex

from talkface.pipelines.errors import LimitError
from talkface.pipelines.media.text import read_text
from talkface.pipelines.options.motion import ExpressionName
from talkface.pipelines.options.speech import VoiceOptions
from talkface.pipelines.runtime.files import unreadable_error
from talkface.pipelines.speech.lines import ExpressionTag
from talkface.pipelines.speech.text.lexicon import Lexicon, make_lexicon
from talkface.pipelines.speech.text.readings import UNSPACED, ScriptError
from talkface.pipelines.speech.text.sentences import split_sentences
from talkface.pipelines.speech.text.spoken import UNKNOWN_LANGUAGE, spoken_forms
from talkface.pipelines.speech.text.tags import Tag, check_pause

if TYPE_CHECKING:
    from talkface.pipelines.speech.text.markdown import Block

MAX_CHARACTERS = 100_000  # This is nearly two hours of speech.
MAX_FILE_BYTES = 8 * 2**20  # Subtitles can be many times the size of their words.
# A sentence whose spoken words are longer is divided, because a voice's memory grows with its square.
MAX_SENTENCE_CHARACTERS = 250
SIGN_CHARACTERS = 12  # A digit or sign that the voice reads by itself takes about this many letters to say.
INITIAL_CHARACTERS = 4  # The same goes for a letter that it may spell out, and for a Chinese character.
SENTENCE_PAUSE_SECONDS = 0.2
ITEM_PAUSE_SECONDS = 0.5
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
# It matches a word with the white space before it. A word that is too long for a row of captions is divided.
WORD = regex.compile(rf"\s*(?:[{UNSPACED}]\p{{P}}{{0,41}}|[^\s{UNSPACED}]{{1,42}})")
INVISIBLE = regex.compile(r"\x1b\[[\d;]{0,20}m|[\p{Cc}\ufeff\u200b\u2060\u00ad--\s]", regex.V1)
# It matches the header of a subtitle file, or the row of a cue that gives its times, even a damaged one.
SUBTITLES = regex.compile(
    r"^[ \t\ufeff]*+(?:WEBVTT\b|\[Script Info\]"
    r"|-?\d++:\d\S{0,20}[ \t]*+(?:-->|[-\u2013\u2014]{1,5} ?>[ \t]*+\d++:\d++[:.,]\d))",
    regex.MULTILINE,
)
SIGN = regex.compile(r"[\p{N}\p{S}%&@#/]")
INITIALS = regex.compile(rf"\p{{Lu}}{{2,}}|(?i:[b-df-hj-np-tv-xz]{{5,}})|[{UNSPACED}]")


class Token(NamedTuple):
    written: str  # It starts with a space if the script has one there.
    spoken: str  # It may be empty, or punctuation alone.
    expression: ExpressionName | None = None  # This is the tag before it, if that is within its sentence.


class Sentence(NamedTuple):
    """Its pauses are at the voice's own pace, so they are shortened along with it at a higher speed."""

    tokens: list[Token]
    pause_seconds: float  # The pause comes after the sentence.
    pause_before_seconds: float = 0  # Only a script's first sentence can have this one.
    expressions: tuple[ExpressionTag, ...] = ()  # Their words are indices into `tokens`.


def read_script(path: Path) -> str:
    text = read_text(path, MAX_FILE_BYTES)
    if "\0" in text or text.startswith(("{\\rtf", "%PDF")):
        raise unreadable_error(path, "it is not plain text, so save it as a .txt file")
    return text


def is_subtitles(text: str) -> bool:
    return bool(SUBTITLES.search("\n".join(text.splitlines())))


def split_script(text: str, language: str, options: VoiceOptions | None = None) -> list[Sentence]:
    """Returns the sentences that a voice of this language is to say. A pause tag divides a sentence.

    Raises an `InputError` if the voice would have nothing to say, or could not say it.
    """
    options = options or VoiceOptions.parse({})
    text, lexicon = _checked_text(text), make_lexicon(tuple(options.pronounce))
    sentences: list[Sentence] = []
    tagged: dict[int, list[Tag]] = defaultdict(list)  # Each key is the number of sentences before the tags.
    for block in _read_blocks(text):
        first = len(sentences)
        for part in _read_block(block, language, lexicon):
            if not isinstance(part, list):
                tagged[len(sentences)].append(part)
            elif _has_speech(part):
                sentences.append(Sentence(part, SENTENCE_PAUSE_SECONDS))
            else:
                tagged[len(sentences)] += [Tag(0, token.expression) for token in part if token.expression]
        if len(sentences) > first:
            pause = ITEM_PAUSE_SECONDS if block.is_item else PARAGRAPH_PAUSE_SECONDS
            sentences[-1] = sentences[-1]._replace(pause_seconds=pause)
    if not sentences:
        raise ScriptError("The script has nothing to say: it holds no words or numbers.")
    _check_alphabet(sentences, text, language)
    sentences[-1] = sentences[-1]._replace(pause_seconds=SENTENCE_PAUSE_SECONDS)
    for count, tags in tagged.items():
        if all(tag.expression for tag in tags):
            continue
        pause = check_pause(_total_pause(tags)) * options.speed  # A tag's pause lasts as long at any speed.
        if count:
            sentences[count - 1] = sentences[count - 1]._replace(pause_seconds=pause)
        else:
            sentences[0] = sentences[0]._replace(pause_before_seconds=pause)
    return [
        _with_expressions(sentence, tagged[index], tagged[index + 1] if index + 1 == len(sentences) else [])
        for index, sentence in enumerate(sentences)
    ]


def expression_alone(text: str) -> ExpressionName | None:
    """Returns the last expression of a text that holds only expression tags, and otherwise None."""
    blocks = list(_read_blocks(_checked_text(text)))
    names = [tag.expression for block in blocks for _, tag in block.tags]
    return names[-1] if names and all(names) and not any(block.text.strip() for block in blocks) else None


def spoken_length(spoken: str) -> int:
    """Estimates how many characters the text would have if it were all written in words."""
    signs, initials = len(SIGN.findall(spoken)), len("".join(INITIALS.findall(spoken)))
    return len(spoken) + signs * (SIGN_CHARACTERS - 1) + initials * (INITIAL_CHARACTERS - 1)


def _total_pause(tags: list[Tag]) -> float:
    return sum(tag.pause_seconds for tag in tags)


def _with_expressions(sentence: Sentence, before: list[Tag], after: list[Tag]) -> Sentence:
    """Gives a sentence the expression tags that come `before` it, within it, and `after` the script's end."""
    expressions = [
        ExpressionTag(tag.expression, 0, _total_pause(before[index:]))
        for index, tag in enumerate(before)
        if tag.expression
    ]
    for index, token in enumerate(sentence.tokens):
        if token.expression:
            expressions.append(ExpressionTag(token.expression, index))
    for index, tag in enumerate(after):
        if tag.expression:
            expressions.append(
                ExpressionTag(tag.expression, len(sentence.tokens), -_total_pause(after[:index]))
            )
    return sentence._replace(expressions=tuple(expressions))


def _checked_text(text: str) -> str:
    if len(text) > MAX_CHARACTERS:
        raise LimitError(f"The script has {len(text):,} characters, and the limit is {MAX_CHARACTERS:,}.")
    if regex.search(r"[\p{Cs}\ufffd]", text):
        raise ScriptError("The script has characters that were lost in a wrong encoding: give it as UTF-8.")
    text = unicodedata.normalize("NFC", INVISIBLE.sub("", "\n".join(text.splitlines())))
    text = regex.sub(r"\p{Zs}", " ", text)  # Markdown knows only the ordinary space.
    if is_subtitles(text):
        raise ScriptError(
            "The script holds subtitles, whose numbers and times would be read aloud. "
            "Give the words alone, as plain text."
        )
    return text


def _check_alphabet(sentences: list[Sentence], text: str, language: str) -> None:
    """Looks at what is said, so that a pronunciation can stand for a word in another alphabet."""
    if language == UNKNOWN_LANGUAGE:
        return
    names = ["Latin", "Common", *ALPHABETS.get(language, "").split()]
    known = "".join(rf"\p{{Script={name}}}" for name in names)
    said = "".join(" " * t.written.startswith(" ") + t.spoken for each in sentences for t in each.tokens)
    for word in regex.findall(rf"[\p{{L}}--[{known}]]+", said, regex.V1):
        if not regex.fullmatch(r"\p{Greek}", word):  # One Greek letter is a symbol, such as pi.
            line = text.count("\n", 0, text.find(word)) + 1
            where = f"on line {line} of the script" if word in text else "in a pronunciation"
            raise ScriptError(
                f"The voice's language is {language}, so it cannot read {word[:20]!r} {where}. "
                "Choose another voice."
            )


def _read_blocks(text: str) -> Iterator["Block"]:
    # The Markdown parser is slow to import, and a video of recorded speech needs none.
    from talkface.pipelines.speech.text.markdown import read_blocks

    return read_blocks(text)


def _read_block(block: "Block", language: str, lexicon: Lexicon) -> Iterator[list[Token] | Tag]:
    """Yields the tokens of each sentence or part of one, and the tags between them, in order.

    An expression does not divide a sentence, so one that comes without a pause goes on the next token.
    """
    words = WORD.findall(" " + block.text.rstrip())
    starts = list(accumulate(map(len, words), initial=-1))[:-1]
    tagged: dict[int, list[Tag]] = defaultdict(list)  # Each key is the number of words before the tags.
    for index, tag in block.tags:
        tagged[bisect_left(starts, index) if index else 0].append(tag)
    expressions = {
        count: tagged.pop(count)[-1].expression
        for count, tags in list(tagged.items())
        if count < len(words) and all(tag.expression for tag in tags)
    }
    yield from tagged.get(0, ())
    words = [regex.sub(r"^\s+", "\n" if "\n" in word else " ", word) for word in words]
    remaining, count = (word.replace("\n", " ") for word in words), 0
    for punctuation in split_sentences(words, language):
        written, tokens = list(islice(remaining, len(punctuation))), []
        for token in map(Token, written, spoken_forms(written, punctuation, language, lexicon)):
            token = token._replace(expression=expressions.get(count))
            count += 1
            if count not in tagged:
                tokens.append(token)
                continue
            # The comma keeps the voice from falling as it does at the end of a sentence.
            comma = "," if token.spoken[-1:].isalnum() and count < len(words) else ""
            yield from _split_if_long([*tokens, token._replace(spoken=token.spoken + comma)])
            yield from tagged[count]
            tokens = []
        yield from _split_if_long(tokens)


def _has_speech(tokens: list[Token]) -> bool:
    return any(character.isalnum() for token in tokens for character in token.spoken)


def _split_if_long(tokens: list[Token]) -> Iterator[list[Token]]:
    """Yields parts of at most `MAX_SENTENCE_CHARACTERS` when spoken, which end at a comma if there is one."""
    tokens = [piece for token in tokens for piece in _split_token(token)]
    lengths = list(accumulate((spoken_length(token.spoken) + 1 for token in tokens), initial=0))
    start = after_comma = 0
    for index, token in enumerate(tokens):
        while lengths[index + 1] - lengths[start] > MAX_SENTENCE_CHARACTERS and index > start:
            stop = after_comma if after_comma > start else index
            yield tokens[start:stop]
            start = stop
        if token.spoken.endswith(","):
            after_comma = index + 1
    yield tokens[start:]


def _split_token(token: Token) -> list[Token]:
    """Divides a word that alone is too long to say, such as a row of digits. Its first piece is captioned."""
    if spoken_length(token.spoken) < MAX_SENTENCE_CHARACTERS:
        return [token]
    first, *others = textwrap.wrap(token.spoken, MAX_SENTENCE_CHARACTERS // SIGN_CHARACTERS)
    return [token._replace(spoken=first), *(Token(" ", spoken) for spoken in others)]
