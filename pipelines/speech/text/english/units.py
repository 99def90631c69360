"""Reads the units that follow numbers."""

import regex

from talkface.pipelines.speech.text.english.fractions import VULGAR
from talkface.pipelines.speech.text.english.numbers import START, cardinal
from talkface.pipelines.speech.text.english.words import AFTER_ARTICLE, BEFORE_NOUN
from talkface.pipelines.speech.text.readings import Match, fixed_rule, one_of, rule

PREFIXES = {"n": "nano", "μ": "micro", "m": "milli", "c": "centi", "k": "kilo", "K": "kilo"}
PREFIXES |= {"M": "mega", "G": "giga", "T": "tera", "": ""}


def _prefixed(symbol: str, name: str, prefixes: str) -> dict[str, str]:
    return {prefix + symbol: PREFIXES[prefix] + name for prefix in ("", *prefixes)}


# A name is singular. Its plural adds an s to the word that is marked with *, or else to its end.
UNITS = {
    **_prefixed("m", "metre", "nμmck"),
    **_prefixed("g", "gram", "μmkK"),
    **_prefixed("l", "litre", "μmc"),
    **_prefixed("L", "litre", "μm"),
    **_prefixed("s", "second", "nμm"),
    **_prefixed("W", "watt", "mkMGT"),
    **_prefixed("Wh", "watt hour", "kMGT"),
    **_prefixed("V", "volt", "mk"),
    **_prefixed("J", "joule", "kM"),
    **_prefixed("Pa", "pascal", "kM"),
    **_prefixed("Hz", "hertz", "kMG"),
    **_prefixed("Ω", "ohm", "kM"),
    **_prefixed("bps", "bit* per second", "kKMG"),
    **{f"{prefix}B": f"{PREFIXES[prefix]}byte" for prefix in "kKMGT"},
    **{f"{prefix}b": f"{PREFIXES[prefix]}bit" for prefix in "MG"},
    **{"in": "inch", "ft": "foot", "yd": "yard", "mi": "mile", "ha": "hectare", "px": "pixel"},
    **{"lb": "pound", "oz": "ounce", "fl oz": "fluid ounce", "gal": "gallon", "mcg": "microgram"},
    **{
        "tsp": "teaspoon",
        "tbsp": "tablespoon",
        "Tbsp": "tablespoon",
        "cal": "calorie",
        "kcal": "kilocalorie",
    },
    **{
        "sec": "second",
        "min": "minute",
        "h": "hour",
        "hr": "hour",
        "wk": "week",
        "mo": "month",
        "yr": "year",
    },
    **{"mph": "mile* per hour", "kph": "kilometre* per hour", "mpg": "mile* per gallon", "dB": "decibel"},
    **{"rpm": "revolution* per minute", "bpm": "beat* per minute", "fps": "frame* per second"},
    **{"ppm": "part* per million", "psi": "pound* per square inch", "hp": "horsepower"},
    **{"mA": "milliamp", "mAh": "milliamp hour", "°": "degree", "°C": "degree* Celsius"},
    **{"°F": "degree* Fahrenheit", "° C": "degree* Celsius", "° F": "degree* Fahrenheit"},
    **{"ºC": "degree* Celsius", "ºF": "degree* Fahrenheit", "°N": "degree* north", "°S": "degree* south"},
    **{"°E": "degree* east", "°W": "degree* west"},
}
UNITS |= {f"{unit}s": UNITS[unit] for unit in ("lb", "kg", "km", "yd", "sec", "min", "hr", "wk", "yr")}
UNITS |= {f"{prefix}bit": f"{PREFIXES[prefix]}bit" for prefix in "kMG"}
UNITS |= {"KiB": "kibibyte", "MiB": "mebibyte", "GiB": "gibibyte", "TiB": "tebibyte"}
UNITS |= _prefixed("mol", "mole", "nμm") | {"kN": "kilonewton", "Nm": "newton metre", "dL": "decilitre"}
UNITS |= {"atm": "atmosphere", "hPa": "hectopascal", "mbar": "millibar", "mmHg": "millimetre* of mercury"}
UNITS |= {"ly": "light year", "eV": "electron volt", "Ah": "amp hour", "IU": "international unit"}
UNITS |= {"cc": "cubic centimetre", "qt": "quart", "pts": "point"}
# These letters are units only after a space, and not in "Room 5 A" or "3 A grades".
LETTER_UNITS = {"A": "amp", "N": "newton", "t": "tonne"}
IRREGULAR_PLURALS = {"foot": "feet", "inch": "inches", "horsepower": "horsepower"}
POWERS = {"²": "square", "2": "square", "sq": "square", "³": "cubic", "3": "cubic", "cu": "cubic"}
SCALES = {"k": "thousand", "K": "thousand", "M": "million", "B": "billion", "bn": "billion"}
PERIODS = "second|minute|hour|day|night|week|month|year|person|user|seat|head|unit|item|share|litre|gallon"

