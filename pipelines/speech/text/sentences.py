"""Splits words into sentences, for scripts and transcripts alike."""

from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise

import regex
import sentencex

from talkface.pipelines.speech.lines import Line, Word
from talkface.pipelines.speech.text.english import abbreviations

# A shorter line of text is a heading or an item of a list. A longer one may have been wrapped.
MAX_HEADING_CHARACTERS = 45

# sentencex does not split inside quotation marks or brackets, so it is not shown them.
ENCLOSING = regex.compile(r"[\s\"`\p{Ps}\p{Pe}\p{Pi}\p{Pf}]|(?<!\w)'|'(?!\w)")
CLOSING = regex.compile(r"(?r)[^\p{L}\p{M}\p{N}]*+$")  # This is the punctuation after a word.
ELLIPSIS = regex.compile(r"…|\.{2,}")
SENTENCE_END = regex.compile(r"\p{Sentence_Terminal}")
PAUSE = regex.compile(r"[,;:\u2013\u2014)\]\p{Terminal_Punctuation}]|^--?$")
# It matches at a full stop that follows an item's number, or one of German's ordinals ("im 19. Jahrhundert").
ITEM_NUMBER = regex.compile(r"(?<=(?:^|\n)\s?\d{1,3})")
ORDINAL = regex.compile(
    r"(?<=\b(?i:de[mnrs]|die|das|[ai]m|vom|zu[mr]|beim|(?:sein|ihr|mein)e?[mnrs]?)\s\d{1,3})"
)


def split_sentences(words: Sequence[str], language: str) -> Iterator[list[str]]:
    """Yields each sentence of a paragraph, as the punctuation that a voice is given after each of its words.

    That is a sentence ending, a comma or "". Each of `words` starts with the white space before it, since a
    line break can end a heading.
    """
    text = "".join(words)
    blanked = ENCLOSING.sub(" ", text)
    found = sentencex.get_sentence_boundaries(language, blanked)
    stops = {each["start_index"] + len(each["text"].rstrip()) for each in found}
    sentence: list[str] = []
    line_start, has_speech = 0, False
    for word, next_word, stop in zip(words, [*words[1:], ""], accumulate(map(len, words))):
        line_start = stop - len(word.lstrip()) if "\n" in word else line_start
        closing = CLOSING.search(word.strip())[0]
        start = stop - len(closing)
        is_boundary = not stops.isdisjoint(range(start + 1, stop + 1))
        if ELLIPSIS.search(closing):
            punctuation = "," if _starts_in_lower_case(next_word) else "."
        elif (
            closing.startswith(".") and next_word and not _full_stop_ends(text, start, is_boundary, language)
        ):
            is_item = ITEM_NUMBER.match(text, start) and (is_boundary or language == "en")
            punctuation = "," if is_item else _reduce(closing[1:])
        elif (punctuation := _reduce(closing)) in ("?", "!") and _starts_in_lower_case(next_word):
            punctuation = ","

        is_heading = "\n" in next_word and stop - line_start < MAX_HEADING_CHARACTERS
        if not punctuation and is_heading and closing != "." and not _starts_in_lower_case(next_word):
            punctuation = "."
        elif not punctuation and next_word.lstrip().startswith(("(", "[", "...", "…")):
            punctuation = ","
        has_speech = has_speech or closing != word.strip()
        sentence.append(punctuation if has_speech else "")
        if SENTENCE_END.match(sentence[-1]):
            yield sentence
            sentence, has_speech = [], False
    if sentence:
        yield sentence


def group_into_lines(words: Sequence[Word], language: str) -> list[Line]:
    """Returns a line for each sentence of a transcript."""
    sentences = split_sentences([word.text for word in words], language)
    boundaries = accumulate(map(len, sentences), initial=0)
    return [Line.from_words(words[start:stop]) for start, stop in pairwise(boundaries)]


def _full_stop_ends(text: str, index: int, is_boundary: bool, language: str) -> bool:
    """Returns whether the full stop at `index` ends a sentence. `is_boundary` is what sentencex found."""
    if ITEM_NUMBER.match(text, index) or (language == "de" and ORDINAL.match(text, index)):
        return False
    if language == "en" and (ends := abbreviations.ends_sentence(text, index)) is not None:
        return ends
    return is_boundary


def _reduce(closing: str) -> str:
    """Reduces a word's closing punctuation to a sentence ending, a comma or nothing."""
    if endings := SENTENCE_END.findall(closing):
        return endings[-1]
    return "," if PAUSE.search(closing) else ""


def _starts_in_lower_case(word: str) -> bool:
    """Georgian's letters count as lower case in Unicode, but they have no capitals to start a sentence."""
    letter = regex.search(r"\w", word)
    return bool(letter and letter[0] != letter[0].title())
