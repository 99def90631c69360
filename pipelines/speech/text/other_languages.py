"""Gives words to the signs that eSpeak drops in languages other than English. It reads the numbers itself."""

import tomllib
import unicodedata
from functools import cache
from pathlib import Path

from talkface.pipelines.speech.text.readings import (
    CLOSE_TO_NUMBER,
    GREATER_THAN,
    LESS_THAN,
    MINUS,
    Match,
    Rule,
    ScriptError,
    fixed_rule,
    rule,
)

WORDS_FILE = Path(__file__).with_name("sign_words.toml")
CURRENCIES = {"€": "euros", "$": "dollars", "£": "pounds", "¥": "yen", "₹": "rupees"}
# Where a language has no word for one of these, it is left to eSpeak, which says it or makes a break.
LEFT_TO_ESPEAK = ("plus", "equals", "percent", "dollars", "over", "to")
# eSpeak says these only in some languages.
ESPEAK_LANGUAGES = {
    "euros": ("ar", "ca", "el", "fi", "hu", "lb", "lv", "ro", "sk", "sq", "sr", "tr"),
    "pounds": ("ar", "ca", "fi", "id", "lb", "lv", "sk"),
    "degrees": ("hu", "lv", "ro", "sk", "sr", "tr"),
}

AMOUNT = r"\d{1,15}(?:[.,]\d{1,3}){0,5}(?: (?i:mill?[ij]\p{L}{2,6}|mil|Mio|Mrd)\b)?"
DASH = r"[-\u2013]"
RANGE = (  # It is neither a part of a date or a phone number, nor a subtraction.
    rf"(?<=(?<![\d/.]|{DASH})\d{{1,4}}(?:[.,:]\d{{1,3}})?[%°]?)(?:{DASH}|~| {DASH} )"
    rf"(?=[1-9]\d{{0,3}}+(?!\d|{DASH}|[^=]{{0,12}}=))"
)
# Each pattern finds a sign where it has a meaning, and is not punctuation. It is said as the named words.
SIGNS = {
    "±": "plus minus",
    "≤|<=": "less_than or equals",
    "≥|>=": "more_than or equals",
    RANGE: "to",
    rf"{MINUS}|\u2212|(?<=\d ?){DASH}(?= ?\d[^=]{{0,12}}=)": "minus",
    LESS_THAN: "less_than",
    GREATER_THAN: "more_than",
    rf"~{CLOSE_TO_NUMBER}|≈": "about",
    r"\u00d7|(?<=\d ?)[*x·](?= ?\d)": "times",
    r"÷|(?<=(?<![\d/])\d{1,4} ?)/(?= ?\d{1,4}+(?!/))": "over",
    r"(?<=[\w)])\^(?=[\w(-])": "power",
    r"(?<!\b[nN])°": "degrees",
    r"\+": "plus",
    "=": "equals",
    "%": "percent",
    **{f"[{sign}]": name for sign, name in CURRENCIES.items()},
    r"[[‰\p{Sm}\p{Sc}]--[<>|~\p{Extended_Pictographic}]]": "unnamed",
}


@cache
def rules_for(language: str) -> list[Rule]:
    """Returns rules that raise a `ScriptError` for a sign that has no word, and would go unsaid."""
    words = tomllib.loads(WORDS_FILE.read_text("utf-8")).get("no" if language == "nb" else language, {})

    def say(sign: str, names: str) -> str:
        if all(name in words for name in names.split()):
            return " ".join(words[name] for name in names.split())
        if names in LEFT_TO_ESPEAK or language in ESPEAK_LANGUAGES.get(names, ()):
            return sign
        raise ScriptError(
            f"A voice of the language {language} would leave out the sign {sign}. "
            "Write it as a word, or give it a pronunciation."
        )

    def sign_rule(pattern: str, names: str) -> Rule:
        return rule(pattern)(lambda match: say(match[0], names))

    @rule(rf"(?P<sign>[€$£¥₹]) ?(?P<amount>{AMOUNT})(?!\d|{DASH})")
    def currency_after_amount(match: Match) -> str:
        return f"{match['amount']} {say(match['sign'], CURRENCIES[match['sign']])}"

    @rule(r"⁻?[⁰¹²³⁴-⁹]{1,9}")
    def power(match: Match) -> str | None:
        if match[0] in ("²", "³") and "power" not in words:
            return None  # eSpeak says these two.
        exponent = unicodedata.normalize("NFKC", match[0].lstrip("⁻"))
        return f"{say(match[0], 'power minus' if match[0][0] == '⁻' else 'power')} {exponent}"

    return [
        currency_after_amount,
        *(sign_rule(pattern, names) for pattern, names in SIGNS.items()),
        power,
        fixed_rule(r"(?<=° ?)C\b", "Celsius"),
        fixed_rule(r"(?<=° ?)F\b", "Fahrenheit"),
    ]
