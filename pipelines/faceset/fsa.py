"""Writes faceswap's alignments file, version 2.4. It is a compressed pickle, so it is never loaded here."""

import os
import pickle
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from talkface.pipelines.arrays import AnyFloats, Floats
from talkface.pipelines.faces.geometry import transform
from talkface.pipelines.faceset.alignments import Record
from talkface.pipelines.limits import Limits
from talkface.pipelines.media.orientation import picture_to_stored, video_to_stored
from talkface.pipelines.runtime.files import atomic_write

NAME = "alignments.fsa"
# A pickle names `numpy.array` like this. Any program that loads our arrays saves them as NumPy's own.
PORTABLE_ARRAY_BYTES = b"\x8c\x05numpy\x94\x8c\x05array\x94"
# This gives the mirror image of each of the 68 points, in the order jaw, brows, nose, eyes and lips.
MIRRORED = [
    *range(16, -1, -1),
    *range(26, 16, -1),
    *(27, 28, 29, 30, 35, 34, 33, 32, 31),
    *(45, 44, 43, 42, 47, 46, 39, 38, 37, 36, 41, 40),
    *(54, 53, 52, 51, 50, 49, 48, 59, 58, 57, 56, 55),
    *(64, 63, 62, 61, 60, 67, 66, 65),
]


def write_fsa(path: Path, records: Iterable[Record], source: Path, limits: Limits) -> None:
    """Writes the records of `source`, which is the video or the pictures' folder.

    faceswap reads pixels as they are stored, not upright, so the points are mapped back to that orientation.
    """
    frames = {}
    to_stored: AnyFloats | None = None
    for record in records:
        faces = []
        if record["faces"]:
            if to_stored is None or "frame" not in record:  # All of a video's frames share one matrix.
                to_stored = _to_stored(source, record, limits)
            faces = [_face(face, to_stored) for face in record["faces"]]
        frames[record["name"]] = {"faces": faces, "video_meta": {}}
    content = {"__meta__": {"version": 2.4}, "__data__": frames}
    with atomic_write(path) as draft:
        draft.write_bytes(zlib.compress(pickle.dumps(content, protocol=4)))


def is_foreign(path: Path) -> bool:
    """Tells whether there is a file that `write_fsa` did not write, such as one edited in faceswap since."""
    if not os.path.lexists(path):
        return False
    try:
        content = zlib.decompress(path.read_bytes()) if path.is_file() else b""
    except (OSError, zlib.error):
        return True
    is_faceless = b"__meta__" in content and b"landmarks_xy" not in content
    return PORTABLE_ARRAY_BYTES not in content and not is_faceless


def _to_stored(source: Path, record: Record, limits: Limits) -> AnyFloats:
    """Returns the matrix [2, 3] from a record's upright pixels to those that faceswap reads."""
    if "frame" in record:
        return video_to_stored(source, record["size"], record["seconds"], limits)
    if (path := source / record["name"]).suffix.lower() in (".tif", ".tiff"):
        return np.eye(2, 3)  # This is the one format that faceswap's decoder, OpenCV, turns upright.
    return picture_to_stored(path, record["size"])


def _face(face: Record, to_stored: AnyFloats) -> Record:
    """Converts one face of our alignments to faceswap's entry."""
    corners = transform(np.reshape(face["box"], (2, 2)), to_stored).clip(0)
    left, top, right, bottom = (round(float(side)) for side in (*corners.min(0), *corners.max(0)))
    points = transform(np.array(face["landmarks68"]), to_stored)
    if np.linalg.det(to_stored[:, :2]) < 0:
        points = points[MIRRORED]
    box = {"x": left, "y": top, "w": right - left, "h": bottom - top}
    return box | {"landmarks_xy": _PortableArray(points), "mask": {}, "identity": {}, "thumb": None}


class _PortableArray:
    """An array that unpickles as float32 under NumPy 1 too, which cannot load NumPy 2's own pickles."""

    def __init__(self, values: Floats) -> None:
        self._values = values

    def __reduce__(self) -> tuple[Any, ...]:
        return np.array, (self._values.tolist(), "float32")
