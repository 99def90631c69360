"""Reads phone numbers and codes, a digit at a time."""

import regex

from talkface.pipelines.speech.text.english.numbers import END, START, digits
from talkface.pipelines.speech.text.english.words import COUNTED
from talkface.pipelines.speech.text.readings import Match, rule

MIN_DIGITS = 7  # A shorter number is a phone number only after a word such as "call".

GROUPS = r"(?:[ .-]\d{2,8}+|[ -]?\(\d{1,4}\) ?\d{2,8}+){0,5}"
CUE_WORDS = (
    "call|calls|called|calling|dial|dialled|dialed|dialling|dialing|ring|rang|phone|phoned|telephone|text|tel"
    "|fax|mobile|hotline|ext|extension|pin|zip|code|passcode|(?:phone|account|card|order|emergency) number"
)
# It matches "call ", "PIN is " or "call us today on ".
CUE = rf"\b(?i:{CUE_WORDS})[.:]?(?i: (?:us|me|him|her|them))?(?i: (?:now|today|free))?(?i: (?:at|on|is))? "


@rule(
    rf"(?<![\w+])\+\d{{1,15}}+(?:[ .-]\d(?=[ .-]\d))?{GROUPS}{END}",  # +33 1 23 45 67 89
    rf"{START}\(?0\d{{1,10}}+\)?(?!\.\d{{3}}){GROUPS}{END}",  # 020 7946 0958
)
def international_or_trunk(match: Match) -> str | None:
    is_long = sum(map(str.isdecimal, match[0])) >= MIN_DIGITS
    is_decimal_or_round = regex.fullmatch(r"\+\d+(\.\d+|000)|\d{4}[-\u2013]\d{4}", match[0])
    return _read(match[0]) if is_long and not is_decimal_or_round else None


@rule(
    rf"{START}(?<!\+|\+\d{{1,3}}[ .-])(?:\+?1[ .-])?(?:\(\d{{3}}\) ?|\d{{3}}[ .-])\d{{3}}[ .-]\d{{4}}{END}",
    rf"{START}1-8\d\d(?=-\p{{Lu}})",  # 1-800-FLOWERS
)
def north_american(match: Match) -> str:
    return _read(match[0])


@rule(
    rf"(?<={CUE}(?:[\d-]{{3,15}} or )?)(?>\d{{3,15}}+{GROUPS}){END}(?!{COUNTED})",
    rf"(?<={CUE}(?:the )?\p{{L}}{{2,20}} on )\d{{3}} \d{{3,4}}{END}(?!{COUNTED})",
    rf"{START}911{END}(?!{COUNTED})",
)
def after_cue(match: Match) -> str:
    return _read(match[0])


@rule(
    rf"{START}(?<!-)(?!\d\d0-[1-9]\d\d0)\d{{3}}(?:-\d{{4}}| 0[1-9]\d\d){END}(?!-|{COUNTED})",
    rf"{START}(?<!-)(?=[\d-]{{9}})\d{{1,9}}(?:-\d{{1,9}}){{2,6}}{END}",  # 978-3-16-148410-0
)
def local_or_code(match: Match) -> str:
    """Round numbers, as in 500-1000, are a range."""
    return _read(match[0])


def _read(number: str) -> str:
    return "plus " * number.startswith("+") + ", ".join(map(digits, regex.findall(r"\d+", number)))


RULES = [north_american, international_or_trunk, after_cue, local_or_code]
