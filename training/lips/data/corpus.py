"""Gathers audio without video for the lip models: `python -m training.lips.data.corpus SHARE WORK`.

SHARE is a `usr/share` folder that holds the Debian packages named in docs/training.md.
"""

import argparse
import json
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

import numpy as np
import soundfile
from numpy.random import Generator

from talkface.pipelines.arrays import Floats
from talkface.pipelines.media.audio.decode import SAMPLE_RATE
from talkface.pipelines.motion.lips.prediction import HOP_SAMPLES
from training.lips.data import voices
from training.lips.data.audio import normalize_level, write_opus
from training.lips.data.visemes import Transcript, transcribe
from training.lips.data.voices import Line, decode, find

MUSIC = (
    "games/etr/music/*.ogg",
    "games/fillets-ng/music/*.ogg",
    "games/fretsonfire/data/songs/*/*/*.ogg",
    "games/frozen-bubble/snd/*zik*.ogg",
    "games/hedgewars/Data/Music/*.ogg",
    "games/lincity-ng/music/*/*.ogg",
    "games/singularity/music/*.ogg",
    "games/supertux2/music/*/*.ogg",
    "games/wesnoth/*/data/core/music/*.ogg",
    "games/xmoto/*/Musics/*.ogg",
    "hyperrogue/music/*.ogg",
    "planetblupi/music/*.ogg",
    "scummvm/drascula/audio/*.ogg",
)
EXCERPTS = 5  # This many excerpts are taken from each piece of music.
EXCERPT_SECONDS = 6
EFFECTS = (
    "games/hedgewars/Data/Sounds/[a-gi-z]*.ogg",
    "tuxpaint/stamps/[hnv]*/**/*.ogg",
    "hyperrogue/sounds/*.ogg",
)
SPEECH_KBPS = 12


def speech(share: Path, random: Generator) -> Iterator[tuple[str, Iterable[Line], float]]:
    """Yields each source of speech: its name, its lines, and the number of minutes to take from them."""
    for name, pattern, minutes in (
        ("drascula", "scummvm/drascula/en/[!FS]*.ALS", 60),
        ("festvox-ru", "festival/voices/russian/*/wav/*.wav", 20),
        ("hedgewars", "games/hedgewars/Data/Sounds/voices/[BCDHMPS]*/*.ogg", 12),
        ("ktuberling", "ktuberling/sounds/*/*.ogg", 6),
    ):
        yield name, voices.shuffled([(file, "") for file in find(share, pattern)], "", random), minutes
    yield "queen", voices.shuffled(voices.queen(share), "", random), 150
    for language, minutes in {"cs": 45, "nl": 30}.items():
        lines = voices.shuffled(voices.fillets(share, language), language, random)
        yield f"fillets-{language}", lines, minutes
    for language, minutes in {"en-us": 15, "es": 4, "fr": 10, "it": 6, "ru": 5}.items():
        lines = voices.shuffled(voices.asterisk(share, language[:2]), language, random)
        yield f"asterisk-{language}", lines, minutes
    for language in ("bg", "ca", "da", "el", "es", "fr", "ro", "ru"):
        lines = voices.shuffled(voices.tuxpaint(share, language), language, random)
        yield f"tuxpaint-{language}", lines, 3
    yield "espeak", voices.espeak(share, random), 5
    for name in ("ljspeech", "john"):
        yield f"piper-{name}", voices.piper(name, share, random), 15
    yield "kokoro", voices.kokoro(share, random), 12
    yield "kokoro-blends", voices.kokoro_blends(share, random), 130


def write_speech(path: Path, lines: Iterable[Line], minutes: float, random: Generator) -> None:
    """Joins lines at unit level, with their own silences trimmed and with mostly short pauses between.

    A JSON file beside the audio has the first step, the number of steps and the visemes of each known line.
    """
    pieces, transcripts, steps = [], [], 0
    for samples, text, language in lines:
        samples = normalize_level(samples)
        audible = np.flatnonzero(np.abs(samples) > 0.1)
        if len(audible):
            samples = samples[max(audible[0] - SAMPLE_RATE // 10, 0) : audible[-1] + SAMPLE_RATE // 10]
            pause = int(SAMPLE_RATE * (0.2 * random.random() + random.random() ** 12))
            length = (len(samples) + pause) // HOP_SAMPLES + 1
            pieces.append(np.pad(samples, (0, length * HOP_SAMPLES - len(samples))))
            if text:
                transcripts.append(Transcript(steps, length, transcribe(text, language)))
            steps += length
        if steps * HOP_SAMPLES > minutes * 60 * SAMPLE_RATE:
            break
    write_opus(path, np.concatenate(pieces), SPEECH_KBPS)
    path.with_suffix(".json").write_text(json.dumps(transcripts), encoding="utf-8")


def excerpts(path: Path, random: Generator) -> Iterator[Floats]:
    """Yields random excerpts of a piece of music, or none if the piece is short."""
    info = soundfile.info(path)
    frames = EXCERPT_SECONDS * info.samplerate
    for start in random.integers(info.frames - frames, size=EXCERPTS) if info.frames > 3 * frames else ():
        yield decode(path, start, frames)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("share", type=Path)
    parser.add_argument("work", type=Path, help="gets speech/ and background/")
    arguments = parser.parse_args()
    share, work, random = arguments.share, arguments.work, np.random.default_rng(0)
    for name, lines, minutes in speech(share, random):
        write_speech(work / f"speech/{name}.opus", lines, minutes, random)
    effects = (path for path in find(share, *EFFECTS) if "_desc" not in path.name)
    backgrounds = {
        "music": chain.from_iterable(excerpts(path, random) for path in find(share, *MUSIC)),
        "effects": (decode(path)[: 3 * SAMPLE_RATE] for path in effects),
    }
    # The backgrounds have the speech's bit rate, so that the codec's artefacts do not tell the two apart.
    for name, pieces in backgrounds.items():
        write_opus(
            work / f"background/{name}.opus", np.concatenate([*map(normalize_level, pieces)]), SPEECH_KBPS
        )


if __name__ == "__main__":
    main()
