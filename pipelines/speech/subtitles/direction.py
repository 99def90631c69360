"""Keeps each row of captions in the direction of its language.

Players and Pillow take a row's direction from its first letter, so a Hebrew row that starts with a Latin
word would be laid out from the left. An invisible direction mark before that word corrects it.
"""

import regex

LEFT_TO_RIGHT_MARK = "\u200e"
RIGHT_TO_LEFT_MARK = "\u200f"
RIGHT_TO_LEFT = regex.compile(r"[\p{Bidi_Class=R}\p{Bidi_Class=AL}]")
DIRECTIONAL = regex.compile(r"[\p{Bidi_Class=L}\p{Bidi_Class=R}\p{Bidi_Class=AL}]")
# This is a share of the words that have letters.
# It is under half because Latin names are common in right-to-left text.
MIN_RIGHT_TO_LEFT_SHARE = 0.4


def is_right_to_left(text: str) -> bool:
    """Returns whether enough words are in a right-to-left script for the whole text to run that way."""
    words = [word for word in text.split() if DIRECTIONAL.search(word)]
    count = sum(bool(RIGHT_TO_LEFT.search(word)) for word in words)
    return count > 0 and count >= MIN_RIGHT_TO_LEFT_SHARE * len(words)


def mark_direction(text: str, in_right_to_left_captions: bool) -> str:
    """Adds a mark to those rows of a cue whose first letter would give the wrong direction."""
    if not RIGHT_TO_LEFT.search(text):
        return text
    right_to_left = in_right_to_left_captions or is_right_to_left(text)
    mark = RIGHT_TO_LEFT_MARK if right_to_left else LEFT_TO_RIGHT_MARK
    rows = text.split("\n")
    return "\n".join(row if _starts_right_to_left(row) == right_to_left else mark + row for row in rows)


def _starts_right_to_left(row: str) -> bool:
    first = DIRECTIONAL.search(row)
    return bool(first and RIGHT_TO_LEFT.match(first[0]))
