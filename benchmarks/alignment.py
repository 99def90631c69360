"""Measures the word times that a speech service's audio is given, against times that are known.

Local voices stand in for the service, because they report their own word times. None of them is the
reference voice that the alignment uses.
"""

import time

import numpy as np
import typer

from benchmarks.samples import EXAMPLES
from talkface.pipelines.context import Context
from talkface.pipelines.options.speech import SpeechOptions
from talkface.pipelines.speech.tts.alignment import align
from talkface.pipelines.speech.tts.registry import find_voice
from talkface.pipelines.speech.tts.service import REFERENCE_VOICE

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
        aligned, spread, audio_seconds, cpu_seconds = [], [], 0.0, 0.0
        for sentence in texts[speaker.language]:
            words = [f" {word}" for word in sentence.split()]
            known, reference = speaker.speak(words, Context()), REFERENCE_VOICE.speak(words, Context())
            started = time.process_time()
            times = align(known.samples, known.sample_rate, reference)
            cpu_seconds += time.process_time() - started
            audio_seconds += len(known.samples) / known.sample_rate
            starts, offsets = np.array(known.word_times)[:, 0], np.cumsum([0, *map(len, words)])
            aligned += list(np.array(times)[:, 0] - starts)
            spread += list(
                np.linspace(starts[0], known.word_times[-1][1], offsets[-1] + 1)[offsets[:-1]] - starts
            )
        print(f"{name}: {len(aligned)} words, {cpu_seconds / audio_seconds:.3f} s of CPU a second of speech")
        for method, errors in {"aligned": np.abs(aligned), "spread by length": np.abs(spread)}.items():
            print(
                f"  {method}: median {1000 * np.median(errors):.0f} ms, worst {1000 * errors.max():.0f} ms, "
                f"{np.mean(errors <= TARGET_SECONDS):.1%} within {1000 * TARGET_SECONDS:.0f} ms"
            )


if __name__ == "__main__":
    typer.run(main)
