"""Upgrades the folders whose alignments have version 1, so that `extract` can resume them.

Version 1 stored no crop geometry, no digests of its sources and no selection of pictures. Its video was
known by name and size, which are still among the settings, so that digest is simply added as in a new folder.
"""

from pathlib import Path
from typing import Any

import cv2
import numpy as np

from talkface.pipelines.faceset.cropping import Cropper
from talkface.pipelines.faceset.head_crop import CropGeometry
from talkface.pipelines.faceset.sources import byte_count
from talkface.pipelines.media.image.io import open_picture, read_image

GEOMETRY = CropGeometry(side_cm=30, brow_raise=2 / 3)  # Such a folder keeps this, so its faces stay alike.
MIN_CROP_CORRELATION = 0.9  # Two crops of one picture reach this, even if decoders differ in their colours.


def upgrade_header(header: dict[str, Any]) -> dict[str, Any]:
    """Returns the header as version 2 has it. One of version 2 is unchanged."""
    return header | {"version": 2, "framing": header.get("framing", GEOMETRY._asdict())}


def infer_selection(names: list[str], done: set[str]) -> dict[str, bool]:
    """Returns which pictures were taken or skipped, from the fact that they were processed in order."""
    last = max(done, default="")
    return {name: name in done for name in names if name <= last}


def looks_unchanged(path: Path, record: dict[str, Any], output: Path, cropper: Cropper) -> bool:
    """Tells whether a record without a digest is of this picture, by its size and by cropping it again.

    Users delete and retouch the faces in `output`, so one face that matches is enough.
    """
    if byte_count(path) != record["bytes"]:
        return False
    if not (faces := [face for face in record["faces"] if (output / face["file"]).is_file()]):
        return True
    with open_picture(path, cropper.context) as picture:
        for face in faces:
            aligned = cropper.align(picture, np.array(face["matrix"]), np.array(face["landmarks68"]))
            saved = cv2.resize(read_image(output / face["file"]), aligned.shape[:2])
            if cv2.matchTemplate(saved, aligned, cv2.TM_CCOEFF_NORMED).item() > MIN_CROP_CORRELATION:
                return True
    return False
