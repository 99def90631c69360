"""Reads prices and ranges of prices."""

from typing import NamedTuple

import regex

from talkface.pipelines.speech.text.english.numbers import NUMBER, START, cardinal, read_number
from talkface.pipelines.speech.text.english.words import AFTER_ARTICLE, BEFORE_NOUN
from talkface.pipelines.speech.text.readings import Match, one_of, rule


class Currency(NamedTuple):
    one: str
    many: str
    hundredth: str = "cent"
    hundredths: str = "cents"


def _dollar(country: str) -> Currency:
    return Currency(f"{country} dollar", f"{country} dollars")


CURRENCIES = {
    "$": Currency("dollar", "dollars"),
    **dict.fromkeys(("US$", "USD"), _dollar("U S")),
    **dict.fromkeys(("A$", "AU$", "AUD"), _dollar("Australian")),
    **dict.fromkeys(("C$", "CA$", "CAD"), _dollar("Canadian")),
    **dict.fromkeys(("NZ$", "NZD"), _dollar("New Zealand")),
    **dict.fromkeys(("HK$", "HKD"), _dollar("Hong Kong")),
    **dict.fromkeys(("S$", "SGD"), _dollar("Singapore")),
    **dict.fromkeys(("R$", "BRL"), Currency("real", "reais", "centavo", "centavos")),
    **dict.fromkeys(("£", "GBP"), Currency("pound", "pounds", "penny", "pence")),
    **dict.fromkeys(("€", "EUR"), Currency("euro", "euros")),
    **dict.fromkeys(("₹", "INR", "Rs", "Rs."), Currency("rupee", "rupees", "paisa", "paise")),
    **dict.fromkeys(("¥", "JPY"), Currency("yen", "yen", "sen", "sen")),
    "CHF": Currency("Swiss franc", "Swiss francs", "centime", "centimes"),
    "CNY": Currency("yuan", "yuan", "fen", "fen"),
    "₩": Currency("won", "won", "jeon", "jeon"),
    "₽": Currency("rouble", "roubles", "kopek", "kopeks"),
    "kr": Currency("krone", "kroner", "øre", "øre"),
    **dict.fromkeys(("zł", "PLN"), Currency("zloty", "zlotys", "grosz", "groszy")),
    "¢": Currency("cent", "cents"),
}
SCALE_SUFFIXES = {"k": "thousand", "m": "million", "mm": "million", "mn": "million"}
SCALE_SUFFIXES |= {"b": "billion", "bn": "billion", "t": "trillion", "tn": "trillion"}

SIGN = one_of(CURRENCIES)
SCALE = rf"(?i:[ -](?:hundred|thousand|million|billion|trillion|lakh|crore|bn|mn)|{one_of(SCALE_SUFFIXES)})\b"
AMOUNT = rf"(?:\d{{1,3}}(?:\.\d{{3}}){{0,4}},\d\d(?!,?\d)|{NUMBER})"  # The first form has a decimal comma.
LOW = rf"(?P<low>{AMOUNT})(?P<low_scale>{SCALE})?"
HIGH = rf"(?P<high>{AMOUNT})(?P<high_scale>{SCALE})?"
LINK = r"(?P<link> ?[-\u2013\u2014~] ?| to |(?<=(?i:between) \S{1,20}) and )"
# The end of a range is a price too in "$5 to $10", "$5-10" and "$5 to 10 million", but not "$5 to 10 people".
STARTS_PRICE = rf"(?:(?P=sign)|(?<![ \u2014])|(?={AMOUNT}(?:{SCALE}|[.,]?$)))"
# Accounts put a negative amount in brackets, as in "Income was ($200)". Elsewhere they are an aside.
ACCOUNTING_START = regex.compile(r"(?<=(?:\b(?:is|was|are|were|of|to|from|at)|[:=]) \()")
NOTE = regex.compile(r"[ -](?:bill|note|coin|voucher|gift card)s?\b")


@rule(
    rf"(?<!\p{{L}})(?P<sign>{SIGN}) ?(?P<minus>[-\u2212])?(?:{LOW}{LINK}{STARTS_PRICE})?{HIGH}(?![%\d])"
    r"(?: (?:dollars|pounds|euros)\b| (?P<code>USD|AUD|CAD|NZD)\b)?"  # The currency may be named again.
)
def sign_first(match: Match) -> str:
    is_negative = match["minus"] or (
        ACCOUNTING_START.match(match.string, match.start()) and match.string.startswith(")", match.end())
    )
    return ("minus " if is_negative else "") + _read(match, CURRENCIES[match["code"] or match["sign"]])


@rule(rf"{START}(?:{LOW}(?P<link>[-\u2013]))?{HIGH} ?(?P<sign>{SIGN})(?<!Rs\.)(?!\w)")
def sign_last(match: Match) -> str:
    return _read(match, CURRENCIES[match["sign"]])


@rule(rf"{START}(?P<amount>\d\d?)p\b")
def pence(match: Match) -> str:
    return f"{read_number(match['amount'])} {'penny' if match['amount'] == '1' else 'pence'}"


def _read(match: Match, currency: Currency) -> str:
    text = match.string
    is_adjective = NOTE.match(text, match.end()) or (
        AFTER_ARTICLE().match(text, match.start()) and BEFORE_NOUN().match(text, match.end())
    )
    if is_adjective:  # It is "a five dollar bill".
        currency = Currency(currency.one, currency.one, currency.hundredth, currency.hundredth)
    high = _price(match["high"], match["high_scale"], currency)
    if not match["low"]:
        return high
    link = "and" if match["link"] == " and " else "to"
    has_cents = (
        any(regex.search(r"[.,]\d\d$", match[end]) for end in ("low", "high")) and not match["high_scale"]
    )
    low = (
        _price(match["low"], match["low_scale"], currency)
        if has_cents
        else _amount(match["low"], match["low_scale"])
    )
    return f"{low} {link} {high}"


def _amount(amount: str, scale: str | None) -> str:
    scale = (scale or "").strip(" -").lower()
    return f"{read_number(_with_decimal_point(amount))} {SCALE_SUFFIXES.get(scale, scale)}".strip()


def _price(amount: str, scale: str | None, currency: Currency) -> str:
    whole, _, decimals = _with_decimal_point(amount).partition(".")
    if scale or len(decimals) not in (0, 2):
        return f"{_amount(amount, scale)} {currency.many}"
    cents, parts = int(decimals or 0), []
    if whole.strip("0") or not cents:
        parts.append(f"{read_number(whole or '0')} {currency.one if whole == '1' else currency.many}")
    if cents:
        parts.append(f"{cardinal(cents)} {currency.hundredth if cents == 1 else currency.hundredths}")
    return " and ".join(parts)


def _with_decimal_point(amount: str) -> str:
    return amount.replace(".", "").replace(",", ".") if amount[-3:-2] == "," else amount


RULES = [sign_first, sign_last, pence]