UNIT = one_of(UNITS)
QUANTITY = rf"(?:\d|{VULGAR}|(?:thous|mill|bill)(?:and|ion))"
# Each of these matches at the start of a unit.
AFTER_ONE = regex.compile(rf"(?<=(?<![\d.,/]|\d[ -]?)(?:1|\d/\d\d?|{VULGAR}) ?)|(?<=-)")
AMOUNT = regex.compile(r"(?<=(?<![\d.,])(?P<amount>[\d.,]{1,20} ?))")
AFTER_NAME = regex.compile(r"(?<=\b\p{Lu}\p{Ll}{2,20} [\d.,]{1,9} )")
# "in" is a word too, and "m" is also a million.
IN_AS_UNIT = (
    r"(?<=\d)in|in(?=\.? (?:long|wide|tall|high|deep|thick|x|by)\b|\. \p{Ll})|(?<=(?:ft|feet) \d\d? )in"
)
MILLIONS = r"(?<=\d)m(?= (?:people|users|views|customers|viewers|followers|subscribers|copies|downloads)\b)"


@rule(rf"{START}(?P<feet>\d\d?)['\u2032] ?(?P<inches>\d\d?)(?:[\"\u2033”]|'')?(?!\w)")
def feet_and_inches(match: Match) -> str:
    return f"{cardinal(int(match['feet']))} foot {cardinal(int(match['inches']))}"


@rule(r"(?<=\d)(?:\u2033|\u2032|(?<![\"“][^\"”]{0,200})[\"”]|(?<!['\u2018][^']{0,200})'(?!\w))")
def prime(match: Match) -> str:
    """A quotation mark means inches or feet only if no quotation is open."""
    return _inflect("foot" if match[0] in "'\u2032" else "inch", match)


@rule(rf"{START}(?P<hour>\d\d?)h ?(?P<minute>[0-5]?\d)m(?:in)?(?: ?(?P<second>[0-5]?\d)s)?\b")
def hours_and_minutes(match: Match) -> str:
    counts = {unit: int(count) for unit, count in match.groupdict().items() if count}
    return " ".join(f"{cardinal(count)} {unit}{'s' * (count != 1)}" for unit, count in counts.items())


@rule(rf"(?<={START}[\d.,]{{1,9}} )(?P<letter>{one_of(LETTER_UNITS)})(?![\w'&-]|\.? ?\p{{Lu}}|\.\w)")
def letter_unit(match: Match) -> str | None:
    is_a_label = AFTER_NAME.match(match.string, match.start()) or BEFORE_NOUN().match(
        match.string, match.end()
    )
    return None if is_a_label else _inflect(LETTER_UNITS[match["letter"]], match)


@rule(
    MILLIONS,
    # It is not a scale in 401k, 4K or "seat 12B".
    rf"(?<={START}[\d.,]{{1,9}})(?<!\b401|\b[48](?=K)|(?i:room|flat|seat|gate) \d{{1,4}}){one_of(SCALES)}\b",
)
def scale(match: Match) -> str:
    return SCALES.get(match[0], "million")


@rule(
    rf"(?<={QUANTITY}[ -]?)(?<!\p{{L}}\d{{1,9}})"  # It follows a number, and not a name such as B12.
    rf"(?:(?P<power>sq|cu)\.? ?)?(?P<unit>{IN_AS_UNIT}|(?!in\b){UNIT})(?P<power>[²³]|(?<=m|ft)[23])?"
    r"(?![\w'&]|\.\p{L})"
)
def unit(match: Match) -> str:
    return f"{POWERS.get(match['power'], '')} {_inflect(UNITS[match['unit']], match)}"


@rule(
    rf"(?:(?<=(?:{QUANTITY}|%)[ -]?\p{{L}}{{0,12}} ?)/ ?|\bper )"  # 5 mg/kg, $3 per lb
    rf"(?:(?P<unit>(?!in\b){UNIT})(?P<power>[²³])?|(?P<period>{PERIODS}))(?!\w)",
    rf"(?<!{PERIODS})/(?P<period>{PERIODS})\b",  # visits/day, but not day/night
)
def rate(match: Match) -> str:
    name = match["period"] or UNITS[match["unit"]].replace("*", "")
    if name == "second" and match["power"]:
        return "per second squared"
    return f"per {POWERS.get(match['power'], '')} {name}"


def _inflect(name: str, match: Match) -> str:
    text = match.string
    amount = AMOUNT.match(text, match.start())
    is_adjective = (
        amount
        and AFTER_ARTICLE().match(text, amount.start("amount"))
        and BEFORE_NOUN().match(text, match.end())
    )
    if is_adjective or AFTER_ONE.match(text, match.start()) or name.endswith("hertz"):
        return name.replace("*", "")
    return IRREGULAR_PLURALS.get(name) or (name.replace("*", "s") if "*" in name else name + "s")


RULES = [
    feet_and_inches,
    prime,
    hours_and_minutes,
    letter_unit,
    scale,
    unit,
    rate,
    fixed_rule(r"°C\b", "degrees Celsius"),
    fixed_rule(r"°F\b", "degrees Fahrenheit"),
    fixed_rule(r"\bkm/h\b", "kilometres per hour"),
]
