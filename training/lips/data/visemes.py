"""Sorts the phonemes of many languages into visemes, which are the classes that look alike on the lips."""

# IPA has letters that look like Latin ones.
# ruff: noqa: RUF001

from functools import cache
from itertools import chain, groupby
from typing import Any, NamedTuple

# Each viseme has its phonemes, in IPA. Rounded front vowels, which English lacks, are with the back vowels of
# the same height. What the clips teach about English lips then carries over to them.
PHONEMES = {
    "pause": ".,;:!?—…",
    "p": "pbmβɱ",
    "f": "fvʋ",
    "th": "θð",
    "t": "tdnɾrʈɖɳɽ",
    "l": "lɫ",
    "s": "sz",
    "sh": "ʃʒʂʐ",
    "y": "jɲʎʝçɕʑcɟ",
    "k": "kgɡŋxɣʁχq",
    "h": "hɦʔ",
    "r": "ɹɻɚɜ",
    "w": "wɥ",
    "ee": "i",
    "ih": "ɪᵻɨɯ",
    "ay": "e",
    "eh": "ɛ",
    "ae": "æ",
    "aa": "aɑ",
    "uh": "ʌɐɤ",
    "schwa": "ə",
    "aw": "ɔɒœ",
    "oh": "oøɵ",
    "uu": "ʊʏ",
    "oo": "uyʉ",
}
VISEMES = list(PHONEMES)
PAUSE = VISEMES.index("pause")
_VISEME_OF = {phoneme: index for index, phonemes in enumerate(PHONEMES.values()) for phoneme in phonemes}


class Transcript(NamedTuple):
    """Says which visemes a line of speech has, but not when."""

    first_step: int
    steps: int
    visemes: list[int]


def transcribe(text: str, language: str) -> list[int]:
    """Returns the visemes of a line of text, between two pauses. `language` names one of eSpeak's voices."""
    ipa = "".join(chain(*_espeak().phonemize(language, text)))
    ipa = ipa.replace("tʃ", "ʃ").replace("dʒ", "ʒ")  # The lips hold one shape through an affricate.
    visemes = [PAUSE, *(_VISEME_OF[phoneme] for phoneme in ipa if phoneme in _VISEME_OF), PAUSE]
    return [viseme for viseme, _ in groupby(visemes)]


@cache
def _espeak() -> Any:
    from piper.phonemize_espeak import EspeakPhonemizer

    return EspeakPhonemizer()
