"""Reads recorded speech from Debian's packages, and synthesizes more. SHARE is their `usr/share` folder."""

import gzip
import re
import struct
import subprocess
from collections.abc import Iterator, Sequence
from io import BytesIO
from itertools import chain, cycle
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
import soundfile
from huggingface_hub import hf_hub_download
from imageio_ffmpeg import get_ffmpeg_exe
from numpy.random import Generator
from scipy.signal import resample_poly

from talkface.pipelines.arrays import Floats
from talkface.pipelines.media.audio.decode import SAMPLE_RATE
from talkface.pipelines.runtime.models import locate
from talkface.pipelines.speech.tts import kokoro as kokoro_voice
from talkface.pipelines.speech.tts.kokoro_phonemes import ESPEAK_VOICES
from talkface.pipelines.speech.tts.kokoro_styles import LOCALES, VOICE_NAMES

DRASCULA_FORMAT = {"format": "RAW", "subtype": "PCM_U8", "samplerate": 11025, "channels": 1}
ESPEAK_LANGUAGES = ("en-us", "en-gb", "de", "es", "fr", "ru", "hi", "pt", "tr")
# The synthetic voices read English sentences from these files of the `fortunes` package.
TEXTS = "literature fortunes riddles people politics science work education wisdom law"
STAMPS_PER_LINE = 5  # In other languages, they read the names of this many of Tux Paint's stamps.
BLEND_SHARES = (-0.3, 0.5)  # A blend has this share of its second voice. Below 0, it moves away from it.
KOKORO_SPEEDS = (0.9, 1.2)
SHUFFLE_BLOCK_FILES = 5  # Neighbouring files are mostly of one voice, so they are shuffled in blocks.

Recording = tuple[Path | BytesIO, str]  # This is a file and its text, which is empty if it is not known.


class Line(NamedTuple):
    samples: Floats
    text: str = ""
    language: str = ""  # This names the voice of eSpeak that reads the text.


def find(share: Path, *patterns: str) -> list[Path]:
    """Returns the files that match the glob patterns, each of which must match some."""
    found = [sorted(share.glob(pattern)) for pattern in patterns]
    if not all(found):
        raise SystemExit(f"{share} has no {patterns[found.index([])]}")
    return list(chain(*found))


def decode(file: Path | BytesIO, start: int = 0, frames: int = -1) -> Floats:
    """Returns a file's audio, or a range of its frames, as mono samples at 16 kHz."""
    if isinstance(file, Path) and file.suffix == ".g722":
        command = [get_ffmpeg_exe(), "-v", "error", "-f", "g722", "-i", str(file), "-f", "f32le", "-"]
        return np.frombuffer(subprocess.check_output(command), np.float32)
    raw = DRASCULA_FORMAT if isinstance(file, Path) and file.suffix == ".ALS" else {}
    samples, rate = soundfile.read(file, frames, start, dtype="float32", always_2d=True, **raw)
    return resample_poly(samples.mean(1), SAMPLE_RATE, rate)


def shuffled(recordings: Sequence[Recording], language: str, random: Generator) -> Iterator[Line]:
    """Yields the recordings' lines, in shuffled blocks of neighbours."""
    for start in random.permutation(range(0, len(recordings), SHUFFLE_BLOCK_FILES)):
        for file, text in recordings[start : start + SHUFFLE_BLOCK_FILES]:
            yield Line(decode(file), text, language)


def queen(share: Path) -> list[Recording]:
    """Returns the dialogue of Flight of the Amazon Queen.

    The archive starts with a table of its files. Those named .SB are MP3s, and nearly all of them are speech.
    """
    data = (share / "scummvm/flight-of-the-amazon-queen/queen.1c").read_bytes()
    count = int.from_bytes(data[13:15])
    table = struct.iter_unpack(">12sxII", data[15 : 15 + 21 * count])
    return [
        (BytesIO(data[offset : offset + size]), "")
        for name, offset, size in table
        if b".SB" in name and b"SS" not in name
    ]


def fillets(share: Path, language: str) -> list[Recording]:
    """Returns the dialogue of Fish Fillets."""
    recordings: list[Recording] = []
    for script in find(share, f"games/fillets-ng/script/*/dialogs_{language}.lua"):
        folder = share / "games/fillets-ng/sound" / script.parent.name / language
        texts = dict(re.findall(r'dialogId\("(.+?)".*\s+dialogStr\("(.+)"', script.read_text("utf-8")))
        recordings += [(file, texts.get(file.stem, "")) for file in sorted(folder.glob("*.ogg"))]
    return recordings


