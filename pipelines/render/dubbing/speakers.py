"""Finds who says each line of a dub, and draws their mouths."""

from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from itertools import tee
from pathlib import Path
from typing import NamedTuple

import numpy as np

from talkface.pipelines.arrays import Doubles, Floats, Integers, smoothstep
from talkface.pipelines.compose.layers import flatten
from talkface.pipelines.engines.protocols import DubEngine, Layer
from talkface.pipelines.errors import OptionError
from talkface.pipelines.media.video.timeline import Timeline
from talkface.pipelines.media.video.yuv import Frame
from talkface.pipelines.motion.generator import lip_motion_at
from talkface.pipelines.motion.motion import Motion
from talkface.pipelines.options.speakers import match_names
from talkface.pipelines.options.video import DubOptions
from talkface.pipelines.progress import Stage, ignore_progress
from talkface.pipelines.render.dubbing.first_pass import FootageSource
from talkface.pipelines.render.dubbing.voices import MATCH
from talkface.pipelines.runtime.prefetch import prefetch
from talkface.pipelines.speech.lines import Line
from talkface.pipelines.speech.recording import Speech
from talkface.pipelines.speech.sources import SpeechSource
from talkface.pipelines.speech.timing import Timing
from talkface.pipelines.tracking.footage import Footage
from talkface.pipelines.tracking.gaps import Reason
from talkface.pipelines.tracking.shots import Shot
from talkface.pipelines.tracking.smoothing import smooth
from talkface.pipelines.tracking.speaker import footage_of, main_speaker, select_speaker
from talkface.pipelines.tracking.survey import Survey

TURN_SIGMA_SECONDS = 0.03  # This smooths the change from one speaker's turn to the next.
RETAKE_FADE_SECONDS = 0.12  # Inside each end of a retake, the filmed mouth gives way for this long.
ABSENT_REASONS = (Reason.NO_FACE, Reason.OTHER_PEOPLE, Reason.UNIDENTIFIED)


@dataclass(frozen=True)
class SpeakerFace:
    """Says which face was given some of a dub's lines."""

    name: str | None  # This is the lines' speaker, if they have one.
    face: int | None  # This is a number of `people`, or None for a speaker who is off screen.
    lines: list[int]  # They are counted from 0.


class Speaker(NamedTuple):
    footage: Footage
    lines: list[int] | None = None  # Without these, the speaker says everything.


@dataclass(frozen=True)
class Speakers:
    """The people whose mouths a dub redraws. There are none if all its speakers are off screen."""

    dubbed: list[Speaker]
    footage: Footage  # This stands for all of them in the dub's timeline, layout and result.
    faces: list[SpeakerFace]  # This is empty unless the speakers were found line by line.


def check_speakers(source: FootageSource | None, speech: SpeechSource, options: DubOptions) -> None:
    """Refuses a `speaker` option that cannot be honoured, as far as that is known before any work."""
    if not (names := _given_names(source, options)):
        return
    if options.face is not None or (source and source.photo):
        raise OptionError("Give speaker, or else face or person, with which one person says everything.")
    speakers = [line.speaker for line in speech.lines or ()]
    may_be_diarized = options.translate or options.speaker_voice or options.voice == MATCH
    if any(speakers) or not may_be_diarized:
        match_names(names, speakers, "speaker")


def _given_names(source: FootageSource | None, options: DubOptions) -> list[str]:
    return [*options.speaker_faces, *(source.speaker_photos if source else ())]


def find_speakers(
    source: FootageSource, saved_survey: Path | None, speech: Speech, options: DubOptions
) -> Speakers:
    """Makes the first pass over the footage, unless it was saved, and chooses who says each line."""
    match_names(_given_names(source, options), [line.speaker for line in speech.lines], "speaker")
    if source.photo or options.face is not None or (saved_survey and not speech.timing):
        return _one_speaker(source.find_speaker(saved_survey))
    saved = source.find_speaker(saved_survey) if saved_survey else None
    survey = saved.survey if saved and saved.survey else source.survey()  # Format 1 has only one person.
    if not speech.timing:
        if not survey.tracks:
            return Speakers([], footage_of(survey, None, source.video), [])
        return _one_speaker(select_speaker(survey, main_speaker(survey), source.video))
    return _speakers_of_lines(source, survey, saved, speech, options)


def _speakers_of_lines(
    source: FootageSource, survey: Survey, saved: Footage | None, speech: Speech, options: DubOptions
) -> Speakers:
    assert speech.timing
    # A retake from a recording has no lines, so its whole range counts as one.
    slots = np.array(speech.timing.slots or speech.timing.retake, np.float64).reshape(-1, 2)
    names = [line.speaker for line in speech.lines] or [None]
    faces = _choose_faces(source, survey, slots, names, options)

    lines_of: dict[int, list[int]] = {}
    lines_of_pairs: dict[tuple[str | None, int | None], list[int]] = {}
    for line, (name, people) in enumerate(zip(names, faces)):
        for person in people:
            lines_of.setdefault(person, []).append(line)
            lines_of_pairs.setdefault((name, person), []).append(line)
        if not people:
            lines_of_pairs.setdefault((name, None), []).append(line)
    speakers = []
    for person in sorted(lines_of, key=lambda person: -np.diff(slots[lines_of[person]]).sum()):
        is_saved = saved and saved.survey and saved.person == person  # Their mouths are already collected.
        footage = saved if saved and is_saved else footage_of(survey, person, source.video)
        speakers.append(Speaker(footage, lines_of[person]))
    return Speakers(
        [speaker for speaker in speakers if speaker.footage.spans],
        _combine(speakers, footage_of(survey, None, source.video), slots, speech.timing),
        [SpeakerFace(*pair, lines) for pair, lines in lines_of_pairs.items()],
    )


