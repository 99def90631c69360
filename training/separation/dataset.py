"""Gathers the separator's sound: `python -m training.separation.dataset SHARE CLIPS DATA`.

SHARE is a `usr/share` folder that holds the Debian packages named in docs/training.md, and CLIPS has a folder
of MP4 files for each test speaker. No speaker or music package is in more than one split.
"""

import argparse
import struct
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from io import BytesIO
from itertools import count
from pathlib import Path

import av
import numpy as np
import soundfile
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.signal import resample_poly

Audio = NDArray[np.float32]  # (samples, channels), or (samples,) where it is mono
Source = Path | BytesIO

RATE = 48_000
# Each pattern's files, and how many minutes of them to take.
TRAINING_SPEECH = {
    "games/fillets-ng/sound/*/cs/*.ogg": 70,
    "tuxpaint/stamps/**/*_desc*.ogg": 65,
    "scummvm/flight-of-the-amazon-queen/queen.1c": 45,
    "asterisk/sounds/[efr]*/[a-z][a-z]*-*.g722": 45,
    "festival/voices/russian/*/wav/*.wav": 25,
    "klettres/*/*/*.ogg": 18,
    "ktuberling/sounds/*/*.*": 18,
    "scummvm/drascula/en/[!FS]*.ALS": 14,
    "games/hedgewars/Data/Sounds/voices/[BCDHMP]*/*.ogg": 10,
}
TRAINING_MUSIC = (
    "asterisk/moh/*.g722",
    "games/fillets-ng/music/rybky*.ogg",
    "games/fretsonfire/data/songs/*/*/*.ogg",
    "games/frozen-bubble/snd/*zik*.ogg",
    "games/hedgewars/Data/Music/*.ogg",
    "games/nexuiz/data/music.pk3",
    "games/supertux2/music/*/*.ogg",
    "games/ufoai/base/0music.pk3",
    "games/warzone2100/music/albums/*/*.opus",
    "games/wesnoth/*/data/core/music/*.ogg",
    "hyperrogue/music/*.ogg",
    "planetblupi/music/*.ogg",
)
TRAINING_EFFECTS = (
    "games/hedgewars/Data/Sounds/[a-gi-z]*.ogg",
    "games/lincity-ng/sounds/*.wav",
    "hyperrogue/sounds/*.ogg",
    "sonic-pi/samples/*.flac",
    "tuxpaint/stamps/[ahnv]*/**/*.ogg",
)
VALIDATION_SPEECH = (
    "asterisk/sounds/it_*/vm-*.g722",
    "codec2/raw/speech_orig_16k.wav",
    "games/fillets-ng/sound/*/nl/*-m-*.ogg",
    "games/fillets-ng/sound/*/nl/*-v-*.ogg",
    "pocketsphinx/test/data/librivox/*.wav",
)
HELD_OUT_MUSIC = {
    "validation": ("games/colobot/music/music*.ogg", "games/etr/music/*.ogg", "games/xmoto/*/Musics/*.ogg"),
    "test": (
        "games/lincity-ng/music/*/*.ogg",
        "games/singularity/music/*.ogg",
        "scummvm/drascula/audio/*.ogg",
    ),
}
HELD_OUT_EFFECTS = {"validation": "games/etr/sounds/*.wav", "test": "games/colobot/sounds/*.wav"}

EXCERPTS_PER_TRACK = 4
EXCERPT_SECONDS = 10
MAX_EFFECT_SECONDS = 5
NEIGHBOURS = 4  # Neighbouring files are mostly one voice, so this many stay together.
STORED_RMS = 0.05
AUDIBLE_AMPLITUDE = 0.15 * STORED_RMS
SHARD_MINUTES = 5
# Speech and music get the same codec (Opus's CELT layer, up to 12 kHz). By default Opus would code speech in
# another way, and the network could learn that difference.
OPUS_OPTIONS = {"application": "lowdelay", "cutoff": "12000", "compression_level": "3", "b": "36000"}


def unpack(path: Path) -> list[Source]:
    """Returns the sound files in a game's archive, or the path itself if it is not an archive."""
    if path.suffix == ".pk3":
        with zipfile.ZipFile(path) as archive:
            return [BytesIO(archive.read(name)) for name in archive.namelist() if name.endswith(".ogg")]
    if (
        path.name == "queen.1c"
    ):  # It starts with a table of its files, and the spoken lines are MP3s named .SB.
        data = path.read_bytes()
        entries = struct.iter_unpack(">12sxII", data[15 : 15 + 21 * int.from_bytes(data[13:15])])
        return [
            BytesIO(data[start : start + size])
            for name, start, size in entries
            if b".SB" in name and b"SS" not in name
        ]
    return [path]


def find(folder: Path, *patterns: str) -> list[Source]:
    sources = []
    for pattern in patterns:
        paths = sorted(folder.glob(pattern))
        if not paths:
            raise FileNotFoundError(f"{folder} has no {pattern}")
        sources += [source for path in paths for source in unpack(path)]
    return sources


def open_sound(source: Source) -> soundfile.SoundFile:
    if isinstance(source, Path) and source.suffix == ".ALS":
        return soundfile.SoundFile(source, format="RAW", subtype="PCM_U8", samplerate=11025, channels=1)
    if isinstance(source, Path) and source.suffix in (".g722", ".mp4"):  # libsndfile cannot decode these.
        wave = BytesIO()
        with av.open(source) as container, av.open(wave, "w", format="wav") as output:
            stream = output.add_stream("pcm_s16le", rate=container.streams.audio[0].rate, layout="mono")
            for frame in [*container.decode(audio=0), None]:
                output.mux(stream.encode(frame))
        source = BytesIO(wave.getvalue())
    return soundfile.SoundFile(source)


