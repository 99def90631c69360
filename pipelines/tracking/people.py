"""Groups a video's tracks into people. A person is a list of track numbers."""

import logging
from collections.abc import Callable, Iterable
from itertools import product
from pathlib import Path

import numpy as np

from talkface.pipelines.arrays import Floats
from talkface.pipelines.errors import ModelError
from talkface.pipelines.faces.models.loading import load_recognizer
from talkface.pipelines.faces.models.pack import FacePack
from talkface.pipelines.faces.models.recognizer import Recognizer
from talkface.pipelines.tracking.summaries import VideoTracks

log = logging.getLogger(__name__)

MAX_COMPARED_TRACKS = 8  # A person is compared by only this many of their tracks, the longest.
SAME_PERSON_CORRELATION = 0.88  # Two colour descriptors that agree this well are taken for one person's.
MIN_USEFUL_CORRELATION = 0.5  # A weaker agreement between colour descriptors tells nothing.

LoadRecognizer = Callable[[], Recognizer | None]  # It is called only when people must be told apart.


def optional_recognizer(name: str | None, pack: FacePack, models: Path | None) -> Recognizer | None:
    """Returns None if the default recogniser is not available. One that is named must load."""
    try:
        return load_recognizer(name, pack, models)
    except ModelError as error:
        if name:
            raise
        log.warning("People are told apart only by how their shots look. %s", error)
        return None


def overlap(first: Iterable[range], second: Iterable[range]) -> bool:
    """Returns whether any range of frames in `first` shares a frame with any in `second`."""
    return any(a.start < b.stop and b.start < a.stop for a, b in product(first, second))


def group_tracks(
    tracks: VideoTracks, recognizer: Recognizer | None, chains: list[list[int]] | None = None
) -> list[list[int]]:
    """Adds each chain of tracks, longest first, to the most similar person who is never in view beside it.

    The tracks of one chain are already known to be one person's. By default, each track is a chain.
    """

    def length(*numbers: int) -> int:
        return sum(len(tracks.summaries[number].frames) for number in numbers)

    threshold = recognizer.threshold if recognizer else SAME_PERSON_CORRELATION
    people: list[list[int]] = []
    for chain in sorted(chains or [[number] for number in tracks.summaries], key=lambda c: -length(*c)):
        longest_first = sorted(chain, key=length, reverse=True)
        candidates = [person for person in people if not _appear_together(tracks, chain, person)]
        similarities = [_similarity(tracks, longest_first, person, recognizer) for person in candidates]
        if similarities and max(similarities) >= threshold:
            candidates[int(np.argmax(similarities))].extend(longest_first)
        else:
            people.append(longest_first)
    return people


def tracks_of_person(tracks: VideoTracks, number: int, load: LoadRecognizer) -> list[int]:
    """Returns, in order, the tracks of whoever is on track `number`. A doubtful track counts as theirs."""
    if all(_appear_together(tracks, [number], [other]) for other in tracks.summaries):
        return [number]
    recognizer = load()
    people = group_tracks(tracks, recognizer)
    person = next(person for person in people if number in person)
    if recognizer:
        return sorted(person)
    # Colours change from shot to shot, so anyone may be the person, unless they are more like a bystander.
    bystanders = [each for each in people if each is not person and _appear_together(tracks, each, person)]
    numbers = list(person)
    for other in sorted(people, key=lambda other: -_similarity(tracks, other, person)):
        to_beat = max(_similarity(tracks, other, person), MIN_USEFUL_CORRELATION)
        is_bystander = any(_similarity(tracks, other, bystander) > to_beat for bystander in bystanders)
        if not is_bystander and not _appear_together(tracks, other, numbers):
            numbers += other
    return sorted(numbers)


def _appear_together(tracks: VideoTracks, first: list[int], second: list[int]) -> bool:
    summaries = tracks.summaries
    return overlap((summaries[n].frames for n in first), (summaries[n].frames for n in second))


def _similarity(
    tracks: VideoTracks, first: list[int], second: list[int], recognizer: Recognizer | None = None
) -> float:
    """Returns the similarity of the most alike pair of two people's tracks."""

    def vectors(person: list[int]) -> list[Floats]:
        return [tracks.heads[number].vector(recognizer) for number in person[:MAX_COMPARED_TRACKS]]

    pairs = product(vectors(first), vectors(second))
    return max(recognizer.similarity(a, b) if recognizer else float(a @ b) for a, b in pairs)
