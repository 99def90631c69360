"""Spells out what eSpeak misreads in English: titles, prices, times, dates and units."""

import re

MONTHS = "January February March April May June July August September October November December".split()  # noqa: SIM905
MONTH_NAMES = {month[:3]: month for month in MONTHS} | {"Sept": "September"} | {m: m for m in MONTHS}
TITLES = {  # A name follows these, so their full stop does not end a sentence.
    "Dr": "Doctor",
    "Mr": "Mister",
    "Mrs": "Missus",
    "Ms": "Miz",
    "Mx": "Mix",
    "Prof": "Professor",
    "Rev": "Reverend",
    "Gen": "General",
    "Gov": "Governor",
    "Sen": "Senator",
    "Capt": "Captain",
    "Col": "Colonel",
    "Lt": "Lieutenant",
    "Sgt": "Sergeant",
    "St": "Saint",
    "Mt": "Mount",
}
STREETS = {"St": "Street", "Dr": "Drive", "Rd": "Road", "Ave": "Avenue", "Blvd": "Boulevard"}
BEFORE_NUMBERS = {
    "No": "number",
    "Fig": "figure",
    "Vol": "volume",
    "Ch": "chapter",
    "p": "page",
    "pp": "pages",
}
# More of the sentence always follows these, whereas the trailing ones may end it.
LEADING = {"e.g": "for example", "i.e": "that is", "vs": "versus", "approx": "approximately"}
TRAILING = {
    "Jr": "Junior",
    "Sr": "Senior",
    "etc": "et cetera",
    "Ltd": "Limited",
    "Inc": "Ink",
    "Ph.D": "P H D",
}
# After initials, these show that the full stop ended a sentence too.
SENTENCE_OPENERS = {"The", "This", "That", "It", "We", "You", "He", "She", "They", "Then", "But", "So", "In"}
CURRENCIES = {  # Each has the singular and plural of its unit, and then those of its hundredth.
    "$": ("dollar", "dollars", "cent", "cents"),
    "£": ("pound", "pounds", "penny", "pence"),
    "€": ("euro", "euros", "cent", "cents"),
    "₹": ("rupee", "rupees", "paisa", "paise"),
    "¥": ("yen", "yen", "sen", "sen"),
}
SCALE_SUFFIXES = {"k": "thousand", "m": "million", "b": "billion", "bn": "billion"}
UNITS = {
    "km": "kilometre",
    "cm": "centimetre",
    "mm": "millimetre",
    "kg": "kilogram",
    "mg": "milligram",
    "ml": "millilitre",
    "lb": "pound",
    "lbs": "pound",
    "oz": "ounce",
    "min": "minute",
    "MB": "megabyte",
    "GB": "gigabyte",
}
DEGREES = {"°C": "degrees Celsius", "°F": "degrees Fahrenheit"}
YEARS = range(1500, 2100)  # Other numbers of four digits are read as quantities.

NUMBER = r"\d+(?:,\d{3})*(?:\.\d+)?"
PRICE = re.compile(rf"(?:US)?([$£€₹¥])({NUMBER}|\.\d\d)((?i:k|m|bn?))?")
SCALE_WORDS = ("thousand", "million", "billion", "trillion")
AM_PM = r"(?i:([ap])\.?m)"


def is_abbreviation(before: str, word: str, after: str) -> bool:
    """Returns whether a full stop after `word` marks an abbreviation, and so does not end the sentence.

    All three words come without the punctuation around them.
    """
    if word in BEFORE_NUMBERS or (word in MONTH_NAMES and word not in MONTHS):
        return after[:1].isdigit()
    return word in LEADING or (word in TITLES and not _is_street(before, word, after))


def spell_out(before: str, word: str, after: str) -> str:
    """Returns what is said for `word`, given its neighbours.

    The first rule that applies is used. A rule returns None if it does not apply.
    """
    for rule in (_abbreviation, _price, _time, _date, _quantity):
        if (spoken := rule(before, word, after)) is not None:
            return spoken
    return word.replace("²", " squared ").replace("³", " cubed ")


def _is_street(before: str, word: str, after: str) -> bool:
    if word not in STREETS or not (before[:1].isupper() or before[:1].isdigit()):
        return False
    return word not in TITLES or not after[:1].isupper()


def _abbreviation(before: str, word: str, after: str) -> str | None:
    if _is_street(before, word, after):
        return STREETS[word]
    if word in TITLES and after[:1].isupper():
        return TITLES[word]
    if word in BEFORE_NUMBERS and after[:1].isdigit():
        return BEFORE_NUMBERS[word]
    if word in MONTH_NAMES and (after[:1].isdigit() or before[:1].isdigit()):
        return MONTH_NAMES[word]
    if word == "A" and before and not after.islower():  # It is the letter, and not the article.
        return "eigh"
    if number := re.fullmatch(r"#(\d+)", word):
        return f"number {number[1]}"
    return (LEADING | TRAILING).get(word)


