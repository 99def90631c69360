"""Turns text into the phonemes that Kokoro was trained on. Only the voice process calls this."""

# IPA has letters that look like Latin ones.
# ruff: noqa: RUF001

import re
from functools import cache
from typing import Any

ESPEAK_VOICES = {
    "en_US": "en-us",
    "en_GB": "en",
    "es": "es",
    "fr_FR": "fr",
    "hi_IN": "hi",
    "it_IT": "it",
    "pt_BR": "pt-br",
}

# Kokoro learnt the spelling of the misaki library, which has one symbol for each diphthong and affricate.
# These tables map eSpeak's IPA to it.
COMMON = {
    "aɪ": "I",
    "aʊ": "W",
    "eɪ": "A",
    "ɔɪ": "Y",
    "oʊ": "O",
    "əʊ": "Q",
    "tʃ": "ʧ",
    "dʒ": "ʤ",
    "c\u0327": "ç",
}
ENGLISH = COMMON | {
    "ɚ": "əɹ",
    "ɚɹ": "əɹ",
    "r": "ɹ",
    "x": "k",
    "ɬ": "l",
    "ʲ": "",
    "n\u0329": "ᵊn",
    "ˌn\u0329": "ᵊn",
    "\u0303": "",
}
SPELLINGS = {
    "en_US": ENGLISH | {"ɜː": "ɜɹ", "ɜːɹ": "ɜɹ", "ɪə": "iə", "o": "ɔ", "ɾ": "T", "ʔ": "t", "ː": ""},
    "en_GB": ENGLISH | {"eə": "ɛː", "iə": "ɪə"},
    "it_IT": COMMON | {"ts": "ʦ", "dz": "ʣ", "ss": "S"},
}


def phonemize(text: str, locale: str) -> str:
    """Returns the text's phonemes, with its spaces and the punctuation that ends each clause."""
    sentences = _espeak().phonemize(ESPEAK_VOICES[locale], text)
    ipa = " ".join("".join(sentence) for sentence in sentences).strip()
    spellings = SPELLINGS.get(locale, COMMON)
    longest_first = "|".join(sorted(spellings, key=len, reverse=True))
    return re.sub(longest_first, lambda match: spellings[match[0]], ipa)


@cache
def _espeak() -> Any:
    from piper.phonemize_espeak import EspeakPhonemizer

    return EspeakPhonemizer()
