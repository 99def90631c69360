"""Reads dates, years and decades."""

from talkface.pipelines.speech.text.english.numbers import END, START, cardinal, ordinal, plural, two_digits
from talkface.pipelines.speech.text.english.words import COUNTED, MONTHS, WEEKDAYS
from talkface.pipelines.speech.text.readings import Match, one_of, rule

MONTH_NAMES = {month[:3]: month for month in MONTHS} | {"Sept": "September"} | {m: m for m in MONTHS}
MONTH_NAMES |= {name.upper(): month for name, month in MONTH_NAMES.items()}
WEEKDAY_NAMES = {day[:3]: day for day in WEEKDAYS} | {"Tues": "Tuesday", "Thurs": "Thursday"}

MONTH = rf"\b{one_of(MONTH_NAMES)}\b"
WEEKDAY = rf"\b{one_of([*WEEKDAY_NAMES, *WEEKDAYS])}\b"
DAY = r"(?:0?[1-9]|[12]\d|3[01])"
DAYS = rf"(?P<day>{DAY})(?:(?: ?[-\u2013] ?| to )(?P<last>{DAY}))?"
YEAR = r"(?:1\d|20)\d\d"
ERA = r"(?:AD|BCE?|CE|A\.D|B\.C)\b"
YEAR_WORDS = "in|since|until|till|by|from|before|after|year|circa|during|born|died"
DATED_WORDS = "built|founded|written|painted|invented|made|began|ended|born|died"
YEAR_CUE = rf"(?:\b(?i:{YEAR_WORDS}|ca?\.)|{MONTH}(?:\.? {DAY}(?:st|nd|rd|th)?)?,?) "
DECADE_CUE = (
    r"(?:'|\b(?i:the|his|her|their|my|your|our|early|mid|late|and|or)[ -])"  # Else 30s is a duration.
)


def read_year(year: int) -> str:
    century, rest = divmod(year, 100)
    if not century:
        return two_digits(rest)
    if century % 10 == 0 and rest < 10:
        return cardinal(year)
    return f"{cardinal(century)} {two_digits(rest) if rest else 'hundred'}"


@rule(rf"{START}(?P<year>\d{{4}})([-/])(?P<month>0[1-9]|1[0-2])\2(?P<day>{DAY})(?!\d)")
def iso_date(match: Match) -> str:
    return _date(int(match["month"]), int(match["day"]), match["year"])


@rule(
    rf"{START}(?<!(?i:version|release) |-)(?P<first>{DAY})(?P<separator>[/.-])(?P<second>{DAY})(?P=separator)"
    rf"(?P<year>{YEAR}|(?<!\.)\d\d){END}"
)
def numeric_date(match: Match) -> str:
    first, second = int(match["first"]), int(match["second"])
    month, day = sorted((first, second))
    if month <= 12 < day:
        return _date(month, day, match["year"])
    # Either may be the month, so the listener decides.
    return f"{cardinal(first)}, {cardinal(second)}, {read_year(int(match['year']))}"


@rule(rf"(?<=\b(?i:on|due|until|dated) )(?P<first>{DAY})/(?P<second>{DAY}){END}(?! of\b)(?<!9/11|24/7)")
def date_without_year(match: Match) -> str:
    month, day = sorted(numbers := (int(match["first"]), int(match["second"])))
    return f"{MONTHS[month - 1]} {ordinal(day)}" if month <= 12 < day else " ".join(map(cardinal, numbers))


def _date(month: int, day: int, year: str) -> str:
    return f"{MONTHS[month - 1]} {ordinal(day)}, {read_year(int(year))}"


@rule(
    rf"(?<=(?P<before>\b\p{{L}}{{2,6}} )?{MONTH}\.? ){DAYS}{END}"
    rf"(?=(?P<counted>{COUNTED})?)(?=(?P<year>,? {YEAR})?)"
)
def day_after_month(match: Match) -> str | None:
    """In "In March 10 people left", the number is not a day."""
    before = (match["before"] or "").strip().lower()
    is_whole_month = before in ("in", "during", "last", "next") and not match["year"]
    return None if is_whole_month or (match["counted"] and before != "on") else _days(match)


