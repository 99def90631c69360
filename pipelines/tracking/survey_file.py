"""Saves a survey, so that the first pass over footage is made only once.

A survey file is an .npz archive without pickles. Format 2 holds everyone in the footage, who the speaker is,
and what an engine prepared of them. Format 1, which release 0.2.0 wrote, holds only the speaker's dubbed
frames, and is upgraded as it is read.
"""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from zipfile import BadZipFile, ZipFile

import numpy as np
from numpy.lib.npyio import NpzFile
from numpy.typing import ArrayLike

from talkface.pipelines.arrays import true_spans
from talkface.pipelines.context import Context
from talkface.pipelines.errors import InputError
from talkface.pipelines.faces.face import Face
from talkface.pipelines.faces.landmarks import NUM_POINTS
from talkface.pipelines.faces.models.builtin import builtin_pack
from talkface.pipelines.media.video.decode import Video, read_frames
from talkface.pipelines.runtime.files import atomic_write, unreadable_error
from talkface.pipelines.runtime.spool import BLOCK_ROWS, Spool
from talkface.pipelines.tracking.footage import OBSERVATION, Footage, VisibleSpan, face_boxes
from talkface.pipelines.tracking.gaps import Reason
from talkface.pipelines.tracking.heads import CompressedHead
from talkface.pipelines.tracking.shots import MIN_SLIDE_SECONDS, Shot, list_shots
from talkface.pipelines.tracking.speaker import select_speaker
from talkface.pipelines.tracking.survey import TRACKED_OBSERVATION, Survey, SurveyTrack, make_survey
from talkface.pipelines.tracking.tracks import track_frames

VERSION = 2
OBSERVATIONS_MEMBER = "observations.npy"  # It grows with the footage, so it is copied in blocks.
PREPARED_PREFIX = "prepared."  # This starts the names of an engine's arrays, which have their own version.
# The tracks' reasons and JPEGs differ in length, so each kind is saved end to end in an array of its own.
TRACK = np.dtype(
    [
        ("number", np.int32),
        ("frames", np.int32, 2),  # The start and the stop.
        ("person", np.int32),
        ("speaking_weight", np.float64),
        ("jpeg_bytes", np.int32),
        ("head_keypoints", np.float32, (5, 2)),
        (
            "first_face",
            [("box", "f4", 4), ("score", "f8"), ("keypoints", "f4", (5, 2)), ("mesh", "f4", (NUM_POINTS, 3))],
        ),
    ]
)


def write_survey(path: Path, footage: Footage, fingerprint: str) -> None:
    """Saves the survey that `footage` was selected from. `fingerprint` identifies the video and speaker."""
    assert footage.survey and footage.person is not None
    prepared = {PREPARED_PREFIX + name: array for name, array in footage.prepared.items()}
    with atomic_write(path) as draft:
        write_everyone(draft, footage.survey, origin=fingerprint, speaker=footage.person, **prepared)


def write_everyone(path: Path, survey: Survey, **others: ArrayLike) -> None:
    """Saves a survey, which `read_everyone` can read, and any other arrays beside it."""
    with path.open("w+b") as file:
        np.savez(
            file,
            allow_pickle=False,
            version=VERSION,
            size=survey.size,
            times=survey.times,
            cuts=survey.cuts,
            dissolves=survey.dissolves,
            loop=(survey.loop.start, survey.loop.stop),
            had_recognizer=survey.had_recognizer,
            tracks=np.array([_track_row(track) for track in survey.tracks], TRACK),
            reasons=np.concatenate([np.zeros(0, np.uint8), *(track.reasons for track in survey.tracks)]),
            jpegs=np.frombuffer(b"".join(track.head.jpeg for track in survey.tracks), np.uint8),
            **others,
        )
        with (
            ZipFile(file, "a") as archive,
            archive.open(OBSERVATIONS_MEMBER, "w", force_zip64=True) as member,
        ):
            header = {
                "descr": TRACKED_OBSERVATION.descr,
                "fortran_order": False,
                "shape": (len(survey.observations),),
            }
            np.lib.format.write_array_header_1_0(member, header)
            member.writelines(block.tobytes() for block in survey.observations.blocks())


def read_survey(path: Path, video: Video, fingerprint: str, context: Context) -> Footage:
    """Returns the footage with the speaker that it was prepared for. Its `survey` holds everyone else."""
    with _opened(path) as (saved, archive):
        if saved["origin"] != fingerprint:
            raise InputError(f"{video.path.name}, or who speaks in it, has changed since it was prepared.")
        if saved["version"] == 1:
            footage = _upgrade_format_1(saved, archive, video, context)
        else:
            footage = select_speaker(_read_format_2(saved, archive), int(saved["speaker"]), video)
        names = [name for name in saved if name.startswith(PREPARED_PREFIX)]
        return replace(footage, prepared={name.removeprefix(PREPARED_PREFIX): saved[name] for name in names})