def read(sound: soundfile.SoundFile, seconds: float | None = None, mono: bool = True) -> Audio:
    """Reads on from the file's position, at RATE and at the stored level."""
    frames = int(seconds * sound.samplerate) if seconds else -1
    audio = sound.read(frames, dtype="float32", always_2d=True)
    audio = resample_poly(audio.mean(1) if mono else audio, RATE, sound.samplerate)
    return audio * (STORED_RMS / (np.std(audio) + 1e-6)) if len(audio) else audio


def spoken_lines(sources: Sequence[Source], seconds: float, random: Generator) -> Iterator[Audio]:
    """Yields lines without their own silences, each followed by a pause that is mostly short."""
    margin = RATE // 20
    for first in random.permutation(range(0, len(sources), NEIGHBOURS)):
        for source in sources[first : first + NEIGHBOURS]:
            with open_sound(source) as sound:
                line = read(sound)
            audible = np.flatnonzero(np.abs(line) > AUDIBLE_AMPLITUDE)
            if len(audible):
                pause_seconds = 0.1 * random.random() + 0.7 * random.random() ** 12
                line = line[max(audible[0] - margin, 0) : audible[-1] + margin]
                yield np.pad(line, (0, int(pause_seconds * RATE)))
                seconds -= len(line) / RATE + pause_seconds
            if seconds <= 0:
                return


def excerpts(sources: Iterable[Source], per_track: int, mono: bool = True) -> Iterator[Audio]:
    """Yields evenly spaced excerpts of each track, fewer of a short one, and none that is silent."""
    for source in sources:
        with open_sound(source) as sound:
            length = EXCERPT_SECONDS * sound.samplerate
            number = min(per_track, sound.frames // length - 1)
            for index in range(number):
                sound.seek((sound.frames - length) * (2 * index + 1) // (2 * number))
                excerpt = read(sound, EXCERPT_SECONDS, mono)
                if excerpt.any():
                    yield excerpt


def effects(sources: Iterable[Source]) -> Iterator[Audio]:
    for source in sources:
        if "_desc" not in str(source):  # Tux Paint keeps spoken descriptions beside its effects.
            with open_sound(source) as sound:
                yield read(sound, MAX_EFFECT_SECONDS)


def write_shards(folder: Path, pieces: Iterator[Audio]) -> None:
    """Joins the pieces into Opus files that are small enough to move one by one and to decode in parallel."""
    folder.mkdir(parents=True)
    for index in count():
        shard, samples = [], 0
        while samples < SHARD_MINUTES * 60 * RATE and (piece := next(pieces, None)) is not None:
            shard.append(piece)
            samples += len(piece)
        if not shard:
            return
        frame = av.AudioFrame.from_ndarray(np.concatenate(shard)[None], format="flt", layout="mono")
        frame.rate = RATE
        with av.open(folder / f"{index:03}.opus", "w") as output:
            stream = output.add_stream("libopus", rate=RATE, layout="mono", options=OPUS_OPTIONS)
            output.mux(stream.encode(frame))
            output.mux(stream.encode())


def write_clips(folder: Path, clips: Iterable[Audio]) -> None:
    """Held-out sound is stored without loss, so that no score depends on the training codec."""
    folder.mkdir(parents=True)
    for index, clip in enumerate(clips):
        soundfile.write(folder / f"{index:03}.wav", clip[: EXCERPT_SECONDS * RATE], RATE, "FLOAT")


def write_training_split(share: Path, folder: Path) -> None:
    random = np.random.default_rng(0)
    speech = (
        line
        for pattern, minutes in TRAINING_SPEECH.items()
        for line in spoken_lines(find(share, pattern), 60 * minutes, random)
    )
    write_shards(folder / "speech", speech)
    write_shards(folder / "music", excerpts(find(share, *TRAINING_MUSIC), EXCERPTS_PER_TRACK))
    write_shards(folder / "effects", effects(find(share, *TRAINING_EFFECTS)))


def write_held_out_splits(share: Path, clips: Path, data: Path) -> None:
    random = np.random.default_rng(0)
    speakers = {
        "validation": [find(share, pattern) for pattern in VALIDATION_SPEECH] * 3,
        "test": [find(folder, "*.mp4") for folder in sorted(clips.iterdir())],
    }
    for split, voices in speakers.items():
        speech = (np.concatenate([*spoken_lines(voice, EXCERPT_SECONDS, random)]) for voice in voices)
        write_clips(data / split / "speech", speech)
        write_clips(data / split / "music", excerpts(find(share, *HELD_OUT_MUSIC[split]), 1, mono=False))
        joined = np.concatenate([*effects(find(share, HELD_OUT_EFFECTS[split]))])
        write_clips(data / split / "effects", np.array_split(joined, len(joined) // (EXCERPT_SECONDS * RATE)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("share", type=Path)
    parser.add_argument("clips", type=Path)
    parser.add_argument("data", type=Path, help="gets the folders train, validation and test")
    arguments = parser.parse_args()
    write_held_out_splits(arguments.share, arguments.clips, arguments.data)
    write_training_split(arguments.share, arguments.data / "train")


if __name__ == "__main__":
    main()
