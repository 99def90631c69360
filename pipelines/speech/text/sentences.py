"""Splits words into sentences, for scripts and transcripts alike."""

import unicodedata
from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

import regex

from talkface.pipelines.speech.lines import Line, Word
from talkface.pipelines.speech.text import english

# A shorter line of text is a heading or an item of a list. A longer one may have been wrapped.
MAX_HEADING_CHARACTERS = 45

# These are letters, digits and the signs that eSpeak has words for, as the inside of a character class.
SPEAKABLE = r"\w\p{N}\p{Sc}%&@°+=\u00d7÷±≠≈≤≥√∞"
SILENT = regex.compile(r"[\[\]{}()<>_|\\^~`\"“”„«»\ufe0f\p{Extended_Pictographic}\p{Emoji_Modifier}]")
# It skips a word's opening punctuation, and captures the bare word and its closing punctuation.
WORD_PARTS = regex.compile(
    rf"(?:[^{SPEAKABLE}#<>-]*?(?=\.\d)|[^{SPEAKABLE}#<>-]*)(.*?)([^{SPEAKABLE}#<>]*)", regex.DOTALL
)
# These are read as words in English, when they stand between two operands.
OPERATORS = {"<": "less than", ">": "greater than", "*": "times", "-": "minus", "/": "over"}
OPERAND = regex.compile(r"[\d.,]+|\p{L}")
NORMALIZED = regex.compile(r"[\p{L}\p{Nd}℃℉]")  # NFKC would change the meaning of others, such as "²".
INITIALS = regex.compile(r"(\p{Lu}\.)+\p{Lu}|(?!I)\p{Lu}")
ELLIPSIS = regex.compile(r"…|\.{2,}")
SENTENCE_END = regex.compile(r"\p{Sentence_Terminal}")
PAUSE = regex.compile(r"[,;:\u2013\u2014)\]\p{Terminal_Punctuation}]")


class ParsedWord(NamedTuple):
    bare: str  # This is the word without the punctuation around it.
    punctuation: str  # This is the comma or sentence ending that a voice is given after it, if any.
    operator_name: str = ""  # This is what is said for a sign, if it stands between two operands.


def split_sentences(words: Sequence[str], language: str) -> Iterator[list[ParsedWord]]:
    """Yields the sentences of a paragraph, which together hold one entry for each of `words`, in order.

    Each of `words` starts with the white space before it, since a line break can end a heading.
    """
    parts = [WORD_PARTS.fullmatch(_normalize(word.strip())).groups() for word in words]
    following = zip([*words[1:], ""], [*(bare for bare, _ in parts[1:]), ""])
    sentence: list[ParsedWord] = []
    before, line_length, has_speech = "", 0, False
    for word, (bare, closing), (next_word, after) in zip(words, parts, following):
        written, next_written, starts_line = word.strip(), next_word.strip(), "\n" in word
        line_length = len(written) + (0 if starts_line else line_length + 1)
        closing = closing if bare else written
        punctuation = _punctuation(before, bare, closing, after, language)
        if "\n" in next_word and line_length < MAX_HEADING_CHARACTERS and not next_written[:1].islower():
            punctuation = punctuation or ("" if closing == "." else ".")
        elif not punctuation and next_written.startswith(("(", "[", "...", "…")):
            punctuation = ","

        if language == "en" and written in OPERATORS and not starts_line and _are_operands(before, after):
            sentence.append(ParsedWord(bare, "", OPERATORS[written]))
        elif not speakable_part(bare) and (starts_line or not has_speech):  # It is the bullet of a list.
            sentence.append(ParsedWord(bare, ""))
        else:
            sentence.append(ParsedWord(bare, punctuation))
            has_speech = True
        before = "" if sentence[-1].punctuation == "," else bare
        if SENTENCE_END.match(sentence[-1].punctuation) and not after[:1].islower():
            yield sentence
            sentence, before, has_speech = [], "", False
    if sentence:
        yield sentence


def group_into_lines(words: Sequence[Word], language: str) -> list[Line]:
    """Returns a line for each sentence of a transcript."""
    sentences = split_sentences([word.text for word in words], language)
    boundaries = accumulate(map(len, sentences), initial=0)
    return [Line.from_words(words[start:stop]) for start, stop in pairwise(boundaries)]


def speakable_part(text: str) -> str:
    """Returns the text without brackets, quotation marks and emoji, or "" if nothing in it can be said."""
    text = SILENT.sub(" ", text).strip()
    return text if regex.search(f"[{SPEAKABLE}]", text) else ""


def _normalize(word: str) -> str:
    """Replaces the curly apostrophes, ligatures and joined units that word processors put in."""
    return NORMALIZED.sub(lambda match: unicodedata.normalize("NFKC", match[0]), word.replace("\u2019", "'"))


def _are_operands(before: str, after: str) -> bool:
    return bool(OPERAND.fullmatch(before) and OPERAND.fullmatch(after))


def _punctuation(before: str, bare: str, closing: str, after: str, language: str) -> str:
    """Reduces a word's closing punctuation to a sentence ending, a comma or nothing."""
    if ELLIPSIS.search(closing):
        return "." if not after or after[0].isupper() else ","
    if closing.startswith(".") and after and _is_abbreviation(before, bare, after, language):
        closing = closing[1:]
    if endings := SENTENCE_END.findall(closing):
        return endings[-1]
    return "," if PAUSE.search(closing) or (not bare and closing in ("-", "--")) else ""


def _is_abbreviation(before: str, bare: str, after: str, language: str) -> bool:
    """Returns whether the full stop after a word belongs to it, and so does not end the sentence."""
    if after[0].islower() or english.is_abbreviation(before, bare, after):
        return True
    if INITIALS.fullmatch(bare):
        return after not in english.SENTENCE_OPENERS
    return language != "en" and bool(regex.fullmatch(r"\d\d?", bare))  # Many languages write ordinals so.