def _one_speaker(footage: Footage) -> Speakers:
    return Speakers([Speaker(footage)], footage, [])


def _choose_faces(
    source: FootageSource, survey: Survey, slots: Doubles, names: list[str | None], options: DubOptions
) -> list[list[int]]:
    """Returns the people who say each line: those that the user gave, or else those whose lips moved."""
    numbers = options.speaker_faces
    for name, photo in source.speaker_photos.items():
        numbers[name] = source.find_person(survey, photo, f"the photo of {name}")
    given = {name.casefold(): [] if number is None else [number] for name, number in numbers.items()}
    taken = [person for people in given.values() for person in people]
    for person in taken:
        select_speaker(survey, person, source.video)  # This refuses a face that cannot be dubbed.
    keys = [name and name.casefold() for name in names]
    faces = [given.get(key or "", []) for key in keys]
    if unknown := [line for line, key in enumerate(keys) if key not in given]:
        found = source.find_active_speakers(survey, slots[unknown], [keys[line] for line in unknown], taken)
        for line, people in zip(unknown, found):
            faces[line] = people
    return faces


def _combine(speakers: list[Speaker], nobody: Footage, slots: Doubles, timing: Timing) -> Footage:
    """Returns footage whose `reasons` and `shots` are those of the whole dub. No engine reads it."""
    reasons, current_line = nobody.reasons.copy(), _nearest_line(slots, nobody.times)
    for speaker in speakers:
        own = speaker.footage.reasons
        reasons = np.where(np.isin(reasons, ABSENT_REASONS) & ~np.isin(own, ABSENT_REASONS), own, reasons)
        # A hidden mouth matters most during its own lines.
        is_turn = np.isin(current_line, speaker.lines or []) & ~np.isin(own, ABSENT_REASONS)
        reasons[is_turn] = own[is_turn]
    if timing.retake:  # What lies outside it was never meant to change.
        reasons[(nobody.times < timing.retake.start) | (nobody.times >= timing.retake.end)] = Reason.NONE

    def shots() -> list[Shot]:
        """Builds each shot around the first of the speakers who is in it."""
        choices = zip(*(speaker.footage.shots() for speaker in speakers), nobody.shots())
        return [next((shot for shot in same if shot.speaker is not None), same[-1]) for same in choices]

    spans = [span for speaker in speakers for span in speaker.footage.spans]
    return replace(nobody, reasons=reasons, shots=shots, spans=spans)


def draw_speakers(
    speakers: Speakers,
    frames: Iterable[tuple[int, Frame]],
    timeline: Timeline,
    speech: Speech,
    engine: DubEngine,
    source: FootageSource,
) -> Generator[list[Layer]]:
    """Yields each frame's layers. The footage is decoded once, and passes through each speaker in turn."""
    layers: Iterator[list[Layer]] = ([Layer(image)] for _, image in frames)
    if not speakers.dubbed:
        for done, as_filmed in enumerate(layers, 1):
            source.context.report(Stage.RENDERING, done, len(timeline.frames))
            yield as_filmed
        return
    strengths = _strengths(timeline.times, speech.timing, source.video.frame_seconds)
    # The first of the motion is generated while the engine collects the speakers' mouths.
    with prefetch(lip_motion_at(timeline.times, speech.chunks())) as motion, ExitStack() as renders:
        everyone = source.prepare(engine, [speaker.footage for speaker in speakers.dubbed])
        for speaker, prepared, own_motion in zip(speakers.dubbed, everyone, tee(motion, len(everyone))):
            if speaker.lines is not None and len(speaker.lines) < len(speech.lines):
                weights = _turn_weights(speaker.lines, speech.lines, timeline, source.video.frame_seconds)
                own_motion = _scaled(own_motion, weights)
            is_last = speaker is speakers.dubbed[-1]
            context = source.context if is_last else replace(source.context, on_progress=ignore_progress)
            # Two faces' layers may overlap, so each speaker is drawn on the result of those before.
            pictures = (each[0].image if len(each) == 1 else flatten(each) for each in layers)
            render = prepared.render(zip(timeline.frames.tolist(), pictures), own_motion, strengths, context)
            layers = renders.enter_context(closing(render))
        yield from layers


def _nearest_line(spans: Doubles, times: Doubles) -> Integers:
    """Returns the index of the line that is nearest each time. `spans` [lines, 2] are their times."""
    return np.searchsorted(np.maximum.accumulate((spans[:-1, 1] + spans[1:, 0]) / 2), times)


def _turn_weights(own: list[int], lines: Sequence[Line], timeline: Timeline, frame_seconds: float) -> Floats:
    """Returns [frames]: 1 where one of the speaker's `own` lines is said, and 0 where they rest."""
    current_line = _nearest_line(np.array([(line.start, line.end) for line in lines]), timeline.times)
    return smooth(np.isin(current_line, own).astype(np.float32), TURN_SIGMA_SECONDS / frame_seconds)


def _scaled(chunks: Iterable[Motion], weights: Floats) -> Iterator[Motion]:
    for chunk in chunks:
        yield chunk.scaled(weights[: len(chunk)])
        weights = weights[len(chunk) :]


def _strengths(times: Doubles, timing: Timing | None, frame_seconds: float) -> Floats:
    """Returns how far the new mouths replace the filmed ones at each time. Outside a retake, it is 0."""
    if not (timing and timing.retake):
        return np.ones(len(times), np.float32)
    start, end = map(timing.time_map.to_output, timing.retake)
    inside_seconds = np.minimum(times - start + frame_seconds, end - times)
    is_inside = (times >= start) & (times < end)
    return (is_inside * smoothstep(inside_seconds, 0, RETAKE_FADE_SECONDS)).astype(np.float32)
