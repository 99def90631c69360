"""Reads titles, streets and other abbreviations, and tells whether their full stops end a sentence."""

from talkface.pipelines.speech.text.english.capitals import LABELS
from talkface.pipelines.speech.text.english.dates import MONTH_NAMES, WEEKDAY_NAMES
from talkface.pipelines.speech.text.english.roman import NUMBERED_THINGS
from talkface.pipelines.speech.text.english.units import UNITS
from talkface.pipelines.speech.text.english.words import FUNCTION_WORDS, MONTHS, WEEKDAYS
from talkface.pipelines.speech.text.readings import Match, lazy_pattern, one_of, rule

TITLES = {  # A name follows these.
    **{"Dr": "Doctor", "Drs": "Doctors", "Mr": "Mister", "Mrs": "Missus", "Ms": "Miz", "Mx": "Mix"},
    **{"Prof": "Professor", "Rev": "Reverend", "Fr": "Father", "Hon": "Honourable", "Pres": "President"},
    **{"Gov": "Governor", "Sen": "Senator", "Rep": "Representative", "Gen": "General", "Adm": "Admiral"},
    **{"Capt": "Captain", "Cmdr": "Commander", "Col": "Colonel", "Maj": "Major", "Lt": "Lieutenant"},
    **{"Sgt": "Sergeant", "Cpl": "Corporal", "Pvt": "Private", "Det": "Detective", "Insp": "Inspector"},
    **{"Supt": "Superintendent", "St": "Saint", "Mt": "Mount", "Ft": "Fort"},
}
STREETS = {"St": "Street", "Dr": "Drive", "Rd": "Road", "Ave": "Avenue", "Blvd": "Boulevard", "Ln": "Lane"}
STREETS |= {"Hwy": "Highway", "Pkwy": "Parkway", "Sq": "Square", "Ct": "Court", "Pl": "Place"}
BEFORE_NUMBERS = {
    **{"No": "number", "Nos": "numbers", "Fig": "figure", "Vol": "volume", "Ch": "chapter", "Sec": "section"},
    **{"p": "page", "pp": "pages", "Apt": "apartment", "Ste": "suite", "Rm": "room", "Art": "article"},
    **{"ext": "extension", "Ext": "extension", "Tel": "telephone", "c": "circa", "ca": "circa"},
    **{"fig": "figure", "vol": "volume", "ch": "chapter", "Est": "established", "max": "maximum"},
}
LEADING = {  # More of the sentence always follows these.
    **{"e.g": "for example", "E.g": "for example", "i.e": "that is", "I.e": "that is", "cf": "compare"},
    **{"vs": "versus", "approx": "approximately", "Approx": "approximately", "incl": "including"},
    **{"excl": "excluding", "w/": "with", "w/o": "without"},
}
TRAILING = {  # These may end a sentence.
    **{"Jr": "Junior", "Sr": "Senior", "Esq": "Esquire", "etc": "et cetera", "Ph.D": "P H D"},
    **{"Ltd": "Limited", "Inc": "Ink", "Corp": "Corporation", "Bros": "Brothers", "Dept": "Department"},
    **{"dept": "department", "govt": "government", "and/or": "and or", "N/A": "not applicable"},
}
PARTICLES = (
    "de|del|della|der|den|di|da|do|dos|du|van|von|la|le|al|el|bin|ibn|ter|ten|d|l"  # They start surnames.
)
SAINTS = (
    "Alban|Andrew|Anne|Anthony|Augustine|Bernard|Catherine|Charles|Clair|Francis|George|Helen|Ive|James|John"
    "|Joseph|Jude|Laurent|Lawrence|Louis|Lucia|Luke|Mark|Martin|Mary|Michael|Moritz|Nicholas|Patrick|Paul"
    "|Peter|Petersburg|Stephen|Thomas|Vincent"
)

