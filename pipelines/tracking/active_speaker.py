"""Active speaker detection: finds whose lips moved with a video's own sound during each line.

The lip model predicts from the sound how the speaker's lips moved, and each person's filmed lips are
correlated with that. A correlation becomes *evidence*: the logarithm of how much more likely it is if this
person speaks than if they do not. Evidence adds up over lines, and is 0 for someone who is not in view.
"""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from talkface.pipelines.arrays import Doubles, Floats, Integers, Mask
from talkface.pipelines.faces.landmarks import lip_gap, mouth_width
from talkface.pipelines.tracking.footage import to_full_mesh
from talkface.pipelines.tracking.gaps import Reason
from talkface.pipelines.tracking.people import overlap
from talkface.pipelines.tracking.smoothing import smooth
from talkface.pipelines.tracking.survey import Survey

READABLE_REASONS = (Reason.NONE, Reason.TURNED)  # Lips that are turned too far to dub are still seen to move.
SHARE_ITERATIONS = 10  # This many rounds estimate what share of the lines each person says.


@dataclass(frozen=True)
class SyncSettings:
    trend_seconds: float = 0.2  # Slower movement of the lips is expression, and is removed.
    width_weight: float = 1.0  # The lips' width counts this much beside their gap.
    jitter_cm: float = 0.02  # Lips that move less than this correlate with nothing.
    max_offset_seconds: float = 0.24  # The sound may be this far out of sync with a person's picture.
    neutral_correlation: float = 0.3  # A correlation above this is evidence for a person, and below against.
    evidence_per_second: float = 20  # This is for each unit of correlation beyond the neutral one.
    min_further_evidence: float = 3  # A speaker is given a second face, in other shots, only with this much.
    min_speech_cm: float = 0.05  # If the sound predicts less movement than this, it holds no speech.
    min_spoken_share: float = 0.25  # With speech under no more of the lines, the sound is not used.


SETTINGS = SyncSettings()


class _Lips(NamedTuple):
    """One person's lips, on the frames where they can be read."""

    frames: Integers  # [n], in rising order.
    movement: Floats  # [n, 2]: the gap and the weighted width, without their trends, in centimetres.
    pixels_per_cm: Floats  # [n].


def find_active_speakers(
    survey: Survey,
    frame_seconds: float,
    predicted_cm: Floats,
    slots: Doubles,
    speakers: Sequence[str | None],
    taken: Collection[int] = (),
) -> list[list[int]]:
    """Returns the people who say each line. A line has none if its speaker is off screen.

    It has several only if the survey counted its speaker as different people in different shots.

    Args:
        predicted_cm: [frames, 2]: the lips' gap and width that the old sound predicts on each frame.
        slots: [lines, 2]: when each line starts and ends in the video, in seconds.
        speakers: Each line's speaker. All of one speaker's lines go to the same person.
        taken: People who are known to be other speakers. Only the sound can give them these lines too.
    """
    spans = np.searchsorted(survey.times, slots)
    predicted = _movement(predicted_cm, frame_seconds)
    predicted_energy = _sum_over(np.square(predicted).sum(1), spans)
    has_speech = predicted_energy > np.diff(spans)[:, 0] * SETTINGS.min_speech_cm**2
    everyone = _read_lips(survey, frame_seconds)
    # Lines that start after the video's end are said over its loop.
    is_late = spans[:, 0] == len(survey.times)
    shown = np.where(is_late[:, None], (survey.loop.start, survey.loop.stop), spans)
    if has_speech.sum() <= SETTINGS.min_spoken_share * np.count_nonzero(~is_late):
        return _by_movement_alone(everyone, shown, speakers, taken)

    # A group is the lines of one speaker, or a single line that has no speaker.
    groups = _number_groups([line if name is None else name for line, name in enumerate(speakers)])
    evidence, is_seen = [], []
    for lips in everyone:
        rows = np.searchsorted(lips.frames, spans)
        by_offset = _evidence_by_offset(lips, predicted, rows, frame_seconds) * has_speech[:, None]
        evidence.append(_over_any_offset(_pool(by_offset, groups)))
        is_seen.append(_pool(np.diff(np.searchsorted(lips.frames, shown))[:, 0], groups) > 0)
    log_odds = np.column_stack(evidence)
    unnamed = groups[[name is None for name in speakers]]
    log_odds[unnamed] += _prior_log_odds(log_odds[unnamed])
    frames_of = [[track.frames for track in tracks] for tracks in survey.people()]
    rows_of_groups = zip(log_odds, np.column_stack(evidence), np.column_stack(is_seen))
    people = [_best_people(*row, frames_of) for row in rows_of_groups]
    return [people[group] for group in groups]


def _by_movement_alone(
    everyone: Iterable[_Lips], spans: Integers, speakers: Sequence[str | None], taken: Collection[int]
) -> list[list[int]]:
    """Gives each speaker the face whose lips move most during their lines, for footage without speech."""
    groups, columns = _number_groups(speakers), []
    for lips in everyone:
        moved_pixels = lips.pixels_per_cm * np.hypot(lips.movement[:, 0], SETTINGS.jitter_cm)
        columns.append(_pool(_sum_over(moved_pixels, np.searchsorted(lips.frames, spans)), groups))
    activity, people = np.column_stack(columns), {}
    activity[:, list(taken)] = 0
    while activity.any():
        group, person = np.unravel_index(activity.argmax(), activity.shape)
        people[group] = [int(person)]
        activity[group] = activity[:, person] = 0
    return [people.get(group, []) for group in groups]


