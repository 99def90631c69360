"""Reads fractions, and the scores and idioms that look like them."""

import unicodedata

import regex

from talkface.pipelines.speech.text.english.numbers import END, NUMBER, START, cardinal, ordinal, read_number
from talkface.pipelines.speech.text.readings import Match, rule

IDIOMS = ("24/7", "24/7/365", "9/11", "50/50", "20/20", "60/40", "70/30", "80/20")  # The slash is not said.
MAX_DENOMINATOR = 16  # With a larger one, it is "over" that number, unless the denominator is a usual one.
USUAL_DENOMINATORS = (20, 32, 64, 100, 1000)

VULGAR = r"[¼-¾⅐-⅞]"
FRACTION = rf"(?:\d{{1,4}}[/\u2044]\d{{1,4}}(?:{END}|(?=st|nd|rd|th))|{VULGAR})"
SCORE_CUE = r"(?i:scored?|scores|rated|rating|grade[d]?|got|gave|gives?|gets?)"


@rule(rf"{START}\d\d?/\d\d?(?:/365)?{END}")
def idiom(match: Match) -> str | None:
    return " ".join(map(read_number, match[0].split("/"))) if match[0] in IDIOMS else None


@rule(
    rf"(?<=\b{SCORE_CUE}(?: (?:it|of|is|a|us|them))?:? {NUMBER})/(?=\d{{1,3}}+(?! of\b| cup))",  # rated 4/5
    r"(?<=\d)/(?=\d{1,3} (?:stars|points|marks)\b)",
    rf"(?<=\d\.\d|\b10)/(?=(?:5|10){END})",  # 4.5/5, 10/10
    r"(?<=(?i:page|step|slide|part) \d{1,3})/(?=\d)",
)
def score(match: Match) -> str:
    return "out of"


@rule(
    rf"{START}(?:(?P<whole>\d{{1,3}})(?:[ -]|(?={VULGAR})))?(?P<fraction>{FRACTION})(?:(?:st|nd|rd|th)s?\b)?"
)
def fraction(match: Match) -> str | None:
    top, bottom = map(int, regex.split(r"\D", unicodedata.normalize("NFKC", match["fraction"])))
    if not 0 < top < bottom or (bottom > MAX_DENOMINATOR and bottom not in USUAL_DENOMINATORS):
        return None
    part = {2: "half", 4: "quarter"}.get(bottom) or ordinal(bottom).removeprefix("one ")
    if top > 1:
        spoken = f"{cardinal(top)} {part}s"
    else:
        spoken = f"{'one' if not match['whole'] else 'an' if part[0] == 'e' else 'a'} {part}"
    return f"{read_number(match['whole'])} and {spoken}" if match["whole"] else spoken


RULES = [idiom, score, fraction]
