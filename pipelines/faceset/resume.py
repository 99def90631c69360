"""Checks that the faces in an output folder came from the files that are given now."""

from collections.abc import Callable
from pathlib import Path

from talkface.pipelines.errors import InputError
from talkface.pipelines.faceset import version_1
from talkface.pipelines.faceset.alignments import Alignments
from talkface.pipelines.faceset.cropping import Cropper
from talkface.pipelines.runtime.digests import file_digest


def check_video(path: Path, alignments: Alignments) -> None:
    """Refuses a video that differs from the folder's. A folder without a digest takes this video's."""
    digest = file_digest(path)
    if "video_sha256" not in alignments.header:
        alignments.update({"video_sha256": digest})
    elif alignments.header["video_sha256"] != digest:
        raise _changed_error(path.name, alignments)


def check_pictures(
    folder: Path, names: list[str], alignments: Alignments, cropper: Cropper, on_checked: Callable[[], None]
) -> set[str]:
    """Returns those of `names` that are done, and refuses one that has changed since.

    A record that has no digest is given one.
    """
    present, done, upgrades = set(names), set(), {}
    for record in alignments.records():
        if (name := record["name"]) not in present:
            continue
        path = folder / name
        digest = file_digest(path)
        if "sha256" not in record and version_1.looks_unchanged(path, record, alignments.folder, cropper):
            upgrades[name] = {"sha256": digest}
        elif "sha256" not in record or record["sha256"] != digest:
            raise _changed_error(name, alignments)
        done.add(name)
        on_checked()
    if upgrades:
        alignments.update({}, upgrades)
    return done


def _changed_error(name: str, alignments: Alignments) -> InputError:
    return InputError(
        f"{name} has changed since it went into {alignments.folder}, or is another file of that name: "
        "rename it, or use a new folder."
    )