def _price(before: str, word: str, after: str) -> str | None:
    if word in SCALE_WORDS and (price := PRICE.fullmatch(before)):
        return f"{word} {CURRENCIES[price[1]][1]}"
    word = re.sub(r"^([$£€]\d+),(\d\d)$", r"\1.\2", word)
    if not (price := PRICE.fullmatch(re.sub(rf"^({NUMBER})([$£€])$", r"\2\1", word))):
        return None
    (one, many, hundredth, hundredths), amount = CURRENCIES[price[1]], price[2]
    if after in SCALE_WORDS:
        return amount
    if price[3]:
        return f"{amount} {SCALE_SUFFIXES[price[3].lower()]} {many}"
    whole, _, fraction = amount.partition(".")
    if len(fraction) not in (0, 2):
        return f"{amount} {many}"
    cents = int(fraction or 0)
    parts = [f"{whole} {one if whole == '1' else many}"] if whole.strip("0") or not cents else []
    if cents:
        parts.append(f"{cents} {hundredth if cents == 1 else hundredths}")
    return " and ".join(parts)


def _time(before: str, word: str, after: str) -> str | None:
    if before[:1].isdigit() and (half := re.fullmatch(AM_PM, word)):
        return _am_pm(half[1])
    time = re.fullmatch(rf"([012]?\d)(?:([:.])([0-5]\d))?{AM_PM}?", word)
    if not time:
        return None
    hour, separator, minutes, letter = int(time[1]), time[2], int(time[3] or 0), time[4]
    has_am_pm = letter or re.fullmatch(AM_PM, after)
    if separator != ":" and not has_am_pm:
        return None
    on_the_hour = "" if has_am_pm else "o'clock" if hour <= 12 else "hundred"
    spoken = _two_digits(minutes) if minutes else on_the_hour
    return " ".join(filter(None, (str(hour), spoken, letter and _am_pm(letter))))


def _am_pm(letter: str) -> str:
    return "eigh em" if letter in "aA" else "pee em"


def _date(before: str, word: str, after: str) -> str | None:
    if iso := re.fullmatch(r"(\d{4})-(0[1-9]|1[0-2])-([0-3]\d)", word):
        return f"{MONTHS[int(iso[2]) - 1]} {_ordinal(int(iso[3]))}, {_year(int(iso[1]))}"
    if date := re.fullmatch(r"(\d\d?)([/.-])(\d\d?)\2(\d{4}|\d\d)", word):
        first, second, year = int(date[1]), int(date[3]), _year(int(date[4]))
        month, day = sorted((first, second))
        if 1 <= month <= 12 and 12 < day <= 31:
            return f"{MONTHS[month - 1]} {_ordinal(day)}, {year}"
        return f"{first}, {second}, {year}"  # Either may be the month, so the listener decides.
    if re.fullmatch(r"\d\d?", word) and 1 <= int(word) <= 31:
        if before in MONTH_NAMES:
            return _ordinal(int(word))
        if after in MONTH_NAMES:
            return f"{'' if before.lower() == 'the' else 'the '}{_ordinal(int(word))} of"
    if (year_word := re.fullmatch(r"(\d{4})('?s)?", word)) and int(year_word[1]) in YEARS:
        return _year(int(year_word[1])) + ("s" if year_word[2] else "")
    return None


def _quantity(before: str, word: str, after: str) -> str | None:
    if re.fullmatch(r"(\d-)?(\d{3}-){1,2}\d{4}", word) and not word.endswith("00"):  # It is a phone number.
        return ", ".join(" ".join(group) for group in word.split("-"))
    if ends := re.fullmatch(r"([$£€]?\d[\d,.:]*(?i:[ap]m)?)[-\u2013]([$£€]?\d[^-\u2013]*)", word):
        return f"{spell_out(before, ends[1], '')} to {spell_out('', ends[2], after)}"
    if rate := re.fullmatch(r"([$£€][\d,.]+)/([a-z]+)", word):
        return f"{spell_out('', rate[1], '')} per {rate[2]}"
    joined = re.fullmatch(rf"(-?{NUMBER})(\D+)", word)
    amount, unit = joined.groups() if joined else (before, word)
    if amount[-1:].isdigit() and (unit in UNITS or unit in DEGREES):
        name = DEGREES.get(unit) or UNITS[unit] + ("" if amount == "1" else "s")
        return f"{amount} {name}" if joined else name
    return {"1/2": "one half", "1/4": "one quarter", "3/4": "three quarters"}.get(word)


def _year(year: int) -> str:
    century, rest = divmod(year, 100)
    if not century:
        return _two_digits(rest)
    if century % 10 == 0 and rest < 10:
        return str(year)
    return f"{century} {_two_digits(rest) if rest else 'hundred'}"


def _two_digits(number: int) -> str:
    return f"oh {number}" if number < 10 else str(number)


def _ordinal(day: int) -> str:
    return f"{day}{'th' if 11 <= day <= 13 else {1: 'st', 2: 'nd', 3: 'rd'}.get(day % 10, 'th')}"
