"""Scores the bundled separator as a dub runs it: `python -m training.separation.evaluate DATA/test`.

A mask is linear, so applying a mixture's mask to its voice and its music apart shows what is left of each.
"""

import argparse
import re
import time
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from itertools import cycle
from pathlib import Path

import numpy as np
import soundfile
from scipy.signal import butter, resample_poly, sosfilt
from transformers import WhisperForConditionalGeneration, WhisperProcessor

from talkface.pipelines.arrays import Floats
from talkface.pipelines.context import Context
from talkface.pipelines.media.audio.buffer import AudioBuffer
from talkface.pipelines.speech.separation.detection import speech_gate
from talkface.pipelines.speech.separation.removal import remove_speech
from talkface.pipelines.speech.separation.separator import Separator
from talkface.pipelines.speech.separation.spectrum import (
    HOPS_PER_WINDOW,
    Spectrum,
    frame_bounds,
    hop_samples,
    istft,
    stft,
)
from training.separation.dataset import RATE

Audio = Floats  # [2, samples]

VOICE_OVER_MUSIC_DB = (6, 12, 20)
TARGET_DB = 12  # The ideal mask and Whisper are scored at this ratio.
RUMBLE_HZ = 80  # Recordings of speech have rumble below this, which the separator keeps as other sound.
IDEAL_LEAK_WEIGHT = 5  # as in training

WHISPER = "openai/whisper-base"
WHISPER_RATE = 16_000
WHISPER_SECONDS = 30
MAX_TOKENS = 140  # for one window of Whisper's
MIN_PHRASE_WORDS = 3


def load_clips(folder: Path) -> list[Audio]:
    """Returns stereo clips. A mono file goes to the centre."""
    clips = [
        soundfile.read(path, dtype="float32", always_2d=True)[0].T for path in sorted(folder.glob("*.wav"))
    ]
    return [np.broadcast_to(clip, (2, clip.shape[1])) for clip in clips]


def decibels(audio: Audio, reference: Audio) -> float:
    return float(10 * np.log10(np.sum(audio**2) / np.sum(reference**2) + 1e-12))


def pairs(voices: list[Audio], tracks: list[Audio], ratio_db: float) -> Iterator[tuple[Audio, Audio]]:
    """Yields each voice with a piece of music that is `ratio_db` quieter."""
    for voice, track in zip(voices, cycle(tracks)):
        music = track[:, : voice.shape[1]]
        yield voice, music * 10 ** ((decibels(voice, music) - ratio_db) / 20)


def as_buffer(audio: Audio) -> AudioBuffer:
    buffer = AudioBuffer(RATE, len(audio))
    buffer.write(0, audio.T)
    return buffer


def whole_spectrum(audio: Audio) -> Spectrum:
    frames = audio.shape[1] // hop_samples(RATE) + HOPS_PER_WINDOW
    return stft(as_buffer(audio).read(*frame_bounds(0, frames, RATE)), RATE)


def separate(audio: Audio) -> Audio:
    remove_speech(buffer := as_buffer(audio), Context())
    return buffer.read(0, buffer.samples).T


def predict_voice_mask(mixture: Audio) -> Floats:
    """Joins the masks of the chunks that `remove_speech` would work on."""
    buffer = as_buffer(mixture)
    gate = speech_gate(buffer.as_track(), Context())
    separator = Separator(buffer, gate)
    _, frames, bins = whole_spectrum(mixture).shape
    mask = np.zeros((max(len(gate), frames), bins), np.float32)
    for chunk_frames in separator.chunks_with_speech():
        mask[chunk_frames] = separator.separate(chunk_frames).voice_mask
    return mask[:frames]


def apply_mask(audio: Audio, voice_mask: Floats) -> Audio:
    start, _ = frame_bounds(0, 0, RATE)
    return audio - istft(whole_spectrum(audio) * voice_mask, RATE)[-start:][: audio.shape[1]].T


def ideal_voice_mask(voice: Audio, music: Audio) -> Floats:
    """Returns the mask that minimises the training loss, given the true sources."""
    voice_power, music_power = (
        np.mean(np.abs(whole_spectrum(audio)) ** 2, axis=0) for audio in (voice, music)
    )
    return 1 - music_power / (music_power + IDEAL_LEAK_WEIGHT * voice_power + 1e-20)


def voice_levels(left: Audio, voice: Audio) -> tuple[float, float]:
    """Returns the level of the voice that is left, at all frequencies and above the rumble."""
    high_pass = butter(8, RUMBLE_HZ, "highpass", fs=RATE, output="sos")
    return decibels(left, voice), decibels(sosfilt(high_pass, left), sosfilt(high_pass, voice))