def read_everyone(path: Path) -> Survey | None:
    """Returns a saved survey without its video, or None if it is of format 1 and so holds only one person."""
    with _opened(path) as (saved, archive):
        return None if saved["version"] == 1 else _read_format_2(saved, archive)


def read_speaker_number(path: Path) -> int:
    """Returns the number of the person for whom a survey of format 2 was prepared."""
    with _opened(path) as (saved, _):
        return int(saved["speaker"])


@contextmanager
def _opened(path: Path) -> Iterator[tuple[NpzFile, ZipFile]]:
    """Yields a survey's arrays and its archive. A fault in reading them becomes an `InputError`."""
    try:
        with path.open("rb") as file, NpzFile(file, allow_pickle=False) as saved:
            if saved["version"] not in (1, VERSION):
                raise unreadable_error(
                    path, "it is from another version of talkface, so prepare the footage again"
                )
            yield saved, ZipFile(file)
    except (OSError, BadZipFile, LookupError, ValueError):
        raise unreadable_error(path, "it is missing or damaged, so prepare the footage again") from None


def _track_row(track: SurveyTrack) -> tuple[object, ...]:
    frames, head, face = (track.frames.start, track.frames.stop), track.head, track.first_face
    first_face = (face.box, face.score, face.keypoints, face.mesh)
    return (
        track.number,
        frames,
        track.person,
        track.speaking_weight,
        len(head.jpeg),
        head.keypoints,
        first_face,
    )


def _read_format_2(saved: NpzFile, archive: ZipFile) -> Survey:
    rows, tracks = saved["tracks"], []
    all_reasons = np.split(saved["reasons"], np.cumsum(np.diff(rows["frames"])))
    jpegs = np.split(saved["jpegs"], np.cumsum(rows["jpeg_bytes"]))
    for row, reasons, jpeg in zip(rows, all_reasons, jpegs):
        number, frames, person, weight, _, head_keypoints, first_face = row.item()
        head = CompressedHead(jpeg.tobytes(), head_keypoints)
        tracks.append(SurveyTrack(number, range(*frames), person, weight, reasons, head, Face(*first_face)))
    return Survey(
        size=tuple(saved["size"].tolist()),
        times=saved["times"],
        cuts=saved["cuts"].tolist(),
        dissolves=saved["dissolves"].tolist(),
        loop=range(*saved["loop"]),
        tracks=tracks,
        observations=_read_spool(archive, OBSERVATIONS_MEMBER, TRACKED_OBSERVATION),
        had_recognizer=bool(saved["had_recognizer"]),
    )


def _read_spool(archive: ZipFile, name: str, dtype: np.dtype) -> Spool:
    with archive.open(name) as member:
        np.lib.format.read_magic(member)
        if np.lib.format.read_array_header_1_0(member)[2] != dtype:
            raise ValueError(f"{name} has the wrong dtype.")
        blocks = iter(partial(member.read, BLOCK_ROWS * dtype.itemsize), b"")
        return Spool(dtype, (np.frombuffer(block, dtype) for block in blocks))


def _upgrade_format_1(saved: NpzFile, archive: ZipFile, video: Video, context: Context) -> Footage:
    """Keeps the speaker and their frames exactly as they were saved, so no recogniser is needed."""
    observations, times, cuts = (
        _read_spool(archive, "sightings.npy", OBSERVATION),
        saved["times"],
        saved["cuts"].tolist(),
    )
    boxes = face_boxes(observations.blocks(), len(times))
    is_dubbed = ~np.isnan(boxes[:, 0])
    frames_of_spans = np.split(np.flatnonzero(is_dubbed), saved["run_ends"][:-1])
    spans = [
        VisibleSpan(range(frames[0], frames[-1] + 1), *fades)
        for frames, fades in zip(frames_of_spans, saved["fades"].tolist(), strict=True)
    ]

    def find_shots() -> list[Shot]:
        """Format 1 says nothing of other people or slides, so they are found in the video."""
        if (np.diff(true_spans(~is_dubbed)) * video.frame_seconds >= MIN_SLIDE_SECONDS).any():
            return make_survey(video, lambda: None, context).shots(boxes)
        # The speaker is never away long enough for a slide, so each shot's first frame tells the rest.
        first_faces, has_faces = {}, is_dubbed.copy()
        with closing(read_frames(video, context.limits, indices=cuts[:-1])) as frames:
            for start, frame in zip(cuts, frames):
                [tracked] = track_frames([frame], builtin_pack())
                first_faces[start] = list(tracked.faces.values())
                has_faces[start] |= bool(tracked.faces)
        return list_shots(cuts, boxes, has_faces, first_faces)

    reasons = np.where(is_dubbed, Reason.NONE, Reason.UNKNOWN)
    size, last_shot = tuple(saved["size"].tolist()), range(*cuts[-2:])
    return Footage(
        video, size, times, last_shot, int(saved["people"]), spans, observations, reasons, find_shots
    )
