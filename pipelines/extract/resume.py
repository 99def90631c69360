"""Whether what is in an output folder was cut from the files that are given now."""

from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np

from talkface.pipelines.context import Context
from talkface.pipelines.errors import InputError
from talkface.pipelines.extract.alignments import Alignments, Record
from talkface.pipelines.extract.cropping import Cropper
from talkface.pipelines.extract.sources import byte_count
from talkface.pipelines.media.image.io import open_picture, read_image
from talkface.pipelines.runtime.digests import file_digest

SAME_CROP_CORRELATION = 0.9  # of two crops of one picture, whose colours another decoder may have changed


def check_video(path: Path, store: Alignments) -> None:
    """A new folder takes the video's digest, as does one of version 1, which knows its name and size."""
    digest = file_digest(path)
    if "video_sha256" not in store.header:
        store.update({"video_sha256": digest})
    elif store.header["video_sha256"] != digest:
        raise _changed(path.name, store)


def check_pictures(
    folder: Path, names: list[str], store: Alignments, cutter: Cropper, on_checked: Callable[[], None]
) -> set[str]:
    """Those of `names` that are done. Pictures that version 1 recorded without a digest are given one."""
    present, done, learned = set(names), set(), {}
    for record in store.records():
        if (name := record["name"]) not in present:
            continue
        digest = file_digest(folder / name)
        if "sha256" not in record and _looks_unchanged(folder / name, record, store, cutter):
            learned[name] = {"sha256": digest}
        elif "sha256" not in record or record["sha256"] != digest:
            raise _changed(name, store)
        done.add(name)
        on_checked()
    if learned:
        store.update({}, learned)
    return done


def _looks_unchanged(path: Path, record: Record, store: Alignments, cutter: Cropper) -> bool:
    """By its size, and by cutting its faces again. Users delete and retouch faces, so one match is enough."""
    if byte_count(path) != record["bytes"]:
        return False
    if not (faces := [face for face in record["faces"] if (store.folder / face["file"]).is_file()]):
        return True
    with open_picture(path, Context(cutter.limits)) as picture:
        for face in faces:
            again = cutter.aligned(picture, np.array(face["matrix"]), np.array(face["landmarks68"]))
            saved = cv2.resize(read_image(store.folder / face["file"]), again.shape[:2])
            if cv2.matchTemplate(saved, again, cv2.TM_CCOEFF_NORMED).item() > SAME_CROP_CORRELATION:
                return True
    return False


def _changed(name: str, store: Alignments) -> InputError:
    return InputError(
        f"{name} has changed since it went into {store.folder}, or is another file of that name: "
        "rename it, or use a new folder."
    )
