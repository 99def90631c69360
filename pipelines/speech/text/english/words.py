"""Lists the common words from which several rules tell what a number or an abbreviation means."""

from talkface.pipelines.speech.text.readings import lazy_pattern, one_of

MONTHS = "January February March April May June July August September October November December".split()  # noqa: SIM905
WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
# These words are never a name, or the noun that a quantity describes.
FUNCTION_WORDS = frozenset(
    """a about after again ago all also an and any are as at away be because been before both but by can could
    did do does down each every for from had has have he her here his how i if in into is it its just last
    later let me more must my next no not now of off on once only or our out over per please she should so
    some than that the their them then there these they this those to today too under until up us very was we
    were what when where which while who why will with without would yes yet you your""".split()  # noqa: SIM905
)
COUNTED_NOUNS = (
    "people|men|women|children|feet|copies|percent|times|items|units|users|customers|clients|students"
    "|employees|workers|members|visitors|guests|soldiers|pages|words|points|miles|metres|meters|dollars"
    "|pounds|euros|tons|tonnes|calories|steps|votes|tickets|orders|cars|homes|seconds|minutes|hours|days"
    "|weeks|months|years"
)
# A number before this is a count, and not a year, a day or a phone number.
COUNTED = rf"(?: ?(?:[%°]|(?:[kcm]?m|[km]?g|ml|ft|lbs?)\b)| (?:more |new |other )?(?:{COUNTED_NOUNS})\b)"

# These match at the start and the end of a quantity that is used as an adjective, as in "a 5 km run".
AFTER_ARTICLE = lazy_pattern(r"(?<=\b(?i:an?|the|this|our|your|my|their|his|her|its|each) )")
BEFORE_NOUN = lazy_pattern(rf"[ -](?!{one_of(FUNCTION_WORDS)}\b|\p{{L}}{{2,20}}ed\b|went\b|came\b)\p{{L}}")
