"""Lists Kokoro's voices, and reads the style vector that makes the network sound like each."""

from functools import cache

import numpy as np

from talkface.pipelines.arrays import Floats
from talkface.pipelines.runtime.paths import BUNDLED_MODELS

STYLES_PATH = BUNDLED_MODELS / "voices" / "kokoro_styles.npz"
MAX_PHONEMES = 510  # The network takes no more at once.
# A voice has a style for each number of phonemes. The table keeps these, and the rest are interpolated.
STYLE_LENGTHS = np.unique(np.geomspace(1, MAX_PHONEMES, 32).round().astype(int))

# A name's first letter is its language, and the second is f or m. In each language the best come first,
# by the grades that Kokoro's makers give the English ones.
LOCALES = {"a": "en_US", "b": "en_GB", "e": "es", "f": "fr_FR", "h": "hi_IN", "i": "it_IT", "p": "pt_BR"}
LANGUAGE_NAMES = {
    "en": "English",
    "es": "Spanish",
    "fr": "French",
    "hi": "Hindi",
    "it": "Italian",
    "pt": "Portuguese",
}
VOICE_NAMES = (
    *("af_heart", "af_bella", "af_nicole", "bf_emma", "am_michael", "am_fenrir", "am_puck", "af_aoede"),
    *("af_kore", "af_sarah", "af_alloy", "af_nova", "bf_isabella", "bm_george", "bm_fable", "af_sky"),
    *("bm_lewis", "af_jessica", "af_river", "am_echo", "am_eric", "am_liam", "am_onyx", "bf_alice"),
    *("bf_lily", "bm_daniel", "am_santa", "am_adam"),
    *("ef_dora", "em_alex", "em_santa"),
    "ff_siwis",
    *("hf_alpha", "hf_beta", "hm_omega", "hm_psi"),
    *("if_sara", "im_nicola"),
    *("pf_dora", "pm_alex", "pm_santa"),
)


def style_vector(name: str, phoneme_count: int) -> Floats:
    """Returns [1, 256]: the voice's style for an input of so many phonemes."""
    styles = _read_styles(name)
    position = np.interp(phoneme_count, STYLE_LENGTHS, np.arange(len(STYLE_LENGTHS)))
    weights = np.maximum(1 - np.abs(np.arange(len(styles)) - position), 0)
    return (weights @ styles).astype(np.float32)[None]


@cache
def _read_styles(name: str) -> Floats:
    """Returns [lengths, 256]."""
    with np.load(STYLES_PATH) as table:
        return table[name].astype(np.float32)
