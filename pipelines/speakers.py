"""Lists the people in a video, with the numbers that a dub's `face` and `speaker` options take."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from talkface.pipelines.arrays import true_spans
from talkface.pipelines.context import Context
from talkface.pipelines.limits import Limits
from talkface.pipelines.motion.timing import even_times
from talkface.pipelines.options.subject import SubjectOptions
from talkface.pipelines.progress import OnProgress, ignore_progress
from talkface.pipelines.render.dubbing.first_pass import probe_footage
from talkface.pipelines.runtime.files import StrPath, optional_path
from talkface.pipelines.tracking.gaps import Reason
from talkface.pipelines.tracking.speaker import main_speaker
from talkface.pipelines.tracking.survey import Survey
from talkface.pipelines.tracking.survey_file import read_everyone, read_speaker_number


@dataclass(frozen=True)
class FilmedPerson:
    face: int  # This is their number. People are counted from 0, largest first.
    main_speaker: bool  # A dub from audio or a plain script gives its speech to this person by default.
    seconds: float  # This is how long they are in view.
    clear_seconds: float  # This is how long their mouth is in plain view, which a dub needs.
    appearances: list[tuple[float, float]]  # These are the start and end of each, in seconds.
    box: tuple[int, ...]  # This is their face where they first appear: left, top, right and bottom.
    portrait: bytes = field(repr=False)  # This is a JPEG of their head.


def people(
    video: StrPath,
    *,
    recognizer: str | None = None,
    models: StrPath | None = None,
    limits: Limits = Limits(),
    on_progress: OnProgress = ignore_progress,
) -> list[FilmedPerson]:
    """Returns everyone in `video`. Their numbers hold for a dub of it with the same `recognizer`."""
    options = SubjectOptions.parse({"recognizer": recognizer})
    context = Context(limits, optional_path(models), on_progress)
    return _describe(probe_footage(Path(video), None, options, context).survey())


def surveyed_people(survey: StrPath) -> list[FilmedPerson] | None:
    """Returns everyone in a survey that `prepare` saved, or None if its release saved only the speaker."""
    everyone = read_everyone(Path(survey))
    return _describe(everyone) if everyone else None


def surveyed_speaker(survey: StrPath) -> FilmedPerson | None:
    """Returns the speaker for whom a survey was prepared, or None if its release saved no portraits."""
    everyone = surveyed_people(survey)
    return everyone[read_speaker_number(Path(survey))] if everyone else None


def _describe(survey: Survey) -> list[FilmedPerson]:
    if not survey.tracks:
        return []
    _, fps = even_times(survey.times)
    edges = np.append(survey.times, survey.times[-1] + 1 / fps)
    durations, main, described = np.diff(edges), main_speaker(survey), []
    for number, tracks in enumerate(survey.people()):
        in_view, is_clear = np.zeros((2, len(survey.times)), bool)
        for track in tracks:
            in_view[track.frames], is_clear[track.frames] = True, track.reasons == Reason.NONE
        clearest = max(tracks, key=lambda track: (track.speaking_weight, len(track.frames)))
        person = FilmedPerson(
            face=number,
            main_speaker=number == main,
            seconds=round(float(durations[in_view].sum()), 3),
            clear_seconds=round(float(durations[is_clear].sum()), 3),
            appearances=[(start, end) for start, end in edges[true_spans(in_view)].round(3).tolist()],
            box=tuple(round(side) for side in tracks[0].first_face.box.tolist()),
            portrait=clearest.head.jpeg,
        )
        described.append(person)
    return described
