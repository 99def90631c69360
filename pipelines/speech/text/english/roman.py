"""Reads Roman numerals, which only their context tells from words and initials."""

from itertools import pairwise

from talkface.pipelines.speech.text.english.numbers import cardinal, ordinal
from talkface.pipelines.speech.text.english.words import FUNCTION_WORDS
from talkface.pipelines.speech.text.readings import Match, fixed_rule, one_of, rule

VALUES = {"I": 1, "V": 5, "X": 10, "L": 50, "C": 100, "D": 500, "M": 1000}
NUMBERED_THINGS = (
    "act|annex|appendix|article|book|bowl|canto|category|chapter|class|division|episode|figure|grade|level"
    "|mark|part|phase|psalm|round|scene|schedule|season|section|series|stage|step|table|tier|title|type|unit"
    r"|vol\.|volume|war"
)
RULERS = (
    "Albert|Alexander|Alfonso|Benedict|Boniface|Carlos|Catherine|Charles|Christian|Clement|Constantine|Darius"
    "|Edward|Elizabeth|Felipe|Ferdinand|Francis|Frederick|George|Gregory|Gustav|Harald|Henry|Innocent"
    "|Isabella|Ivan|James|John|Joseph|Leo|Leopold|Louis|Ludwig|Mary|Mehmed|Napoleon|Nicholas|Otto|Paul|Peter"
    "|Philip|Pius|Ramesses|Ramses|Richard|Robert|Urban|Wilhelm|William"
    "|Abdullah|Amenhotep|Cleopatra|Hassan|Margrethe|Mohammed|Murad|Olav|Pedro|Ptolemy|Rama|Selim|Suleiman"
    "|Thutmose|Xerxes"
)
RANKS = "King|Queen|Pope|Emperor|Empress|Tsar|Czar|Sultan|Prince|Pharaoh|Kaiser"

NUMERAL = (
    r"\b(?=[MDCLXVI])M{0,3}(?:C[MD]|D?C{0,3})(?:X[CL]|L?X{0,3})(?:I[XV]|V?I{0,3})\b(?<=[MDCLXVI])"
    r"(?!'[^s]|-\p{Ll}|&)"  # It is not the start of "I'm" or "X-ray".
)
SMALL_NUMERAL = rf"(?=[XVI]{{1,7}}\b){NUMERAL}"
NAME = r"\p{Lu}\p{Ll}{1,20}"
# After "I", these show that it is not the pronoun.
NOT_PRONOUN = (
    r"(?:[.,;:!?)]|$|'s| (?:of|and|is|in|to|or|has|reigned|ruled|died|diabetes|trial|error"
    r"|[a-z]{2,12}[^sy]s)\b)"
)


def value_of(numeral: str) -> int:
    values = [VALUES[letter] for letter in numeral.upper()]
    return sum(-value if value < following else value for value, following in pairwise([*values, 0]))


@rule(
    rf"(?<=\b(?:{RANKS}) (?:{NAME} ){{1,2}}){SMALL_NUMERAL}",
    # Without a rank, one letter may be the pronoun or an initial, as in "John V. Smith".
    rf"(?<=\b(?i:{RULERS}) )(?!I\b|[VX]\. \p{{Lu}}){SMALL_NUMERAL}",
    rf"(?<=\b(?:{RULERS}) )I(?={NOT_PRONOUN})(?!\. \p{{Lu}})",
    rf"(?<=(?:^|\b(?i:under|of|by) )(?:{RULERS}) )I(?= )",
    rf"(?<=\b(?:{RULERS}) (?:\p{{Lu}}\. )?{NAME},? )(?:II|III|IV)\b",  # John Smith III
)
def ruler(match: Match) -> str:
    return f"the {ordinal(value_of(match[0]))}"


@rule(
    r"(?=\b[MDCLXVI]{1,15}\b)"
    rf"(?<=\b(?P<noun>(?i:{NUMBERED_THINGS}))s? (?:[XVI]{{1,7}}(?:,| and| to| or|[-\u2013]) ?){{0,4}})"
    r"(?![CDLM]\b|(?:CD|DC|MD|MIX|XL)\b(?<!Bowl XL))"  # These are more often letters, as in "Appendix C".
    rf"{NUMERAL}(?=(?P<not_pronoun>{NOT_PRONOUN})?)"
)
def numbered_thing(match: Match) -> str | None:
    """In "the part I like", the I is a pronoun. "Part I" and "type I diabetes" have numerals."""
    is_pronoun = match[0] == "I" and match["not_pronoun"] is None and not match["noun"].istitle()
    return None if is_pronoun and "WORLD WAR" not in match.string else cardinal(value_of(match[0]))


@rule(
    r"(?=\b[XVI]{2})(?!XXX?\b|IV (?:drip|fluid|line|bag))"
    rf"(?<=\b(?!(?i:{one_of(FUNCTION_WORDS)}) ){NAME} ){SMALL_NUMERAL}",
    rf"(?=[XVI]{{2}})(?!(?:IV|VI|XI|XX|XXX)\b){SMALL_NUMERAL}",
    rf"(?<=\b(?!(?i:{one_of(FUNCTION_WORDS)}) ){NAME} )V\b(?!\.? \p{{Lu}}|-)",  # Saturn V
    rf"(?=[MDCLXVI]{{5}}){NUMERAL}",
)
def unmistakable(match: Match) -> str:
    """Reads a numeral after a name, as in "Rocky IV", or one that could be nothing else."""
    return cardinal(value_of(match[0]))


@rule(rf"(?=\b[xvi]{{2}})(?<=\b(?i:{NUMBERED_THINGS}|page) )(?=[xvi]{{2,7}}\b)(?i:{NUMERAL})")
def in_lower_case(match: Match) -> str:
    return cardinal(value_of(match[0]))


@rule(r"\bWW(?P<numeral>II?)\b")
def world_war(match: Match) -> str:
    return f"World War {cardinal(value_of(match['numeral']))}"


range_of_numerals = fixed_rule(r"(?<=\b[XVI]{1,7})[-\u2013](?=[XVI]{1,7}\b)", "to")

RULES = [numbered_thing, ruler, unmistakable, in_lower_case, world_war, range_of_numerals]
