"""A `Footage` on disk, so that its first pass is made once: arrays in an .npz file, and no pickle."""

from collections.abc import Mapping
from itertools import pairwise
from pathlib import Path
from typing import IO
from zipfile import BadZipFile, ZipFile

import numpy as np

from talkface.pipelines.arrays import Floats
from talkface.pipelines.errors import InputError
from talkface.pipelines.media.video.decode import Video
from talkface.pipelines.runtime.files import atomic_write, unreadable_error
from talkface.pipelines.runtime.spool import BLOCK_ROWS, Spool
from talkface.pipelines.tracking.footage import OBSERVATION, Footage, VisibleSpan, face_boxes
from talkface.pipelines.tracking.gaps import Reason

VERSION = 1  # it changes with `OBSERVATION` and `POINTS`
SIGHTINGS = "sightings.npy"  # it grows with the footage, so it is copied in blocks
PREPARED = "prepared."  # starts the names of an engine's arrays, which have their own version
OTHER_VERSION = "it is from another version of talkface, so prepare the footage again"


def write_survey(path: Path, footage: Footage, origin: str) -> None:
    """`origin` stands for the video and the choice of speaker."""
    with atomic_write(path) as draft, draft.open("w+b") as file:
        np.savez(
            file,
            allow_pickle=False,
            version=VERSION,
            origin=origin,
            size=footage.size,
            times=footage.times,
            cuts=footage.cuts,
            people=footage.people,
            run_ends=np.cumsum([len(run.frames) for run in footage.runs]),
            fades=[(run.fades_in, run.fades_out) for run in footage.runs],
            loop=(footage.loop.start, footage.loop.stop),
            reasons=footage.reasons,
            boxes=footage.boxes,
            **{PREPARED + name: array for name, array in footage.prepared.items()},
        )
        with ZipFile(file, "a") as archive, archive.open(SIGHTINGS, "w", force_zip64=True) as member:
            header = {"descr": OBSERVATION.descr, "fortran_order": False, "shape": (len(footage.sightings),)}
            np.lib.format.write_array_header_1_0(member, header)
            member.writelines(block.tobytes() for block in footage.sightings.blocks())


def read_survey(path: Path, video: Video, origin: str) -> Footage:
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as saved:
            if saved["version"] != VERSION:
                raise unreadable_error(path, OTHER_VERSION)
            if saved["origin"] != origin:
                raise InputError(
                    f"{video.path.name}, or who speaks in it, has changed since it was prepared."
                )
            with ZipFile(file) as archive, archive.open(SIGHTINGS) as member:
                sightings = _read_sightings(member, path)
            runs, bounds = [], pairwise([0, *saved["run_ends"].tolist()])
            for (start, stop), fades in zip(bounds, saved["fades"].tolist(), strict=True):
                [first] = sightings.read(start, start + 1)["frame"].tolist()
                runs.append(VisibleSpan(range(first, first + stop - start), *fades))
            prepared = {
                name.removeprefix(PREPARED): saved[name] for name in saved if name.startswith(PREPARED)
            }
            size, cuts = tuple(saved["size"].tolist()), saved["cuts"].tolist()
            loop, reasons, boxes = _frame_details(saved, cuts, sightings)
            times, people = saved["times"], int(saved["people"])
            return Footage(video, size, times, cuts, runs, sightings, people, loop, reasons, boxes, prepared)
    except (OSError, BadZipFile, KeyError, ValueError):
        raise unreadable_error(path, "it is missing or damaged, so prepare the footage again") from None


def _frame_details(
    saved: Mapping[str, Floats], cuts: list[int], sightings: Spool
) -> tuple[range, Floats, Floats]:
    """Returns the loop, reasons and boxes. A survey that lacks them gets what its sightings can tell."""
    if "reasons" in saved:
        return range(*saved["loop"].tolist()), saved["reasons"], saved["boxes"]
    boxes = face_boxes(sightings.blocks(), cuts[-1])
    reasons = np.where(np.isnan(boxes[:, 0]), Reason.UNKNOWN, Reason.NONE).astype(np.uint8)
    return range(*cuts[-2:]), reasons, boxes


def _read_sightings(member: IO[bytes], path: Path) -> Spool:
    np.lib.format.read_magic(member)
    if np.lib.format.read_array_header_1_0(member)[2] != OBSERVATION:
        raise unreadable_error(path, OTHER_VERSION)
    blocks = iter(lambda: member.read(BLOCK_ROWS * OBSERVATION.itemsize), b"")
    return Spool(OBSERVATION, (np.frombuffer(block, OBSERVATION) for block in blocks))
