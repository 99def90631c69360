"""Selects one of a survey's people as the speaker, and gives the `Footage` that engines read of them."""

import numpy as np

from talkface.pipelines.arrays import Floats, true_spans
from talkface.pipelines.errors import NoFaceError, OptionError
from talkface.pipelines.faces.models.recognizer import Recognizer
from talkface.pipelines.media.video.decode import Video
from talkface.pipelines.runtime.spool import Spool
from talkface.pipelines.tracking.footage import OBSERVATION, Footage, VisibleSpan, face_boxes
from talkface.pipelines.tracking.gaps import Reason
from talkface.pipelines.tracking.people import overlap
from talkface.pipelines.tracking.survey import Survey

MIN_VISIBLE_SECONDS = 0.3  # A shorter view of the mouth would be all fade, unless it has a cut at each end.


def main_speaker(survey: Survey) -> int:
    """Returns the person whose lips move most, weighted by time and size."""
    return int(np.argmax([sum(track.speaking_weight for track in person) for person in survey.people()]))


def match_person(
    survey: Survey, embedding: Floats, recognizer: Recognizer, video: Video, photo: str = "the photo"
) -> int:
    """Returns the person who is most like the embedding of a photo, which an error calls `photo`."""
    similarities = [
        recognizer.similarity(embedding, track.head.vector(recognizer)) for track in survey.tracks
    ]
    if max(similarities, default=-1) < recognizer.threshold:
        raise NoFaceError(f"The person in {photo} was not found in {video.path.name}.")
    return survey.tracks[int(np.argmax(similarities))].person


def select_speaker(survey: Survey, person: int, video: Video) -> Footage:
    """Returns the footage with this person as its speaker, or refuses one who cannot be dubbed."""
    count, name = len(survey.people()), video.path.name
    if person >= count:
        raise OptionError(f"There is no face {person} in {name}: it has {count}, counted from 0.")
    footage = footage_of(survey, person, video)
    if not footage.spans:
        raise NoFaceError(
            f"The speaker's mouth is never in plain view in {name}: it is covered, turned too far or out of "
            "the picture."
        )
    return footage


def footage_of(survey: Survey, person: int | None, video: Video) -> Footage:
    """Returns the footage with this person, or nobody, as its speaker. It decodes nothing."""
    people = survey.people()
    own_tracks = [] if person is None else people[person]
    reasons = np.full(len(survey.times), Reason.NO_FACE, np.uint8)
    speaker_frames = [track.frames for track in own_tracks]
    for tracks in people:
        # Without a recogniser, anyone who is never seen beside the speaker may be the speaker.
        is_beside = overlap((track.frames for track in tracks), speaker_frames)
        is_other = survey.had_recognizer or is_beside or person is None
        reason = Reason.OTHER_PEOPLE if is_other else Reason.UNIDENTIFIED
        for track in tracks:
            reasons[track.frames] = np.maximum(reasons[track.frames], reason)  # UNIDENTIFIED prevails.
    spans, track_numbers = [], np.full(len(survey.times), -1, np.int32)
    for track in own_tracks:
        reasons[track.frames], track_numbers[track.frames] = track.reasons, track.number
        for start, stop in (track.frames.start + true_spans(track.reasons == Reason.NONE)).tolist():
            span = VisibleSpan(range(start, stop), start not in survey.cuts, stop not in survey.cuts)
            if (span.fades_in or span.fades_out) and stop - start < MIN_VISIBLE_SECONDS / video.frame_seconds:
                reasons[start:stop] = Reason.TOO_BRIEF
            else:
                spans.append(span)
    observations = Spool(
        OBSERVATION, survey.observations_of(np.where(reasons == Reason.NONE, track_numbers, -1))
    )
    shots = survey.shots(face_boxes(survey.observations_of(track_numbers), len(survey.times)))
    return Footage(
        video,
        survey.size,
        survey.times,
        survey.loop,
        len(people),
        spans,
        observations,
        reasons,
        lambda: shots,
        survey,
        person,
    )