def print_row(name: str, scores: Sequence[tuple[float, ...]]) -> None:
    """Prints each measure's mean over the clips, with its range."""
    cells = (
        f"{column.mean():.1f} ({column.min():.1f} to {column.max():.1f})" for column in np.array(scores).T
    )
    print(name, *cells, sep=" | ", flush=True)


def score_mixtures(name: str, sources: list[tuple[Audio, Audio]], masks: Iterator[Floats]) -> None:
    """Prints a row of the table."""
    scores = []
    for (voice, music), mask in zip(sources, masks):
        left, kept = apply_mask(voice, mask), apply_mask(music, mask)
        scores.append(
            (*voice_levels(left, voice), decibels(kept, music), decibels(music, left + kept - music))
        )
    print_row(name, scores)


def score_without_speech(name: str, clips: list[Audio]) -> None:
    outputs = [separate(clip) for clip in clips]
    print(f"{name}: {sum(map(np.array_equal, outputs, clips))} of {len(clips)} clips are unchanged.")
    print_row(f"{name}, level", [(decibels(output, clip),) for output, clip in zip(outputs, clips)])


def transcribe(recordings: dict[str, list[Audio]]) -> Iterator[tuple[str, list[list[str]]]]:
    """Yields the words in each window of each recording. Windows are amplified to full scale first."""
    processor = WhisperProcessor.from_pretrained(WHISPER)
    whisper = WhisperForConditionalGeneration.from_pretrained(WHISPER)
    length = WHISPER_SECONDS * WHISPER_RATE
    for name, clips in recordings.items():
        audio = resample_poly(np.concatenate(clips, axis=1).mean(axis=0), WHISPER_RATE, RATE)
        windows = [part / np.abs(part).max() for part in np.split(audio, range(length, len(audio), length))]
        inputs = processor(windows, sampling_rate=WHISPER_RATE, return_tensors="pt")
        tokens = whisper.generate(inputs.input_features, language="en", max_new_tokens=MAX_TOKENS)
        texts = processor.batch_decode(tokens, skip_special_tokens=True)
        yield name, [re.findall(r"[\w']+", text.lower()) for text in texts]


def score_words(voices: list[Audio], recordings: dict[str, list[Audio]]) -> None:
    """Counts the words, of those that Whisper hears in the clean voices, that it hears in each recording."""
    transcripts = transcribe({"Clean voices": voices, **recordings})
    _, reference = next(transcripts)
    print(f"Of {sum(map(len, reference))} words | Heard in order | In runs of {MIN_PHRASE_WORDS} or more")
    for name, windows in transcripts:
        runs = [
            words[match.b : match.b + match.size]
            for true_words, words in zip(reference, windows)
            for match in SequenceMatcher(None, true_words, words, autojunk=False).get_matching_blocks()
        ]
        in_phrases = sum(len(run) for run in runs if len(run) >= MIN_PHRASE_WORDS)
        print(name, sum(map(len, runs)), in_phrases, sep=" | ", flush=True)


def score_levels(voices: list[Audio], tracks: list[Audio], effects: list[Audio]) -> None:
    print(f"In dB | Voice left | Voice left above {RUMBLE_HZ} Hz | Music level | Music SDR")
    for ratio_db in VOICE_OVER_MUSIC_DB:
        sources = [*pairs(voices, tracks, ratio_db)]
        masks = (predict_voice_mask(voice + music) for voice, music in sources)
        score_mixtures(f"Voice {ratio_db} dB over music", sources, masks)
    sources = [*pairs(voices, tracks, TARGET_DB)]
    score_mixtures(f"Ideal mask at {TARGET_DB} dB", sources, (ideal_voice_mask(*pair) for pair in sources))
    started = time.process_time()
    remains = [separate(voice) for voice in voices]
    speed = sum(voice.shape[1] for voice in voices) / RATE / (time.process_time() - started)
    print_row("Voice alone", [*map(voice_levels, remains, voices)])
    print(f"Speech is removed at {speed:.1f} times real time.")
    score_without_speech("Music alone", tracks)
    score_without_speech("Effects alone", effects)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("split", type=Path)
    parser.add_argument("--words", action="store_true", help="count the words that Whisper recovers instead")
    arguments = parser.parse_args()
    voices, tracks, effects = (load_clips(arguments.split / kind) for kind in ("speech", "music", "effects"))
    if not arguments.words:
        score_levels(voices, tracks, effects)
        return
    sources = [*pairs(voices, tracks, TARGET_DB)]
    recordings = {
        "Mixture": [voice + music for voice, music in sources],
        "Music alone": [music for _, music in sources],
        "Separated mixture": [separate(voice + music) for voice, music in sources],
        "Separated voice alone": [separate(voice) for voice in voices],
    }
    score_words(voices, recordings)


if __name__ == "__main__":
    main()