@rule(rf"(?<=(?P<the>\b(?i:the) )?){START}{DAYS}(?:st|nd|rd|th)?(?= {MONTH})")
def day_before_month(match: Match) -> str:
    return f"{'' if match['the'] else 'the '}{_days(match)} of"


def _days(match: Match) -> str:
    return " to ".join(ordinal(int(day)) for day in (match["day"], match["last"]) if day)


@rule(
    rf"{MONTH}(?=\.? \d|[-\u2013]{MONTH})",
    rf"(?<=\d(?:st|nd|rd|th)? |{MONTH}[-\u2013]){MONTH}",
)
def month_name(match: Match) -> str:
    return MONTH_NAMES[match[0]]


@rule(
    rf"{WEEKDAY}(?=\.? ?[-\u2013] ?{WEEKDAY}|[.,]{{0,2}} (?:\d|{MONTH}))",  # Mon-Fri; Mon, 5 May
    rf"(?<={WEEKDAY}\.? ?[-\u2013] ?){WEEKDAY}",
)
def weekday_name(match: Match) -> str | None:
    return WEEKDAY_NAMES.get(match[0])


@rule(rf"(?<=(?:{WEEKDAY}|{MONTH})\.? ?)[-\u2013](?= ?(?:{WEEKDAY}|{MONTH}))")
def range_of_names(match: Match) -> str:
    return "to"


@rule(rf"{START}(?P<first>{YEAR})(?: ?[-\u2013] ?|(?P<slash>/))(?P<last>{YEAR}|\d\d){END}(?!{COUNTED})")
def range_of_years(match: Match) -> str:
    link = "" if match["slash"] else "to"
    return f"{read_year(int(match['first']))} {link} {read_year(int(match['last']))}"


@rule(rf"{START}(?P<decade>\d{{3}}0|(?<={DECADE_CUE})[1-9]0)'?s\b")
def decade(match: Match) -> str:
    return plural(read_year(int(match["decade"])))


@rule(
    rf"(?<=\b(?i:in|since) ){YEAR}{END}(?! ?%)",  # In 1492 people sailed.
    rf"(?<={YEAR_CUE}){YEAR}{END}(?!(?: to \d{{4}})?{COUNTED})",
    rf"{START}\d{{3,4}}(?= ?{ERA})|(?<={ERA}\.? )\d{{3,4}}{END}",
    rf"(?<=\b(?i:the) ){YEAR}(?= \p{{L}}{{1,20}}+(?<!s))(?!{COUNTED})",  # the 1348 plague
    rf"(?<=\b(?i:between) ){YEAR}(?= and {YEAR}{END}(?!{COUNTED}))",
    rf"(?<=(?:{YEAR_CUE}|\b(?i:between) ){YEAR} (?:and|to|or) ){YEAR}{END}(?!{COUNTED})",
    rf"(?<=\b(?:{DATED_WORDS}) (?:around|about) |^Around ){YEAR}(?=,? (?:the|an?)\b|[.,](?!\d)|$)",
    rf"(?<=\bFY){YEAR}{END}",
    rf"(?<=\(|\bof ){YEAR}(?=[).,](?!\d)|$)",  # the battle of 1066
    rf"{START}(?<![-+#\u2212=])(?:1[5-9]|20)\d\d{END}(?!{COUNTED})",
)
def year(match: Match) -> str:
    """A number from 1500 to 2099 is taken for a year unless it counts something. Others need a cue."""
    return read_year(int(match[0]))


@rule(r"(?<=\d ?)AD\b|\bAD(?= \d)")
def anno_domini(match: Match) -> str:
    return "eigh dee"


NUMERIC_RULES = [iso_date, numeric_date]  # These come before phone numbers, which look like them.
RULES = [
    date_without_year,
    day_after_month,
    day_before_month,
    month_name,
    weekday_name,
    range_of_names,
    range_of_years,
    decade,
    year,
    anno_domini,
]
