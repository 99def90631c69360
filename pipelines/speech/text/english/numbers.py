"""Reads whole numbers, decimals, ordinals and version numbers."""

import regex

from talkface.pipelines.speech.text.readings import Match, rule

SMALL = """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen
    sixteen seventeen eighteen nineteen""".split()  # noqa: SIM905
TENS = ("", "", "twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety")
SCALES = {10**12: "trillion", 10**9: "billion", 10**6: "million", 1000: "thousand", 100: "hundred"}
IRREGULAR_ORDINALS = {"one": "first", "two": "second", "three": "third", "five": "fifth"}
IRREGULAR_ORDINALS |= {"eight": "eighth", "nine": "ninth", "twelve": "twelfth"}
MAX_UNGROUPED_DIGITS = 9  # A longer number without commas is a code, unless it is round.
VERSIONED = r"version|release|update|build|python|ios|macos|android|ubuntu|section|clause|figure|fig\.|table"
VERSIONED += r"|node|node\.js|react|java|php|ruby|perl|rust|django|linux|kernel|cuda|pytorch|firefox|chrome"

# Its digits may be grouped as 1,000,000, 10,00,000 or 1 000 000.
WHOLE = r"(?:\d{1,3}(?:(?:,\d\d){0,3}(?:,\d{3}){1,4}|(?:\ \d{3}){0,2}\ 000)(?!\d)|\d{1,15}+)"
NUMBER = rf"(?:{WHOLE}(?:\.\d{{1,30}}+)?|(?<![\w.])\.\d{{1,30}}+)"
START = r"(?<![\w.]|\d[,:/])"  # No word or number continues here.
END = r"(?!\w|[.,:/]\d)"


def cardinal(number: int) -> str:
    if number < len(SMALL):
        return SMALL[number]
    if number < 100:
        return TENS[number // 10] + (f"-{SMALL[number % 10]}" if number % 10 else "")
    scale = next(scale for scale in SCALES if scale <= number)
    count, rest = divmod(number, scale)
    return f"{cardinal(count)} {SCALES[scale]}" + (f" {cardinal(rest)}" if rest else "")


def ordinal(number: int) -> str:
    start, last = regex.fullmatch(r"(.*\b)(\w+)", cardinal(number)).groups()
    return start + IRREGULAR_ORDINALS.get(last, regex.sub("y$", "ie", last) + "th")


def digits(text: str, zero: str = "oh") -> str:
    return " ".join(SMALL[int(digit)] if int(digit) else zero for digit in text if digit.isdecimal())


def two_digits(number: int) -> str:
    """Reads the minutes of a time, or the end of a year."""
    return f"oh {cardinal(number)}" if number < 10 else cardinal(number)


def plural(words: str) -> str:
    return regex.sub("y$", "ie", words) + "s"


def read_number(text: str) -> str:
    """Reads text that matches `NUMBER`."""
    whole, _, decimals = text.partition(".")
    is_code = whole.isdecimal() and len(whole) > MAX_UNGROUPED_DIGITS and not whole.endswith("000")
    if is_code or (len(whole) > 1 and whole.startswith("0")):
        spoken = digits(whole)
    else:
        spoken = whole and cardinal(int(regex.sub(r"\D", "", whole)))
    return f"{spoken} point {digits(decimals, 'zero')}".strip() if decimals else spoken


@rule(
    r"(?<![\w.])[vV](?P<parts>\d{1,9}(?:\.(?:\d{1,9}|x)){0,7})\b(?<!V\d{1,9})"  # v2.1, but not V8
)
def prefixed_version(match: Match) -> str:
    return f"version {_version(match['parts'])}"


@rule(
    r"(?<![\d.])\d{1,9}(?:\.(?:\d{1,9}+|x\b)){2,7}",  # 3.12.10
    rf"(?<=\b(?i:{VERSIONED}) )\d{{1,9}}\.(?:\d{{1,9}}+|x\b)",  # Python 3.10
)
def version(match: Match) -> str:
    """Its parts are whole numbers, so 3.10 is "three point ten"."""
    return _version(match[0])


def _version(text: str) -> str:
    return " point ".join(part if part == "x" else read_number(part) for part in text.split("."))


@rule(rf"(?<!\d)(?P<number>{WHOLE})(?i:st|nd|rd|th)(?P<s>s)?\b")
def ordinal_number(match: Match) -> str:
    return ordinal(int(regex.sub(r"\D", "", match["number"]))) + (match["s"] or "")


@rule(rf"{START}(?P<number>{NUMBER})[eE](?P<sign>[-+\u2212])?(?P<exponent>\d{{1,3}})\b")
def scientific_notation(match: Match) -> str:
    sign = "minus " if match["sign"] in ("-", "\u2212") else ""
    return (
        f"{read_number(match['number'])} times ten to the power of {sign}{cardinal(int(match['exponent']))}"
    )


@rule(r"(?<=\b(?i:flight) (?:\p{Lu}{2} ?)?)\d{3,4}\b")
def flight_number(match: Match) -> str:
    return digits(match[0])


@rule(r"(?<=\d),(?=\d{1,2}+(?!\d|,\d))(?<!,\d{1,3},)")
def decimal_comma(match: Match) -> str:
    return "point"


@rule(NUMBER)
def number(match: Match) -> str:
    return read_number(match[0])


@rule(r"\d")
def remaining_digit(match: Match) -> str:
    """Reads what is left of a number whose other digits an earlier rule took."""
    return digits(match[0])


RULES = [
    prefixed_version,
    version,
    ordinal_number,
    scientific_notation,
    flight_number,
    decimal_comma,
    number,
    remaining_digit,
]
