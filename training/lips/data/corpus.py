"""Gathers audio without video for the lip models: `python -m training.lips.data.corpus SHARE WORK`.

SHARE is a `usr/share` folder that holds the Debian packages named in docs/training.md.
"""

import argparse
import re
import struct
import subprocess
from collections.abc import Iterable, Iterator
from io import BytesIO
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import soundfile
from huggingface_hub import hf_hub_download
from imageio_ffmpeg import get_ffmpeg_exe
from numpy.random import Generator
from scipy.signal import resample_poly

from talkface.pipelines.arrays import Floats
from talkface.pipelines.media.audio.decode import SAMPLE_RATE
from training.lips.data.audio import normalize_level, write_opus

# Each source of speech has a glob pattern for its files, and the number of minutes to take from them.
SPEECH = {
    "fillets-cs": ("games/fillets-ng/sound/*/cs/*.ogg", 30),
    "fillets-nl": ("games/fillets-ng/sound/*/nl/*.ogg", 8),
    "asterisk-en": ("asterisk/sounds/en_*/[a-z][a-z]*-*.g722", 20),
    "drascula": ("scummvm/drascula/en/[!FS]*.ALS", 25),
    "festvox-ru": ("festival/voices/russian/*/wav/*.wav", 25),
    "asterisk-other": ("asterisk/sounds/[fir]*/[a-z][a-z]*-*.g722", 18),
    "hedgewars": ("games/hedgewars/Data/Sounds/voices/[BCDHMPS]*/*.ogg", 12),
    "tuxpaint": ("tuxpaint/stamps/**/*_desc*.ogg", 12),
    "ktuberling": ("ktuberling/sounds/*/*.ogg", 6),
}
DRASCULA_FORMAT = {"format": "RAW", "subtype": "PCM_U8", "samplerate": 11025, "channels": 1}
QUEEN = "scummvm/flight-of-the-amazon-queen/queen.1c"
QUEEN_MINUTES = 125
PIPER_MINUTES = {"ljspeech": 45, "john": 55}
ESPEAK_LANGUAGES = ("en-us", "en-gb", "de", "es", "fr", "ru", "hi", "pt", "tr")
ESPEAK_MINUTES = 7
# The synthetic voices read sentences from these files of the `fortunes` package.
TEXTS = [
    "literature",
    "fortunes",
    "riddles",
    "people",
    "politics",
    "science",
    "work",
    "education",
    "wisdom",
    "law",
]

MUSIC = (
    "games/fillets-ng/music/*.ogg",
    "games/fretsonfire/data/songs/*/*/*.ogg",
    "games/frozen-bubble/snd/*zik*.ogg",
    "games/hedgewars/Data/Music/*.ogg",
    "games/lincity-ng/music/*/*.ogg",
    "games/singularity/music/*.ogg",
    "games/supertux2/music/*/*.ogg",
    "games/wesnoth/*/data/core/music/*.ogg",
    "hyperrogue/music/*.ogg",
)
EXCERPTS = 2  # This many excerpts are taken from each piece of music.
EXCERPT_SECONDS = 6
EFFECTS = (
    "games/hedgewars/Data/Sounds/[a-gi-z]*.ogg",
    "tuxpaint/stamps/[hnv]*/**/*.ogg",
    "hyperrogue/sounds/*.ogg",
)
SHUFFLE_BLOCK_FILES = 5  # Neighbouring files are mostly of one voice, so they are shuffled in blocks.
SPEECH_KBPS = 12


def decode(file: Path | BytesIO, start: int = 0, frames: int = -1) -> Floats:
    """Returns a file's audio, or a range of its frames, as mono samples at 16 kHz."""
    if isinstance(file, Path) and file.suffix == ".g722":
        command = [get_ffmpeg_exe(), "-v", "error", "-f", "g722", "-i", str(file), "-f", "f32le", "-"]
        return np.frombuffer(subprocess.check_output(command), np.float32)
    raw = DRASCULA_FORMAT if isinstance(file, Path) and file.suffix == ".ALS" else {}
    samples, rate = soundfile.read(file, frames, start, dtype="float32", always_2d=True, **raw)
    return resample_poly(samples.mean(1), SAMPLE_RATE, rate)


def queen_lines(archive: Path) -> list[BytesIO]:
    """Returns the game's dialogue.

    The archive starts with a table of its files. Those named .SB are MP3s, and nearly all of them are speech.
    """
    data = archive.read_bytes()
    count = int.from_bytes(data[13:15])
    table = struct.iter_unpack(">12sxII", data[15 : 15 + 21 * count])
    return [
        BytesIO(data[offset : offset + size])
        for name, offset, size in table
        if b".SB" in name and b"SS" not in name
    ]


