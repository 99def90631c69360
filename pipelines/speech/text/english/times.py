"""Reads times of day, durations and ratios, which all have colons."""

from talkface.pipelines.speech.text.english.numbers import END, START, cardinal, two_digits
from talkface.pipelines.speech.text.readings import Match, fixed_rule, rule

AM_PM = r"(?i:[ap]\.?m)\b"
HOUR = rf"{START}(?P<hour>[01]?\d|2[0-4])"


@rule(rf"{START}(?P<hours>\d\d?):(?P<minutes>[0-5]\d):(?P<seconds>[0-5]\d){END}")
def duration(match: Match) -> str:
    counts = {unit: int(match[f"{unit}s"]) for unit in ("hour", "minute", "second")}
    return " ".join(f"{cardinal(count)} {unit}{'s' * (count != 1)}" for unit, count in counts.items())


@rule(
    rf"{HOUR}:(?P<minutes>[0-5]\d)(?!\d|:\d)(?=(?P<half> ?{AM_PM})?)",
    rf"{HOUR}\.(?P<minutes>[0-5]\d)(?=(?P<half> ?{AM_PM}))",  # 9.30 am
)
def time_of_day(match: Match) -> str:
    hour, minutes = int(match["hour"]), int(match["minutes"])
    on_the_hour = "" if match["half"] else "o'clock" if 1 <= hour <= 12 else "hundred"
    return f"{cardinal(hour)} {two_digits(minutes) if minutes else on_the_hour}"


@rule(rf"(?<=\d ?){AM_PM}|\b[ap]\.m\b")
def half_of_day(match: Match) -> str:
    return "eigh em" if match[0][0] in "aA" else "pee em"


ratio = fixed_rule(r"(?<=\d):(?=\d(?!\d\b))|(?<=\b[3-9]\d):(?=\d)|(?<=\d):(?=[6-9]\d)", "to")

RULES = [duration, time_of_day, half_of_day, ratio]