def asterisk(share: Path, language: str) -> list[Recording]:
    """Returns Asterisk's telephone announcements, without those whose text has a remark in brackets."""
    [index] = find(share, f"doc/asterisk-core-sounds-{language}/core-sounds-*.txt.gz")
    texts = dict(re.findall(r"(?m)^([a-z-]+): ([^\[(<\n]+)$", gzip.decompress(index.read_bytes()).decode()))
    files = find(share, f"asterisk/sounds/{language}_*/[a-z][a-z]*-*.g722")
    return [(file, texts[file.stem]) for file in files if file.stem in texts]


def stamp_names(share: Path, language: str) -> dict[Path, str]:
    """Returns the name of each of Tux Paint's stamps that has one in this language, by its text file."""
    files = find(share, "tuxpaint/stamps/**/*.txt")
    matches = (
        re.search(rf"(?m)^{language}\.utf8=(.+)", file.read_text("utf-8", "replace")) for file in files
    )
    return {file: match[1] for file, match in zip(files, matches) if match}


def tuxpaint(share: Path, language: str) -> list[Recording]:
    """Returns the spoken names of Tux Paint's stamps."""
    names = stamp_names(share, language).items()
    recordings = ((file.with_name(f"{file.stem}_desc_{language}.ogg"), name) for file, name in names)
    return [(file, name) for file, name in recordings if file.exists()]


def sentences(share: Path, locale: str, random: Generator) -> Iterator[str]:
    """Yields lines for the synthetic voices to read, in random order."""
    if locale.startswith("en"):
        files = (share / "games/fortunes" / name for name in TEXTS.split())
        text = " ".join(" ".join(file.read_text(encoding="utf-8") for file in files).split())
        yield from random.permutation(re.findall(r"[A-Z][a-z ,']{25,160}[.?!]", text))
    else:
        names = [name.rstrip(".|। ") for name in stamp_names(share, locale[:2]).values()]
        while True:
            yield " ".join(random.choice(names, STAMPS_PER_LINE)).lower() + "."


def piper(name: str, share: Path, random: Generator) -> Iterator[Line]:
    """Yields lines as one of Piper's voices says them, each at a random pace."""
    from piper import PiperVoice, SynthesisConfig

    model = f"en/en_US/{name}/medium/en_US-{name}-medium.onnx"
    path, _ = (hf_hub_download("rhasspy/piper-voices", model + suffix) for suffix in ("", ".json"))
    voice = PiperVoice.load(path)
    for text in sentences(share, "en", random):
        chunks = voice.synthesize(text, SynthesisConfig(length_scale=random.uniform(0.85, 1.15)))
        samples = np.concatenate([chunk.audio_float_array for chunk in chunks])
        yield Line(resample_poly(samples, SAMPLE_RATE, voice.config.sample_rate), text, "en-us")


def kokoro(share: Path, random: Generator) -> Iterator[Line]:
    """Yields lines from each of Kokoro's voices in turn, in its own language."""
    network = kokoro_voice.load_network(locate(kokoro_voice.MODEL))
    texts = {locale: sentences(share, locale, random) for locale in LOCALES.values()}
    for name in cycle(VOICE_NAMES):
        text = next(texts[locale := LOCALES[name[0]]])
        samples, _ = network.speak(network.phonemes(text, name), name)
        yield Line(resample_poly(samples, SAMPLE_RATE, kokoro_voice.SAMPLE_RATE), text, ESPEAK_VOICES[locale])


def kokoro_blends(share: Path, random: Generator) -> Iterator[Line]:
    """Yields English lines, each at a random pace and in a new voice, which blends two of Kokoro's.

    Their text is left out, so that so much synthetic speech does not dominate the viseme recognizer.
    """
    network = kokoro_voice.load_network(locate(kokoro_voice.MODEL))
    names = [name for name in VOICE_NAMES if LOCALES[name[0]].startswith("en")]
    for text in sentences(share, "en", random):
        pair = random.choice(names, 2, replace=False)
        phonemes = network.phonemes(text, pair[0])
        inputs, other = (network.inputs(phonemes, name) for name in pair)
        inputs["style"] += random.uniform(*BLEND_SHARES) * (other["style"] - inputs["style"])
        inputs["speed"] *= random.uniform(*KOKORO_SPEEDS)
        samples, _ = network.session.run(None, inputs)
        yield Line(resample_poly(samples.ravel(), SAMPLE_RATE, kokoro_voice.SAMPLE_RATE))


def espeak(share: Path, random: Generator) -> Iterator[Line]:
    """Yields lines as eSpeak says them, each in a random language, voice and pace."""
    with TemporaryDirectory() as folder:
        path = Path(folder) / "line.wav"
        for text in sentences(share, "en", random):
            voice = random.choice(ESPEAK_LANGUAGES) + random.choice(["", "", "+m2", "+m3", "+f2", "+f4"])
            pace = str(random.integers(135, 190))
            subprocess.run(["espeak-ng", "-v", voice, "-s", pace, "-w", path, text], check=True)
            yield Line(decode(path))
