"""Tells words in capitals from initials, and the letter A from the article."""

from collections.abc import Iterator

import regex

from talkface.pipelines.speech.text.english.words import FUNCTION_WORDS
from talkface.pipelines.speech.text.readings import Match, Reading, fixed_rule, rule

LETTER_A = "eigh"  # eSpeak says "A" as the article, and "ay" as "eye".
# These words are also initials, so alone they do not show that a phrase is in capitals for emphasis.
AMBIGUOUS = {"us", "it", "who", "a", "i", "in", "or", "me", "as"}
LABELS = "plan|vitamin|option|grade|type|class|group|section|appendix|exhibit|series|part|team|model|gate"

CAPITALS = regex.compile(r"\b\p{Lu}[\p{Lu}']{0,30}+(?![\w&]|\.\p{L})(?<![&.]\p{Lu}{1,31})")
WITHOUT_LOWER_CASE = regex.compile(r"(?<!\S)(?:[^\p{Ll}\s]++(?!\w)\s?)++")  # It matches a run of words.
VERB_AND_PRONOUN = regex.compile(r"\b\p{Lu}{3,30} (?:US|IT)\b")  # CONTACT US, TRY IT
# These match at a word that is initials even among other capitals.
INITIALS = regex.compile(
    r"(?:UN|EU|ID|LA)\b|(?<=\b(?:THE|A) )US\b|(?<=\b(?:THE|OUR|AN) )(?:IT|WHO)\b|[^AEIOUY\W]+\b|[^A]\b"
)


def emphasis(text: str, is_read: bytearray) -> Iterator[Reading]:
    """Puts words in lower case, since eSpeak would spell out the US and IT of "CALL US, IT IS FREE"."""
    is_all_capitals = text.isupper()
    for run in WITHOUT_LOWER_CASE.finditer(text):
        words = list(CAPITALS.finditer(text, run.start(), run.end()))
        names = {word[0].lower() for word in words}
        is_phrase = len(words) > 1 and (is_all_capitals or VERB_AND_PRONOUN.search(run[0]))
        if (names & FUNCTION_WORDS) - AMBIGUOUS or is_phrase:
            yield from (
                Reading(word.start(), word.end(), word[0].lower())
                for word in words
                if not INITIALS.match(text, word.start())
            )


@rule(r"(?<![\w.])(?:\p{Lu}\.){1,9}\p{Lu}\b")
def dotted_initials(match: Match) -> str:
    return " ".join(LETTER_A if letter == "A" else letter for letter in match[0].split("."))


letter_a = fixed_rule(
    r"(?<![\p{L}'])A(?![\p{L}']|-\p{Ll}{2,12}ing\b)(?:"
    r"(?! \W?\w)"  # No word follows it.
    r"|(?= (?:is|and|or|to|was|has|vs|equals)\b)"
    rf"|(?<=(?:\b(?i:{LABELS}) |[\d&/-])A)(?<!\b(?:TYPE|PLAN|MODEL) A(?= (?!IS|WAS|OR|AND)))"
    r"|(?<=[\p{Ll},] A)(?= \p{Ll})"  # In the middle of a sentence, the article would be in lower case.
    r")",
    LETTER_A,
)

RULES = [dotted_initials, letter_a, emphasis]
