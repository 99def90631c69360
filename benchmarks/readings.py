"""Counts the sentences of readings.tsv that are said as their second column is, and prints the others.

Run it as `python -m benchmarks.readings [FILE]`. Both are compared as eSpeak's phonemes, so spelling and
punctuation do not count. The sentences were written after the rules, and no rule may be tuned on them.
"""

import re
import sys
from pathlib import Path

from piper.phonemize_espeak import EspeakPhonemizer

from talkface.pipelines.speech.text.script import split_script

STRESS_AND_PUNCTUATION = re.compile(r"[ ,.;:!?\u02c8\u02cc\u02b2\u02d0-]")


def main(path: Path) -> None:
    phonemizer = EspeakPhonemizer()

    def phonemes(text: str) -> str:
        return STRESS_AND_PUNCTUATION.sub("", "".join(map("".join, phonemizer.phonemize("en-us", text))))

    rows = [line.split("\t") for line in path.read_text("utf-8").splitlines()[1:]]
    right = 0
    for typed, expected in rows:
        spoken = " ".join(token.spoken for each in split_script(typed, "en") for token in each.tokens)
        # eSpeak says "Ay" as "eye".
        if phonemes(spoken) == phonemes(re.sub(r"\bAy\b", "eigh", expected)):
            right += 1
        else:
            print(f"{typed}\t{spoken}")
    print(f"{right} of {len(rows)} are right.")


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).with_name("readings.tsv"))
