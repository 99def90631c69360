"""Measures both error rates of `compare`, on a folder with a subfolder of clips for each person."""

from collections import Counter
from itertools import combinations, islice
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import typer

from talkface.pipelines import analyze
from talkface.pipelines.faces.models.builtin import builtin_pack
from talkface.pipelines.faces.models.loading import load_recognizer
from talkface.pipelines.media.video.decode import read_frames
from training.faces import dlib_resnet

CLIPS_PER_PERSON = 4
FRAMES = slice(0, 75, 24)  # These frames of each clip are compared.


def report(clips: Path, name: str) -> None:
    samples, missed = [], 0
    for person in sorted({clip.parent for clip in clips.rglob("*.mp4")}):
        for clip in sorted(person.glob("*.mp4"))[:CLIPS_PER_PERSON]:
            for _, frame in islice(read_frames(clip), FRAMES.start, FRAMES.stop, FRAMES.step):
                faces = analyze(frame, embeddings=True, recognizer=name).faces
                missed += not faces
                samples += [(clip, face.embedding) for face in faces[:1] if face.embedding is not None]
    recognizer = load_recognizer(name, builtin_pack())
    one_clip, two_clips, two_people = "one person, one clip", "one person, two clips", "two people"
    scores: dict[str, list[float]] = {one_clip: [], two_clips: [], two_people: []}
    confused: Counter[str] = Counter()
    for (clip_a, a), (clip_b, b) in combinations(samples, 2):
        kind = one_clip if clip_a == clip_b else two_clips if clip_a.parent == clip_b.parent else two_people
        scores[kind].append(similarity := recognizer.similarity(a, b))
        if kind == two_people and similarity >= recognizer.threshold:
            confused[f"{clip_a.parent.name} and {clip_b.parent.name}"] += 1
    people = len({clip.parent for clip, _ in samples})
    print(f"{len(samples)} faces of {people} people ({missed} missed); threshold {recognizer.threshold}")
    print("| Pairs | Count | Least, median, most similarity | Wrong verdicts |\n|---|---|---|---|")
    for kind, values in scores.items():
        wrong = (np.array(values) >= recognizer.threshold) == (kind == two_people)
        spread = ", ".join(f"{value:.2f}" for value in np.percentile(values, [0, 50, 100]))
        print(f"| {kind} | {len(values):,} | {spread} | {wrong.sum()} ({wrong.mean():.2%}) |")
    print("Taken for one person:", "; ".join(f"{pair} ({count})" for pair, count in confused.most_common()))


def main(clips: Path, recognizer: str | None = None) -> None:
    """Prints the error rates. --recognizer is sface or a folder, and is dlib's ResNet by default."""
    with TemporaryDirectory() as folder:
        report(clips, recognizer or str(dlib_resnet.write(Path(folder))))


if __name__ == "__main__":
    typer.run(main)
