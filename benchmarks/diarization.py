"""Measures diarization on conversations that are spliced from clips of single speakers.

python -m benchmarks.diarization CLIPS_FOLDER [--half tuning] [--hours 1]

The people are divided into two halves. The settings were tuned on one, and the other is reported.
Whisper is left out: a line is a piece of a clip, and its words are equal slices of it.
"""

import argparse
import random
import time
import tracemalloc
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, NamedTuple, cast

import numpy as np
from faster_whisper.vad import VadOptions, get_speech_timestamps
from scipy.optimize import linear_sum_assignment

from talkface.pipelines.arrays import Floats
from talkface.pipelines.media.audio.decode import SAMPLE_RATE
from talkface.pipelines.speech.diarization.encoder import SpeakerEncoder, Windows
from talkface.pipelines.speech.diarization.speakers import assign_speakers, diarize
from talkface.pipelines.speech.lines import Line, Word
from talkface.pipelines.speech.recording import Speech
from training.clips.dataset import TrainingClip, list_clips

HALVES = ("tuning", "held-out")
SPEAKER_COUNTS = (1, 2, 3, 4)
CONVERSATIONS = 20  # There are this many for each number of speakers.
MAX_CLIPS = 12  # At most this many of a person's clips are used.
MIN_PERSON_SECONDS = 6
TURN_SECONDS = (1.2, 5.0)
PAUSE_SECONDS = 0.2
WORD_SECONDS = 0.3
JOINED_SHARE = 0.2  # This share of the turns continues the line before, as when Whisper misses a full stop.

Person = list[Floats]  # These are the speech of each clip.


class Conversation(NamedTuple):
    samples: Floats
    lines: list[Line]  # The text of each word is the index of its true speaker.
    speakers: int


@cache
def speech_of(clip: TrainingClip) -> Floats:
    """Returns a clip's sound, without the silence at its ends."""
    sound = clip.sound()
    spans = get_speech_timestamps(sound, VadOptions(speech_pad_ms=30))
    return sound[spans[0]["start"] : spans[-1]["end"]] if spans else sound[:0]


def read_people(folder: Path, half: str) -> list[Person]:
    clips = defaultdict(list)
    for clip in [*list_clips(folder, "train"), *list_clips(folder, "test")]:
        clips[clip.person].append(clip)
    names = sorted(clips)[HALVES.index(half) :: 2]
    people = [[speech_of(clip) for clip in clips[name][:MAX_CLIPS]] for name in names]
    return [person for person in people if sum(map(len, person)) >= MIN_PERSON_SECONDS * SAMPLE_RATE]


def cut_into_turns(person: Person, rng: random.Random) -> Iterator[Floats]:
    for rest in person:
        while len(rest) >= TURN_SECONDS[0] * SAMPLE_RATE:
            turn, rest = np.split(rest, [round(rng.uniform(*TURN_SECONDS) * SAMPLE_RATE)])
            yield turn


def splice(people: Sequence[Person], rng: random.Random) -> Conversation:
    """Shuffles these people's turns into a conversation, in which no sound is used twice."""
    turns = [(index, turn) for index, person in enumerate(people) for turn in cut_into_turns(person, rng)]
    rng.shuffle(turns)
    sounds, start = [], 0.0
    lines: list[list[Word]] = []
    for speaker, turn in turns:
        seconds = len(turn) / SAMPLE_RATE
        edges = np.linspace(start, start + seconds, round(seconds / WORD_SECONDS) + 1).tolist()
        if not lines or rng.random() > JOINED_SHARE:
            lines.append([])
        lines[-1] += [Word(f" {speaker}", *times) for times in pairwise(edges)]
        sounds.append(np.pad(turn, (0, round(PAUSE_SECONDS * SAMPLE_RATE))))
        start += len(sounds[-1]) / SAMPLE_RATE
    return Conversation(np.concatenate(sounds), [Line.from_words(words) for words in lines], len(people))


@contextmanager
def as_speech(samples: Floats, repeats: int = 1) -> Iterator[Speech]:
    with TemporaryFile() as file:
        for _ in range(repeats):
            file.write(samples.tobytes())
        yield Speech(cast(Any, None), repeats * len(samples), file)


def embedded_conversations(people: list[Person]) -> Iterator[tuple[Conversation, list[Windows]]]:
    rng, encoder = random.Random(0), SpeakerEncoder()
    groups = [[person] for person in people]
    groups += [rng.sample(people, count) for count in SPEAKER_COUNTS[1:] for _ in range(CONVERSATIONS)]
    for group in groups:
        conversation = splice(group, rng)
        with as_speech(conversation.samples) as speech:
            yield conversation, [encoder.embed_line(speech, line) for line in conversation.lines]


def score(lines: Sequence[Line], speakers: int) -> tuple[float, bool]:
    """Returns the share of words with the right speaker, and whether the number of speakers is right."""
    names = sorted({str(line.speaker) for line in lines})
    confusion = np.zeros((speakers, len(names)))
    for line in lines:
        for word in line.words:
            confusion[int(word.text), names.index(str(line.speaker))] += 1
    matched = confusion[linear_sum_assignment(confusion, maximize=True)]
    return matched.sum() / confusion.sum(), len(names) == speakers


def report_accuracy(people: list[Person]) -> None:
    scores = defaultdict(list)
    for (_, lines, speakers), windows in embedded_conversations(people):
        estimated, given = (score(assign_speakers(lines, windows, n), speakers) for n in (None, speakers))
        scores[speakers].append([estimated[1], estimated[0], given[0]])
    print("| Speakers | Conversations | Right number | Right words | With the number given |")
    print("|---|---|---|---|---|")
    for speakers, rows in scores.items():
        print(
            f"| {speakers} | {len(rows)} |", " | ".join(f"{mean:.1%}" for mean in np.mean(rows, axis=0)), "|"
        )


def report_cost(people: list[Person], hours: float) -> None:
    """Repeats one conversation of four people for a quarter of `hours`, and then for all of them."""
    samples, lines, speakers = splice(people[:4], random.Random(0))
    seconds = len(samples) / SAMPLE_RATE
    for repeats in (round(hours * 3600 / seconds / 4), round(hours * 3600 / seconds)):
        repeated = [line.shifted(index * seconds) for index in range(repeats) for line in lines]
        with as_speech(samples, repeats) as speech:
            tracemalloc.start()
            began = time.process_time()
            diarize(speech, repeated, speakers)
            spent, peak = time.process_time() - began, tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
        print(
            f"{speech.seconds / 60:.0f} minutes: {spent:.1f} s of CPU, at most {peak / 1e6:.0f} MB of arrays"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the folder that holds clips.csv")
    parser.add_argument("--half", choices=HALVES, default="held-out")
    parser.add_argument("--hours", type=float, help="measure time and memory, on a recording this long")
    arguments = parser.parse_args()
    people = read_people(arguments.folder, arguments.half)
    if arguments.hours:
        report_cost(people, arguments.hours)
    else:
        report_accuracy(people)


if __name__ == "__main__":
    main()
