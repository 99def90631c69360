"""Puts the English rules in order. Where two could read the same text, the earlier one does."""

from talkface.pipelines.speech.text.english import (
    abbreviations,
    addresses,
    capitals,
    dates,
    fractions,
    money,
    numbers,
    phones,
    roman,
    signs,
    times,
    units,
)

RULES = [
    *addresses.RULES,
    *money.RULES,
    *dates.NUMERIC_RULES,
    *phones.RULES,
    *times.RULES,
    *dates.RULES,
    *fractions.RULES,
    *units.RULES,
    *abbreviations.RULES,
    *roman.RULES,
    *capitals.RULES,
    *signs.RULES,
    *numbers.RULES,
]
