"""Reads signs and symbols, including the dashes that mean "minus" or "to"."""

import unicodedata

import regex

from talkface.pipelines.speech.text.english.numbers import cardinal
from talkface.pipelines.speech.text.english.units import UNIT
from talkface.pipelines.speech.text.readings import (
    CLOSE_TO_NUMBER,
    GREATER_THAN,
    LESS_THAN,
    MINUS,
    Match,
    fixed_rule,
    one_of,
    rule,
)

SYMBOLS = {  # These mean the same wherever they are.
    **dict.fromkeys(("≤", "<=", "⩽"), "less than or equal to"),
    **dict.fromkeys(("≥", ">=", "⩾"), "greater than or equal to"),
    **dict.fromkeys(("≠", "!="), "is not equal to"),
    **dict.fromkeys(("±", "+/-", "+/\u2212"), "plus or minus"),
    **dict.fromkeys(("→", "->", "➡"), "to"),
    **dict.fromkeys(("⇒", "=>"), "gives"),
    **dict.fromkeys(("=", "=="), "equals"),
    **{"+": "plus", "\u2212": "minus", "÷": "divided by", "≈": "approximately", "√": "the square root of"},
    **{"%": "percent", "‰": "per thousand", "°": "degrees", "∞": "infinity", "&": "and", "@": "at"},
    **{"§": "section", "§§": "sections", "¶": "paragraph", "№": "number", "©": "copyright"},
    "↔": "to and from",
    **{"↑": "up", "↓": "down", "←": "left arrow", "∑": "the sum of", "∈": "is in", "∆": "delta"},
}
DASH = r"[-\u2013]"
OPERAND_BEFORE = r"(?<=(?:[\d)²³]|\b\p{L}) ?)"
OPERAND_AFTER = r"(?= ?(?:[-\u2212]?\d|\(|\p{L}\b))"
QUANTITY_END = rf"(?:[\d¼-¾%]|\d ?(?:{UNIT}|[kKMB]|st|nd|rd|th|(?i:[ap]\.?m\.?))|\bnoon)"


@rule(one_of(SYMBOLS))
def symbol(match: Match) -> str:
    return SYMBOLS[match[0]]


@rule(r"⁻?[⁰¹²³⁴-⁹]{1,9}|(?<=[\w)] ?)\^ ?(?:[-\u2212]?\d{1,9}(?![\d.]\d)|(?=[\w(]))")
def power(match: Match) -> str:
    exponent = unicodedata.normalize("NFKC", match[0]).strip("^ ").replace("\u2212", "-")
    if not exponent:
        return "to the power of"
    spoken = "minus " * exponent.startswith("-") + cardinal(abs(int(exponent)))
    return {"2": "squared", "3": "cubed"}.get(exponent, f"to the power of {spoken}")


@rule(r"[₀-₉]{1,9}")
def subscript(match: Match) -> str:
    return cardinal(int(unicodedata.normalize("NFKC", match[0])))


@rule(r"[[\p{Sm}\p{Sc}]--[<>|~\p{Extended_Pictographic}]]")
def other_symbol(match: Match) -> str:
    """Says a rare symbol by its name in Unicode, since eSpeak would leave it out."""
    return regex.sub(r" sign$", "", unicodedata.name(match[0], "symbol").lower())


# A dash is a subtraction in an equation or beside a letter, and otherwise it joins the ends of a range.
IN_EQUATION = rf"{OPERAND_BEFORE}{DASH}{OPERAND_AFTER}(?:(?=[^=,]{{1,20}}=)|(?<==[^=,]{{1,20}}))"
BESIDE_LETTER = r"(?<=(?<!')\b[b-z] )-(?= (?:\d|[b-z]\b))|(?<=\d )-(?= [b-z]\b)"
IN_CODE = r"(?<=\d)-(?=\d{1,9}-\d)|(?<=\d-\d{1,9})-(?=\d)"  # 12-34-56
RANGE = (
    rf"(?=[ ~\u2014\u2013-])(?<={QUANTITY_END})(?:{DASH}|~|(?<=\d)\u2014(?=\d)| (?:{DASH}|~)(?= ))"
    rf"{CLOSE_TO_NUMBER}"
    r"|(?<=\b\p{Lu})\u2013(?=\p{Lu}\b)|(?<=\bA)-(?=Z\b)"
)
TIMES = (
    rf"\u00d7|{OPERAND_BEFORE}[*·]{OPERAND_AFTER}|(?<=\w )\*(?= \w)"
    r"|(?<=\d)x\b(?! ?[-+=])|(?<=\d ?)x(?= ?\d)(?<!\b0x)"  # 10x faster, but not 2x + 1
)

RULES = [
    power,  # It comes first, because its exponent may have a sign.
    symbol,
    fixed_rule(f"{IN_EQUATION}|{BESIDE_LETTER}", "minus"),
    fixed_rule(IN_CODE, ""),
    fixed_rule(RANGE, "to"),
    fixed_rule(MINUS, "minus"),
    fixed_rule(r"(?<=[ (=])(?:-(?=[b-z]\b)|\u2014(?=\d))", "minus"),  # x = -y
    fixed_rule(rf"(?<= ){DASH}(?= [\d.]{{1,6}} ?(?:°|degrees))", "minus"),  # It was - 5 degrees.
    fixed_rule(r"(?<=\b(?:[A-F]|AB|O))-(?![\w-])", "minus"),  # It is a grade or a blood group.
    fixed_rule(r"(?<=\b\p{Lu}\p{L}{1,20} )>(?= \p{Lu}\p{L})", "then"),  # It is a path through menus.
    fixed_rule(LESS_THAN, "less than"),
    fixed_rule(rf"(?<!(?:\d|\b\p{{L}}) ?)>{CLOSE_TO_NUMBER}", "more than"),
    fixed_rule(GREATER_THAN, "greater than"),
    fixed_rule(rf"[~\u223c]{CLOSE_TO_NUMBER}", "about"),
    fixed_rule(r"(?<=\d)[x\u00d7](?=\d)(?!\d{1,9} ?=)(?<!\b0x)", "by"),  # 1920x1080
    fixed_rule(rf"(?<=\d ?(?:{UNIT}|[\"\u2033]) ?)[x\u00d7](?= ?\d)", "by"),  # 30 cm x 40 cm
    fixed_rule(TIMES, "times"),
    fixed_rule(rf"(?<=[\d)] ?|\b\p{{L}} )[/\u2044]{OPERAND_AFTER}", "over"),
    fixed_rule(rf"(?<=\d ?{UNIT} ?)/(?= ?[\d.]{{1,9}} ?°)", "or"),  # 180°C/350°F
    fixed_rule(r"(?<=\w ?)/(?= ?\w)", "slash"),
    fixed_rule(r"(?<![\w.])\.(?=NET\b)", "dot"),
    fixed_rule(r"#(?= ?\d)", "number"),
    fixed_rule(r"(?<=\b[A-G])[#♯]", "sharp"),
    fixed_rule(r"(?<=\b[A-G])♭", "flat"),
    fixed_rule(r"#(?=\p{L})", "hashtag"),
    fixed_rule(r"(?<=(?i:press|dial) )\*|(?<!\w)\*(?=\d)", "star"),
    fixed_rule(r"(?<=(?i:press|dial|the) )#|(?<=\d)#", "hash"),
    fixed_rule(r"(?<=\d)\*\*(?=\d)", "to the power of"),
    subscript,
    other_symbol,
]
