"""Works out what a voice is given for each word of a sentence."""

import unicodedata
from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate, pairwise

import regex

from talkface.pipelines.speech.text.english.rules import RULES as ENGLISH_RULES
from talkface.pipelines.speech.text.lexicon import Lexicon
from talkface.pipelines.speech.text.other_languages import rules_for
from talkface.pipelines.speech.text.readings import Reading, apply_rules

UNKNOWN_LANGUAGE = "und"  # A speech service that was not told the language reads the signs itself.

NORMALIZED = regex.compile(
    r"[\p{L}\p{Nd}℃℉\uff01-\uff5e]"
)  # NFKC would change the meaning of others, such as "²".
# Brackets could be taken for a voice's own markup.
SILENT = regex.compile(r"[\[\]{}()<>*_|\\^~`\"“”„«»\ufe0f\u200d\p{Extended_Pictographic}\p{Emoji_Modifier}]")
EMOJI = regex.compile(r"[\ufe0f\p{Extended_Pictographic}\p{Emoji_Modifier}]")
ORDINAL = regex.compile(r"\W*\d+\.")
INNER_PAUSE = regex.compile(r"\u2014|--+|…|\.{2,}")
SPEAKABLE = r"\w\p{N}\p{Sc}\p{Sm}%&@°#§№"  # This is the inside of a character class.
WITHOUT_PUNCTUATION = regex.compile(rf"[{SPEAKABLE}](?:.*[{SPEAKABLE}])?")
WITH_SIGNS = regex.compile(rf"[{SPEAKABLE}\u2013*^‰-](?:.*[{SPEAKABLE}‰])?")
LOOSE_PUNCTUATION = regex.compile(r" ?(-) ?| (?=[,']|\.(?!\w))")


def spoken_forms(
    words: Sequence[str], punctuation: Sequence[str], language: str, lexicon: Lexicon
) -> list[str]:
    """Returns what is said for each word, which is followed by its entry of `punctuation`.

    Each of `words` starts with a space, unless it is joined to the word before it.
    """
    words = [_normalize(word) for word in [words[0].lstrip(), *words[1:]]]
    text, bounds = "".join(words), list(accumulate(map(len, words), initial=0))
    rules = ENGLISH_RULES if language == "en" else [] if language == UNKNOWN_LANGUAGE else rules_for(language)
    pieces = list(text)  # Each character that a rule reads is replaced by what is said there.
    for reading in apply_rules(text, [lexicon.find, *rules]):
        _insert(reading, pieces, bounds)
    forms = []
    for (start, stop), mark in zip(pairwise(bounds), punctuation, strict=True):
        if mark == "," and pieces[stop - 1] != text[stop - 1] and not text[stop - 1].isalnum():
            mark = ""  # A rule has read the dash or bracket.
        elif language == UNKNOWN_LANGUAGE and text[start:stop].strip() in ("-", "\u2013"):
            mark = ""  # The service reads the dash.
        spoken = "".join(pieces[start:stop])
        if spoken.endswith(", "):  # A rule asks for a pause here.
            mark = mark or ","
        forms.append(_tidy(spoken, language) + mark)
    return forms if language == "en" else _mark_ordinals(words, forms, language)


def _mark_ordinals(words: list[str], forms: list[str], language: str) -> list[str]:
    """Keeps the full stop of "3. Mai". eSpeak reads that as an ordinal only before a word in lower case."""
    for index, word in enumerate(words[:-1]):
        if ORDINAL.fullmatch(word) and forms[index].isdecimal():
            forms[index] += "."
            if language != UNKNOWN_LANGUAGE:
                forms[index + 1] = forms[index + 1].lower()
    return forms


def _normalize(word: str) -> str:
    """Replaces the curly apostrophes, ligatures and joined units that word processors put in."""
    word = word.replace("\u2019", "'").replace("\u2011", "-").replace("\u2010", "-")
    return NORMALIZED.sub(
        lambda match: match[0] if match[0] in "ºª" else unicodedata.normalize("NFKC", match[0]), word
    )


def _insert(reading: Reading, pieces: list[str], bounds: list[int]) -> None:
    """Shares a reading's words evenly between the written words that it covers, so that each has a time."""
    inner = bounds[bisect_right(bounds, reading.start) : bisect_right(bounds, reading.stop - 1)]
    starts, said = [reading.start, *inner], reading.spoken.split()
    pieces[reading.start : reading.stop] = [""] * (reading.stop - reading.start)
    shares = [round(len(said) * index / len(starts)) for index in range(len(starts) + 1)]
    for start, (first, last) in zip(starts, pairwise(shares)):
        pieces[start] = f" {' '.join(said[first:last])} "


def _tidy(spoken: str, language: str) -> str:
    """Removes what cannot be said, and the punctuation around the rest."""
    silent, kept = (EMOJI, WITH_SIGNS) if language == UNKNOWN_LANGUAGE else (SILENT, WITHOUT_PUNCTUATION)
    spoken = " ".join(INNER_PAUSE.sub(", ", silent.sub(" ", spoken)).split())
    match = kept.search(LOOSE_PUNCTUATION.sub(r"\1", spoken))
    return match[0] if match else ""