OPENER = rf"(?:{one_of(word.capitalize() for word in FUNCTION_WORDS)}\b(?!\.))"  # It starts a sentence.
NAME = rf"(?:(?:(?:{PARTICLES})[ '-]){{0,2}}\p{{Lu}})"
NOT_STREET_NAME = rf"{OPENER}|{one_of([*WEEKDAYS, *MONTHS, 'Mount'])}\b"
STREET_NAME = rf"(?:(?!{NOT_STREET_NAME})\p{{Lu}}[\p{{L}}'.]{{0,20}}|\d{{1,3}}(?:st|nd|rd|th))\s"
STREET = (
    rf"(?=\b{one_of(STREETS)}\b)(?<=\b{STREET_NAME})(?:(?!St|Dr)\w+"
    # "St" and "Dr" are also titles, so before a name they are streets only in an address.
    rf"|(?:St|Dr)(?:(?!\.?\s{NAME})|(?=\.?\s{OPENER}))"
    rf"|(?<=(?:\d|\b(?i:on|along|down|onto))\s(?:{STREET_NAME}){{1,3}})(?:St|Dr)"
    rf"|(?<=[\w,]\s{STREET_NAME})St(?!\.?\s(?:(?:{SAINTS})s?\b|\p{{L}}{{1,20}}'s)))"
)
TITLE = (
    rf"\b(?:{one_of(TITLES)}\b|(?:DR|MRS?|PROF)\b|(?:MS|ST)(?=\.))"
    rf"(?=\.?\s(?:{NAME}|(?:and|&)\s(?:Mrs?|Dr)))|\b(?:dr|mrs?)(?=\.\s\p{{L}})"
)
NUMBERED = rf"(?<![\w.'/]){one_of(BEFORE_NUMBERS)}(?=\.\s?\d|(?<=Fig|Vol|pp|Apt|ext)\s\d)"
SHORT_DATE = rf"{one_of([*MONTH_NAMES.keys() - MONTHS, *WEEKDAY_NAMES])}\.,?\s\d"

WORD_BEFORE = lazy_pattern(r"(?<=(?<![\w.])(?P<word>[\w.]{1,20}))")
IS_STREET = lazy_pattern(STREET)
CONTINUES = lazy_pattern(rf"{TITLE}|{NUMBERED}|{one_of(LEADING)}\.|{SHORT_DATE}")
# One capital is an initial, unless it is the pronoun, a unit or a label.
INITIALS = lazy_pattern(
    rf"(?:\p{{Lu}}\.)+\p{{Lu}}|(?<!\d\s?|°|\b(?i:{LABELS}|{NUMBERED_THINGS}|an?)\s)(?!I)\p{{Lu}}"
)
SHORTENED = lazy_pattern(
    rf"(?:\p{{L}}\.)+\p{{L}}|[\d.]*{one_of([*UNITS, *TRAILING, 'al', 'am', 'pm'])}"
    r"|(?i:[^aeiouy\d]+)"  # A word without a vowel is an abbreviation.
)
BEFORE_CAPITAL = lazy_pattern(r"\.\W{1,4}\p{Lu}")
BEFORE_OPENER = lazy_pattern(rf"\.\W{{1,4}}{OPENER}")


def ends_sentence(text: str, index: int) -> bool | None:
    """Returns whether the full stop at `index` ends a sentence, or None if these rules cannot tell."""
    if not (before := WORD_BEFORE().match(text, index)):
        return None
    start, word = before.start("word"), before["word"]
    if IS_STREET().match(text, start):
        return bool(BEFORE_CAPITAL().match(text, index))
    if CONTINUES().match(text, start):
        return False
    if INITIALS().fullmatch(text, start, index) or word in ("Jr", "Sr", "Inc", "Ltd", "Corp", "Bros", "Co"):
        return bool(BEFORE_OPENER().match(text, index))
    if SHORTENED().fullmatch(word) or word.isupper() or word in (*MONTHS, *BEFORE_NUMBERS):
        return bool(BEFORE_CAPITAL().match(text, index))
    return True if BEFORE_OPENER().match(text, index) else None


@rule(STREET)
def street(match: Match) -> str:
    return STREETS[match[0]]


@rule(TITLE)
def title(match: Match) -> str:
    return TITLES[match[0].capitalize()]


@rule(NUMBERED)
def numbered(match: Match) -> str:
    return BEFORE_NUMBERS[match[0]]


@rule(rf"(?<![\w./]){one_of(LEADING | TRAILING)}(?!\w)")
def other(match: Match) -> str:
    return (LEADING | TRAILING)[match[0]]


RULES = [street, title, numbered, other]