def shuffled(files: list[Path] | list[BytesIO], random: Generator) -> Iterator[Floats]:
    """Yields the audio of the files, in shuffled blocks of neighbours."""
    for start in random.permutation(range(0, len(files), SHUFFLE_BLOCK_FILES)):
        yield from map(decode, files[start : start + SHUFFLE_BLOCK_FILES])


def sentences(share: Path, random: Generator) -> list[str]:
    """Returns plain English sentences for the synthetic voices to read, in random order."""
    text = " ".join(
        " ".join((share / "games/fortunes" / name).read_text(encoding="utf-8") for name in TEXTS).split()
    )
    return list(random.permutation(re.findall(r"[A-Z][a-z ,']{25,160}[.?!]", text)))


def piper(name: str, lines: list[str], random: Generator) -> Iterator[Floats]:
    """Yields the lines as one of Piper's voices says them, each at a random pace."""
    from piper import PiperVoice, SynthesisConfig

    model = f"en/en_US/{name}/medium/en_US-{name}-medium.onnx"
    path, _ = (hf_hub_download("rhasspy/piper-voices", model + suffix) for suffix in ("", ".json"))
    voice = PiperVoice.load(path)
    for line in lines:
        for chunk in voice.synthesize(line, SynthesisConfig(length_scale=random.uniform(0.85, 1.15))):
            yield resample_poly(chunk.audio_float_array, SAMPLE_RATE, chunk.sample_rate)


def espeak(lines: list[str], random: Generator) -> Iterator[Floats]:
    """Yields the lines as eSpeak says them, each in a random language, voice and pace."""
    with TemporaryDirectory() as folder:
        path = Path(folder) / "line.wav"
        for line in lines:
            voice = random.choice(ESPEAK_LANGUAGES) + random.choice(["", "", "+m2", "+m3", "+f2", "+f4"])
            pace = str(random.integers(135, 190))
            subprocess.run(["espeak-ng", "-v", voice, "-s", pace, "-w", path, line], check=True)
            yield decode(path)


def join(lines: Iterable[Floats], minutes: float, random: Generator) -> Floats:
    """Joins lines at unit level, with their own silences trimmed and with mostly short pauses between."""
    pieces, length = [], 0
    for line in lines:
        line = normalize_level(line)
        audible = np.flatnonzero(np.abs(line) > 0.1)
        if len(audible):
            line = line[max(audible[0] - SAMPLE_RATE // 10, 0) : audible[-1] + SAMPLE_RATE // 10]
            pieces.append(
                np.pad(line, (0, int(SAMPLE_RATE * (0.2 * random.random() + random.random() ** 12))))
            )
            length += len(pieces[-1])
        if length > minutes * 60 * SAMPLE_RATE:
            break
    return np.concatenate(pieces)


def excerpts(path: Path, random: Generator) -> Iterator[Floats]:
    """Yields random excerpts of a piece of music, or none if the piece is short."""
    info = soundfile.info(path)
    frames = EXCERPT_SECONDS * info.samplerate
    for start in random.integers(info.frames - frames, size=EXCERPTS) if info.frames > 3 * frames else ():
        yield decode(path, start, frames)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("share", type=Path)
    parser.add_argument("work", type=Path, help="gets speech/*.opus and background/*.opus")
    arguments = parser.parse_args()
    share, work, random = arguments.share, arguments.work, np.random.default_rng(0)

    def find(*patterns: str) -> list[Path]:
        found = [sorted(share.glob(pattern)) for pattern in patterns]
        if not all(found):
            parser.error(f"{share} has no {patterns[found.index([])]}")
        return list(chain(*found))

    voices = {name: (shuffled(find(files), random), minutes) for name, (files, minutes) in SPEECH.items()}
    voices["queen"] = shuffled(queen_lines(share / QUEEN), random), QUEEN_MINUTES
    voices["espeak"] = espeak(sentences(share, random), random), ESPEAK_MINUTES
    for name, minutes in PIPER_MINUTES.items():
        voices[f"piper-{name}"] = piper(name, sentences(share, random), random), minutes
    backgrounds = {
        "music": chain.from_iterable(excerpts(path, random) for path in find(*MUSIC)),
        "effects": (decode(path)[: 3 * SAMPLE_RATE] for path in find(*EFFECTS) if "_desc" not in path.name),
    }
    for name, (lines, minutes) in voices.items():
        write_opus(work / f"speech/{name}.opus", join(lines, minutes, random), SPEECH_KBPS)
    # The backgrounds have the speech's bit rate, so that the codec's artefacts do not tell the two apart.
    for name, pieces in backgrounds.items():
        write_opus(
            work / f"background/{name}.opus", np.concatenate([*map(normalize_level, pieces)]), SPEECH_KBPS
        )


if __name__ == "__main__":
    main()