def _number_groups(keys: Sequence[Hashable]) -> Integers:
    numbers = {key: number for number, key in enumerate(dict.fromkeys(keys))}
    return np.array([numbers[key] for key in keys])


def _pool(values: Doubles | Integers, groups: Integers) -> Doubles:
    """Sums the values [lines, ...] of each group."""
    sums = np.zeros((groups.max() + 1, *values.shape[1:]))
    np.add.at(sums, groups, values)
    return sums


def _read_lips(survey: Survey, frame_seconds: float) -> Iterator[_Lips]:
    """Yields the lips of each person in turn."""
    pieces = defaultdict(list)
    for rows in survey.observations.blocks():
        meshes = to_full_mesh(rows["observation"]["shape"])
        measured = np.column_stack([lip_gap(meshes), mouth_width(meshes), rows["observation"]["scale"]])
        for number in np.unique(rows["track"]).tolist():
            pieces[number].append(measured[rows["track"] == number])
    for tracks in survey.people():
        of_tracks = [np.concatenate(pieces[track.number]) for track in tracks]
        frames = np.concatenate([track.frames for track in tracks])
        movement = np.concatenate([_movement(each[:, :2], frame_seconds) for each in of_tracks])
        is_readable = np.isin(np.concatenate([track.reasons for track in tracks]), READABLE_REASONS)
        yield _Lips(frames[is_readable], movement[is_readable], np.concatenate(of_tracks)[is_readable, 2])


def _movement(lips_cm: Floats, frame_seconds: float) -> Floats:
    movement = lips_cm - smooth(lips_cm, SETTINGS.trend_seconds / frame_seconds)
    return movement * np.array([1, SETTINGS.width_weight], np.float32)


def _sum_over(values: Floats, spans: Integers) -> Doubles:
    """Returns the sum of `values` from each start to each stop of `spans` [n, 2]."""
    running = np.concatenate([[0], np.cumsum(values, dtype=np.float64)])
    return running[spans[:, 1]] - running[spans[:, 0]]


def _evidence_by_offset(lips: _Lips, predicted: Floats, rows: Integers, frame_seconds: float) -> Doubles:
    """Returns [lines, offsets]: the evidence for a person, if the sound is out of sync by each offset."""
    reach = round(SETTINGS.max_offset_seconds / frame_seconds)
    counts = rows[:, 1] - rows[:, 0]
    jitter = np.maximum(counts, 1) * SETTINGS.jitter_cm**2
    filmed_energy = _sum_over(np.square(lips.movement).sum(1), rows) + jitter
    columns = []
    for offset in range(-reach, reach + 1):
        shifted = predicted.take(lips.frames + offset, axis=0, mode="clip")
        predicted_energy = _sum_over(np.square(shifted).sum(1), rows) + jitter
        product = _sum_over((shifted * lips.movement).sum(1), rows)
        columns.append(product / np.sqrt(filmed_energy * predicted_energy))
    excess = np.column_stack(columns) - SETTINGS.neutral_correlation
    return SETTINGS.evidence_per_second * frame_seconds * counts[:, None] * excess


def _over_any_offset(evidence: Doubles) -> Doubles:
    """Averages evidence [groups, offsets] over the offsets, weighted by how well each suits the other groups.

    A person's offset is the same all through a video. Taking each line's best would favour chance matches.
    """
    support = np.logaddexp(evidence, 0)
    log_weights = support.sum(0) - support
    return np.logaddexp.reduce(log_weights + evidence, 1) - np.logaddexp.reduce(log_weights, 1)


def _prior_log_odds(evidence: Doubles) -> Doubles:
    """Returns the log odds that each person, rather than nobody in view, says a line.

    They come from everyone's share of the lines [lines, people], by expectation-maximisation. So a short,
    unclear line goes to the presenter in a talk, and to nobody in a narrated film.
    """
    with_nobody = np.pad(evidence, ((0, 0), (0, 1)))
    counts = np.ones(with_nobody.shape[1])
    for _ in range(SHARE_ITERATIONS):
        scores = with_nobody + np.log(counts)
        counts = np.exp(scores - np.logaddexp.reduce(scores, 1, keepdims=True)).sum(0) + 1 / len(counts)
    return np.log(counts[:-1] / counts[-1])


def _best_people(
    log_odds: Doubles, evidence: Doubles, is_seen: Mask, frames_of: list[list[range]]
) -> list[int]:
    """Returns the likeliest person if they are in view, and any other who may be them in another shot."""
    best = int(log_odds.argmax())
    if log_odds[best] <= 0 or not is_seen[best]:
        return []
    people = [best]
    for person in np.argsort(-evidence).tolist():
        if evidence[person] < SETTINGS.min_further_evidence:
            break
        if not any(overlap(frames_of[person], frames_of[other]) for other in people):
            people.append(person)
    return people
