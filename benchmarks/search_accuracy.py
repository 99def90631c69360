"""Measures both error rates of identification, on a folder with a subfolder of clips for each person.

The people are split into two halves. A threshold is tuned on the first, and reported on the second.
"""

from collections import Counter, defaultdict
from itertools import combinations, product
from pathlib import Path
from statistics import NormalDist
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
import typer

from talkface.pipelines import analyze, find
from talkface.pipelines.arrays import Doubles, Floats, Mask
from talkface.pipelines.faces.models.loading import recognizer_for
from talkface.pipelines.faces.models.recognizer import SEARCH_FALSE_MATCH_RATE, Recognizer
from talkface.pipelines.identity.identification import EmbeddingIndex
from talkface.pipelines.media.video.decode import read_frames
from talkface.pipelines.options.faces import IdentifyOptions, ModelOptions
from training.faces import dlib_resnet

CLIPS_PER_PERSON = 4
FRAMES = (0, 24, 48, 72)  # These frames of each clip are used.
LARGE_GALLERIES = (100_000, 1_000_000)  # The default threshold is also tried as it is for this many faces.
# Each of these pairs of HDTF folders shows one person (model-labelled).
SAME_AS = {
    "RD_Radio3": "RD_Radio10",
    "RD_Radio51": "RD_Radio10",
    "RD_Radio2": "RD_Radio11",
    "RD_Radio8": "RD_Radio11",
    "RD_Radio56": "RD_Radio13",
    "RD_Radio34_007": "RD_Radio1",
}


class Sample(NamedTuple):
    clip: Path
    vector: Floats


People = dict[str, list[Sample]]


def sample(clips: Path, recognizer: str) -> People:
    """Returns the embeddings of a few frames of each person's clips."""
    people: People = defaultdict(list)
    for folder in sorted({clip.parent for clip in clips.rglob("*.mp4")}):
        for clip in sorted(folder.glob("*.mp4"))[:CLIPS_PER_PERSON]:
            for _, frame in read_frames(clip, indices=FRAMES):
                for face in analyze(frame, embeddings=True, recognizer=recognizer).faces[:1]:
                    assert face.embedding is not None
                    people[SAME_AS.get(folder.name, folder.name)].append(Sample(clip, face.embedding))
    return people


def false_pairs(people: People, recognizer: Recognizer) -> Doubles:
    """Returns the similarity of every pair of samples that show different people."""
    pairs = (pair for a, b in combinations(people.values(), 2) for pair in product(a, b))
    return np.array([recognizer.similarity(a.vector, b.vector) for a, b in pairs])


def gallery_errors(people: People, recognizer: Recognizer, threshold: float) -> list[str]:
    """Each person is added from their first frame. Every other frame is tried with and without them."""

    def index(names: list[str]) -> EmbeddingIndex:
        return EmbeddingIndex(names, np.array([people[name][0].vector for name in names]))

    everyone, options = index(list(people)), IdentifyOptions.parse({"threshold": threshold})
    outcomes: dict[str, list[bool]] = defaultdict(list)
    for name, (first, *others) in people.items():
        without = index([other for other in people if other != name])
        for clip, vector in others:
            identified = everyone.identify(vector, recognizer, options).name
            outcomes["stranger"].append(without.identify(vector, recognizer, options).name is not None)
            outcomes["wrong"].append(identified not in (None, name))
            outcomes["same clip" if clip == first.clip else "other clip"].append(identified is None)
    return [share(outcomes[kind]) for kind in ("stranger", "wrong", "other clip", "same clip")]


def find_errors(people: People, recognizer: str) -> str:
    """Searches for each person's first frame in their other clips and in the most similar other person's."""
    counts: Counter[str] = Counter()
    for name, samples in people.items():
        same_person = {each.clip for each in samples} - {samples[0].clip}
        strangers = [
            each for other, their_samples in people.items() if other != name for each in their_samples
        ]
        distances = [np.linalg.norm(each.vector - samples[0].vector) for each in strangers]
        other_person = {strangers[int(np.argmin(distances))].clip}
        [(_, photo)] = read_frames(samples[0].clip, indices=FRAMES[:1])
        hits = Counter(hit.file for hit in find(photo, *same_person, *other_person, recognizer=recognizer))
        counts.update(
            same_person=len(same_person),
            missed=len(same_person - hits.keys()),
            split=sum(hits[clip] > 1 for clip in same_person),
        )
        counts.update(others=len(other_person), false=len(other_person & hits.keys()))
    summary = "find: of {same_person} clips, {missed} missed and {split} split; {false} false of {others}"
    return summary.format_map(counts)


def share(outcomes: list[bool] | Mask) -> str:
    return f"{np.sum(outcomes)} of {len(outcomes):,}"


def report(clips: Path, name: str, with_find: bool) -> None:
    people, recognizer = (
        sample(clips, name),
        recognizer_for(ModelOptions.parse({"recognizer": name}), None),
    )
    tuning_people, test_people = ({key: people[key] for key in sorted(people)[half::2]} for half in (0, 1))
    scores = false_pairs(tuning_people, recognizer)
    curve = NormalDist.from_samples(scores.tolist())
    tuned_threshold = curve.inv_cdf(1 - SEARCH_FALSE_MATCH_RATE)
    print(f"Tuned on {len(tuning_people)} people: {tuned_threshold:.3f}.", end=" ")
    print(f"The most similar two have {scores.max():.3f}.")
    print(f"The curve gives a false match rate of {1 - curve.cdf(recognizer.threshold):.0e} for pairs.")
    print(f"Reported on {len(test_people)} others:")
    print("| Threshold | False pairs | Strangers named | Wrong names | Unknown, other clip | Same clip |")
    print("|---|---|---|---|---|---|")
    scores = false_pairs(test_people, recognizer)
    thresholds = {"pairs": recognizer.threshold, "default": recognizer.search_threshold}
    thresholds |= {f"{faces:,} faces": recognizer.gallery_threshold(faces) for faces in LARGE_GALLERIES}
    for kind, threshold in thresholds.items():
        errors = [share(scores >= threshold), *gallery_errors(test_people, recognizer, threshold)]
        print(f"| {threshold:.2f} ({kind}) | {' | '.join(errors)} |", flush=True)
    if with_find:
        print(find_errors(test_people, name))


def main(clips: Path, recognizer: str | None = None, with_find: bool = False) -> None:
    """Prints the error rates.

    --recognizer is sface or a folder, and is dlib's ResNet by default. --with-find adds a minute.
    """
    with TemporaryDirectory() as folder:
        report(clips, recognizer or str(dlib_resnet.write(Path(folder))), with_find)


if __name__ == "__main__":
    typer.run(main)
