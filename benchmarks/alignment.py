"""Measures the word times that a speech service's audio is given, against times that are known.

Local voices stand in for the service, because they report their own word times. None of them is the
reference voice that the alignment uses.
"""

from collections import defaultdict

import numpy as np
import typer

from benchmarks.samples import EXAMPLES
from talkface.pipelines.context import Context
from talkface.pipelines.options.speech import SpeechOptions
from talkface.pipelines.speech.tts.alignment import align, read_reference
from talkface.pipelines.speech.tts.registry import find_voice
from talkface.pipelines.speech.tts.service import UNDETERMINED_LANGUAGE

VOICES = ["en_GB-cori-high", "af_heart", "bm_george", "ef_dora", "ff_siwis"]
TARGET_SECONDS = 0.1
ENGLISH_SENTENCES = 6
TEXTS = {
    "es": [
        "La luna no tiene luz propia, y solo vemos la parte que ilumina el sol.",
        "Mañana por la tarde abriremos la tienda nueva junto a la estación.",
        "Si tiene alguna pregunta, escríbanos antes del viernes.",
    ],
    "fr": [
        "La lune ne produit pas de lumière, et nous voyons seulement sa partie éclairée.",
        "Demain matin, nous ouvrirons le nouveau magasin près de la gare.",
        "Si vous avez une question, écrivez-nous avant vendredi.",
    ],
}


def main(voice: list[str] = VOICES) -> None:
    """Prints the error of the word starts for each voice, beside that of words spread by their length."""
    lesson = " ".join((EXAMPLES / "lesson.txt").read_text("utf-8").split())
    texts = TEXTS | {"en": [f"{sentence}." for sentence in lesson.split(". ")[:ENGLISH_SENTENCES]]}
    for name in voice:
        speaker = find_voice(name, SpeechOptions.parse({}), Context())
        errors: dict[str, list[float]] = defaultdict(list)
        for sentence in texts[speaker.language]:
            words = [f" {word}" for word in sentence.split()]
            samples, sample_rate, known = speaker.speak(words, Context())
            starts, offsets = np.array(known)[:, 0], np.cumsum([0, *map(len, words)])
            for language in (speaker.language, UNDETERMINED_LANGUAGE):
                times = align(samples, sample_rate, read_reference(words, language, Context()))
                errors[f"aligned as {language}"] += list(abs(np.array(times)[:, 0] - starts))
            spread = np.interp(offsets[:-1], (0, offsets[-1]), (known[0][0], known[-1][1]))
            errors["spread by length"] += list(abs(spread - starts))
        for method, seconds in errors.items():
            print(
                f"{name}, {len(seconds)} words, {method}: median {1000 * np.median(seconds):.0f} ms, "
                f"worst {1000 * max(seconds):.0f} ms, "
                f"{np.mean(np.array(seconds) <= TARGET_SECONDS):.1%} within {1000 * TARGET_SECONDS:.0f} ms"
            )


if __name__ == "__main__":
    typer.run(main)
