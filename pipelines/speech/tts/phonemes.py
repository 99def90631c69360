"""Finds which phonemes of a sentence belong to each of its words."""

from difflib import SequenceMatcher
from itertools import pairwise

import numpy as np

# The stress marks count as silent too, because a word has them in some contexts and not in others.
SILENT_PHONEMES = set(" ,.;:!?\u02c8\u02cc")


def align_words(sentence: list[str], words: list[list[str]]) -> list[tuple[int, int]]:
    """Returns the range of the sentence's phonemes that belongs to each word.

    `words` has the phonemes of each word said alone. These are aligned with the sentence's, in which
    words fuse and weaken.
    """
    audible = [index for index, phoneme in enumerate(sentence) if phoneme not in SILENT_PHONEMES]
    if not audible:
        return [(0, 0)] * len(words)
    sounds = [[phoneme for phoneme in word if phoneme not in SILENT_PHONEMES] for word in words]
    alone = [phoneme for word in sounds for phoneme in word]
    matcher = SequenceMatcher(None, alone, [sentence[index] for index in audible], autojunk=False)
    anchors = np.array(
        [(0, 0), *((stop, sentence_stop) for _, _, stop, _, sentence_stop in matcher.get_opcodes())]
    )
    bounds = np.interp(np.cumsum([0, *map(len, sounds)]), *anchors.T).round().astype(int)
    starts, ends = [*audible, audible[-1] + 1], [0, *(index + 1 for index in audible)]
    return [
        (starts[first], ends[stop]) if first < stop else (ends[stop], ends[stop])
        for first, stop in pairwise(bounds)
    ]
