"""Makes a talk of 720p that never repeats its words, to measure a translated dub on.

Piper reads talk.txt over music, and short footage is played back and forth with its lips dubbed to that.
"""

from pathlib import Path
from tempfile import TemporaryDirectory

import ffmpeg
import numpy as np
from imageio_ffmpeg import get_ffmpeg_exe
from scipy.io import wavfile

from benchmarks.measure import TALKFACE, measure
from benchmarks.samples import convert
from talkface.pipelines.arrays import Floats

TEXT = Path(__file__).with_suffix(".txt")  # Piper takes just over ten minutes to read it.
MAX_WORDS_PER_SECOND = 3.5
HEIGHT_PIXELS = 720
RATE = 44_100
NOTE_SECONDS = 0.3
NOTE_DECAY_SECONDS = 0.25
CHORDS = [(48, 55, 60, 64), (45, 52, 57, 60), (41, 48, 53, 57), (43, 50, 55, 59)]  # In MIDI note numbers.
NOTES_PER_CHORD = 8
HARMONICS = 6
MUSIC_RMS = 0.02  # This is about 10 dB under the voice.


def make_talk(video: Path, output: Path, seconds: float) -> None:
    """Writes a talk of so many seconds, by the main speaker of `video`."""
    text = " ".join(TEXT.read_text(encoding="utf-8").split(" ")[: round(seconds * MAX_WORDS_PER_SECOND)])
    with TemporaryDirectory() as name:
        folder = Path(name)
        measure(*TALKFACE, "say", "--text", text, "-o", folder / "reading.wav")
        voice = convert(folder / "reading.wav", folder / "voice.wav", af="apad", ar=RATE, ac=2, t=seconds)
        footage = convert(video, folder / "footage.mp4", vf=f"scale=-2:{HEIGHT_PIXELS}", crf=14, t=seconds)
        measure(*TALKFACE, "dub", footage, voice, "--length", "audio", "-o", folder / "dubbed.mp4")
        samples = wavfile.read(voice)[1] / np.float32(2**15)
        wavfile.write(folder / "sound.wav", RATE, samples + _music(len(samples)))
        picture, sound = (ffmpeg.input(str(folder / file)) for file in ("dubbed.mp4", "sound.wav"))
        # It is encoded again, because talkface's own files are quicker to decode than most people's.
        job = ffmpeg.output(picture.video, sound.audio, str(output), preset="veryfast", crf=18)
        job.run(get_ffmpeg_exe(), quiet=True)


def _music(samples: int) -> Floats:
    """Returns [samples, 2] of broken chords, with each note at its own place between the two channels."""
    random, times = np.random.default_rng(0), np.arange(round(NOTE_SECONDS * RATE)) / RATE
    envelope = np.exp(-times / NOTE_DECAY_SECONDS) * np.sin(np.pi * times / NOTE_SECONDS) ** 0.25
    harmonics, notes = np.arange(1, HARMONICS + 1)[:, None], []
    for index in range(samples // len(times) + 1):
        hertz = 440 * 2 ** ((random.choice(CHORDS[index // NOTES_PER_CHORD % len(CHORDS)]) - 69) / 12)
        tone = envelope * (np.sin(2 * np.pi * hertz * harmonics * times) / harmonics).sum(0)
        notes.append(np.outer(tone, random.uniform(0.5, 1, 2)).astype(np.float32))
    music = np.concatenate(notes)[:samples]
    return music * (MUSIC_RMS / music.std())
