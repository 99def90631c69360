"""Scores the lip models on other languages: `python -m benchmarks.lip_languages KLETTRES`.

KLETTRES is `usr/share/klettres` of Debian's klettres-data, in which people say single syllables. No model was
trained on them. There is no video, so the spelling says what the lips should do.
"""

import argparse
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from benchmarks.lip_models import MODES, predict
from talkface.pipelines.arrays import Floats
from training.lips.data.audio import energies
from training.lips.data.voices import decode
from training.lips.metrics import CLOSED_GAP_CM

LANGUAGES = ("es", "fr", "it", "pt_BR", "tn")  # Their syllables are spelled as they sound.
SYLLABLE = re.compile("[BDFLMNPST][AIOU]")
LOUD_SHARE = 0.3  # The vowel is the steps with at least this share of the loudest one's energy.
CONSONANT_STEPS = (8, 5)  # The consonant is sought from this far before the vowel starts, to this far after.
SHOWN = 0.5  # A tuck of this much can be seen.


def syllables(folder: Path, language: str) -> Iterator[tuple[str, Floats]]:
    """Yields the spelling and the sound of each syllable of one consonant and one vowel."""
    for sound in ElementTree.parse(folder / language / "sounds.xml").iter("sound"):
        file = folder / sound.attrib["file"]
        if SYLLABLE.fullmatch(sound.attrib["name"]) and file.exists():
            yield sound.attrib["name"], decode(file)


def score(recordings: list[tuple[str, Floats]], mode: str) -> dict[str, float]:
    """Returns the mean of each measure over one speaker's syllables."""
    results, widths = defaultdict(list), defaultdict(list)
    for (consonant, vowel), samples in ((tuple(name), samples) for name, samples in recordings):
        lips, energy = predict(samples, mode).lips, energies(samples)
        loud = np.flatnonzero(energy > LOUD_SHARE * energy.max())
        start = lips[max(loud[0] - CONSONANT_STEPS[0], 0) : loud[0] + CONSONANT_STEPS[1]]
        widths[vowel in "OU"].append(lips.width_cm[loud].mean())
        results["protrusion on o, u" if vowel in "OU" else "on a, i"].append(lips.protrusion[loud].mean())
        results["tuck on f" if consonant == "F" else "on others"].append(start.tuck.max() > SHOWN)
        if consonant in "PBM":
            results["shut on p, b, m"].append(start.gap_cm.min() < CLOSED_GAP_CM)
    narrowing = np.subtract.outer(widths[False], widths[True])
    results |= {"pairs with o, u narrower": list(narrowing.ravel() > 0), "by cm": [narrowing.mean()]}
    return {name: round(float(np.mean(values)), 2) for name, values in sorted(results.items())}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("klettres", type=Path)
    folder = parser.parse_args().klettres
    for language in LANGUAGES:
        recordings = list(syllables(folder, language))
        for mode in MODES:
            print(f"{language}, {len(recordings)} syllables, {mode}:", score(recordings, mode))


if __name__ == "__main__":
    main()
