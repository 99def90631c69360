"""Reads web and email addresses."""

import regex

from talkface.pipelines.speech.text.english.numbers import digits
from talkface.pipelines.speech.text.readings import Match, rule

SIGNS = {".": "dot", "/": "slash", "@": "at", "-": "dash", "_": "underscore", ":": "colon", "#": "hash"}
SIGNS |= {"?": "question mark", "=": "equals", "&": "and", "%": "percent", "+": "plus", "~": "tilde"}
DOMAINS = "com|org|net|edu|gov|io|ai|dev|app|info|co|uk|de|fr|eu|ca|au|tv"
START = r"(?<![\w.+@-])"
LABEL = r"[\w-]{1,63}+"
PATH = r"(?:[\w./:#?=&%+~@-]{0,300}[\w/])?"


@rule(
    rf"{START}(?:https?://|(?=www\.))(?P<address>\w{PATH})",
    rf"{START}(?P<address>[\w.+-]{{1,64}}+@{LABEL}(?:\.{LABEL}){{1,5}})",  # ann@example.com
    rf"{START}(?P<address>(?:{LABEL}\.){{1,5}}(?:{DOMAINS})\b(?:/{PATH})?)",  # example.com/help
)
def address(match: Match) -> str:
    pieces = regex.findall(r"\p{L}+|.", match["address"].rstrip("/"))
    return " ".join(SIGNS.get(piece) or digits(piece, "zero") or piece for piece in pieces)


RULES = [address]
